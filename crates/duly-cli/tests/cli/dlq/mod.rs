//! Dead letters, `tail` and `replay`.

mod foreign;
mod pipeline;
mod postgres;
mod redrive;
mod replay;
mod tail;

use std::path::PathBuf;
use std::process::Command;

use duly_kafka::{Consumer, Mark, Properties};
use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{brokers, unique, wait_until};

use crate::support::Run;

fn duly(words: &str) -> Command {
    crate::support::duly(&brokers(), words)
}

/// A new topic with these `KEY:VALUE` lines.
fn topic(name: &str, partitions: u32, lines: &str) -> String {
    let topic = unique(name);
    duly(&format!("produce {topic} -K: --create --partitions {partitions} --config retention.ms=-1"))
        .run_with(lines)
        .success();
    topic
}

fn produce(topic: &str, envelopes: impl IntoIterator<Item = Value>) {
    let lines: String = envelopes.into_iter().map(|envelope| format!("{envelope}\n")).collect();
    duly(&format!("produce {topic} --json")).run_with(lines).success();
}

/// Group `billing`'s dead letter of the record at this offset, whose value is that offset.
fn letter(topic: &str, offset: usize, error: &str) -> Value {
    json!({
        "key": format!("k{offset}"),
        "value": offset.to_string(),
        "timestamp": jiff::Timestamp::now().as_millisecond(),
        "headers": [
            ["trace", "t"], ["duly.id", format!("id-{offset}")], ["duly.topic", topic], ["duly.partition", "0"],
            ["duly.offset", offset.to_string()], ["duly.group", "billing"], ["duly.error", error],
        ],
    })
}

/// The topic, once the markers of its transactions are written. They follow a commit's acknowledgement.
fn settled(topic: &str) -> &str {
    let mut properties = Properties::default();
    properties.set("bootstrap.servers", brokers());
    let client = Consumer::new(&properties, "onlooker", 0, || {}).unwrap();
    let cluster = client.cluster();
    let partitions = cluster.describe(&[topic]).unwrap().remove(0).unwrap().partitions;
    let ends = cluster.log_ends(&partitions).unwrap();
    wait_until("the markers are written", || {
        cluster
            .offsets(&partitions, Mark::End)
            .unwrap()
            .iter()
            .all(|(partition, end)| *end >= ends[partition])
    });
    topic
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn envelopes(topic: &str) -> Vec<Value> {
    json_lines(&duly(&format!("tail {topic} -e --json")).run().success())
}

/// The topic's values, which are numbers, in ascending order.
fn numbers(topic: &str) -> Vec<usize> {
    let printed = duly(&format!("tail {topic} -e")).run().success();
    let mut numbers: Vec<_> = printed.lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

/// A pipeline file, in a directory that its commands run in.
struct Pipeline(TempDir);

impl Pipeline {
    fn new(text: &str) -> Self {
        let pipeline = Self(TempDir::new().unwrap());
        std::fs::write(pipeline.path("p.toml"), text).unwrap();
        pipeline
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn duly(&self, words: &str) -> Command {
        let mut command = duly(words);
        command.current_dir(self.0.path());
        command
    }
}
