//! Dead letters that the real Spring for Apache Kafka, Kafka Connect and Kafka Streams wrote.

use std::process::Stdio;

use serde_json::json;
use testbed::{brokers, dead_letter_writers, wait_until};

use super::{duly, envelopes, json_lines, produce, topic};
use crate::support::Run;

/// Has each of the four writers reject the one record of `topic` that is not a number.
fn reject(topic: &str) {
    for suffix in ["retry", "dlt"] {
        duly(&format!("produce {topic}-{suffix} --create --partitions 2")).run().success();
    }
    let state = tempfile::tempdir().unwrap();
    let mut java = dead_letter_writers(state.path());
    let mut java = java.args([&brokers(), topic]).stdin(Stdio::piped()).spawn().unwrap();
    let tail = duly(&format!("tail {topic}-dlt")).start();
    wait_until("each has written its dead letter", || {
        tail.stdout().lines().count() == 4 || java.try_wait().unwrap().is_some()
    });
    assert!(java.wait().unwrap().success());
}

#[test]
fn other_writers_dead_letters_are_listed_shown_and_sent_back() {
    // Java's partitioner puts this key in partition 1, and an offset of 300 needs two bytes.
    let (orders, key) = (topic("orders", 2, &"d:1\n".repeat(300)), "d");
    produce(&orders, [json!({ "key": key, "value": "x", "headers": [["trace", "t"]] })]);
    reject(&orders);
    let dlq = format!("{orders}-dlt");

    let rows = json_lines(&duly(&format!("dlq list {dlq} --json")).run().success());
    let groups: Vec<_> = rows.iter().map(|row| row["group"].as_str()).collect();
    let (chain, plain) = (format!("{orders}-chain"), format!("{orders}-plain"));
    assert_eq!(groups, [None, Some("connect-loader"), Some(&chain), Some(&plain)]);
    for row in &rows {
        let error = row["error"].as_str().unwrap();
        assert!(error.starts_with("java.lang.IllegalArgumentException: "), "{row}");
        assert!(error.ends_with("not a number: x") && row["topic"] == orders, "{row}");
    }
    let shown = duly(&format!("dlq show {dlq} --error number --key {key}")).run().success();
    assert_eq!(shown.matches(&format!("origin {orders}:1:300\n")).count(), 4, "{shown}");
    let raw = duly(&format!("dlq show {dlq} -f %h")).run().success();
    assert!(raw.contains("kafka_original-topic") && raw.contains("kafka_dlt-original-topic"), "{raw}");

    duly(&format!("dlq redrive {dlq} --execute")).run().success();
    let sent = envelopes(&orders).split_off(301);
    assert_eq!(sent.len(), 4);
    for record in sent {
        let mut headers = record["headers"].as_array().unwrap().clone();
        headers.retain(|header| !header[0].as_str().unwrap().starts_with("duly."));
        assert_eq!(json!([record["key"], record["value"], headers]), json!([key, "x", [["trace", "t"]]]));
    }
}
