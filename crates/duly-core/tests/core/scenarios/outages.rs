//! Telling a destination that is down from records that are bad.

use super::rig::*;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";

#[test]
fn an_unavailable_destination_is_probed_and_spends_no_attempts() {
    let (mut rig, p) = Rig::with(lettered(1), LETTERS);
    let tries = rig.run(secs(600), |_| Some(Kind::Unavailable));
    assert!(rig.engine.is_paused(First) && rig.dead_letters().is_empty());
    assert!(tries.len() < 26 + 130 && tries.iter().all(|one| one.attempt == 1));
    rig.run(secs(6), healthy);
    assert_eq!(rig.stored(p), Progress::at(26));
}

#[test]
fn a_named_delay_holds_back_the_probe() {
    let (mut rig, _) = Rig::with(keyed(), "a");
    let jobs = rig.take(First);
    rig.fail_with(&jobs, Fault { kind: Kind::Unavailable, delay: Some(secs(90)), blameless: false });
    assert_eq!(rig.run(secs(100), healthy)[0].at, secs(90));
}

#[test]
fn plain_errors_everywhere_cost_dead_letters_at_doubling_intervals() {
    let (mut rig, p) = Rig::with(lettered(2), &LETTERS.repeat(4));
    rig.run(secs(600), |_| Some(Kind::Transient));
    // Each wait is at least twice the last, from a second.
    let letters = rig.dead_letters().len();
    assert!((8..=10).contains(&letters), "{letters}");
    rig.run(secs(31), healthy);
    assert_eq!((rig.stored(p).next(), rig.dead_letters().len()), (104, letters));
}

#[test]
fn tries_that_time_out_after_the_recovery_cost_no_dead_letters() {
    let (mut rig, p) = Rig::with(lettered(1), "abcd");
    for (offset, job) in (4..).zip(rig.take(First)) {
        rig.fail(&[job], Kind::Transient);
        rig.feed(p, offset, "z");
        rig.run(ms(0), healthy);
    }
    assert_eq!(rig.dead_letters(), [0]);
}

#[test]
fn bad_records_at_the_head_of_every_lane_still_clear() {
    let (mut rig, p) = Rig::with(lettered(2), &LETTERS.repeat(2));
    rig.run(secs(2), |one| (one.offset < 26).then_some(Kind::Transient));
    assert_eq!((rig.stored(p).next(), rig.dead_letters().len()), (52, 26));
}

#[test]
fn probes_rotate_across_lanes() {
    let (mut rig, _) = Rig::with(lettered(3), "abc");
    let tries = rig.run(secs(5), |_| Some(Kind::Unavailable));
    assert_eq!(tries[3..7].iter().map(|one| one.offset).collect::<Vec<_>>(), [0, 1, 2, 0]);
}

#[test]
fn probes_reach_the_untried_lanes_of_every_partition() {
    for lucky in 0..2 {
        let mut rig = Rig::new(keyed());
        let partitions = [rig.partition("a"), rig.partition("a")];
        let first_is_down = |one: &Try| (one.offset == 0).then_some(Kind::Unavailable);
        rig.run(ms(0), first_is_down);
        rig.feed(partitions[lucky], 1, "b");
        assert_eq!(succeeded(&rig.run(secs(30), first_is_down)), [1]);
    }
}

#[test]
fn a_record_that_stays_unavailable_while_others_succeed_spends_attempts() {
    let (mut rig, p) = Rig::with(lettered(3), "a");
    for offset in 1..100 {
        rig.feed(p, offset, "b");
        rig.run(ms(30), |one| (one.offset == 0).then_some(Kind::Unavailable));
    }
    assert_eq!(rig.dead_letters(), [0]);
}

#[test]
fn a_blameless_outage_spends_no_attempts_while_others_succeed() {
    let (mut rig, p) = Rig::with(lettered(1), "a");
    for offset in 1..50 {
        rig.feed(p, offset, "b");
        for _ in 0..2 {
            rig.wait(secs(6));
            for job in rig.take(First) {
                match job.ticket.offset {
                    0 => {
                        _ = rig.fail_with(
                            &[job],
                            Fault { kind: Kind::Unavailable, delay: None, blameless: true },
                        )
                    }
                    _ => rig.done(&[job]),
                }
            }
        }
    }
    let tries = rig.run(secs(6), healthy);
    assert!(tries.len() < 5 && tries.iter().all(|one| one.attempt == 1) && rig.dead_letters().is_empty());
    assert_eq!(rig.stored(p), Progress::at(50));
}

#[test]
fn a_probe_that_times_out_after_the_recovery_is_not_blamed() {
    let (mut rig, _) = Rig::with(lettered(1), "ab");
    rig.run(ms(0), |_| Some(Kind::Unavailable));
    rig.wait(secs(1));
    let slow = rig.take(First);
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [1]);
    assert_eq!(rig.fail(&slow, Kind::Unavailable), Verdict::Probe { began: true });
}

#[test]
fn a_record_without_output_is_no_sign_that_the_sink_is_back() {
    let (mut rig, p) =
        Rig::with(Config { second: Some(Shape::Records { concurrency: 8 }), ..lettered(1) }, "a");
    let sink_is_down = |one: &Try| (one.offset == 0).then_some(Kind::Unavailable);
    rig.run(ms(0), sink_is_down);
    for offset in 1..20 {
        rig.feed(p, offset, "b");
        let jobs = rig.take(First);
        rig.engine.finish(jobs[0].ticket, Outcome::Done(None));
        rig.run(secs(1), sink_is_down);
    }
    assert!(rig.engine.is_paused(Second) && rig.dead_letters().is_empty());
}
