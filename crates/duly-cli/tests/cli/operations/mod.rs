//! Operating a pipeline: its configuration, secured clusters, `status`, `seek`, `doctor` and telemetry.

mod configuration;
mod doctor;
mod secured;
mod seek;
mod status;
mod telemetry;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{brokers, unique, wait_until};

use crate::support::{Run, duly};

const HOUR: i64 = 3_600_000;

/// A new topic and group on the shared broker, and a directory that commands run in. In commands and
/// files, `$T` is the topic and `$G` the group.
struct Scene {
    brokers: String,
    topic: String,
    group: String,
    directory: TempDir,
}

impl Scene {
    fn bare() -> Self {
        Self {
            brokers: brokers(),
            topic: unique("orders"),
            group: unique("billing"),
            directory: TempDir::new().unwrap(),
        }
    }

    /// `flags` shape the topic.
    fn new(flags: &str) -> Self {
        let scene = Self::bare();
        scene.duly(&format!("produce $T --create {flags}")).run().success();
        scene
    }

    fn fill_in(&self, text: &str) -> String {
        text.replace("$T", &self.topic).replace("$G", &self.group)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), self.fill_in(text)).unwrap();
    }

    fn duly(&self, words: &str) -> Command {
        let mut command = duly(&self.brokers, &self.fill_in(words));
        command.current_dir(self.directory.path());
        command
    }

    fn produce(&self, lines: &str) {
        self.duly("produce $T -K:").run_with(lines).success();
    }

    /// Writes these values, each stamped so many milliseconds ago.
    fn produce_aged(&self, records: &[(&str, i64)]) {
        self.duly("produce $T --json").run_with(aged(records)).success();
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.duly(&format!("{words} --json")).run().success()).unwrap()
    }

    /// Looks until a partition has this verdict, and gives that partition.
    #[track_caller]
    fn wait_for(&self, flags: &str, verdict: &str) -> Value {
        let mut found = None;
        wait_until(&format!("a partition is {verdict}"), || {
            let status = self.json(&format!("status {flags}"));
            found =
                status["partitions"].as_array().unwrap().iter().find(|p| p["verdict"] == verdict).cloned();
            found.is_some()
        });
        found.unwrap()
    }
}

fn aged(records: &[(&str, i64)]) -> String {
    let now = jiff::Timestamp::now().as_millisecond();
    let line = |(value, age): &(&str, i64)| {
        json!({ "key": "k", "value": value, "timestamp": now - age }).to_string() + "\n"
    };
    records.iter().map(line).collect()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
