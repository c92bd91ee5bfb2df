//! Whole runs through failures, and what went wrong in other Kafka runtimes.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use testbed::{brokers, group_lag, wait_until};

use super::fixture::*;
use crate::endpoint::{Endpoint, reply};
use crate::support::{Run, duly};

/// Values such as `17:die`, in the order in which each key first had them. `index % 20` is the key.
fn first_seen<'a>(values: impl IntoIterator<Item = &'a String>) -> BTreeMap<usize, Vec<&'a String>> {
    let (mut lanes, mut seen) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for value in values.into_iter().filter(|value| seen.insert(*value)) {
        let index: usize = value.split(':').next().unwrap().parse().unwrap();
        lanes.entry(index % 20).or_default().push(value);
    }
    lanes
}

/// `DULY_TEST_RECORDS` sets its size.
#[test]
fn a_topic_with_every_kind_of_record_drains_through_kills_and_one_redrive_delivers_the_bad() {
    let count = std::env::var("DULY_TEST_RECORDS").map_or(600, |count| count.parse().unwrap());
    let order = |index: usize| match (index % 199, index % 47, index % 13) {
        (100, ..) => ":die",
        (_, 5, _) => ":reject",
        (.., 3) => ":retry-once",
        _ => "",
    };
    let all: Vec<_> = (0..count).map(|index| format!("{index}{}", order(index))).collect();
    let records = all.iter().enumerate().map(|(index, value)| json!({"key": index % 20, "value": value}));
    let (fixture, dead) = (Fixture::new(3, records), empty_topic(""));
    let (bad, good): (Vec<_>, Vec<_>) = all.iter().partition(|v| v.ends_with("die") || v.ends_with("reject"));
    let flags =
        format!("{SHORT_SESSION} --workers 2 --order key --attempts 3 --backoff 10ms --dead-letter {dead}");

    for quarter in 1..=2 {
        let process = fixture.run(&format!("{flags} --rate 200")).args(WORKER).start();
        wait_until("a quarter more is done", || fixture.lines("done").len() >= quarter * count / 4);
        process.end(Signal::KILL);
    }
    fixture.run(&format!("{flags} -e")).args(WORKER).run().success();
    assert_eq!(group_lag(&brokers(), &fixture.topic), Some(0));
    assert_eq!(first_seen(&fixture.lines("done")), first_seen(good));
    // A kill may repeat a dead letter.
    let letters = read(&dead);
    assert_eq!(HashSet::<_>::from_iter(values(&letters)), bad.iter().map(|value| value.as_str()).collect());

    fixture.touch("fixed");
    duly(&brokers(), &format!("dlq redrive {dead} --execute")).run().success();
    let printed = fixture.run(&format!("{flags} -e")).args(WORKER).run().success();
    assert_eq!(
        sorted(printed.lines().map(String::from)),
        sorted(bad.iter().map(|value| format!("{value}@1")))
    );
}

fn numbers(count: usize) -> Fixture {
    Fixture::new(2, (0..count).map(|index| json!({"key": index % 20, "value": index})))
}

#[test]
fn an_endpoint_that_refuses_connections_costs_no_dead_letter() {
    let (fixture, dead, endpoint) =
        (numbers(200), empty_topic(""), Endpoint::closed(|_| reply("200 OK", "")));
    let flags = "-e --order key --attempts 2 --backoff 5ms --max-backoff 20ms";
    let process = fixture.run(&format!("{flags} --dead-letter {dead} --to {}", endpoint.url())).start();
    wait_until("the outage is seen", || process.stderr().contains("the destination is unavailable"));
    // The outage lasts hundreds of times as long as the retries.
    std::thread::sleep(Duration::from_secs(2));
    endpoint.listen(None);
    process.wait().success();
    let expected: Vec<_> = (0..200).map(|index| index.to_string()).collect();
    assert_eq!((first_seen(&endpoint.bodies()), endpoint.bodies().len()), (first_seen(&expected), 200));
    assert!(read(&dead).is_empty());
}

#[test]
fn an_outage_of_plain_errors_costs_a_handful_of_dead_letters() {
    let (fixture, dead) = (numbers(100), empty_topic(""));
    let flags =
        format!("-e --order key --attempts 2 --backoff 200ms --max-backoff 400ms --dead-letter {dead}");
    let (start, process) = (Instant::now(), fixture.shell(&flags, "[ -e fixed ] && cat").start());
    wait_until("the retries are spent", || process.stderr().matches("goes to the dead letters").count() >= 2);
    fixture.touch("fixed");
    // One at once, and then after 1, 2, 4… seconds. A few more may fail just as the others recover.
    let allowed = (start.elapsed().as_secs() + 2).ilog2() as usize + 2;
    let (handled, letters) = (process.wait().success().lines().count(), read(&dead).len());
    assert!(letters <= allowed, "{letters} dead letters");
    assert_eq!(handled + letters, 100);
}

/// spring-projects/spring-kafka#2542.
#[test]
fn a_backoff_longer_than_the_poll_interval_does_not_evict_the_member() {
    let fixture = Fixture::words("a b");
    let flags = format!("-v -e {SHORT_SESSION} -X max.poll.interval.ms=6000 --backoff 14s --max-backoff 14s");
    let exit = fixture.shell(&flags, r#"[ "$DULY_OFFSET$DULY_ATTEMPT" != 01 ] && cat"#).run();
    assert_eq!(exit.stderr.matches("is assigned at offset").count(), 1, "{}", exit.stderr);
    assert_eq!(exit.success(), "a\nb\n");
}

/// karafka/karafka#988 and confluentinc/parallel-consumer#857.
#[test]
fn a_partition_that_waits_can_be_lost_and_regained_and_then_goes_on() {
    // Each partition has more than the buffer holds, so it is paused behind its first record.
    let padded = |index| json!({"key": index, "value": format!("{index:0>2000}")});
    let (fixture, endpoint) =
        (Fixture::new(2, (0..400).map(padded)), Endpoint::closed(|_| reply("200 OK", "")));
    let flags =
        format!("-v {SHORT_SESSION} --buffer 64KiB --drain 10m --max-backoff 200ms --to {}", endpoint.url());
    let first = fixture.run(&format!("-e {flags}")).start();
    wait_until("the first member waits", || first.stderr().contains("unavailable"));
    let second = fixture.run(&flags).start();
    wait_until("the second member waits", || second.stderr().contains("unavailable"));
    second.end(Signal::TERM).success();
    wait_until("the partition is back", || first.stderr().matches("is assigned at offset").count() == 3);
    endpoint.listen(None);
    first.wait().success();
    assert!(sorted(endpoint.bodies()) == (0..400).map(|index| format!("{index:0>2000}")).collect::<Vec<_>>());
}

/// line/decaton#34 and spring-projects/spring-kafka#2489.
#[test]
fn work_finished_behind_a_held_record_is_not_repeated_by_a_rebalance_or_a_stop() {
    let fixture = numbers(60);
    let script = r#"[ "$DULY_OFFSET" != 0 ] || [ -e fixed ] || exit 65; echo "$(cat)" >> done"#;
    let member =
        |flags| fixture.shell(&format!("{SHORT_SESSION} --order none --rate 30 {flags}"), script).start();
    let first = member("");
    wait_until("the first member works", || !fixture.lines("done").is_empty());
    let second = member("");
    wait_until("the second member holds a record", || second.stderr().contains("is held"));
    first.end(Signal::TERM).success();
    second.end(Signal::TERM).success();
    fixture.touch("fixed");
    member("-e").wait().success();
    assert_eq!(sorted(fixture.lines("done")), sorted((0..60).map(|index| index.to_string())));
}
