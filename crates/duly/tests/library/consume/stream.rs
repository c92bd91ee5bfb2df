//! A loop of the user's own.

use std::time::Duration;

use duly::{AtMostOnce, Commit, Deliveries, Delivery, Order};

use super::{Topic, assert_once_in_key_order, collect, number, soon};

const NEVER: Commit = Commit::Every(Duration::from_secs(3600));

async fn next(deliveries: &mut Deliveries<String>) -> Delivery<String> {
    soon(deliveries.next()).await.unwrap().unwrap()
}

async fn rest(topic: &Topic) -> Vec<usize> {
    collect::<()>(topic.consumer()).await.iter().map(number).collect()
}

#[tokio::test]
async fn a_stream_ends_at_the_end() {
    let (topic, mut values) = (Topic::new(3).await, Vec::new());
    topic.fill(0..3000).await;
    let mut deliveries = topic.consumer().stop_at_end().stream::<String>().await.unwrap();
    while let Some(delivery) = soon(deliveries.next()).await.unwrap() {
        values.push(number(&delivery));
        delivery.ack();
    }
    assert_once_in_key_order(&values, 3000);
    assert!(soon(deliveries.next()).await.unwrap().is_none());
    soon(deliveries.commit()).await.unwrap();
    assert_eq!(topic.committed(), 3000);
}

#[tokio::test]
async fn commit_returns_once_the_broker_has_the_acknowledgements() {
    let topic = Topic::new(1).await;
    topic.fill(0..10).await;
    let mut deliveries = topic.consumer().commit(NEVER).stream::<String>().await.unwrap();
    for offset in 0..10 {
        let delivery = next(&mut deliveries).await;
        soon(deliveries.commit()).await.unwrap();
        assert_eq!(topic.committed(), offset);
        delivery.ack();
        soon(deliveries.commit()).await.unwrap();
        assert_eq!(topic.committed(), offset + 1);
    }
    soon(deliveries.close()).await.unwrap();
}

#[tokio::test]
async fn a_delivery_that_is_dropped_comes_again_before_the_next() {
    let topic = Topic::new(1).await;
    topic.fill(0..2).await;
    let mut deliveries = topic.consumer().stream::<String>().await.unwrap();
    let id = next(&mut deliveries).await.id();
    let again = next(&mut deliveries).await;
    assert_eq!((again.id(), again.attempt()), (id, 2));
    again.ack();
    assert_eq!(next(&mut deliveries).await.value(), "1");
}

#[tokio::test]
async fn acknowledgements_out_of_order_are_kept_when_the_stream_is_dropped() {
    let topic = Topic::new(1).await;
    topic.fill(0..6).await;
    let mut deliveries = topic.consumer().order(Order::None).commit(NEVER).stream::<String>().await.unwrap();
    let mut out = Vec::new();
    for _ in 0..6 {
        out.push(next(&mut deliveries).await);
    }
    out.extract_if(.., |delivery| [0, 2, 5].contains(&number(delivery))).for_each(Delivery::ack);
    drop(deliveries);
    super::until("the first is stored", || topic.committed() == 1).await;
    assert_eq!(rest(&topic).await, [1, 3, 4]);
}

#[tokio::test]
async fn close_waits_for_the_deliveries_that_are_out() {
    let topic = Topic::new(1).await;
    topic.fill(0..3).await;
    let mut deliveries = topic.consumer().stream::<String>().await.unwrap();
    let delivery = next(&mut deliveries).await;
    let answer = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        delivery.ack();
    };
    soon(async { tokio::join!(deliveries.close(), answer) }).await.0.unwrap();
    assert_eq!(rest(&topic).await, [1, 2]);
}

#[tokio::test]
async fn at_most_once_stores_a_record_before_handing_it_out_and_claims_no_more() {
    let topic = Topic::new(1).await;
    topic.fill(0..10).await;
    let mut deliveries = topic.consumer().guarantee(AtMostOnce).stream::<String>().await.unwrap();
    for offset in 0..3 {
        let delivery = next(&mut deliveries).await;
        assert_eq!(topic.committed(), offset + 1);
        delivery.ack();
    }
    // A `next` that is cancelled has asked for a claim, and hands out nothing.
    tokio::select! {
        biased;
        _ = deliveries.next() => panic!("the record is not stored yet"),
        () = async {} => {}
    }
    super::until("the claim is stored", || topic.committed() == 4).await;
    soon(deliveries.close()).await.unwrap();
    assert_eq!(rest(&topic).await, Vec::from_iter(3..10));
}
