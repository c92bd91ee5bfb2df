//! Lists and patterns, and topics that come and go.

use rustix::process::Signal;
use testbed::{delete_topic, unique, wait_until};

use super::{Topic, assert_says, lines, numbers, sorted, wait_for_lines};
use crate::support::{Run, duly};

#[test]
fn topics_are_listed_with_commas_or_flags() {
    let [a, b, c] = [0, 1, 2].map(|index| {
        let topic = Topic::new(2);
        topic.fill(index * 10..index * 10 + 10);
        topic
    });
    let printed = a.read(&format!("-t {},{} -t {}", b.name, c.name, a.name));
    assert_eq!(sorted(numbers(&printed)), Vec::from_iter(0..30));
}

#[test]
fn a_pattern_takes_in_a_later_topic_from_its_start() {
    for protocol in ["classic", "consumer"] {
        let prefix = unique("shop");
        let named = |name: &str| Topic { name: format!("{prefix}.{name}"), ..Topic::absent() }.create(1);
        let (early, other) = (named("orders-1"), named("refunds"));
        early.fill(0..5);
        other.fill(100..105);
        let words = format!(
            "run -t ^{prefix}[.]orders-[0-9]+$ -g {} --from -2 -X group.protocol={protocol} \
             -X topic.metadata.refresh.interval.ms=200",
            early.group
        );
        let mut process = duly(&early.brokers, &words).start();
        wait_for_lines(&mut process, 2);
        named("orders-2").fill(5..10);
        wait_for_lines(&mut process, 7);
        assert_eq!(process.end(Signal::TERM).success(), lines(3..10), "{protocol}");
    }
}

#[test]
fn a_pattern_waits_for_its_first_topic_and_outlives_it() {
    let prefix = unique("shop");
    let named = |name: &str| Topic { name: format!("{prefix}.{name}"), ..Topic::absent() };
    let words = format!("run -t ^{prefix} -g {prefix} -X topic.metadata.refresh.interval.ms=200");
    let mut process = duly(&testbed::brokers(), &words).start();
    wait_until("duly says that nothing matches", || process.stderr().contains("no topic matches"));
    let first = named("first").create(1);
    first.fill(0..3);
    wait_for_lines(&mut process, 3);
    delete_topic(&first.brokers, &first.name);
    named("second").create(1).fill(3..6);
    wait_for_lines(&mut process, 6);
    assert_eq!(process.end(Signal::TERM).success(), lines(0..6));
}

#[test]
fn a_topic_that_is_created_again_stops_the_run_and_none_of_it_is_passed() {
    for protocol in ["classic", "consumer"] {
        let topic = Topic::new(1);
        topic.fill(0..5);
        let process = topic.run(&format!("-X group.protocol={protocol}")).start();
        wait_until("the records are stored", || topic.committed() == 5);
        // It sees neither the gap, nor a log that is shorter than its offset.
        process.signal(Signal::STOP);
        delete_topic(&topic.brokers, &topic.name);
        let topic = topic.create(1);
        topic.fill(100..120);
        process.signal(Signal::CONT);
        assert_says(&process.wait().failure(1), &[&topic.name, "deleted and created again"]);
        assert_eq!(topic.run("-e").run().success(), lines(100..120), "{protocol}");
    }
}

#[test]
fn a_deleted_topic_stops_the_run() {
    let topic = Topic::new(1);
    topic.fill(0..1);
    let mut process = topic.run("").start();
    wait_for_lines(&mut process, 1);
    delete_topic(&topic.brokers, &topic.name);
    assert_says(&process.wait().failure(1), &[&topic.name, "was deleted"]);
}
