//! A Kafka topic as the destination, and the faults that only Kafka's transactions have.

use std::process::Command;

use rustix::process::Signal;
use testbed::{
    Kafka, Proxy, Request, Side, brokers, delete_records, delete_topic, read_committed, unique, wait_until,
};

use super::Destination;
use super::faults::caught;
use super::pipeline::{Pipeline, assert_once};
use crate::support::{Run, duly};

struct Topic {
    name: String,
    server: Option<Kafka>,
}

impl Topic {
    fn on(server: Option<Kafka>) -> Self {
        let topic = Self { name: unique("invoices"), server };
        topic.make();
        topic
    }

    fn make(&self) {
        duly(&self.brokers(), &format!("produce {} --create --partitions 3", self.name)).run().success();
    }
}

impl Destination for Topic {
    const STEPS: &[Request] = &[
        Request::ADD_PARTITIONS_TO_TXN,
        Request::PRODUCE,
        Request::ADD_OFFSETS_TO_TXN,
        Request::TXN_OFFSET_COMMIT,
        Request::END_TXN,
    ];
    const KEEPS_PROGRESS: bool = false;

    fn create() -> Self {
        Self::on(None)
    }

    fn create_alone() -> Self {
        Self::on(Some(Kafka::start()))
    }

    fn restart(&mut self) {
        self.server.as_mut().unwrap().restart();
    }

    fn recreate(&self) {
        delete_topic(&self.brokers(), &self.name);
        self.make();
    }

    fn brokers(&self) -> String {
        self.server.as_ref().map_or_else(brokers, Kafka::brokers)
    }

    fn proxy(&self) -> Proxy {
        Proxy::kafka(&self.brokers())
    }

    fn run(&self, proxy: Option<&Proxy>) -> Command {
        duly(&proxy.map_or_else(|| self.brokers(), Proxy::address), &format!("run --to kafka:{}", self.name))
    }

    fn orders(&self) -> Vec<u64> {
        let [values] = read_committed(&self.brokers(), [&self.name]);
        let id =
            |value: &String| serde_json::from_str::<serde_json::Value>(value).unwrap()["order_id"].as_u64();
        values.iter().map(|value| id(value).unwrap()).collect()
    }
}

suite!(Topic);

/// KAFKA-17754: the first copy of a commit arrives when the next transaction has output but no offsets.
#[test]
fn a_late_commit_does_not_end_the_next_transaction() {
    let destination = &Topic::create();
    let mut pipeline = Pipeline::new(destination);
    let (mut member, stray, proxy) = caught(destination, &mut pipeline, (Request::END_TXN, Side::Request));
    stray.strand();
    pipeline.catch_up(&mut member);

    let offsets = proxy.trap(Request::ADD_OFFSETS_TO_TXN, Side::Request);
    pipeline.feed();
    offsets.wait();
    stray.deliver();
    drop(member);
    pipeline.exactly_once(destination, None).arg("-e").run().success();
    assert_once(destination, pipeline.orders);
}

/// The first copy of a transaction's offsets arrives just before the next transaction commits.
#[test]
fn late_offsets_do_not_replace_those_of_the_next_transaction() {
    let destination = &Topic::create();
    let mut pipeline = Pipeline::new(destination);
    let (mut member, stray, proxy) =
        caught(destination, &mut pipeline, (Request::TXN_OFFSET_COMMIT, Side::Request));
    stray.strand();
    pipeline.catch_up(&mut member);

    let commit = proxy.trap(Request::END_TXN, Side::Request);
    pipeline.feed();
    commit.wait();
    member.signal(Signal::STOP);
    stray.deliver();
    commit.deliver();
    drop(member);
    pipeline.exactly_once(destination, None).arg("-e").run().success();
    assert_once(destination, pipeline.orders);
}

#[test]
fn a_member_says_when_an_open_transaction_holds_its_progress() {
    let destination = &Topic::create();
    let mut pipeline = Pipeline::new(destination);
    pipeline.protocol =
        "-X session.timeout.ms=3000 -X heartbeat.interval.ms=200 -X transaction.timeout.ms=120000";
    let (owner, commit, _proxy) = caught(destination, &mut pipeline, (Request::END_TXN, Side::Request));
    drop(owner);
    let successor = pipeline.exactly_once(destination, None).start();
    wait_until("it explains", || successor.stderr().contains("an open transaction holds its offsets"));
    commit.deliver();
    pipeline.wind_down(successor);
    assert_once(destination, pipeline.orders);
}

/// A partition waits, paused, for its progress, so the fetcher must not begin at an offset of its own.
#[test]
fn partitions_whose_first_records_are_gone_start_at_their_progress() {
    let destination = &Topic::create();
    let mut pipeline = Pipeline::new(destination);
    pipeline.warm_up(destination, None).end(Signal::TERM).success();
    delete_records(&brokers(), &pipeline.topic, 0, 5);
    let member = pipeline.exactly_once(destination, None).start();
    pipeline.wind_down(member);
    assert_once(destination, pipeline.orders);
}

#[test]
fn exactly_once_into_any_other_sink_is_bad_usage() {
    let brokers = brokers();
    let remote = format!("--to kafka:invoices --sink-property bootstrap.servers={brokers}");
    for sink in ["", "-- cat", &format!("--to http://{brokers}/"), &remote] {
        let words = format!("run -t orders -g billing --guarantee exactly-once {sink}");
        let error = duly(&brokers, &words).run().failure(2);
        assert!(
            error.contains("exactly-once needs a sink")
                && error.contains("or kafka:TOPIC on the same cluster"),
            "{error}"
        );
        assert_eq!(error.lines().count(), 1, "{error}");
    }
}
