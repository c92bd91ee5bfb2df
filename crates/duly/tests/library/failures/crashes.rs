//! Failures together with crashes, restarts and at-most-once.

use duly::{AtMostOnce, Commit, Failure, Kind, OnFailure, Order, Retry};
use tokio::time::sleep;

use super::script::*;

#[tokio::test(start_paused = true)]
async fn records_finished_behind_a_retrying_one_survive_a_crash() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 a2 b3 c4"), Script::failing("a0", Failure::transient));
        let consumer = || consumer(&log).order(Order::Key).retry(Retry::attempts(100));
        let crash = async {
            sleep(5 * SECOND).await;
            log.crash();
        };
        let (crashed, ()) = tokio::join!(script.run(shape, consumer()), crash);
        assert_eq!(crashed.unwrap_err().to_string(), "the test crashed the consumer");
        assert_key_order(&script.done(), "b1 b3 c4");

        let next = Script::succeeding();
        next.run(shape, consumer()).await.unwrap();
        assert_eq!(next.done(), ["a0", "a2"]);
        assert_eq!(log.committed("group", "in", 0), Some(5));
    }
}

#[tokio::test(start_paused = true)]
async fn attempts_carry_over_to_the_next_owner() {
    let (log, script) = (log_of("a0"), Script::failing("a0", |text| Failure::from(text).retry_after(SECOND)));
    script.run(Shape::Record, consumer(&log).shutdown(sleep(2500 * MS))).await.unwrap();
    script.run(Shape::Record, consumer(&log).retry(Retry::attempts(5)).dead_letter("dead")).await.unwrap();
    assert_eq!(script.tries().iter().map(|known| known.attempt).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
}

/// A script that succeeds, but crashes the consumer as it handles `value`.
fn crashing(log: &duly::testing::Log, value: &'static str) -> Script {
    let log = log.clone();
    Script::new(move |now| {
        if now.value == value {
            log.crash();
        }
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn a_crash_repeats_what_was_not_stored_and_redeliver_repeats_all() {
    let log = log_of("a0 a1 a2 a3");
    let (first, second, third) = (crashing(&log, "a2"), Script::succeeding(), Script::succeeding());
    first.run(Shape::Record, consumer(&log).commit(Commit::Each)).await.unwrap_err();
    second.run(Shape::Record, consumer(&log)).await.unwrap();
    log.redeliver("group");
    third.run(Shape::Record, consumer(&log)).await.unwrap();
    let done = [first, second, third].map(|script| script.done().join(" "));
    assert_eq!(done, ["a0 a1 a2", "a2 a3", "a0 a1 a2 a3"]);
}

#[tokio::test(start_paused = true)]
async fn at_most_once_repeats_nothing_after_a_crash() {
    for shape in shapes() {
        let log = log_of(&words(40));
        let (first, second) = (crashing(&log, "c18"), Script::succeeding());
        first.run(shape, consumer(&log).guarantee(AtMostOnce)).await.unwrap_err();
        second.run(shape, consumer(&log).guarantee(AtMostOnce)).await.unwrap();
        assert_eq!([first.done(), second.done()].concat().join(" "), words(40));
    }
}

#[tokio::test(start_paused = true)]
async fn at_most_once_dead_letters_or_counts_every_failure() {
    for kind in [Kind::Transient, Kind::Permanent, Kind::Unavailable] {
        for (shape, on_failure) in shapes().flat_map(|shape| [(shape, None), (shape, Some("dead"))]) {
            let log = log_of(&words(20));
            let script = Script::new(move |now| match &*now.value {
                "b1" => Err(Failure::from("no").with_kind(kind)),
                _ => Ok(()),
            });
            let consumer = on_failure.into_iter().fold(consumer(&log), duly::Consumer::dead_letter);
            let counts = script.run(shape, consumer.guarantee(AtMostOnce)).await.unwrap();
            assert!(words(20).split(' ').all(|word| script.tries_of(word).len() <= 1));
            // A failed batch cannot be split, so all of it fails.
            let failed = 20 - script.done().len() as u64;
            assert!((1..=8).contains(&failed));
            let expected = if on_failure.is_some() { (failed, 0) } else { (0, failed) };
            assert_eq!((counts.dead_letters, counts.skipped), expected);
            assert_eq!(log.records("dead").len() as u64, counts.dead_letters);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn at_most_once_refuses_to_retry_or_hold() {
    let (log, script) = (log_of("a0"), Script::succeeding());
    for consumer in [consumer(&log).retry(Retry::attempts(2)), consumer(&log).on_failure(OnFailure::Hold)] {
        let error = script.run(Shape::Record, consumer.guarantee(AtMostOnce)).await.unwrap_err();
        assert!(error.is_config() && error.to_string().contains("never runs a record twice"), "{error}");
    }
}
