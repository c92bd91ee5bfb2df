//! The budget, and the room for progress.

use super::rig::*;
use crate::fetch::{Entry, Fetch};

const BUDGET: usize = 64 << 10;

fn tight() -> Config {
    Config { budget: BUDGET, ..keyed() }
}

fn first_is_bad(one: &Try) -> Option<Kind> {
    (one.offset == 0).then_some(Kind::Permanent)
}

// parallel-consumer #832
#[test]
fn running_out_of_room_for_progress_stops_fetching_too() {
    let (mut rig, p) = Rig::with(Config { room: 60, ..tight() }, "");
    let mut finished = Vec::new();
    for fetch in 0..100 {
        rig.feed(p, fetch * 20, &"ab".repeat(10));
        finished.extend(succeeded(&rig.run(ms(100), first_is_bad)));
        assert!(rig.meter.bytes() <= BUDGET);
    }
    assert!(rig.has(Action::Pause(p)));
    assert!(finished.len() > 10 && finished.iter().all(|offset| rig.stored(p).covers(*offset)));
}

// arroyo #431
#[test]
fn records_finished_behind_a_held_one_are_not_kept() {
    let (mut rig, _) = Rig::with(keyed(), &format!("a{}", "b".repeat(999)));
    rig.run(secs(1), first_is_bad);
    assert_eq!(rig.meter.bytes(), RECORD_BYTES);
}

#[test]
fn a_fetch_counts_in_full_while_a_batch_that_is_filling_holds_it() {
    let config = Config { guarantee: Guarantee::AtMostOnce, first: batches(9, secs(10)), ..keyed() };
    let (mut rig, _) = Rig::with(config, &"a".repeat(10));
    assert_eq!(rig.run(secs(1), healthy).len(), 9);
    assert!(rig.meter.bytes() <= rig.engine.held_bytes());
}

// reactor-kafka #237
#[test]
fn a_client_that_forgets_a_pause_cannot_fill_memory() {
    let (mut rig, p) = Rig::with(tight(), &"a".repeat(1000));
    let read = rig.engine.state(p).unwrap().read;
    rig.feed(p, 1000, &"a".repeat(1000));
    rig.handle(Event::End(p, 2000));
    assert_eq!(rig.meter.bytes(), read as usize * RECORD_BYTES);

    rig.run(secs(1), healthy);
    assert_eq!(
        rig.actions,
        [Action::Pause(p), Action::Resume(p, Position { next: read, leader_epoch: Some(1) })]
    );
    assert_eq!(rig.stored(p), Progress::at(read));
}

// parallel-consumer #540
#[test]
fn stuck_partitions_leave_room_for_a_healthy_one() {
    let mut rig = Rig::new(tight());
    for _ in 0..20 {
        rig.partition(&"a".repeat(1000));
    }
    rig.run(secs(1), first_is_bad);
    assert!(rig.engine.wants_records() && rig.engine.held_bytes() <= BUDGET);
    rig.partition(".a");
    assert_eq!(succeeded(&rig.run(secs(1), first_is_bad)), [1]);
}

#[test]
fn a_partition_whose_outputs_fill_its_memory_behind_a_held_one_is_stuck() {
    let (mut rig, p) = Rig::with(Config { second: Some(batches(1, ms(0))), ..tight() }, "aaa");
    let jobs = rig.take(First);
    rig.engine.finish(jobs[0].ticket, Outcome::Done(Some(rig.meter.charge(BUDGET / 2))));
    rig.run(secs(1), first_is_bad);
    assert_eq!(rig.engine.state(p).unwrap().stuck_at, Some(0));
}

#[test]
fn large_records_among_small_ones_do_not_break_the_budget() {
    let (mut rig, p) = Rig::with(tight(), "");
    let entry = |offset| Entry { offset, key: 0, size: if offset < 10 { BUDGET / 4 } else { 1 } };
    rig.handle(Event::Records(p, Fetch::new(&rig.meter, (0..1000).map(entry))));
    assert!(rig.has(Action::Pause(p)) && (1..BUDGET).contains(&rig.meter.bytes()));
}

#[test]
fn a_record_larger_than_the_budget_still_passes() {
    let (mut rig, _) = Rig::with(Config { budget: RECORD_BYTES / 2, ..keyed() }, "a");
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [0]);
}

#[test]
fn records_that_are_delivered_again_run_once() {
    let (mut rig, p) = Rig::with(keyed(), "abc");
    rig.feed(p, 1, "bcd");
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [0, 1, 2, 3]);
}

#[test]
fn outputs_that_wait_for_an_earlier_record_keep_to_the_budget() {
    let (storage, second) = (Storage::TransactionOfOffsets, Some(batches(100, ms(0))));
    let (mut rig, p) = Rig::with(Config { storage, second, ..tight() }, &format!("a{}", "b".repeat(149)));
    let mut jobs = rig.take(First);
    let slow = jobs.remove(0);
    while let Some(job) = jobs.pop() {
        rig.engine.finish(job.ticket, Outcome::Done(Some(rig.meter.charge(1000))));
        jobs = rig.take(First);
    }
    assert!(rig.meter.bytes() <= BUDGET, "{}", rig.meter.bytes());
    rig.done([&slow]);
    rig.run(secs(1), healthy);
    assert_eq!(rig.stored(p), Progress::at(150));
}
