use rustix::process::Signal;
use serde_json::json;
use testbed::{JavaProducer, Message, brokers, unique, wait_until};

use super::{duly, produce, topic};
use crate::support::Run;

#[test]
fn it_reads_by_offset_and_by_time() {
    let (topic, now) = (topic("times", 1, ""), jiff::Timestamp::now().as_millisecond());
    let record =
        |n: i64| json!({ "key": "k", "value": n.to_string(), "timestamp": now - (5 - n) * 3_600_000 });
    produce(&topic, (0..5).map(record));
    let tail = |flags: &str| duly(&format!("tail {topic} {flags}")).run().success();
    assert_eq!(tail("-e"), "0\n1\n2\n3\n4\n");
    assert_eq!(tail("--from -2 -e"), "3\n4\n");
    assert_eq!(tail("-o 1 --until 3"), "1\n2\n");
    assert_eq!(tail("--from -210m --until -90m"), "2\n3\n");
    assert_eq!(tail("--from 99 -e"), "");
    assert_eq!(tail("--from 4 -n 1 -f %t:%p:%o=%k,%s"), format!("{topic}:0:4=k,4"));
    assert!(duly(&format!("tail {topic} -p 1")).run().failure(2).contains("has no partition 1"));
    assert!(duly(&format!("tail {}", unique("none"))).run().failure(1).contains("does not exist"));
}

#[test]
fn a_reversed_range_is_bad_usage() {
    let error = duly("tail orders --from 9 --until 3").run().failure(2);
    assert!(error.contains("--from is after --until"), "{error}");
}

#[test]
fn it_follows_and_joins_no_group() {
    let (topic, group) = (topic("live", 2, "a:1\n"), unique("group"));
    let tail = duly(&format!("tail {topic} -X group.id={group}")).start();
    wait_until("the first is printed", || tail.stdout() == "1\n");
    produce(&topic, [json!({ "value": "2" })]);
    wait_until("the second is printed", || tail.stdout() == "1\n2\n");
    tail.end(Signal::INT).success();

    let mut properties = duly_kafka::Properties::default();
    properties.set("bootstrap.servers", brokers());
    let client = duly_kafka::Producer::new(&properties, None, || {}).unwrap();
    assert!(!client.cluster().groups().unwrap().contains(&group));
}

#[test]
fn it_ends_behind_markers_and_before_an_open_transaction() {
    let topic = topic("transactions", 2, "");
    let mut producer = JavaProducer::start(&brokers(), &[("transactional.id", &topic)]);
    let write = |producer: &mut JavaProducer, value: &str| {
        producer.begin();
        producer.send(&topic, [0, 1].map(|partition| Message::new(value).partition(partition)));
    };
    write(&mut producer, "committed");
    producer.commit();
    write(&mut producer, "aborted");
    producer.abort();
    let tail = |flags: &str| duly(&format!("tail {topic} {flags}")).run().success();
    wait_until("the markers are written", || tail("-e") == "committed\ncommitted\n");
    assert_eq!(tail("-p 1 --until 3 -f %p:%s"), "1:committed");
    assert_eq!(tail("--from 1 -e"), "");
    write(&mut producer, "open");
    assert_eq!(tail("-p 0 -e"), "committed\n");
}
