//! A topic of numbered orders, and a group that takes them to a destination.

use std::ops::Range;
use std::process::Command;
use std::thread;

use duly_kafka::{Consumer, Partition, Properties};
use rustix::process::Signal;
use testbed::{Proxy, unique, wait_until};

use super::Destination;
use crate::support::{Process, Run, duly};

pub(super) const PARTITIONS: i32 = 4;

/// The eager and the cooperative classic protocol, and KIP-848's. A dead member is soon noticed.
pub(super) const PROTOCOLS: [&str; 3] = [
    "-X session.timeout.ms=3000 -X heartbeat.interval.ms=200 -X partition.assignment.strategy=range",
    "-X session.timeout.ms=3000 -X heartbeat.interval.ms=200",
    "-X group.protocol=consumer",
];

/// The last arguments of a member with a handler.
pub(super) const WORKER: [&str; 4] =
    ["--worker", "--", "python3", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/conformance/worker.py")];

pub(super) struct Pipeline {
    pub(super) topic: String,
    pub(super) protocol: &'static str,
    /// The orders that have been produced.
    pub(super) orders: Range<u64>,
    /// The records in the topic.
    pub(super) records: i64,
    brokers: String,
    group: String,
    /// Never joins, and only reads the group's offsets.
    onlooker: Consumer,
}

impl Pipeline {
    pub(super) fn new(destination: &impl Destination) -> Self {
        let (brokers, group, mut properties) =
            (destination.brokers(), unique("billing"), Properties::default());
        properties.set("bootstrap.servers", &brokers);
        let onlooker = Consumer::new(&properties, &group, 0, || {}).unwrap();
        Self {
            topic: unique("orders"),
            protocol: PROTOCOLS[1],
            orders: 0..0,
            records: 0,
            brokers,
            group,
            onlooker,
        }
    }

    /// Produces the next hundred orders, creating the topic if need be.
    pub(super) fn feed(&mut self) {
        self.feed_many(100);
    }

    pub(super) fn feed_many(&mut self, count: u64) {
        let next = self.orders.end..self.orders.end + count;
        self.orders.end = next.end;
        self.produce(&next.map(line).collect::<Vec<_>>());
    }

    pub(super) fn produce(&mut self, lines: &[String]) {
        let words = format!("produce {} -K: --create --partitions {PARTITIONS}", self.topic);
        duly(&self.brokers, &words).run_with(lines.join("\n")).success();
        self.records += lines.len() as i64;
    }

    /// A member of the group, with the destination's default guarantee.
    pub(super) fn member(&self, destination: &impl Destination, proxy: Option<&Proxy>) -> Command {
        let mut command = destination.run(proxy);
        command.args(["-t", &self.topic, "-g", &self.group, "--order", "key"]).args(self.protocol.split(' '));
        command
    }

    pub(super) fn exactly_once(&self, destination: &impl Destination, proxy: Option<&Proxy>) -> Command {
        let mut command = self.member(destination, proxy);
        command.args(["--guarantee", "exactly-once"]);
        command
    }

    /// The records that the group's offsets have passed, or none while they cannot be read.
    pub(super) fn progress(&self) -> i64 {
        let partition = |number| Partition { topic: self.topic.as_str().into(), number };
        let stored = self.onlooker.cluster().committed(&(0..PARTITIONS).map(partition).collect::<Vec<_>>());
        stored
            .inspect_err(|error| println!("{}: {error}", self.group))
            .unwrap_or_default()
            .values()
            .map(|offset| offset.next)
            .sum()
    }

    /// Waits until the group has passed every record. The member must live to see it.
    #[track_caller]
    pub(super) fn catch_up(&self, member: &mut Process) {
        let mut last = -1;
        wait_until("the group has caught up", || {
            assert!(!member.has_exited(), "the member has exited");
            let progress = self.progress();
            if std::mem::replace(&mut last, progress) != progress {
                println!("{} is at {progress} of {}", self.group, self.records);
            }
            progress == self.records
        });
    }

    /// A member that has committed its first orders through `proxy`.
    pub(super) fn warm_up(&mut self, destination: &impl Destination, proxy: Option<&Proxy>) -> Process {
        self.feed();
        let mut member = self.exactly_once(destination, proxy).start();
        self.catch_up(&mut member);
        member
    }

    /// Has the member show that it still works, and stops it.
    pub(super) fn wind_down(&mut self, mut member: Process) {
        self.feed();
        self.catch_up(&mut member);
        member.end(Signal::TERM).success();
    }
}

pub(super) fn line(order: u64) -> String {
    let customer = order % 997;
    format!(r#"{customer}:{{"order_id":{order},"customer":{customer}}}"#)
}

/// Runs the cases at once, since they mostly wait, each with a pipeline of its own into one destination.
pub(super) fn side_by_side<D: Destination, C: Send + std::fmt::Debug>(
    cases: impl IntoIterator<Item = C>,
    run: impl Fn(&D, &mut Pipeline, C) + Sync,
) {
    let (destination, run) = (&D::create(), &run);
    let fed: Vec<_> = thread::scope(|scope| {
        let start = |(case, number)| {
            let first = number * 10_000;
            let thread = thread::Builder::new().name(format!("{case:?}, with orders from {first}"));
            let body = move || {
                let mut pipeline = Pipeline { orders: first..first, ..Pipeline::new(destination) };
                run(destination, &mut pipeline, case);
                pipeline.orders
            };
            thread.spawn_scoped(scope, body).unwrap()
        };
        let threads: Vec<_> = cases.into_iter().zip(0u64..).map(start).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_once(destination, fed);
}

/// Asserts that the destination has each of `expected` once, and nothing else.
#[track_caller]
pub(super) fn assert_once(destination: &impl Destination, expected: impl IntoIterator<Item = u64>) {
    let mut missing: std::collections::BTreeSet<_> = expected.into_iter().collect();
    let extra: Vec<_> = destination.orders().into_iter().filter(|order| !missing.remove(order)).collect();
    assert!(
        missing.is_empty() && extra.is_empty(),
        "{} orders are lost, from {:?}, and {} are repeated or unexpected, from {:?}",
        missing.len(),
        missing.first(),
        extra.len(),
        extra.first()
    );
}
