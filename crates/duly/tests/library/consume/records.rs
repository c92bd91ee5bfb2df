//! A record's parts, types and id.

use std::collections::BTreeSet;

use duly::{Bytes, Consumer, Json, Message, NewTopic, OnFailure, Record};
use serde::{Deserialize, Serialize};
use testbed::{JavaProducer, delete_topic, unique};

use super::{Topic, collect, message, soon};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    cents: u32,
}

async fn values<T: duly::Decode + Clone>(topic: &Topic) -> Vec<T> {
    let consumer = Consumer::new(&topic.brokers, unique("group")).topic(&topic.name);
    collect(consumer.on_failure(OnFailure::Skip)).await.into_iter().map(Record::into_value).collect()
}

#[tokio::test]
async fn a_value_is_decoded_as_the_type_that_the_handler_takes() {
    let topic = Topic::new(1).await;
    let (order, json) = (Json(Order { cents: 5 }), r#"{"cents":5}"#);
    let messages = [
        Message::new((), order.clone()),
        Message::new((), ()),
        Message::new((), vec![0xff]),
        Message::new((), ""),
    ];
    topic.write(messages.map(Result::unwrap)).await;

    assert_eq!(values::<Bytes>(&topic).await, [json.as_bytes(), &[0xff], b""]);
    assert_eq!(values::<String>(&topic).await, [json, ""]);
    assert_eq!(values::<Option<String>>(&topic).await, [Some(json.into()), None, Some(String::new())]);
    assert_eq!(values::<Option<Json<Order>>>(&topic).await, [Some(order.clone()), None]);
    let records = topic.read().await;
    assert_eq!(records[0].decode::<Json<Order>>().unwrap(), order);
    assert!(records[1].decode::<String>().unwrap_err().to_string().contains("Record<Option<_>>"));
}

#[tokio::test]
async fn a_value_that_does_not_decode_is_not_passed() {
    let topic = Topic::new(1).await;
    topic.write([message("k", r#"{"cents":5}"#), message("k", "five"), message("k", r#"{"cents":6}"#)]).await;
    let ran = soon(topic.consumer().stop_at_end().run(|_: Record<Json<Order>>| async { Ok(()) })).await;
    assert!(ran.unwrap_err().to_string().contains(&format!("{}:0:1 is held", topic.name)));
    assert_eq!(topic.committed(), 1);
}

#[tokio::test]
async fn keys_headers_and_timestamps_arrive_as_they_were_written() {
    let topic = Topic::new(1).await;
    let ours =
        Message { timestamp: Some(1234), ..message("ours", "v") }.header(&b"\xff\xfe"[..], "not UTF-8");
    topic.write([ours]).await;
    let theirs =
        testbed::Message::tombstone().header("h", Some(b"1")).header("null", None).header("h", Some(b"2"));
    JavaProducer::start(&topic.brokers, &[]).send(&topic.name, [theirs]);

    let [ours, theirs] = &topic.read().await[..] else { panic!("two records were written") };
    assert_eq!((ours.topic(), ours.partition(), ours.offset()), (&*topic.name, 0, 0));
    assert_eq!((ours.key(), ours.timestamp()), (Some(&b"ours"[..]), Some(1234)));
    assert_eq!(Vec::from_iter(ours.headers()), [(&b"\xff\xfe"[..], Some(&b"not UTF-8"[..]))]);
    assert_eq!((theirs.key(), theirs.bytes(), theirs.header("h")), (None, None, Some(&b"2"[..])));
    assert_eq!(
        Vec::from_iter(theirs.headers()),
        [(&b"h"[..], Some(&b"1"[..])), (b"null", None), (b"h", Some(b"2"))]
    );
}

#[tokio::test]
async fn an_id_is_the_same_on_redelivery_and_differs_in_a_new_topic() {
    let topic = Topic::new(2).await;
    let ids = async || BTreeSet::from_iter(topic.read().await.iter().map(Record::id));
    topic.fill(0..20).await;
    let first = ids().await;
    assert_eq!(first.len(), 20);
    assert_eq!(ids().await, first);

    delete_topic(&topic.brokers, &topic.name);
    topic.create(NewTopic { partitions: Some(2), ..NewTopic::default() }).await;
    topic.fill(0..20).await;
    assert_eq!(ids().await.difference(&first).count(), 20);
}

#[tokio::test]
async fn a_carried_id_counts_only_in_its_own_group() {
    let topic = Topic::new(1).await;
    topic
        .write([message("k", "v").header("duly.id", "carried").header("duly.group", topic.group.clone())])
        .await;
    assert_eq!(collect::<()>(topic.consumer()).await[0].id(), "carried");
    assert_ne!(topic.read().await[0].id(), "carried");
}
