//! Deduplication on real Kafka.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use duly::{
    AtLeastOnce, AtMostOnce, Consumer, Counts, Dedupe, Error, Message, NewTopic, Order, Producer, Record,
};
use parking_lot::Mutex;
use testbed::{brokers, unique};

const HOUR: Duration = Duration::from_secs(3600);

async fn topic(config: &[(&str, &str)]) -> (Producer, String) {
    let (producer, topic) = (Producer::connect(brokers()).await.unwrap(), unique("dedupe"));
    let config = config.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    producer.create_topic(&topic, NewTopic { partitions: Some(1), replicas: None, config }).await.unwrap();
    (producer, topic)
}

async fn send(producer: &Producer, topic: &str, messages: impl IntoIterator<Item = Message>) {
    let mut sender = producer.sender(topic).await.unwrap();
    for message in messages {
        sender.push(&message).await;
    }
    assert!(sender.flush().await.first_error().is_none());
}

fn keyed(keys: &str) -> Vec<Message> {
    keys.split(' ').map(|key| Message::new(key, "order").unwrap()).collect()
}

fn consumer(topic: &str, dedupe: Dedupe) -> Consumer {
    Consumer::new(brokers(), topic).topic(topic).stop_at_end().dedupe(dedupe)
}

/// The offsets that the handler got.
async fn run(consumer: Consumer) -> Result<(Vec<i64>, Counts), Error> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let offsets = seen.clone();
    let handler = move |record: Record| {
        seen.lock().push(record.offset());
        async { Ok(()) }
    };
    let counts = consumer.run(handler).await?;
    let mut offsets = offsets.lock().clone();
    offsets.sort_unstable();
    Ok((offsets, counts))
}

#[tokio::test]
async fn the_next_owner_drops_repeats_of_what_the_last_one_handled() {
    for guarantee in [AtLeastOnce, AtMostOnce] {
        let (producer, topic) = topic(&[]).await;
        let next = || run(consumer(&topic, Dedupe::key(HOUR)).guarantee(guarantee));
        send(&producer, &topic, keyed("a b a")).await;
        assert_eq!(next().await.unwrap().0, [0, 1]);
        send(&producer, &topic, keyed("b c a c")).await;
        let (offsets, counts) = next().await.unwrap();
        assert_eq!((offsets, counts.duplicates), (vec![4], 3));
    }
}

#[tokio::test]
async fn an_id_passes_again_once_the_window_has_moved_on() {
    let (producer, topic) = topic(&[]).await;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let at = |key, minutes: i64| Message {
        timestamp: Some(now + minutes * 60_000),
        ..Message::new(key, "v").unwrap()
    };
    // The third is late and the fifth is from the future. Neither moves the clock out of the present.
    send(
        &producer,
        &topic,
        [at("a", -200), at("b", -30), at("b", -500), at("a", -29), at("c", 50), at("b", 0)],
    )
    .await;
    assert_eq!(run(consumer(&topic, Dedupe::key(HOUR))).await.unwrap().0, [0, 1, 3, 4]);
}

#[tokio::test]
async fn tombstones_redriven_records_and_those_without_an_id_are_never_dropped() {
    let (producer, topic) = topic(&[]).await;
    let with_id = |message: Message, id: &'static str| message.header("id", id);
    let (order, tombstone) = (Message::new((), "v").unwrap(), Message::new("k", ()).unwrap());
    let redriven = with_id(order.clone(), "1").header("duly.id", "first").header("duly.group", topic.clone());
    let (first, empty) = (with_id(order.clone(), "1"), with_id(order.clone(), ""));
    let messages =
        [first.clone(), with_id(tombstone, "1"), order.clone(), order, empty.clone(), empty, redriven, first];
    send(&producer, &topic, messages).await;
    assert_eq!(run(consumer(&topic, Dedupe::header("id", HOUR))).await.unwrap().0, [0, 1, 2, 3, 4, 5, 6]);
}

#[tokio::test(flavor = "multi_thread")]
async fn verdicts_hold_while_a_small_buffer_pauses_and_reads_again() {
    let (producer, topic) = topic(&[]).await;
    let order =
        |index: i64| Message::new(format!("k{}", index % 50), format!(r#"{{"id":{}}}"#, index - index % 2));
    send(&producer, &topic, (0..20_000).map(|index| order(index).unwrap())).await;
    let small = consumer(&topic, Dedupe::field("value.id", HOUR).unwrap()).order(Order::Key).buffer(64 << 10);
    let (offsets, counts) = run(small).await.unwrap();
    assert_eq!(offsets, (0..20_000).step_by(2).collect::<Vec<_>>());
    assert_eq!(counts.duplicates, 10_000);
}

#[tokio::test]
async fn a_window_that_retention_has_cut_short_still_covers_what_is_left() {
    let (producer, topic) = topic(&[]).await;
    let by_key = || Dedupe::by(HOUR, |record| record.key().map(<[u8]>::to_vec));
    send(&producer, &topic, keyed("a b")).await;
    assert_eq!(run(consumer(&topic, by_key())).await.unwrap().0, [0, 1]);
    testbed::delete_records(&brokers(), &topic, 0, 1);
    send(&producer, &topic, keyed("a b")).await;
    assert_eq!(run(consumer(&topic, by_key())).await.unwrap().0, [2]);
}

#[tokio::test]
async fn reaching_the_memory_cap_stops_the_consumer_and_loses_nothing() {
    let (producer, topic) = topic(&[]).await;
    send(&producer, &topic, (0..9000).map(|index| Message::new((index % 8000).to_string(), "v").unwrap()))
        .await;
    let error = run(consumer(&topic, Dedupe::key(HOUR).memory(100_000))).await.unwrap_err();
    assert!(error.to_string().contains("raise its memory"), "{error}");
    let (offsets, counts) = run(consumer(&topic, Dedupe::key(HOUR))).await.unwrap();
    assert_eq!((offsets.last(), counts.duplicates), (Some(&7999), 1000));
}

#[tokio::test]
async fn a_compacted_topic_is_refused() {
    let (producer, topic) = topic(&[("cleanup.policy", "compact")]).await;
    send(&producer, &topic, keyed("a")).await;
    let error = run(consumer(&topic, Dedupe::key(HOUR))).await.unwrap_err();
    assert!(error.is_config() && error.to_string().contains("is compacted"), "{error}");
}
