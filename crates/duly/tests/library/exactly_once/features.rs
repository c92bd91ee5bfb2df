//! Each way to run a consumer, across a crash in the middle of a commit.

use std::sync::Arc;
use std::time::Duration;

use duly::{Consumer, Failure, Json, Kafka, Order, Outbox, Record, Retry};
use parking_lot::Mutex;
use testbed::brokers;

use super::scene::{KEYS, Scene, sorted};

/// Spares the test the wait for a dead member's transaction.
fn hasty(consumer: Consumer<Kafka>) -> Consumer<Kafka> {
    consumer.property("transaction.timeout.ms", "4000")
}

#[tokio::test(flavor = "multi_thread")]
async fn key_concurrency_delayed_retry_and_dead_letters() {
    let scene = Scene::new(&[]).await;
    let is_bad = |order: &u32| order % 25 == 24;
    let calls = Arc::new(Mutex::new(Vec::new()));
    let run = |consumer: Consumer<Kafka>, bank_is_up: bool| {
        let calls = calls.clone();
        let consumer = consumer.order(Order::Key).concurrency(8).retry(Retry::attempts(u32::MAX));
        consumer.run(move |record: Record<Json<u32>>, out: Outbox| {
            let order = record.value().0;
            calls.lock().push(order);
            async move {
                out.send(record.key(), Json(order))?;
                tokio::time::sleep(Duration::from_millis(u64::from(order % 3))).await;
                match order {
                    _ if is_bad(&order) => Err(Failure::permanent("no such card")),
                    0 if !bank_is_up => {
                        Err(Failure::transient("busy").retry_after(Duration::from_millis(300)))
                    }
                    _ => Ok(()),
                }
            }
        })
    };
    // The first order keeps those of its key waiting.
    scene.crash(90, |consumer| run(hasty(consumer), false)).await;
    calls.lock().clear();
    run(scene.consumer(brokers()).stop_at_end(), true).await.unwrap();

    let [outputs, dead] = scene.committed();
    let (bad, good): (Vec<_>, Vec<_>) = (0..200).partition(is_bad);
    assert_eq!((sorted(&outputs), sorted(&dead)), (good, bad));
    for key in 0..KEYS {
        let of_key =
            outputs.iter().map(|order| order.parse::<u32>().unwrap()).filter(|order| order % KEYS == key);
        assert!(of_key.is_sorted(), "key {key} is out of order in {outputs:?}");
    }
    let repeated: Vec<_> =
        calls.lock().iter().copied().filter(|order| *order < 100 && order % KEYS != 0).collect();
    assert!(repeated.is_empty(), "{repeated:?} were committed ahead of the waiting order, and ran again");
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_with_a_bad_record() {
    let scene = Scene::new(&[]).await;
    let is_bad = |order: &u32| order % 100 == 42;
    let run = |consumer: Consumer<Kafka>| {
        consumer.batch(16, Duration::from_millis(5)).run(
            move |batch: Vec<(Record<Json<u32>>, Outbox)>| async move {
                batch.iter().try_for_each(|(order, out)| out.send(order.key(), *order.value()))?;
                let any_bad = batch.iter().any(|(order, _)| is_bad(order.value()));
                if any_bad { Err(Failure::permanent("one of them is bad")) } else { Ok(()) }
            },
        )
    };
    scene.crash(100, |consumer| run(hasty(consumer))).await;
    run(scene.consumer(brokers()).stop_at_end()).await.unwrap();

    let [outputs, dead] = scene.committed();
    assert_eq!((sorted(&dead), sorted(&outputs)), (0..200).partition::<Vec<_>, _>(is_bad));
}

#[tokio::test(flavor = "multi_thread")]
async fn forwarding() {
    let scene = Scene::new(&[]).await;
    scene.crash(100, |consumer| hasty(consumer).forward()).await;
    let counts = scene.consumer(brokers()).stop_at_end().forward().await.unwrap();

    assert_eq!(counts.finished, 100, "the transaction that was cut off is done again, and no other");
    assert_eq!(sorted(&scene.committed()[0]), Vec::from_iter(0..200));
}
