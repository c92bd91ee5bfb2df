//! What a dead letter holds, and when its record's offset passes.

use duly::sink::Plan;
use duly::testing::Log;
use duly::{Bytes, Failure, Json, Message, OnFailure, Order, Record};

use super::script::*;

#[tokio::test(start_paused = true)]
async fn a_dead_letter_keeps_the_record_and_says_where_it_came_from() {
    let (log, mut record) = (Log::new(), Message::new(&b"\xffk"[..], "v").unwrap().header("trace", "1"));
    record.headers.push(("null".into(), None));
    log.push("in", 3, Message { timestamp: Some(1234), ..record.clone() });
    let script = Script::failing("v", Failure::permanent);
    script.run(Shape::Record, consumer(&log).dead_letter("dead")).await.unwrap();
    let expected = record
        .header("duly.id", "in-3-0")
        .header("duly.topic", "in")
        .header("duly.partition", "3")
        .header("duly.offset", "0")
        .header("duly.timestamp", "1234")
        .header("duly.group", "group")
        .header("duly.attempts", "1")
        .header("duly.error", "boom");
    assert_eq!(log.records("dead"), [expected]);
}

/// spring-projects/spring-kafka#1994 and #2000.
#[tokio::test(start_paused = true)]
async fn a_dead_letter_does_not_grow_with_each_hop() {
    let log = log_of("a0");
    for (from, to) in [("in", "d1"), ("d1", "d2"), ("d2", "d3")] {
        let handler = |_: Record| async { Err(Failure::permanent(format!("x{}", "é".repeat(5000)))) };
        log.consumer("group").topic(from).dead_letter(to).run(handler).await.unwrap();
    }
    let last = &log.records("d3")[0];
    assert_eq!((last.headers.len(), last.value.as_deref()), (8, Some(&b"a0"[..])));
    assert_eq!([header(last, "duly.id"), header(last, "duly.topic")], ["in-0-0", "d2"]);
    assert_eq!(header(last, "duly.error"), format!("x{}", "é".repeat(511)));
}

#[tokio::test(start_paused = true)]
async fn what_does_not_decode_is_dead_lettered_with_its_bytes() {
    for shape in shapes().filter(|shape| ![Shape::SinkOfRecords, Shape::SinkOfBatches].contains(shape)) {
        let (log, script) = (log_of("a0"), Script::succeeding());
        for value in [Some(&b"\xff\0"[..]), None, Some(b"a3")] {
            log.push("in", 0, Message::new("a", value).unwrap());
        }
        let counts = script.run(shape, consumer(&log).dead_letter("dead")).await.unwrap();
        assert_eq!((script.done().join(" "), counts.retries), ("a0 a3".into(), 0));
        let letters: Vec<_> = log.records("dead").into_iter().map(|letter| letter.value).collect();
        assert_eq!(letters, [Some(Bytes::from_static(b"\xff\0")), None]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_of_malformed_json_says_so() {
    let log = log_of("{ 7");
    consumer(&log).dead_letter("dead").run(|_: Record<Json<u8>>| async { Ok(()) }).await.unwrap();
    assert_eq!(values(&log, "dead"), ["{"]);
    assert!(header(&log.records("dead")[0], "duly.error").starts_with("the value is not the expected JSON"));
}

#[tokio::test(start_paused = true)]
async fn the_offset_passes_only_once_the_dead_letter_is_confirmed() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 c2"), Script::failing("b1", Failure::permanent));
        let watched = log.clone();
        let letters = Script::new(move |now| match now.at < 5 * SECOND {
            true => Err("no broker".into()),
            false if watched.committed("group", "in", 0) == Some(1) => Ok(()),
            false => Err(Failure::fatal("the offset has not waited")),
        });
        script.run(shape, consumer(&log).dead_letter_sink(letters.sink(Plan::records()))).await.unwrap();
        assert_eq!(letters.done(), ["b1"]);
        assert!(script.tries_of("c2").last().unwrap().at >= 5 * SECOND, "its lane waits too");
        assert_eq!(log.committed("group", "in", 0), Some(3));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_letter_that_is_refused_stops_the_consumer() {
    for shape in shapes() {
        let (log, script) = (log_of("a0 b1 c2"), Script::failing("b1", Failure::permanent));
        let consumer = consumer(&log).dead_letter_sink(script.sink(Plan::records()));
        let error = script.run(shape, consumer).await.unwrap_err().to_string();
        assert!(error.starts_with("stopped at in:0:1: its dead letter cannot be written"), "{error}");
        assert_eq!(log.committed("group", "in", 0), Some(1));
    }
}

#[tokio::test(start_paused = true)]
async fn too_many_dead_letters_in_a_row_stop_the_consumer() {
    for order in [Order::Partition, Order::None] {
        for shape in shapes() {
            let (log, script) = (log_of(&words(20)), Script::new(|_| Err(Failure::permanent("bad deploy"))));
            let consumer = consumer(&log).order(order).dead_letter("dead").stop_after(3);
            let error = script.run(shape, consumer).await.unwrap_err().to_string();
            assert!(error.starts_with("3 records in a row were dead-lettered"), "{error}");
            let fixed = Script::succeeding();
            fixed.run(shape, super::script::consumer(&log)).await.unwrap();
            assert_eq!((log.records("dead").len(), fixed.done().len()), (3, 17));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_starts_the_count_again() {
    for shape in shapes() {
        let log = log_of("x0 x1 a2 x3 x4 a5");
        let script =
            Script::new(|now| if *now.value < *"x" { Ok(()) } else { Err(Failure::permanent("bad")) });
        let counts = script.run(shape, consumer(&log).dead_letter("dead").stop_after(3)).await.unwrap();
        assert_eq!(counts.dead_letters, 4);
    }
}

/// spring-projects/spring-kafka#1918.
#[tokio::test(start_paused = true)]
async fn a_dead_letter_topic_that_is_also_read_is_refused() {
    let (log, script) = (log_of("a0"), Script::succeeding());
    for consumer in [consumer(&log).dead_letter("in"), log.consumer("g").topic("^in.*").dead_letter("in.dlq")]
    {
        let error = script.run(Shape::Record, consumer).await.unwrap_err();
        assert!(error.is_config() && error.to_string().contains("both read and written"), "{error}");
    }
    let error =
        script.run(Shape::Record, consumer(&log).on_failure(OnFailure::DeadLetter)).await.unwrap_err();
    assert!(error.is_config() && script.tries().is_empty(), "{error}");
}
