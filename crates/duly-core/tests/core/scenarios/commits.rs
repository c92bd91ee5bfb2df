//! What is stored, and when.

use super::rig::*;

fn at_most_once(first: Shape) -> Config {
    Config { guarantee: Guarantee::AtMostOnce, first, ..keyed() }
}

// parallel-consumer #894
#[test]
fn a_commit_that_races_with_completions_never_points_past_the_log() {
    let (mut rig, p) = Rig::with(keyed(), "abc");
    let jobs = rig.take(First);
    rig.holds_commits = true;
    rig.done(&jobs[1..]);
    rig.wait(ms(100));
    rig.done(&jobs[..1]);
    rig.answer(CommitResult::Stored);
    assert!(!rig.stored(p).covers(0) && rig.stored(p).covers(2) && !rig.stored(p).covers(3));
    rig.wait(ms(100));
    rig.answer(CommitResult::Stored);
    assert_eq!(rig.stored(p), Progress::at(3));
}

// spring-kafka #3295
#[test]
fn offsets_that_never_arrive_are_not_waited_for() {
    let (mut rig, p) = Rig::with(keyed(), "..a...b.c");
    rig.run(secs(1), healthy);
    assert_eq!(rig.stored(p), Progress::at(9));
}

// spring-kafka #1587 and #2590, keda #5675
#[test]
fn lag_reaches_zero_behind_trailing_markers() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    rig.handle(Event::End(p, 5));
    rig.wait(secs(1));
    assert_eq!(rig.stored(p).next(), 0);
    rig.run(secs(1), healthy);
    assert_eq!(rig.stored(p), Progress::at(5));
    assert_eq!(rig.engine.poll_deadline(), None);
}

#[test]
fn markers_above_a_waiting_record_take_no_room() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    let jobs = rig.take(First);
    rig.done(&jobs[1..]);
    rig.handle(Event::End(p, 1 << 40));
    rig.wait(secs(1));
    assert_eq!(rig.stored(p).encode(99), "duly1;0;rBB;");
}

#[test]
fn a_fresh_start_is_stored_at_once() {
    let mut rig = Rig::new(keyed());
    let p = rig.engine.assign(Assignment { progress: Progress::at(7), ..Assignment::default() });
    rig.wait(ms(0));
    assert_eq!(rig.stored(p), Progress::at(7));
}

#[test]
fn under_each_a_lane_waits_until_its_commit_is_acknowledged() {
    let (mut rig, _) = Rig::with(Config { commit: Commit::Each, ..keyed() }, "aa");
    rig.holds_commits = true;
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [0]);
    rig.answer(CommitResult::Unconfirmed);
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), []);
    rig.answer(CommitResult::Stored);
    assert_eq!(succeeded(&rig.run(secs(1), healthy)), [1]);
}

#[test]
fn a_flush_is_done_only_once_the_store_has_it() {
    let (mut rig, p) = Rig::with(Config { commit: Commit::Every(secs(60)), ..keyed() }, "a");
    rig.holds_commits = true;
    rig.run(ms(0), healthy);
    let flush = rig.engine.flush();
    rig.wait(ms(0));
    rig.answer(CommitResult::Unconfirmed);
    rig.wait(secs(1));
    assert!(rig.engine.flushed() < flush);
    rig.answer(CommitResult::Stored);
    assert_eq!((rig.engine.flushed(), rig.stored(p).next()), (flush, 1));
}

#[test]
fn progress_that_had_to_be_cut_is_not_reported_as_stored() {
    let (mut rig, p) = Rig::with(keyed(), "ab");
    let jobs = rig.take(First);
    rig.fail(&jobs[..1], Kind::Transient);
    rig.done(&jobs[1..]);
    rig.holds_commits = true;
    rig.revoke(p, false);
    rig.answer(CommitResult::TooLarge);
    rig.holds_commits = false;
    rig.wait(secs(1));
    assert_eq!(rig.stored(p), Progress::at(0));
    assert!(rig.has(Action::Closed { epoch: p, stored: false }));
}

#[test]
fn at_most_once_starts_only_what_is_stored_and_stores_only_what_can_start() {
    let (mut rig, p) = Rig::with(at_most_once(Shape::Records { concurrency: 2 }), "abcd");
    rig.holds_commits = true;
    assert!(rig.run(secs(1), healthy).is_empty());
    rig.answer(CommitResult::Stored);
    assert_eq!(rig.stored(p), Progress::at(2));
    assert_eq!(offsets(&rig.take(First)), [0, 1]);
}

#[test]
fn at_most_once_hands_a_caller_no_more_than_it_wants() {
    let (mut rig, _) = Rig::with(at_most_once(Shape::Records { concurrency: 8 }), "abc");
    rig.take(First);
    let mut jobs = Vec::new();
    rig.engine.take(rig.now, First, Want { jobs: 1, depth: 1 }, &mut jobs);
    assert_eq!((offsets(&jobs), offsets(&rig.take(First))), (vec![0], vec![1, 2]));
}

#[test]
fn at_most_once_claims_one_batch_at_a_time() {
    let (mut rig, p) = Rig::with(at_most_once(batches(2, ms(0))), "abcdef");
    rig.holds_commits = true;
    for _ in 0..3 {
        assert!(rig.take(First).is_empty());
    }
    rig.holds_commits = false;
    rig.answer(CommitResult::Stored);
    rig.wait(secs(1));
    assert_eq!(rig.stored(p), Progress::at(2));
}

#[test]
fn at_most_once_gives_back_on_a_clean_stop_what_it_has_not_started() {
    let (mut rig, p) = Rig::with(at_most_once(Shape::Records { concurrency: 2 }), "ab");
    rig.take(First);
    assert_eq!(rig.stored(p), Progress::at(2));
    rig.handle(Event::Stop(ms(0)));
    assert_eq!(rig.stored(p), Progress::at(0));
}

#[test]
fn at_most_once_gives_back_claims_with_gaps_between_them_in_no_room() {
    let config = Config { order: Order::Partition, room: 0, ..at_most_once(batches(2, ms(0))) };
    let (mut rig, p) = Rig::with(config, "a..a");
    rig.take(First);
    assert_eq!(rig.stored(p), Progress::at(4));
    rig.handle(Event::Stop(ms(0)));
    assert_eq!(rig.stored(p), Progress::at(0));
}

#[test]
fn at_most_once_repeats_nothing_when_the_store_turns_out_to_take_no_metadata() {
    let (mut rig, p) = Rig::with(at_most_once(Shape::Records { concurrency: 8 }), "aab");
    rig.holds_commits = true;
    rig.take(First);
    rig.answer(CommitResult::TooLarge);
    rig.holds_commits = false;
    rig.wait(secs(1));
    assert_eq!((offsets(&rig.take(First)), rig.stored(p)), (vec![0, 2], Progress::at(3)));
}
