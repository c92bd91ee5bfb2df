//! From `produce` to `run`, and where a group starts.

use std::time::SystemTime;

use rustix::process::Signal;
use testbed::{group_lag, wait_until};

use super::{Topic, assert_says, lines, numbers, sorted, wait_for_lines};
use crate::support::{Run, duly};

#[test]
fn orders_are_printed_once_and_lag_ends_at_zero() {
    let topic = Topic::absent();
    topic.produce("--create", "order1\norder2\norder3\n");
    let first = topic.run("-e").run();
    assert_says(&first.stderr, &["has no progress yet", &format!("{}:0:0", topic.name)]);
    assert_eq!(first.success(), "order1\norder2\norder3\n");
    assert_eq!(topic.run("-e").run().success(), "");
    assert_eq!(group_lag(&topic.brokers, &topic.group), Some(0));
}

#[test]
fn a_command_handles_each_record() {
    let topic = Topic::new(1);
    topic.produce("", "one\ntwo\n");
    assert_eq!(topic.run("-e -- tr a-z A-Z").run().success(), "ONE\nTWO\n");
    assert_eq!(topic.committed(), 2);
}

#[test]
fn a_failed_record_is_not_passed() {
    let topic = Topic::new(1);
    topic.produce("", "good\nbad\nlater\n");
    let exit = topic.run("-e --attempts 1 --on-failure stop -- grep -v bad").run();
    assert_eq!(exit.stdout, "good\n");
    assert_says(&exit.failure(1), &[&format!("{}:0:1", topic.name)]);
    assert_eq!(topic.run("-e").run().success(), "bad\nlater\n");
}

#[test]
fn the_group_and_manual_commits_can_be_given_as_properties() {
    let topic = Topic::new(3);
    topic.fill(0..100);
    let words = format!("run -t {} -e -X group.id={} -X enable.auto.commit=false", topic.name, topic.group);
    assert_eq!(sorted(numbers(&duly(&topic.brokers, &words).run().success())), Vec::from_iter(0..100));
    assert_eq!(topic.committed(), 100);
}

#[test]
fn an_empty_topic_is_at_its_end() {
    assert_eq!(Topic::new(3).read(""), "");
}

#[test]
fn from_takes_offsets_and_times() {
    let topic = Topic::new(1);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    // Record n is 9 - n hours old.
    let second = |value: i64| now - (9 - value) * 3600;
    let envelope = |value| format!("{{\"value\":\"{value}\",\"timestamp\":{}}}\n", second(value) * 1000);
    topic.produce("--json", (0..10).map(envelope).collect::<String>());
    let time = |second| jiff::Timestamp::from_second(second).unwrap().to_string();
    let cases = [
        ("start", 0),
        ("end", 10),
        ("4", 4),
        ("1234", 10),
        ("-3", 7),
        ("-1234", 0),
        ("-150m", 7),
        (&time(second(5)), 5),
        (&time(second(5) + 1), 6),
        (&time(now + 3600), 10),
    ];
    for (from, first) in cases {
        assert_eq!(topic.read(&format!("--from {from}")), lines(first..10), "--from {from}");
    }
}

#[test]
fn from_applies_only_to_a_group_without_progress() {
    let topic = Topic::new(2);
    topic.fill(0..50);
    assert_eq!(topic.run("-e --from end").run().success(), "");
    topic.fill(50..100);
    assert_eq!(sorted(numbers(&topic.run("-e --from end").run().success())), Vec::from_iter(50..100));
    assert_eq!(topic.run("-e --from start").run().success(), "");
}

#[test]
fn a_start_at_the_end_is_stored_before_any_record_arrives() {
    let topic = Topic::new(1);
    topic.fill(0..5);
    let run = || topic.run("--from end -X group.instance.id=only").start();
    let first = run();
    wait_until("the start is stored", || topic.committed() == 5);
    assert_eq!(first.end(Signal::KILL).stdout, "");
    topic.fill(5..8);
    let mut second = run();
    wait_for_lines(&mut second, 3);
    assert_eq!(second.end(Signal::TERM).success(), lines(5..8));
}

#[test]
fn create_shapes_a_new_topic_and_leaves_an_old_one() {
    let topic = Topic::absent();
    topic.produce("--create --partitions 3 --replicas 1 --config retention.ms=86400000", "a\n");
    let again = duly(&topic.brokers, &format!("produce {} --create --partitions 5", topic.name)).run();
    assert_says(&again.stderr, &["exists already"]);
    again.success();
    let cluster = topic.cluster();
    assert_eq!(cluster.describe(&[&topic.name]).unwrap().remove(0).unwrap().partitions.len(), 3);
    assert_eq!(cluster.topic_config(&topic.name).unwrap()["retention.ms"], "86400000");
}

#[test]
fn produce_fails_unless_every_record_is_acknowledged() {
    let topic = Topic::absent();
    topic.produce("--create --config max.message.bytes=1000", "small\n");
    let words = format!("produce {} -X compression.type=none", topic.name);
    let error = duly(&topic.brokers, &words).run_with("x".repeat(2000)).failure(1);
    assert_says(&error, &["record 1", "too large", "0 written, 1 failed"]);
    assert_eq!(topic.read(""), "small\n");
}
