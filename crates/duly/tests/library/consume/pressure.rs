//! A small buffer: partitions are paused and resumed, and nothing is lost to that.

use std::time::Duration;

use duly::Order;
use tokio::sync::watch;

use super::{KEYS, Member, Notes, Topic, assert_once_in_key_order, message, number, twice, until};

const BUFFER: usize = 256 << 10;
const VALUE: usize = 500;
const RECORDS: usize = 12_000;

async fn filled(partitions: u32) -> Topic {
    let topic = Topic::new(partitions).await;
    topic
        .write((0..RECORDS).map(|value| message(&format!("k{}", value % KEYS), &format!("{value:VALUE$}"))))
        .await;
    topic
}

#[tokio::test(flavor = "multi_thread")]
async fn stuck_partitions_starve_no_other_and_stay_within_the_buffer() {
    for order in [Order::Partition, Order::Key] {
        let topic = filled(4).await;
        let moving = topic.read().await.iter().filter(|record| record.partition() == 3).count();
        let ((notes, shared), (open, gate)) = (twice(Notes::new()), watch::channel(false));
        let member = Member::start(topic.consumer().order(order).buffer(BUFFER), move |record| {
            let (notes, mut gate) = (shared.clone(), gate.clone());
            async move {
                gate.wait_for(|open| *open || record.partition() == 3).await?;
                notes.push(number(&record));
                Ok(())
            }
        });
        until("the last partition is done", || topic.committed() == moving).await;
        let held: i64 = member.status.partitions().iter().map(|status| status.read - status.next).sum();
        assert!((1..=BUFFER / VALUE).contains(&(held as usize)), "{held} records are held");
        open.send_replace(true);
        until("all are done", || notes.count() >= RECORDS).await;
        member.stop().await;
        assert_once_in_key_order(&notes.all(), RECORDS);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn partitions_that_stall_in_turn_lose_and_repeat_nothing() {
    let topic = filled(4).await;
    let (notes, shared) = twice(Notes::new());
    let member = Member::start(topic.consumer().buffer(BUFFER / 2), move |record| {
        let (notes, value) = (shared.clone(), number(&record));
        async move {
            if fastrand::Rng::with_seed(value as u64).usize(..200) == 0 {
                tokio::time::sleep(Duration::from_millis(60)).await;
            }
            notes.push(value);
            Ok(())
        }
    });
    until("all are stored", || topic.committed() == RECORDS).await;
    member.stop().await;
    assert_once_in_key_order(&notes.all(), RECORDS);
}

#[tokio::test]
async fn a_record_larger_than_the_buffer_passes() {
    let topic = Topic::new(1).await;
    topic.write((0..5).map(|value| message("k", &format!("{}{value}", " ".repeat(900_000))))).await;
    let records = super::collect::<()>(topic.consumer().buffer(64 << 10)).await;
    assert_eq!(Vec::from_iter(records.iter().map(number)), [0, 1, 2, 3, 4]);
}
