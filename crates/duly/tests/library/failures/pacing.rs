//! When records run: backoff, named delays and rates.

use std::time::Duration;

use duly::{Failure, Kind, Order, Retry};

use super::script::*;

fn gaps(tries: &[Try]) -> Vec<Duration> {
    tries.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

#[tokio::test(start_paused = true)]
async fn the_backoff_doubles_up_to_its_limit_with_jitter() {
    let log = log_of(&words(8));
    let script = Script::new(|now| if now.attempt < 6 { Err("no".into()) } else { Ok(()) });
    let retry = Retry::attempts(6).backoff(SECOND).max_backoff(5 * SECOND);
    script.run(Shape::Record, consumer(&log).order(Order::Key).retry(retry)).await.unwrap();
    let all: Vec<_> = words(8).split(' ').map(|word| gaps(&script.tries_of(word))).collect();
    for gaps in &all {
        assert_eq!(gaps.len(), 5);
        for (gap, longest) in gaps.iter().zip([1, 2, 4, 5, 5].map(|seconds| seconds * SECOND)) {
            assert!((longest / 2..longest + 5 * MS).contains(gap), "{gaps:?}");
        }
    }
    assert!(all.iter().any(|gaps| *gaps != all[0]), "records that failed together retry apart");
}

#[tokio::test(start_paused = true)]
async fn a_named_delay_replaces_the_backoff() {
    for kind in [Kind::Transient, Kind::Unavailable] {
        for shape in shapes() {
            let script = Script::new(move |now| match now.at < SECOND {
                true => Err(Failure::from("later").with_kind(kind).retry_after(7 * SECOND)),
                false => Ok(()),
            });
            script.run(shape, consumer(&log_of("a0"))).await.unwrap();
            assert_eq!(gaps(&script.tries()).iter().map(Duration::as_secs).collect::<Vec<_>>(), [7]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_longest_delay_does_not_hold_up_a_stop() {
    for kind in [Kind::Transient, Kind::Unavailable] {
        let script =
            Script::new(move |_| Err(Failure::from("never").with_kind(kind).retry_after(Duration::MAX)));
        let (log, start) = (log_of("a0"), tokio::time::Instant::now());
        let counts = script.run(Shape::Record, consumer(&log).shutdown(tokio::time::sleep(SECOND))).await;
        assert_eq!((counts.unwrap().finished, script.tries().len(), start.elapsed().as_secs()), (0, 1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_retrying_record_holds_only_its_lane() {
    for shape in shapes() {
        let script = Script::new(|now| match &*now.value {
            "a0" if now.attempt < 4 => Err("no".into()),
            _ => Ok(()),
        });
        let consumer = consumer(&log_of("a0 b1 a2 b3 c4")).order(Order::Key);
        script.run(shape, consumer.retry(Retry::default().backoff(SECOND))).await.unwrap();
        assert_key_order(&script.done()[..3], "b1 b3 c4");
        assert_eq!(script.done()[3..], ["a0", "a2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_spaces_all_starts() {
    for shape in shapes() {
        let script = Script::succeeding();
        script.run(shape, consumer(&log_of(&words(21))).order(Order::Key).rate(10.0)).await.unwrap();
        assert_key_order(&script.done(), &words(21));
        let gaps = gaps(&script.tries());
        assert!(gaps.iter().all(|gap| (95 * MS..105 * MS).contains(gap)), "{gaps:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_per_key_leaves_other_keys_alone() {
    for shape in shapes() {
        let script = Script::succeeding();
        let consumer = consumer(&log_of("a0 a1 a2 b3 c4 b5")).order(Order::Key).rate_per_key(1.0);
        script.run(shape, consumer).await.unwrap();
        let tenths = |value| (script.tries_of(value)[0].at + 50 * MS).as_millis() / 100;
        assert_eq!(["a0", "a1", "a2", "b3", "c4", "b5"].map(tenths), [0, 10, 20, 0, 0, 10]);
    }
}

#[tokio::test(start_paused = true)]
async fn retries_count_against_the_rate() {
    let script = Script::new(|now| if now.attempt < 3 { Err("no".into()) } else { Ok(()) });
    let consumer = consumer(&log_of("a0 b1")).order(Order::Key).rate(1.0);
    script.run(Shape::Record, consumer).await.unwrap();
    assert_eq!(script.tries().iter().map(|known| known.at.as_secs()).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5]);
}
