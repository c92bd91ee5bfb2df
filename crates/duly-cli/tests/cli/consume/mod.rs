//! `duly run` and `duly produce`: the main job.

mod basics;
mod broker;
mod crashes;
mod embedded;
mod formats;
mod groups;
mod logs;
mod mistakes;
mod stopping;
mod subscriptions;

use std::ops::Range;
use std::process::Command;

use duly_kafka::{Cluster, Producer, Properties};
use testbed::{unique, wait_until};

use crate::support::{Process, Run, duly};

/// A new topic, and a new group to read it.
struct Topic {
    brokers: String,
    name: String,
    group: String,
}

impl Topic {
    /// Only names, on the shared broker.
    fn absent() -> Self {
        Self { brokers: testbed::brokers(), name: unique("topic"), group: unique("group") }
    }

    fn new(partitions: u32) -> Self {
        Self::absent().create(partitions)
    }

    fn on(brokers: String, partitions: u32) -> Self {
        Self { brokers, ..Self::absent() }.create(partitions)
    }

    fn create(self, partitions: u32) -> Self {
        // Some records have old timestamps.
        self.produce(&format!("--create --partitions {partitions} --config retention.ms=-1"), "");
        self
    }

    #[track_caller]
    fn produce(&self, flags: &str, input: impl AsRef<[u8]>) {
        duly(&self.brokers, &format!("produce {} {flags}", self.name)).run_with(input).success();
    }

    /// Writes each number as a value, under one of `KEYS` keys.
    #[track_caller]
    fn fill(&self, values: Range<usize>) {
        self.produce("-K:", values.map(|value| format!("k{}:{value}\n", value % KEYS)).collect::<String>());
    }

    fn run(&self, words: &str) -> Command {
        duly(&self.brokers, &format!("run -t {} -g {} {words}", self.name, self.group))
    }

    /// What a new group prints up to the end.
    #[track_caller]
    fn read(&self, words: &str) -> String {
        duly(&self.brokers, &format!("run -t {} -g {} -e {words}", self.name, unique("group")))
            .run()
            .success()
    }

    fn cluster(&self) -> Cluster {
        let mut properties = Properties::default();
        properties.set("bootstrap.servers", &self.brokers);
        Producer::new(&properties, None, || ()).unwrap().cluster()
    }

    /// The sum of the group's stored offsets.
    fn committed(&self) -> usize {
        self.cluster().group_offsets(&self.group).unwrap().values().map(|offset| offset.next as usize).sum()
    }
}

const KEYS: usize = 24;

fn numbers(text: &str) -> Vec<usize> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn sorted(mut values: Vec<usize>) -> Vec<usize> {
    values.sort_unstable();
    values
}

fn lines(values: Range<usize>) -> String {
    values.map(|value| format!("{value}\n")).collect()
}

#[track_caller]
fn wait_for_lines(process: &mut Process, count: usize) {
    wait_until(&format!("duly has printed {count} lines"), || {
        let exited = process.has_exited();
        let printed = process.stdout().matches('\n').count() >= count;
        assert!(printed || !exited, "duly has exited");
        printed
    });
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
