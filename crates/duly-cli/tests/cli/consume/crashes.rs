//! `kill -9` and restart, under each guarantee. `DULY_TEST_KILLS` sets how often.

use std::collections::{BTreeMap, BTreeSet};

use rustix::process::Signal;

use super::{KEYS, Topic, numbers, wait_for_lines};
use crate::support::Run;

const PER_KILL: usize = 300;
/// A static member takes over at once from the one that was killed.
const MEMBER: &str = "-X group.instance.id=only";

/// What each life printed, and how many records there were. All but the last life end by a kill.
fn lives(partitions: u32, flags: &str, handler: &str) -> (Vec<Vec<usize>>, usize) {
    let kills = std::env::var("DULY_TEST_KILLS").map_or(4, |kills| kills.parse().unwrap());
    let (topic, mut lives) = (Topic::new(partitions), Vec::new());
    for kill in 0..kills {
        topic.fill(kill * PER_KILL..(kill + 1) * PER_KILL);
        let mut process = topic.run(&format!("{MEMBER} {flags} --rate 400 {handler}")).start();
        wait_for_lines(&mut process, 30 + kill % 4 * 15);
        lives.push(numbers(&process.end(Signal::KILL).stdout));
    }
    lives.push(numbers(&topic.run(&format!("{MEMBER} {flags} -e")).run().success()));
    assert_eq!(topic.committed(), kills * PER_KILL);
    (lives, kills * PER_KILL)
}

/// Checks that nothing is lost and that each lane keeps its order. Gives the most that one lane repeated
/// after one kill.
#[track_caller]
fn most_repeats((lives, total): (Vec<Vec<usize>>, usize), lanes: usize) -> usize {
    let (mut seen, mut most) = (BTreeSet::new(), 0);
    for life in lives {
        let (mut last, mut repeats) = (BTreeMap::new(), vec![0; lanes]);
        for value in life {
            assert!(last.insert(value % lanes, value) < Some(value), "{value} is out of order");
            assert!(value < lanes || seen.contains(&(value - lanes)), "{value} has passed its predecessor");
            repeats[value % lanes] += usize::from(!seen.insert(value));
        }
        most = repeats.into_iter().fold(most, usize::max);
    }
    assert_eq!(seen.len(), total);
    most
}

#[test]
fn at_least_once_loses_nothing() {
    most_repeats(lives(3, "", ""), KEYS);
    most_repeats(lives(3, "--order key", "-- cat"), KEYS);
}

#[test]
fn commit_each_repeats_at_most_one_record_of_a_partition() {
    for handler in ["", "-- cat"] {
        assert!(most_repeats(lives(1, "--commit each", handler), 1) <= 1);
    }
}

#[test]
fn commit_each_repeats_at_most_one_record_of_a_key() {
    for handler in ["", "-- cat"] {
        assert!(most_repeats(lives(3, "--commit each --order key", handler), KEYS) <= 1);
    }
}

#[test]
fn at_most_once_repeats_nothing() {
    for (order, handler) in [("partition", ""), ("key", "-- cat"), ("none", "-- cat")] {
        let (lives, total) = lives(3, &format!("--guarantee at-most-once --order {order}"), handler);
        let (printed, distinct) = (lives.concat().len(), BTreeSet::from_iter(lives.concat()).len());
        assert_eq!(printed, distinct, "{order} order");
        assert!(printed > total / 2, "{order} order kept only {printed} of {total}");
    }
}

#[test]
fn at_most_once_with_commit_each_loses_at_most_one_record_of_a_lane() {
    let (lives, total) = lives(1, "--guarantee at-most-once --commit each", "-- cat");
    let printed = lives.concat();
    assert!(printed.is_sorted_by(|a, b| a < b));
    assert!(total - printed.len() < lives.len(), "{} of {total} are left", printed.len());
}
