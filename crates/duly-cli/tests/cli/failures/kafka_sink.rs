//! The Kafka sink, at least once.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use testbed::{Kafka, brokers, unique, wait_until};

use super::fixture::*;
use crate::support::{Run, duly};

fn records(range: std::ops::Range<i64>) -> impl Iterator<Item = Value> {
    let now = jiff::Timestamp::now().as_millisecond();
    range.map(move |index| {
        let value = if index % 50 == 0 { json!(null) } else { json!(index.to_string()) };
        let headers = json!([["h", "1"], ["h", null], ["binary", {"base64": "/w=="}]]);
        json!({"key": format!("k{}", index % 7), "value": value, "headers": headers, "timestamp": now - index})
    })
}

/// What a copy must keep, for each key in order.
fn by_key(envelopes: Vec<Value>) -> BTreeMap<String, Vec<Value>> {
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for record in envelopes {
        let kept = json!([record["value"], record["headers"], record["timestamp"]]);
        lanes.entry(record["key"].to_string()).or_default().push(kept);
    }
    lanes
}

#[test]
fn a_copy_keeps_key_headers_timestamp_and_key_order() {
    let (fixture, copy) = (Fixture::new(3, records(0..2000)), empty_topic("--partitions 2"));
    fixture.run(&format!("-e --order key --to kafka:{copy}")).run().success();
    assert_eq!(by_key(read(&copy)), by_key(read(&fixture.topic)));
}

#[test]
fn a_command_s_outputs_keep_the_key_and_duly_s_headers_are_not_passed_on() {
    let record = json!({"key": "k", "value": "v", "headers": [["duly.error", "old"], ["h", "1"]]});
    let (forwarded, handled) = (empty_topic(""), empty_topic(""));
    Fixture::new(1, [record.clone()]).run(&format!("-e --to kafka:{forwarded}")).run().success();
    assert_eq!(read(&forwarded)[0]["headers"], json!([["h", "1"]]));
    Fixture::new(1, [record]).shell(&format!("-e --to kafka:{handled}"), "echo a; printf b").run().success();
    let outputs = read(&handled);
    assert_eq!(values(&outputs), ["a", "b"]);
    assert!(outputs.iter().all(|output| output["key"] == "k"));
}

#[test]
fn records_that_the_topic_refuses_are_dead_lettered_and_the_rest_keep_their_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..20_000).map(|_| random.alphanumeric()).collect();
    let keyed = |key: &str, value: &str| json!({"key": key, "value": value});
    let keyless = json!({"value": "keyless"});
    let fixture =
        Fixture::new(1, [keyed("a", "1"), keyed("b", &noise), keyed("c", "2"), keyless, keyed("d", "3")]);
    let copy = empty_topic("--config max.message.bytes=4096 --config cleanup.policy=compact");
    let dead = empty_topic("");
    fixture.run(&format!("-e --dead-letter {dead} --to kafka:{copy}")).run().success();
    assert_eq!(values(&read(&copy)), ["1", "2", "3"]);
    assert!(values(&read(&dead)) == [&noise, "keyless"]);
}

#[test]
fn a_topic_that_is_missing_or_is_the_source_is_refused() {
    let fixture = Fixture::words("a");
    let to = |topic: &str| fixture.run(&format!("-e --to kafka:{topic}")).run();
    assert_has(&to(&unique("missing")).failure(1), "does not exist");
    assert_has(&to(&fixture.topic).failure(2), "both read and written");
}

#[test]
fn a_copy_to_another_cluster_waits_out_its_outage() {
    let (mut other, fixture, dead) = (Kafka::start(), Fixture::new(2, records(0..100)), empty_topic(""));
    let topic = &fixture.topic;
    duly(&other.brokers(), &format!("produce {topic} --create")).run().success();
    let to = format!("--to kafka:{topic} --sink-property bootstrap.servers={}", other.brokers());
    let _process = fixture.run(&format!("--attempts 1 --dead-letter {dead} {to}")).start();
    wait_until("the first records are copied", || read_from(&other.brokers(), topic).len() == 100);

    other.kill();
    let more: String = records(100..200).map(|record| format!("{record}\n")).collect();
    duly(&brokers(), &format!("produce {topic} --json")).run_with(more).success();
    other.restart();
    wait_until("the rest is copied", || read_from(&other.brokers(), topic).len() >= 200);
    assert_eq!(by_key(read_from(&other.brokers(), topic)), by_key(read(topic)));
    assert!(read(&dead).is_empty());
}
