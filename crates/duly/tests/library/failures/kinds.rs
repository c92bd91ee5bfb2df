//! The four kinds of failure and `on_failure`, for every shape.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use duly::sink::Plan;
use duly::{Classify, Failure, Kind, OnFailure, Order, Outbox, Record, Retry};

use super::script::*;

#[tokio::test(start_paused = true)]
async fn a_transient_failure_is_retried_in_order() {
    for shape in shapes() {
        let log = log_of("a0 b1 c2 d3");
        let script = Script::new(|now| match (&*now.value, now.attempt) {
            ("b1", 1 | 2) => Err("not yet".into()),
            _ => Ok(()),
        });
        let counts = script.run(shape, consumer(&log).dead_letter("dead")).await.unwrap();
        assert_eq!(script.done(), ["a0", "b1", "c2", "d3"]);
        assert_eq!(script.tries_of("b1").last().unwrap().attempt, 3);
        assert_eq!((counts.finished, counts.dead_letters), (4, 0));
        assert_eq!(log.committed("group", "in", 0), Some(4));
        if matches!(shape, Shape::RecordWithSink | Shape::BatchWithSink) {
            assert_eq!(values(&log, "out"), script.done(), "failed attempts leave no output");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_bad_or_out_of_attempts_is_dead_lettered() {
    for (failure, attempts) in [(Failure::permanent as fn(_) -> _, "1"), (Failure::transient, "4")] {
        for shape in shapes() {
            let (log, script) = (log_of("a0 b1 c2 d3"), Script::failing("b1", failure));
            let consumer = consumer(&log).retry(Retry::attempts(4)).dead_letter("dead");
            let counts = script.run(shape, consumer).await.unwrap();
            assert_eq!(script.done(), ["a0", "c2", "d3"]);
            assert_eq!(values(&log, "dead"), ["b1"]);
            assert_eq!(header(&log.records("dead")[0], "duly.attempts"), attempts);
            assert_eq!((counts.finished, counts.dead_letters), (4, 1));
            assert_eq!(log.committed("group", "in", 0), Some(4));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_unavailable_destination_is_probed_and_spends_no_attempts() {
    for shape in shapes() {
        let log = log_of(&words(40));
        let script =
            Script::new(|now| if now.at < 30 * SECOND { Err(Failure::unavailable("down")) } else { Ok(()) });
        let consumer = consumer(&log).order(Order::Key).retry(Retry::attempts(1)).dead_letter("dead");
        assert_eq!(script.run(shape, consumer).await.unwrap().dead_letters, 0);
        assert_key_order(&script.done(), &words(40));
        let tries = script.tries();
        assert!(tries.iter().all(|known| known.attempt == 1));
        let probes = tries.iter().filter(|known| (SECOND..30 * SECOND).contains(&known.at)).count();
        assert!((4..12).contains(&probes), "{probes} probes");
        assert!(tries.last().unwrap().at < 36 * SECOND, "the recovery is noticed within five seconds");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fatal_failure_stops_before_its_record() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 c2"), Script::failing("b1", Failure::fatal));
        let error = script.run(shape, consumer(&log).dead_letter("dead")).await.unwrap_err().to_string();
        assert!(error.starts_with("stopped at in:0:") && error.ends_with("boom"), "{error}");
        assert_eq!(log.records("dead"), []);
        let fixed = Script::succeeding();
        fixed.run(shape, consumer(&log)).await.unwrap();
        assert_eq!([script.done(), fixed.done()].concat(), ["a0", "b1", "c2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn by_default_a_bad_record_holds_its_lane_until_it_is_skipped() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 a2 b3 c4"), Script::failing("b1", Failure::permanent));
        let error = script.run(shape, consumer(&log).order(Order::Key)).await.unwrap_err().to_string();
        assert!(error.contains("in:0:1 is held") && error.contains("--skip in:0:1"), "{error}");
        assert_key_order(&script.done(), "a0 a2 c4");
        assert_eq!(log.committed("group", "in", 0), Some(1));

        let again = Script::failing("b1", Failure::permanent);
        let counts = again.run(shape, consumer(&log).order(Order::Key).skip("in", 0, 1)).await.unwrap();
        assert_eq!((again.done(), again.tries().len(), counts.skipped), (vec!["b3".to_owned()], 1, 1));
        assert_eq!(log.committed("group", "in", 0), Some(5));
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_record_is_tried_again_and_can_recover() {
    // The slow record keeps the consumer from stopping at the held one.
    let log = log_of("a0 a1 b2");
    let script = Script::new(|now| match &*now.value {
        "a0" if now.at < 5 * SECOND => Err(Failure::permanent("not deployed yet")),
        "b2" if now.attempt == 1 => Err(Failure::transient("later").retry_after(20 * SECOND)),
        _ => Ok(()),
    });
    let consumer = consumer(&log).order(Order::Key).retry(Retry::default().max_backoff(2 * SECOND));
    script.run(Shape::Record, consumer).await.unwrap();
    assert_eq!(script.done(), ["a0", "a1", "b2"]);
    assert_eq!(
        script.tries_of("a0").iter().map(|known| known.at.as_secs()).collect::<Vec<_>>(),
        [0, 2, 4, 6]
    );
}

#[tokio::test(start_paused = true)]
async fn on_failure_can_skip_or_stop() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 c2"), Script::failing("b1", Failure::permanent));
        let error = script.run(shape, consumer(&log).on_failure(OnFailure::Stop)).await.unwrap_err();
        assert!(error.to_string().starts_with("in:0:1 failed: boom"), "{error}");
        assert_eq!(log.committed("group", "in", 0), Some(1));
        let counts = script.run(shape, consumer(&log).on_failure(OnFailure::Skip)).await.unwrap();
        assert_eq!(script.done(), ["a0", "c2"]);
        assert_eq!((counts.skipped, log.committed("group", "in", 0)), (1, Some(3)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_a_failure_of_its_record() {
    for shape in shapes().filter(|shape| *shape != Shape::Stream) {
        let (log, script) = (log_of("a0 b1 c2"), Script::failing("b1", |text| panic!("{text}")));
        script.run(shape, consumer(&log).retry(Retry::attempts(2)).dead_letter("dead")).await.unwrap();
        assert_eq!(script.done(), ["a0", "c2"]);
        let letter = &log.records("dead")[0];
        assert_eq!([header(letter, "duly.error"), header(letter, "duly.attempts")], ["panicked: boom", "2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_hangs_is_timed_out() {
    for shape in HANDLERS {
        let (log, script) = (log_of("a0 b1! c2"), Script::succeeding());
        script.run(shape, consumer(&log).timeout(SECOND)).await.unwrap();
        assert_eq!(script.done(), ["a0", "b1!", "c2"], "{shape:?}");

        log.redeliver("group");
        let once = consumer(&log).timeout(SECOND).retry(Retry::attempts(1)).dead_letter("dead");
        script.run(shape, once).await.unwrap();
        assert_eq!(values(&log, "dead"), ["b1!"]);
        assert_eq!(header(&log.records("dead")[0], "duly.error"), "timed out after 1s");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_delivery_comes_again() {
    let log = log_of("a0 a1");
    let mut deliveries = consumer(&log).stream::<String>().await.unwrap();
    drop(deliveries.next().await.unwrap());
    let again = deliveries.next().await.unwrap().unwrap();
    assert_eq!((again.offset(), again.attempt()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn retrying_a_sink_does_not_rerun_the_handler() {
    for plan in [Plan::records(), Plan::batches(8)] {
        let (log, calls) = (log_of("a0 b1 c2"), Arc::new(AtomicU32::new(0)));
        let script = Script::new(|now| if now.attempt < 3 { Err("busy".into()) } else { Ok(()) });
        let counted = calls.clone();
        let handler = move |record: Record<String>, out: Outbox| {
            counted.fetch_add(1, Relaxed);
            async move { out.send((), record.value().to_uppercase()) }
        };
        consumer(&log).sink(script.sink(plan)).run(handler).await.unwrap();
        assert_eq!(script.done(), ["A0", "B1", "C2"]);
        assert_eq!(calls.load(Relaxed), 3);
    }
}

#[test]
fn an_error_is_transient_until_it_is_classified() {
    let parse = || "x".parse::<u8>();
    let results =
        [parse().map_err(Failure::from), parse().permanent(), parse().unavailable(), parse().fatal()];
    let kinds = results.map(|result| result.unwrap_err().kind());
    assert_eq!(kinds, [Kind::Transient, Kind::Permanent, Kind::Unavailable, Kind::Fatal]);
}
