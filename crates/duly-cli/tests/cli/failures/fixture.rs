//! Topics and a scratch directory for one test.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{brokers, unique, wait_until};

use crate::support::{Run, duly};

/// The command line of the worker whose records tell it how to behave.
pub(super) const WORKER: [&str; 3] =
    ["--", "python3", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/failures/worker.py")];

/// A script that starts a child, notes both in `pids`, and waits.
pub(super) const HANG: &str = r#"sleep 150 & printf '%s\n%s\n' $$ $! >> pids; wait"#;

/// The next member does not wait long for one that was killed.
pub(super) const SHORT_SESSION: &str = "-X session.timeout.ms=6000 -X heartbeat.interval.ms=200";

pub(super) struct Fixture {
    /// Also the name of the group.
    pub(super) topic: String,
    /// Where duly and its handlers run.
    pub(super) directory: TempDir,
}

impl Fixture {
    /// One partition with these words as values. A word's key is its first letter.
    pub(super) fn words(words: &str) -> Self {
        Self::new(1, words.split_whitespace().map(|word| json!({"key": word[..1], "value": word})))
    }

    pub(super) fn new(partitions: u32, envelopes: impl IntoIterator<Item = Value>) -> Self {
        let (topic, directory) = (unique("failures"), TempDir::new().unwrap());
        let lines: String = envelopes.into_iter().map(|envelope| format!("{envelope}\n")).collect();
        duly(
            &brokers(),
            &format!("produce {topic} --json --create --partitions {partitions} --config retention.ms=-1"),
        )
        .run_with(lines)
        .success();
        Self { topic, directory }
    }

    /// `duly run` on the topic, with these words.
    pub(super) fn run(&self, words: &str) -> Command {
        let mut command = duly(&brokers(), &format!("run -t {0} -g {0} {words}", self.topic));
        command.current_dir(&self.directory).env("NO_PROXY", "127.0.0.1");
        command
    }

    /// The same, with a shell script as the handler.
    pub(super) fn shell(&self, words: &str, script: &str) -> Command {
        let mut command = self.run(words);
        command.args(["--", "sh", "-c", script]);
        command
    }

    /// The lines of a file that a handler wrote.
    pub(super) fn lines(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.directory.path().join(name)).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    pub(super) fn touch(&self, name: &str) {
        fs::write(self.directory.path().join(name), "").unwrap();
    }

    /// Waits until the processes whose ids a handler wrote to `pids` have ended.
    #[track_caller]
    pub(super) fn assert_processes_end(&self) {
        let pids = self.lines("pids");
        assert!(!pids.is_empty());
        // Where nothing reaps orphans, they stay as zombies.
        let runs =
            |pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
        wait_until("the handler's processes have ended", || !pids.iter().any(runs));
    }
}

pub(super) fn empty_topic(flags: &str) -> String {
    let topic = unique("failures");
    duly(&brokers(), &format!("produce {topic} --create {flags}")).run().success();
    topic
}

pub(super) fn read(topic: &str) -> Vec<Value> {
    read_from(&brokers(), topic)
}

pub(super) fn read_from(brokers: &str, topic: &str) -> Vec<Value> {
    envelopes(&duly(brokers, &format!("run -t {topic} -g {} -e --json", unique("reader"))).run().success())
}

pub(super) fn envelopes(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub(super) fn values(envelopes: &[Value]) -> Vec<&str> {
    envelopes.iter().map(|envelope| envelope["value"].as_str().unwrap()).collect()
}

pub(super) fn header<'a>(envelope: &'a Value, name: &str) -> &'a str {
    envelope["headers"].as_array().unwrap().iter().find(|pair| pair[0] == name).unwrap()[1].as_str().unwrap()
}

pub(super) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[track_caller]
pub(super) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
