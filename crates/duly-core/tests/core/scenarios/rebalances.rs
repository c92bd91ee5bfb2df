//! Revokes and stops. Nothing of an assignment outlives it.

use super::rig::*;

// parallel-consumer #826
#[test]
fn a_revoke_never_passes_a_record_that_is_still_running() {
    let (mut rig, p) = Rig::with(keyed(), "abc");
    let jobs = rig.take(First);
    rig.done([&jobs[0], &jobs[2]]);
    rig.revoke(p, false);
    rig.wait(secs(20));
    assert!(rig.has(Action::Release) && !rig.engine.is_current(&jobs[1].ticket));

    rig.resume(rig.stored(p), "abc");
    assert_eq!(offsets(&rig.take(First)), [1]);
}

// spring-kafka #2489
#[test]
fn a_record_that_ends_during_a_revoke_is_stored_before_the_release() {
    let (mut rig, p) = Rig::with(Config::default(), "aa");
    let jobs = rig.take(First);
    rig.holds_commits = true;
    rig.revoke(p, false);
    rig.done(&jobs);
    assert!(rig.take(First).is_empty() && rig.actions.is_empty());
    rig.answer(CommitResult::Stored);
    assert_eq!(rig.actions, [Action::Closed { epoch: p, stored: true }, Action::Release]);
    assert_eq!(rig.stored(p), Progress::at(1));
}

// decaton #34
#[test]
fn a_stop_that_leaves_a_hole_repeats_nothing_behind_it() {
    let (mut rig, p) = Rig::with(keyed(), "aabc");
    let jobs = rig.take(First);
    rig.handle(Event::Stop(secs(20)));
    rig.done(&jobs);
    assert!(rig.has(Action::Stopped));

    let mut next = Rig::new(keyed());
    next.resume(rig.stored(p), "aabc");
    assert_eq!(succeeded(&next.run(secs(1), healthy)), [1]);
}

// parallel-consumer #857
#[test]
fn a_regained_partition_does_not_wait_for_its_old_lanes() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    let jobs = rig.take(First);
    rig.fail(&jobs[..1], Kind::Permanent);
    rig.revoke(p, true);
    rig.partition("ab");
    assert_eq!(succeeded(&rig.run(ms(0), healthy)), [0, 1]);
}

// parallel-consumer #547
#[test]
fn revokes_leak_neither_concurrency_nor_memory() {
    let mut rig = Rig::new(Config { first: Shape::Records { concurrency: 2 }, ..keyed() });
    for round in 0..10 {
        let p = rig.partition("abc");
        assert_eq!(offsets(&rig.take(First)), [0, 1]);
        rig.revoke(p, round % 2 == 0);
        rig.wait(secs(20));
        assert_eq!((rig.engine.held_bytes(), rig.meter.bytes()), (0, 0));
    }
}

// karafka #988
#[test]
fn a_paused_partition_that_is_lost_and_regained_is_read_again() {
    let (mut rig, p) = Rig::with(Config { budget: 4000, ..keyed() }, &"a".repeat(100));
    assert!(rig.has(Action::Pause(p)));
    rig.revoke(p, true);
    rig.partition("ab");
    assert_eq!(succeeded(&rig.run(ms(0), healthy)), [0, 1]);
}

// smallrye-reactive-messaging #1403
#[test]
fn records_and_reports_of_an_ended_assignment_are_ignored() {
    let (mut rig, old) = Rig::with(keyed(), "ab");
    let stale = rig.take(First);
    rig.revoke(old, true);
    let new = rig.partition("ab");
    rig.feed(old, 2, "cd");
    rig.handle(Event::End(old, 9));
    assert!(!rig.engine.finish(stale[0].ticket, Outcome::Done(None)));
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [0, 1]);
    assert_eq!(rig.stored(new), Progress::at(2));
}

// spring-kafka #2542
#[test]
fn a_backoff_delays_neither_reading_nor_a_revoke() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    let jobs = rig.take(First);
    rig.fail_with(&jobs, Fault { kind: Kind::Transient, delay: Some(secs(600)), blameless: false });
    assert!(rig.engine.wants_records());
    rig.revoke(p, false);
    assert!(rig.has(Action::Release));
}

// parallel-consumer #803, rust-rdkafka #611
#[test]
fn a_store_that_never_answers_delays_a_revoke_or_a_stop_only_for_a_while() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    rig.holds_commits = true;
    rig.run(secs(1), healthy);
    rig.revoke(p, false);
    rig.handle(Event::Stop(secs(20)));
    rig.wait(secs(5));
    assert_eq!(rig.actions, [Action::Closed { epoch: p, stored: false }, Action::Release, Action::Stopped]);
}

// decaton #201
#[test]
fn a_commit_refused_during_a_rebalance_is_sent_again() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    rig.holds_commits = true;
    rig.run(secs(1), healthy);
    rig.answer(CommitResult::Fenced);
    rig.holds_commits = false;
    rig.wait(secs(1));
    assert_eq!(rig.stored(p), Progress::at(1));
    assert!(!rig.engine.is_stopping());
}

#[test]
fn a_commit_from_the_generation_before_a_revoke_does_not_spoil_the_last_one() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    rig.holds_commits = true;
    rig.run(secs(1), healthy);
    rig.revoke(p, false);
    rig.answer(CommitResult::Fenced);
    rig.holds_commits = false;
    rig.wait(secs(1));
    assert_eq!(rig.stored(p), Progress::at(1));
}

#[test]
fn a_last_commit_that_is_fenced_is_not_tried_again() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    let jobs = rig.take(First);
    rig.holds_commits = true;
    rig.revoke(p, false);
    rig.done(&jobs);
    rig.answer(CommitResult::Fenced);
    assert_eq!(rig.actions, [Action::Closed { epoch: p, stored: false }, Action::Release]);
}

#[test]
fn abandoned_partitions_close_at_once_without_a_release() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    let jobs = rig.take(First);
    rig.done(&jobs[..1]);
    rig.handle(Event::Abandon);
    assert!(matches!(rig.actions[..], [Action::Closed { epoch, .. }] if epoch == p));
    assert_eq!(rig.engine.held_bytes(), 0);
}
