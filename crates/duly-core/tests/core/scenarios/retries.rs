//! Records that fail on their own.

use super::rig::*;

fn fails(offset: Offset, kind: Kind) -> impl Fn(&Try) -> Option<Kind> {
    move |one| (one.offset == offset).then_some(kind)
}

// spring-kafka #4504
#[test]
fn two_failures_in_one_partition_are_both_retried() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    let tries = rig.run(secs(1), |one| (one.attempt == 1).then_some(Kind::Transient));
    assert_eq!((tries.len(), succeeded(&tries).len()), (4, 2));
    assert_eq!(rig.stored(p), Progress::at(2));
}

// faststream #1980, spring-kafka #2381
#[test]
fn a_failed_record_holds_its_own_key_and_no_other() {
    let (mut rig, _) = Rig::with(keyed(), "aabb");
    let tries = rig.run(secs(1), |one| (one.offset == 0 && one.attempt < 3).then_some(Kind::Transient));
    assert_eq!(succeeded(&tries), [2, 3, 0, 1]);
}

// smallrye-reactive-messaging #3281
#[test]
fn a_job_that_is_never_answered_stalls_only_its_lane() {
    let (mut rig, p) = Rig::with(keyed(), "a");
    rig.take(First);
    rig.feed(p, 1, "ab");
    assert_eq!(succeeded(&rig.run(secs(60), healthy)), [2]);
    assert_eq!(rig.engine.state(p).unwrap().next, 0);
}

// spring-kafka #4371, parallel-consumer #196
#[test]
fn success_elsewhere_does_not_reset_a_record_s_attempts() {
    let (mut rig, _) = Rig::with(lettered(3), "a");
    let (other, mut attempts) = (rig.partition(""), Vec::new());
    for offset in 1..50 {
        rig.feed(other, offset, "b");
        let tries = rig.run(ms(20), fails(0, Kind::Transient));
        attempts.extend(tries.iter().filter(|one| !one.ok).map(|one| one.attempt));
    }
    assert_eq!((attempts, rig.dead_letters()), (vec![1, 2, 3], vec![0]));
}

// karafka #1579, parallel-consumer #310
#[test]
fn a_dead_letter_is_passed_once_it_is_confirmed_and_nothing_else_with_it() {
    let (mut rig, p) = Rig::with(lettered(3), "abb");
    let jobs = rig.take(First);
    assert_eq!(rig.fail(&jobs[1..], Kind::Permanent), Verdict::DeadLetter { last: false });
    assert!(rig.run(secs(1), healthy).is_empty() && !rig.stored(p).covers(1));
    rig.engine.finish(jobs[1].ticket, Outcome::DeadLettered(None));
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [2]);
    assert!(!rig.stored(p).covers(0) && rig.stored(p).covers(1));
}

#[test]
fn waits_double_up_to_the_longest_and_are_jittered_down_to_half() {
    let retry = Retry::attempts(9).backoff(ms(100)).max_backoff(ms(500));
    let (mut rig, _) = Rig::with(Config { retry, ..keyed() }, "ab");
    let tries = rig.run(secs(3), |_| Some(Kind::Transient));
    let times =
        |offset| tries.iter().filter(|one| one.offset == offset).map(|one| one.at).collect::<Vec<_>>();
    for (index, backoff) in [100, 200, 400, 500, 500].map(ms).into_iter().enumerate() {
        let wait = times(0)[index + 1] - times(0)[index];
        assert!(backoff / 2 <= wait && wait <= backoff, "{wait:?} for {backoff:?}");
    }
    assert_ne!(times(0), times(1));
}

#[test]
fn a_named_delay_replaces_the_backoff() {
    let (mut rig, _) = Rig::with(keyed(), "a");
    let jobs = rig.take(First);
    rig.fail_with(&jobs, Fault { kind: Kind::Transient, delay: Some(secs(90)), blameless: false });
    assert_eq!(rig.run(secs(100), healthy)[0].at, secs(90));
}

// parallel-consumer #484
#[test]
fn a_held_record_is_named_and_is_tried_now_and_then() {
    let (mut rig, p) = Rig::with(keyed(), "aab");
    let tries = rig.run(secs(70), fails(0, Kind::Permanent));
    let held: Vec<_> = tries.iter().filter(|one| !one.ok).map(|one| one.at).collect();
    assert_eq!((held, succeeded(&tries)), (vec![secs(0), secs(30), secs(60)], vec![2]));
    assert_eq!(rig.engine.state(p).unwrap().stuck_at, Some(0));
    assert_eq!(rig.stored(p).notes(), [Note { offset: 0, attempts: 3, kind: Kind::Permanent, stage: First }]);
    assert_eq!(succeeded(&rig.run(secs(30), healthy)), [0, 1]);
}

