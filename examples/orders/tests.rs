use duly::Message;
use duly::testing::Log;

use crate::{Bank, serve};

const GOOD: &str = r#"{"card":"4242424242424242","cents":100}"#;

fn orders(values: &[&str]) -> Log {
    let log = Log::new();
    for value in values {
        log.push("orders", 0, Message::new("customer", *value).unwrap());
    }
    log
}

#[tokio::test(start_paused = true)]
async fn good_orders_are_invoiced_and_bad_ones_dead_lettered() {
    let (log, bank) =
        (orders(&[GOOD, "not json", GOOD, r#"{"card":"12","cents":5}"#, GOOD]), Bank::default());
    let counts = serve(log.consumer("billing"), bank.clone()).await.unwrap();
    assert_eq!((bank.total(), counts.retries), (300, 1));
    assert_eq!((log.records("invoices").len(), log.records("orders.dlq").len()), (3, 2));
}

#[tokio::test(start_paused = true)]
async fn orders_that_come_again_are_charged_once() {
    let (log, bank) = (orders(&[GOOD; 5]), Bank::default());
    serve(log.consumer("billing"), bank.clone()).await.unwrap();
    log.redeliver("billing");
    let counts = serve(log.consumer("billing"), bank.clone()).await.unwrap();
    assert_eq!((counts.finished, bank.total()), (5, 500));
}
