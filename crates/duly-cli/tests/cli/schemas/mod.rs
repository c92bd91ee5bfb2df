//! Avro, Protobuf and framed JSON, from a registry and from files.

mod confluent;
mod files;
mod mock;
mod registry;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use testbed::{brokers, unique};

use crate::support::{Run, duly};

/// A record with one field, `id`.
const ID: &str = r#"{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}"#;

/// A new topic of one partition with these keys and values.
fn topic(records: &[(&str, &[u8])]) -> String {
    let topic = unique("schemas");
    let line = |(key, value): &(&str, &[u8])| {
        format!("{}\n", json!({ "key": key, "value": { "base64": BASE64_STANDARD.encode(value) } }))
    };
    let lines: String = records.iter().map(line).collect();
    duly(&brokers(), &format!("produce {topic} --create --partitions 1 --json")).run_with(lines).success();
    topic
}

/// An [`ID`] with the framing of this schema id.
fn framed(schema: u8, id: u8) -> [u8; 6] {
    [0, 0, 0, 0, schema, id * 2]
}

/// `duly run` to the end of `topic`, in a new group.
fn run(topic: &str, words: &str) -> std::process::Command {
    duly(&brokers(), &format!("run -t {topic} -g {} -e {words}", unique("group")))
}
