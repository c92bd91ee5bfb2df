//! Handlers misjudge, and what other records do corrects them.

use duly::{Failure, Message, OnFailure, Order, Retry};

use super::script::*;

#[tokio::test(start_paused = true)]
async fn an_outage_of_plain_errors_costs_a_handful_of_records() {
    for (order, on_failure) in [
        (Order::Partition, OnFailure::DeadLetter),
        (Order::Key, OnFailure::DeadLetter),
        (Order::None, OnFailure::Skip),
    ] {
        for shape in shapes() {
            let log = log_of(&words(100));
            let script = Script::new(|now| if now.at < 20 * SECOND { Err("refused".into()) } else { Ok(()) });
            let consumer = consumer(&log).order(order).retry(Retry::attempts(3)).dead_letter("dead");
            let counts = script.run(shape, consumer.on_failure(on_failure)).await.unwrap();
            let lost = counts.dead_letters + counts.skipped;
            assert!(lost <= 5, "{lost} records under {order:?}");
            assert_eq!(script.done().len() as u64 + lost, 100);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn bad_records_at_the_head_of_every_lane_still_clear() {
    for shape in shapes() {
        let log = log_of("a0 b0 c0 d0 a1 b1 c1 d1");
        let script = Script::new(|now| if now.value.ends_with('0') { Err("bad".into()) } else { Ok(()) });
        let consumer = consumer(&log).order(Order::Key).retry(Retry::attempts(3)).dead_letter("dead");
        script.run(shape, consumer).await.unwrap();
        assert_key_order(&script.done(), "a1 b1 c1 d1");
        assert_key_order(&values(&log, "dead"), "a0 b0 c0 d0");
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_stays_unavailable_while_others_succeed_spends_attempts() {
    for shape in shapes() {
        let log = log_of(&format!("z0 {}", words(200)));
        let script = Script::failing("z0", Failure::unavailable);
        let consumer = consumer(&log).order(Order::Key).rate(20.0).retry(Retry::attempts(3));
        script.run(shape, consumer.dead_letter("dead")).await.unwrap();
        assert_key_order(&script.done(), &words(200));
        assert_eq!(values(&log, "dead"), ["z0"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_unavailable_does_not_starve_its_neighbours() {
    for shape in shapes() {
        let log = log_of(&format!("z0 {}", words(40)));
        let script = Script::failing("z0", Failure::unavailable);
        let consumer = consumer(&log).order(Order::Key).shutdown(tokio::time::sleep(30 * SECOND));
        script.run(shape, consumer).await.unwrap();
        assert_key_order(&script.done(), &words(40));
    }
}

/// spring-projects/spring-kafka#4371.
#[tokio::test(start_paused = true)]
async fn success_on_another_partition_does_not_reset_the_attempts() {
    let log = log_of(&words(100));
    log.push("in", 1, Message::new("z", "z0").unwrap());
    let script = Script::failing("z0", Failure::transient);
    let consumer = consumer(&log).rate(20.0).retry(Retry::attempts(4)).dead_letter("dead");
    script.run(Shape::Record, consumer).await.unwrap();
    assert_eq!(script.tries_of("z0").iter().map(|known| known.attempt).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert_eq!(values(&log, "dead"), ["z0"]);
}

/// spring-projects/spring-kafka#4504.
#[tokio::test(start_paused = true)]
async fn two_records_that_fail_at_once_are_both_retried() {
    let script = Script::new(|now| if now.attempt == 1 { Err("no".into()) } else { Ok(()) });
    script.run(Shape::Record, consumer(&log_of("a0 b1")).order(Order::None)).await.unwrap();
    assert_key_order(&script.done(), "a0 b1");
}