#[test]
fn attempts_survive_a_restart_in_the_stage_that_spent_them() {
    for second in [None, Some(Shape::Records { concurrency: 1 })] {
        let config = Config { second, ..lettered(3) };
        let (mut rig, p) = Rig::with(config.clone(), "a");
        while rig.verdicts.len() < 2 {
            rig.run(ms(10), fails(0, Kind::Transient));
        }
        rig.handle(Event::Stop(secs(20)));

        let mut next = Rig::new(config);
        next.resume(rig.stored(p), "a");
        assert_eq!(next.run(ms(0), fails(0, Kind::Transient))[0].attempt, 3);
        assert_eq!(next.dead_letters(), [0]);
    }
}

#[test]
fn retrying_a_sink_does_not_rerun_the_handler() {
    let (mut rig, _) = Rig::with(Config { second: Some(batches(8, ms(0))), ..keyed() }, "a");
    let jobs = rig.take(First);
    rig.done(&jobs);
    let jobs = rig.take(Second);
    rig.fail(&jobs, Kind::Transient);
    rig.wait(secs(1));
    assert!(rig.take(First).is_empty());
    assert!(rig.take(Second)[0].output.is_some());
}

#[test]
fn too_many_dead_letters_in_a_row_stop_the_engine() {
    let (mut rig, p) = Rig::with(Config { stop_after: 3, ..lettered(3) }, "aaaaaaaa");
    rig.run(secs(1), |one| (one.offset != 2).then_some(Kind::Permanent));
    assert_eq!(rig.dead_letters(), [0, 1, 3, 4, 5]);
    assert!(rig.has(Action::Stopped) && rig.stored(p).next() == 6);
}

#[test]
fn a_fatal_failure_or_a_choice_to_stop_leaves_the_offset_unpassed() {
    for (on_failure, kind) in [(OnFailure::Skip, Kind::Fatal), (OnFailure::Stop, Kind::Permanent)] {
        let (mut rig, p) = Rig::with(Config { on_failure, ..keyed() }, "aaa");
        rig.run(secs(1), fails(1, kind));
        assert!(rig.has(Action::Stopped) && rig.stored(p).next() == 1);
    }
}

#[test]
fn a_choice_to_skip_passes_and_counts_a_bad_record() {
    let (mut rig, p) = Rig::with(Config { on_failure: OnFailure::Skip, ..keyed() }, "aaa");
    rig.run(secs(1), fails(1, Kind::Permanent));
    assert_eq!(rig.stored(p), Progress::at(3));
    assert_eq!(rig.engine.counts(), Counts { finished: 3, skipped: 1, ..Counts::default() });
}

#[test]
fn an_offset_named_to_skip_never_runs_and_is_counted() {
    let mut rig = Rig::new(keyed());
    let p = rig.engine.assign(Assignment { skip: vec![1], ..Assignment::default() });
    rig.feed(p, 0, "aaa");
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [0, 2]);
    assert_eq!((rig.stored(p).next(), rig.engine.counts().skipped), (3, 1));
}

#[test]
fn at_most_once_never_retries() {
    for (on_failure, verdict) in
        [(OnFailure::Hold, Verdict::Skip), (OnFailure::DeadLetter, Verdict::DeadLetter { last: false })]
    {
        let (mut rig, _) = Rig::with(Config { guarantee: Guarantee::AtMostOnce, on_failure, ..keyed() }, "a");
        rig.run(secs(60), fails(0, Kind::Unavailable));
        assert_eq!(rig.verdicts, [(0, verdict)]);
    }
}

#[test]
fn held_records_that_are_slow_to_fail_leave_fresh_ones_a_turn() {
    let (mut rig, _) = Rig::with(Config { first: Shape::Records { concurrency: 1 }, ..keyed() }, "abc");
    let mut tried = Vec::new();
    for _ in 0..4 {
        let jobs = rig.take(First);
        rig.wait(secs(40));
        rig.fail(&jobs, Kind::Permanent);
        tried.extend(offsets(&jobs));
    }
    assert!(tried.contains(&2), "{tried:?}");
}
