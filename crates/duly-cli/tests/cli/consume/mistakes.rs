//! An ordinary mistake gets one line that names the fix, and no hang.

use std::process::Command;

use testbed::{Kafka, free_port};

use super::{Topic, assert_says, wait_for_lines};
use crate::support::{Process, Run, duly};

#[track_caller]
fn assert_refused(process: Process, code: i32, phrases: &[&str]) {
    let exit = process.wait();
    assert_eq!(exit.stdout, "");
    let error = exit.failure(code);
    assert_eq!(error.lines().count(), 1, "{error}");
    assert_says(&error, phrases);
}

fn run_and_produce(brokers: &str) -> [Process; 2] {
    ["run -t orders -g group", "produce orders --create"].map(|words| duly(brokers, words).start_with("a\n"))
}

#[test]
fn no_broker_at_that_address() {
    let brokers = format!("127.0.0.1:{}", free_port());
    for process in run_and_produce(&brokers) {
        assert_refused(process, 1, &["no Kafka broker answers", &brokers, "check the address"]);
    }
}

#[test]
fn an_advertised_address_that_cannot_be_reached() {
    let port = free_port();
    let kafka = Kafka::builder().advertise(port).start().unwrap();
    for process in run_and_produce(&kafka.brokers()) {
        assert_refused(process, 1, &["advertises", &format!("127.0.0.1:{port}"), "advertised.listeners"]);
    }
}

#[test]
fn a_missing_topic() {
    let topic = Topic::absent();
    let produce = duly(&topic.brokers, &format!("produce {}", topic.name)).start_with("a\n");
    for process in [topic.run("").start(), topic.run("-e").start(), produce] {
        assert_refused(process, 1, &[&topic.name, "does not exist", "--create"]);
    }
}

#[test]
fn a_missing_command() {
    let topic = Topic::new(1);
    assert_refused(topic.run("-- no-such-command").start(), 2, &["no-such-command", "PATH"]);
}

#[test]
fn live_members_with_another_assignor() {
    let topic = Topic::new(1);
    topic.fill(0..1);
    let mut member = topic.run("-X partition.assignment.strategy=range").start();
    wait_for_lines(&mut member, 1);
    assert_refused(topic.run("").start(), 1, &[&topic.group, "-X partition.assignment.strategy=range"]);
    topic.fill(1..2);
    wait_for_lines(&mut member, 2);
}

#[test]
fn properties_that_would_undo_the_guarantee() {
    let topic = Topic::absent();
    for property in ["enable.auto.commit=true", "enable.auto.offset.store=true", "auto.offset.reset=latest"] {
        assert_refused(topic.run(&format!("-X {property}")).start(), 2, &[property, "remove it"]);
    }
    for property in ["acks=1", "enable.idempotence=false"] {
        let mut produce = duly(&topic.brokers, &format!("produce {} -X {property}", topic.name));
        assert_refused(produce.start(), 2, &[property, "remove it"]);
    }
}

#[test]
fn slips_in_flags() {
    let topic = Topic::new(1);
    let bare = |words: &str| duly(&topic.brokers, words);
    let cases: [(Command, &str); 9] = [
        (bare("run -g group"), "-t TOPIC"),
        (bare("run -t orders"), "-g GROUP"),
        (bare("run -g group -t orders.*"), "start a pattern with ^"),
        (bare("run -g group -t ^orders("), "is not valid"),
        (bare("produce orders no-such-file"), "cannot open no-such-file"),
        (bare("produce a/b --create"), "not a topic's name"),
        (topic.run("-X sesion.timeout.ms=1"), "sesion.timeout.ms"),
        (topic.run("-X group.protocol=consumer -X session.timeout.ms=9000"), "session.timeout.ms"),
        (topic.run("-f %z"), "%z is not known"),
    ];
    for (mut command, phrase) in cases {
        assert_refused(command.start(), 2, &[phrase]);
    }
}

#[test]
fn a_session_timeout_that_the_broker_refuses() {
    let mut command = Topic::new(1).run("-X session.timeout.ms=100 -X heartbeat.interval.ms=30");
    assert_refused(command.start(), 1, &["session timeout"]);
}
