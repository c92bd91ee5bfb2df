//! Sharing a group with Java, and static members.

use rustix::process::Signal;
use testbed::{JavaConsumer, group_lag, wait_until};

use super::{Topic, assert_says, lines, numbers, sorted, wait_for_lines};
use crate::support::Run;

fn shares_a_group_with_java(java_property: (&str, &str), flags: &str) {
    let topic = Topic::new(4);
    topic.fill(0..200);
    let java = JavaConsumer::start(&topic.brokers, &topic.group, &topic.name, &[java_property]);
    wait_until("Java has read the first records", || java.records().len() == 200);

    let mut duly = topic.run(flags).start();
    wait_until("Java has given up half", || java.assignment().len() == 2);
    topic.fill(200..400);
    wait_until("both have read on", || java.records().len() + duly.stdout().lines().count() >= 400);
    let by_java: Vec<usize> = java.close().into_iter().map(|r| r.value.unwrap().parse().unwrap()).collect();
    assert!((201..400).contains(&by_java.len()), "Java read {} records", by_java.len());

    topic.fill(400..600);
    wait_for_lines(&mut duly, 600 - by_java.len());
    let by_duly = numbers(&duly.end(Signal::TERM).success());
    assert_eq!(sorted([by_java, by_duly].concat()), Vec::from_iter(0..600));
    assert_eq!(group_lag(&topic.brokers, &topic.group), Some(0));
}

#[test]
fn duly_takes_over_from_java_with_its_default_assignors() {
    shares_a_group_with_java(("group.protocol", "classic"), "-X heartbeat.interval.ms=200");
}

#[test]
fn duly_takes_over_from_java_under_kip_848() {
    shares_a_group_with_java(("group.protocol", "consumer"), "-X group.protocol=consumer");
}

#[test]
fn a_static_member_comes_back_to_its_own_partitions() {
    for protocol in ["heartbeat.interval.ms=200", "group.protocol=consumer"] {
        let topic = Topic::new(2);
        let start = |id: &str| topic.run(&format!("-v -X {protocol} -X group.instance.id={id}")).start();
        let assigned = |stderr: String| stderr.matches("is assigned at").count();
        let stays = start("stays");
        wait_until("the first member has both", || assigned(stays.stderr()) == 2);
        let goes = start("goes");
        wait_until("the second has one", || assigned(goes.stderr()) == 1);
        goes.end(Signal::TERM).success();

        topic.fill(0..100);
        let back = start("goes");
        wait_until("all is stored", || topic.committed() == 100);
        assert_eq!(assigned(stays.stderr()), 2, "{protocol}: a partition has moved");
        let printed = [stays, back].map(|member| numbers(&member.end(Signal::TERM).success()));
        assert!(printed.iter().all(|values| !values.is_empty()));
        assert_eq!(sorted(printed.concat()), Vec::from_iter(0..100));
    }
}

#[test]
fn two_members_with_one_static_id_do_not_both_run() {
    for (protocol, first_stays) in [("heartbeat.interval.ms=200", false), ("group.protocol=consumer", true)] {
        let topic = Topic::new(1);
        topic.fill(0..1);
        let start = || topic.run(&format!("-X {protocol} -X group.instance.id=same")).start();
        let first = start();
        wait_until("the first has stored its record", || topic.committed() == 1);
        let (stays, goes) = if first_stays { (first, start()) } else { (start(), first) };
        assert_says(&goes.wait().failure(1), &["group.instance.id"]);
        topic.fill(1..2);
        wait_until("the other reads on", || stays.stdout().ends_with(&lines(1..2)));
    }
}

#[test]
fn members_that_stop_at_the_end_wait_for_each_other() {
    let topic = Topic::new(4);
    topic.fill(0..1000);
    let members = [(); 2].map(|()| topic.run("-e --rate 400 -X heartbeat.interval.ms=200").start());
    let printed = members.map(|member| {
        let printed = numbers(&member.wait().success());
        assert_eq!(topic.committed(), 1000);
        printed
    });
    assert_eq!(sorted(printed.concat()), Vec::from_iter(0..1000));
}

#[test]
fn a_member_whose_topic_grows_during_a_drain_stops_and_loses_nothing() {
    let topic = Topic::new(2);
    topic.fill(0..100);
    let flags = "-X heartbeat.interval.ms=200 -X topic.metadata.refresh.interval.ms=300 -X debug=cgrp";
    let draining =
        topic.run(&format!("{flags} --drain 5m -- sh -c")).arg("echo asleep >&2; sleep 600").start();
    wait_until("both partitions are busy", || draining.stderr().matches("asleep").count() == 2);
    let mut other = topic.run("-X heartbeat.interval.ms=200").start();
    wait_until("it is asked to give one up", || draining.stderr().contains("-> wait-unassign-call"));
    let mut grow = testbed::java("org.apache.kafka.tools.TopicCommand");
    grow.args(["--bootstrap-server", &topic.brokers, "--alter", "--partitions", "4", "--topic", &topic.name]);
    testbed::setup::output(&mut grow).unwrap();

    let exit = draining.wait();
    assert!(exit.stderr.contains("changed while this member was giving up partitions"), "{}", exit.stderr);
    assert_eq!(exit.code, Some(1));
    wait_for_lines(&mut other, 100);
    assert_eq!(sorted(numbers(&other.end(Signal::TERM).success())), Vec::from_iter(0..100));
}
