//! Dead letters and restarts on real Kafka.

use std::time::SystemTime;

use duly::{Bytes, Consumer, Failure, Message, NewTopic, Order, Producer, Record};
use testbed::{brokers, unique};

use super::script::{Script, Shape, assert_key_order};

async fn topic(config: &[(&str, &str)], messages: impl IntoIterator<Item = Message>) -> String {
    let (topic, producer) = (unique("failures"), Producer::connect(brokers()).await.unwrap());
    let config = config.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    producer.create_topic(&topic, NewTopic { partitions: Some(1), replicas: None, config }).await.unwrap();
    for message in messages {
        producer.send(&topic, &message).await.unwrap();
    }
    topic
}

fn keyed(words: &str) -> impl Iterator<Item = Message> {
    words.split(' ').map(|word| Message::new(&word[..1], word).unwrap())
}

/// Its group is named after the topic.
fn consumer(topic: &str) -> Consumer {
    Consumer::new(brokers(), topic).topic(topic).stop_at_end()
}

async fn read(topic: &str) -> Vec<Record> {
    let (mut deliveries, mut records) = (consumer(topic).stream::<()>().await.unwrap(), Vec::new());
    while let Some(delivery) = deliveries.next().await.unwrap() {
        records.push(Record::clone(&delivery));
        delivery.ack();
    }
    records
}

#[tokio::test]
async fn a_dead_letter_has_the_raw_bytes_and_the_present_time() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let (start, raw) = (now(), Message::new("k", &b"\xff\xfe"[..]).unwrap().header("trace", "1"));
    let source = topic(&[], [Message { timestamp: Some(start - 3_600_000), ..raw }]).await;
    let dead = topic(&[], []).await;
    Script::succeeding().run(Shape::Record, consumer(&source).dead_letter(&dead)).await.unwrap();

    let [letter] = &read(&dead).await[..] else { panic!("one dead letter is expected") };
    assert_eq!((letter.key(), letter.bytes()), (Some(&b"k"[..]), Some(&b"\xff\xfe"[..])));
    assert!((start..=now()).contains(&letter.timestamp().unwrap()));
    let headers = ["trace", "duly.topic", "duly.timestamp"].map(|name| letter.header(name).unwrap());
    assert_eq!(headers, ["1", &source, &(start - 3_600_000).to_string()].map(str::as_bytes));
}

#[tokio::test]
async fn a_missing_dead_letter_topic_is_found_before_the_first_record() {
    let (source, dead, script) = (topic(&[], keyed("a0")).await, unique("missing"), Script::succeeding());
    let error = script.run(Shape::Record, consumer(&source).dead_letter(&dead)).await.unwrap_err();
    assert!(error.to_string().starts_with(&format!("topic {dead} does not exist")), "{error}");
    assert!(script.tries().is_empty());
}

#[tokio::test]
async fn a_record_too_large_for_the_dead_letters_stops_with_the_remedy() {
    let mut noise = vec![0; 20_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let source =
        topic(&[], [Message::new("k", Bytes::from(noise)).unwrap()].into_iter().chain(keyed("a1"))).await;
    let (dead, script) = (topic(&[("max.message.bytes", "4096")], []).await, Script::succeeding());
    // It stops at the same record again, so the offset has not passed.
    for _ in 0..2 {
        let error =
            script.run(Shape::Record, consumer(&source).dead_letter(&dead)).await.unwrap_err().to_string();
        assert!(error.starts_with(&format!("stopped at {source}:0:0: its dead letter")), "{error}");
        assert!(error.contains("max.message.bytes") && error.contains("--skip"), "{error}");
    }
    script.run(Shape::Record, consumer(&source).dead_letter(&dead).skip(&source, 0, 0)).await.unwrap();
    assert_eq!(script.done(), ["a1"]);
}

#[tokio::test]
async fn records_finished_behind_a_held_one_are_not_repeated_by_the_next_member() {
    let source = topic(&[], keyed("a0 b1 a2 b3 c4")).await;
    let (first, second) = (Script::failing("a0", Failure::permanent), Script::succeeding());
    first.run(Shape::Record, consumer(&source).order(Order::Key)).await.unwrap_err();
    second.run(Shape::Record, consumer(&source).order(Order::Key)).await.unwrap();
    assert_key_order(&first.done(), "b1 b3 c4");
    assert_eq!(second.done(), ["a0", "a2"]);
}
