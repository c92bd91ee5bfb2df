//! The producer: partitions, memory, and the three results.

use std::time::Duration;

use duly::{Message, NewTopic, Producer, SendError, Written};
use duly_kafka::Request;
use testbed::JavaProducer;

use super::{Topic, assert_once_in_key_order, message, number, soon};

const NOT_LEADER_OR_FOLLOWER: i32 = 6;
const REQUEST_TIMED_OUT: i32 = 7;
const NOT_ENOUGH_REPLICAS: i32 = 19;

#[tokio::test]
async fn a_key_goes_to_the_partition_that_java_picks() {
    let (topic, mut random) = (Topic::new(7).await, fastrand::Rng::with_seed(1));
    let keys: Vec<Vec<u8>> = (0..300).map(|index| (0..index % 23).map(|_| random.u8(..)).collect()).collect();
    let theirs = keys.iter().map(|key| testbed::Message::new("java").key(key.clone()));
    let theirs = JavaProducer::start(&topic.brokers, &[]).send(&topic.name, theirs);
    for (key, theirs) in keys.iter().zip(theirs) {
        let ours = topic.producer.send(&topic.name, &Message::new(&key[..], "duly").unwrap()).await.unwrap();
        assert_eq!(ours.partition, theirs.partition, "{key:?}");
    }
}

#[tokio::test]
async fn a_send_is_written_or_has_failed() {
    let topic = Topic::absent(testbed::brokers()).await;
    let send =
        async |value: Vec<u8>| topic.producer.send(&topic.name, &Message::new((), value).unwrap()).await;
    assert!(
        matches!(send(vec![1]).await, Err(SendError::Failed(error)) if error.to_string().contains("does not exist"))
    );

    topic
        .create(NewTopic { config: vec![("max.message.bytes".into(), "1000".into())], ..NewTopic::default() })
        .await;
    assert_eq!(send(vec![1]).await.unwrap(), Written { partition: 0, offset: Some(0) });
    let mut random = fastrand::Rng::with_seed(1);
    assert!(matches!(send((0..5000).map(|_| random.u8(..)).collect()).await, Err(SendError::Failed(_))));
    assert_eq!(send(vec![2]).await.unwrap(), Written { partition: 0, offset: Some(1) });
}

#[tokio::test]
async fn retries_neither_repeat_nor_reorder() {
    let (mock, topic) = Topic::mocked().await;
    mock.fail_next(Request::Produce, &[0, NOT_ENOUGH_REPLICAS, 0, NOT_LEADER_OR_FOLLOWER, REQUEST_TIMED_OUT]);
    let producer = Producer::builder(&topic.brokers).property("batch.num.messages", "50").connect().await;
    let topic = Topic { producer: producer.unwrap(), ..topic };
    soon(topic.fill(0..1000)).await;
    assert_once_in_key_order(&Vec::from_iter(topic.read().await.iter().map(number)), 1000);
}

#[tokio::test]
async fn at_the_delivery_timeout_a_record_has_failed_only_if_it_never_left() {
    let (mock, topic) = Topic::mocked().await;
    let builder = Producer::builder(&topic.brokers).delivery_timeout(Duration::from_secs(2));
    let (first, second) = (builder.clone().connect().await.unwrap(), builder.connect().await.unwrap());
    for producer in [&first, &second] {
        producer.send(&topic.name, &message("k", "0")).await.unwrap();
    }
    mock.set_delay(Duration::from_secs(60)).unwrap();
    let unanswered = soon(first.send(&topic.name, &message("k", "1"))).await;
    assert!(matches!(unanswered, Err(SendError::Unknown(_))), "{unanswered:?}");

    mock.set_up(false).unwrap();
    // This one may meet the connection before it is known to be closed.
    soon(second.send(&topic.name, &message("k", "2"))).await.unwrap_err();
    let unsent = soon(second.send(&topic.name, &message("k", "3"))).await;
    assert!(matches!(unsent, Err(SendError::Failed(_))), "{unsent:?}");
}

#[tokio::test]
async fn a_full_buffer_makes_the_sender_wait_wherever_the_bytes_are() {
    let large = "x".repeat(10_000);
    for record in [message("k", &large), message(&large, "v"), message("k", "v").header("h", large.clone())] {
        let (mock, topic) = Topic::mocked().await;
        let producer = Producer::builder(&topic.brokers).buffer(100_000).connect().await.unwrap();
        let mut sender = producer.sender(&topic.name).await.unwrap();
        mock.set_up(false).unwrap();
        let mut queued = 0;
        while tokio::time::timeout(Duration::from_millis(100), sender.push(&record)).await.is_ok() {
            queued += 1;
            assert!(queued <= 10, "the buffer has taken {queued} records");
        }
        mock.set_up(true).unwrap();
        for _ in queued..50 {
            soon(sender.push(&record)).await;
        }
        let tally = soon(sender.flush()).await;
        assert_eq!((tally.written, tally.failed, tally.unknown), (50, 0, 0));
    }
}

#[tokio::test]
async fn a_record_larger_than_the_buffer_is_written() {
    let topic = Topic::new(1).await;
    let producer = Producer::builder(&topic.brokers).buffer(1000).connect().await.unwrap();
    let topic = Topic { producer, ..topic };
    soon(topic.write([10, 50_000, 50_000, 10].map(|size| message("k", &"x".repeat(size))))).await;
    assert_eq!(topic.read().await.len(), 4);
}
