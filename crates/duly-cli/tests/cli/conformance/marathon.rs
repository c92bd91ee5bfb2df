//! Many orders, some resent and some malformed, through a Python worker in two processes that are killed
//! and frozen at random. `DULY_TEST_ORDERS` says how many, and `DULY_TEST_SEED` picks the faults.

use std::collections::BTreeSet;

use rustix::process::Signal;
use testbed::{read_committed, setting, unique, wait_until};

use super::Destination;
use super::pipeline::{Pipeline, WORKER, assert_once, line};
use crate::support::{Process, Run, duly};

pub(super) fn orders_land_once_through_random_kills_and_freezes<D: Destination>() {
    let (orders, seed) = (setting("DULY_TEST_ORDERS", 4000), setting("DULY_TEST_SEED", 1));
    let (destination, dead, mut random) = (&D::create(), unique("dead"), fastrand::Rng::with_seed(seed));
    duly(&destination.brokers(), &format!("produce {dead} --create")).run().success();
    let mut pipeline = Pipeline::new(destination);
    pipeline.produce(&[]);

    // Each round has a fault. The rate keeps a small round going long enough to be hit in the middle.
    let rounds = 4 + orders / 50_000;
    let size = orders.div_ceil(rounds);
    let start = |pipeline: &Pipeline| {
        let mut member = pipeline.exactly_once(destination, None);
        member.args(["--dedupe", "value.order_id", "--dead-letter", &dead, "--rate", &size.to_string()]);
        member.args(WORKER).start()
    };
    let mut members = [start(&pipeline), start(&pipeline)];
    let (mut malformed, mut resent) = (Vec::new(), 0);
    let lines = |round| {
        let mut lines = Vec::new();
        for order in round * size..orders.min((round + 1) * size) {
            lines.push(line(order));
            if random.u32(..100) == 0 {
                lines.push(line(random.u64(..=order)));
                resent += 1;
            }
            if random.u32(..500) == 0 {
                malformed.push(format!("<order after=\"{order}\"/>"));
                lines.push(format!("{order}:{}", malformed.last().unwrap()));
            }
        }
        lines
    };
    kill_and_freeze(&mut pipeline, &mut members, start, (0..rounds).map(lines));
    // One that has only just woken may find its last transaction refused, and exit with 1.
    members.into_iter().for_each(|member| _ = member.end(Signal::TERM));

    assert_once(destination, 0..orders);
    let [letters] = read_committed(&destination.brokers(), [&dead]);
    assert_eq!(BTreeSet::from_iter(&letters), BTreeSet::from_iter(&malformed));
    // Only Kafka's transaction has the dead letters in it.
    assert!(D::KEEPS_PROGRESS || letters.len() == malformed.len(), "dead letters are repeated");
    println!("{orders} orders, {resent} resent, {} malformed, {rounds} faults", malformed.len());
}

/// Produces each round's lines, and freezes or kills a member part of the way through them. At the end the
/// group has passed every record, and all members run.
pub(super) fn kill_and_freeze(
    pipeline: &mut Pipeline,
    members: &mut [Process],
    start: impl Fn(&Pipeline) -> Process,
    rounds: impl Iterator<Item = Vec<String>>,
) {
    let mut random = fastrand::Rng::with_seed(setting("DULY_TEST_SEED", 1));
    for (round, lines) in rounds.enumerate() {
        let moment = pipeline.records + random.i64(1..lines.len() as i64 * 3 / 4);
        pipeline.produce(&lines);
        reach(pipeline, moment);

        // One that was frozen in the last round wakes up to find its partitions gone.
        members.iter().for_each(|member| member.signal(Signal::CONT));
        let victim = &mut members[random.usize(..members.len())];
        assert!(!victim.has_exited(), "a member exited by itself");
        if round % 2 == 0 {
            victim.signal(Signal::STOP);
        } else {
            victim.signal(Signal::KILL);
            *victim = start(pipeline);
        }
    }
    members.iter().for_each(|member| member.signal(Signal::CONT));
    reach(pipeline, pipeline.records);
    assert!(members.iter_mut().all(|member| !member.has_exited()), "a member exited by itself");
}

/// Waits for as long as the group keeps moving.
fn reach(pipeline: &Pipeline, records: i64) {
    let mut reached = 0;
    while reached < records {
        let before = reached;
        wait_until("the group moves on", || {
            reached = pipeline.progress();
            reached > before
        });
    }
}
