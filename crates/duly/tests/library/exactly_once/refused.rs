//! Outputs that the broker refuses. Each voids its transaction.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use duly::{Consumer, Counts, Error, Json, Kafka, Message, OnFailure, Order, Outbox, Record};
use parking_lot::Mutex;
use testbed::setup::output;
use testbed::{brokers, java, wait_until};

use super::scene::{Scene, sorted};

const STRICT: &[(&str, &str)] = &[
    ("max.message.bytes", "20000"),
    ("cleanup.policy", "compact"),
    ("message.timestamp.after.max.ms", "60000"),
];

/// Makes three outputs of each order. For a `bad` one, the second is refused in one of four ways.
/// Returns the most calls that any order had.
async fn run(consumer: Consumer<Kafka>, bad: &'static [u32]) -> (Result<Counts, Error>, usize) {
    let calls = Arc::new(Mutex::new(HashMap::<u32, usize>::new()));
    let counted = calls.clone();
    let consumer = consumer.property("message.max.bytes", "1000000").stop_at_end();
    let result = consumer.run(move |order: Record<Json<u32>>, out: Outbox| {
        let order = order.value().0;
        *counted.lock().entry(order).or_default() += 1;
        async move {
            let sound = Message::new(order.to_string(), Json(order))?;
            let mut random = fastrand::Rng::with_seed(1);
            let noise = std::iter::repeat_with(|| random.u8(..)).take(30_000);
            let second = match bad.iter().position(|bad| *bad == order).map(|index| index % 4) {
                // Over the limit too, until it is compressed.
                None if order == 50 => sound.clone().header("padding", vec![b' '; 100_000]),
                None => sound.clone(),
                Some(0) => sound.clone().header("noise", noise.collect::<Vec<_>>()),
                Some(1) => Message { key: None, ..sound.clone() },
                Some(2) => Message { timestamp: Some(i64::MAX / 2), ..sound.clone() },
                // The client refuses this one, which alone would not fail the transaction.
                Some(_) => Message { value: Some(vec![b'0'; 2_000_000].into()), ..sound.clone() },
            };
            [sound.clone(), second, sound].into_iter().try_for_each(|message| out.push(message))
        }
    });
    (result.await, calls.lock().values().copied().max().unwrap_or(0))
}

fn three_of_each(orders: impl Iterator<Item = u32>) -> Vec<u32> {
    orders.flat_map(|order| [order; 3]).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn its_record_is_dead_lettered_whole_for_one_rewind() {
    const BAD: &[u32] = &[0, 1, 2, 3, 10, 20, 30, 40, 96, 97, 98, 99];
    let scene = Scene::new(STRICT).await;
    scene.feed(0..100).await;
    let (result, calls) = run(scene.consumer(brokers()), BAD).await;
    result.unwrap();

    let [outputs, dead] = scene.committed();
    assert_eq!(sorted(&dead), BAD);
    assert_eq!(sorted(&outputs), three_of_each((0..100).filter(|order| !BAD.contains(order))));
    assert!(calls <= BAD.len() + 1, "an order was handled {calls} times");
}

#[tokio::test(flavor = "multi_thread")]
async fn its_record_holds_only_its_own_key() {
    const BAD: &[u32] = &[81, 82, 83, 84, 85, 86];
    let scene = Scene::new(STRICT).await;
    scene.feed(0..100).await;
    let (result, calls) =
        run(scene.consumer(brokers()).order(Order::Key).on_failure(OnFailure::Hold), BAD).await;
    let error = result.unwrap_err().to_string();
    assert!(error.contains("is held"), "{error}");

    let waits = |order: &u32| BAD.contains(order) || BAD.contains(&order.wrapping_sub(10));
    assert_eq!(sorted(&scene.committed()[0]), three_of_each((0..100).filter(|order| !waits(order))));
    assert!(calls <= BAD.len() + 1, "an order was handled {calls} times");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_other_record_is_blamed_for_a_refusal_that_was_not_foreseen() {
    const BAD: &[u32] = &[150, 151];
    let scene = Scene::new(&[]).await;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let consumer = scene.consumer(brokers()).order(Order::Key).shutdown(stopped);
    let (status, in_an_hour) =
        (consumer.status(), UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + 3_500_000);
    let running = tokio::spawn(consumer.run(move |order: Record<Json<u32>>, out: Outbox| async move {
        let timestamp = BAD.contains(order.value()).then_some(in_an_hour);
        out.push(Message { timestamp, ..Message::new(order.key(), *order.value())? })
    }));
    wait_until("it has started", || status.partitions().len() == 2);
    let mut alter = java("org.apache.kafka.tools.ConfigCommand");
    alter.args(["--bootstrap-server", &brokers(), "--alter", "--topic", &scene.output]);
    output(alter.arg("--add-config=message.timestamp.after.max.ms=60000")).unwrap();

    scene.feed(0..300).await;
    wait_until("all is committed", || {
        status.partitions().iter().filter_map(|p| p.committed).sum::<i64>() == 300
    });
    drop(stop);
    running.await.unwrap().unwrap();
    let [outputs, dead] = scene.committed();
    assert_eq!(
        (sorted(&dead), sorted(&outputs)),
        (0..300).partition::<Vec<_>, _>(|order| BAD.contains(order))
    );
}
