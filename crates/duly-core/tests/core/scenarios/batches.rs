//! Stages that take their records in batches.

use super::rig::*;

fn batched(size: usize) -> Config {
    Config { first: batches(size, ms(200)), ..lettered(3) }
}

fn with_sink(wait: std::time::Duration) -> Config {
    Config { second: Some(batches(3, wait)), ..Config::default() }
}

#[test]
fn a_batch_goes_out_when_it_is_full_or_its_wait_is_over() {
    let (mut rig, _) = Rig::with(batched(3), "abab");
    let times: Vec<_> = rig.run(secs(1), healthy).iter().map(|one| one.at).collect();
    assert_eq!(times, [0, 0, 0, 200].map(ms));
}

// parallel-consumer #887
#[test]
fn the_culprit_of_a_batch_is_isolated_and_its_neighbours_succeed_in_order() {
    for kind in [Kind::Permanent, Kind::Transient] {
        let (mut rig, _) = Rig::with(batched(8), "aaaaaaaa");
        let tries = rig.run(secs(5), |one| (one.offset == 5).then_some(kind));
        assert_eq!((succeeded(&tries), rig.dead_letters()), (vec![0, 1, 2, 3, 4, 6, 7], vec![5]));
        assert!(tries.iter().all(|one| one.offset == 5 || one.attempt == 1));
    }
}

#[test]
fn the_last_current_record_of_a_failed_batch_is_not_blamed_for_the_others() {
    let (mut rig, gone) = Rig::with(batched(2), "a");
    rig.partition("b");
    let jobs = rig.take(First);
    rig.revoke(gone, true);
    assert_eq!(rig.fail(&jobs, Kind::Permanent), Verdict::Split);
}

#[test]
fn one_unavailable_record_does_not_hold_up_its_batch_for_ever() {
    let (mut rig, _) = Rig::with(batched(64), &format!("a{}", "b".repeat(63)));
    let tries = rig.run(secs(3), |one| (one.offset == 0).then_some(Kind::Unavailable));
    assert_eq!(succeeded(&tries), (1..64).collect::<Vec<_>>());
}

#[test]
fn a_sink_s_batch_takes_in_later_outputs_of_a_lane_while_it_waits() {
    let (mut rig, p) = Rig::with(with_sink(secs(10)), "a");
    assert!(rig.run(secs(1), healthy).is_empty());
    rig.feed(p, 1, "aa");
    assert_eq!(succeeded(&rig.run(ms(0), healthy)), [0, 1, 2]);
}

#[test]
fn a_sink_s_batch_does_not_wait_during_a_drain() {
    let (mut rig, p) = Rig::with(with_sink(secs(60)), "a");
    rig.run(secs(1), healthy);
    rig.handle(Event::Stop(secs(20)));
    rig.run(ms(0), healthy);
    assert!(rig.has(Action::Stopped) && rig.stored(p).next() == 1);
}

#[test]
fn a_sink_s_batch_drops_the_records_of_a_lost_partition() {
    let (mut rig, p) = Rig::with(with_sink(secs(10)), "a");
    rig.run(secs(1), healthy);
    rig.revoke(p, true);
    assert_eq!(rig.meter.bytes(), 0);
    assert!(rig.run(secs(60), healthy).is_empty());
}

#[test]
fn a_batch_that_is_still_filling_does_not_hold_up_a_transaction() {
    let (mut rig, p) = Rig::with(Config { storage: Storage::Transaction, ..with_sink(secs(1)) }, "aaaa");
    rig.run(secs(2), healthy);
    assert_eq!(rig.stored(p), Progress::at(4));
}
