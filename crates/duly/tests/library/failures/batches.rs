//! Finding the culprit in a batch that failed.

use std::sync::Arc;

use duly::testing::Log;
use duly::{Failure, Kafka, Kind, Message, Order, Outbox, Output, Record, Retry, Sink};
use parking_lot::Mutex;

use super::script::*;

/// confluentinc/parallel-consumer#887, for any number of culprits in any places.
#[tokio::test(start_paused = true)]
async fn only_the_culprits_fail_and_their_neighbours_keep_their_order() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (all, order) = (words(60), [Order::Partition, Order::Key][seed as usize % 2]);
        let (bad, good): (Vec<_>, Vec<_>) =
            all.split(' ').map(String::from).partition(|_| random.u8(..8) == 0);
        let kind = [Kind::Permanent, Kind::Permanent, Kind::Transient][seed as usize % 3];
        for shape in [Shape::Batch, Shape::BatchWithSink, Shape::SinkOfBatches, Shape::HandledSinkOfBatches] {
            println!("seed {seed}, {shape:?}");
            let (log, culprits) = (log_of(&all), bad.clone());
            let script = Script::new(move |now| match culprits.contains(&now.value) {
                true => Err(Failure::from("bad").with_kind(kind)),
                false => Ok(()),
            });
            let consumer = consumer(&log).order(order).retry(Retry::attempts(2).backoff(5 * MS));
            script.run(shape, consumer.dead_letter("dead")).await.unwrap();
            assert_key_order(&script.done(), &good.join(" "));
            assert_key_order(&values(&log, "dead"), &bad.join(" "));
            assert!(order == Order::Key || script.done() == good);
            assert!(shape != Shape::BatchWithSink || values(&log, "out").len() == good.len());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_culprit_spares_the_records_before_it_a_second_run() {
    let (log, seen) = (log_of("a0 a1 a2 a3 a4"), Arc::new(Mutex::new(Vec::new())));
    let noted = seen.clone();
    let handler = move |batch: Vec<(Record<String>, Outbox)>| {
        let result = batch.iter().enumerate().try_for_each(|(index, (record, outbox))| {
            noted.lock().push(record.offset());
            outbox.send((), record.value())?;
            if record.offset() == 2 { Err(Failure::permanent("bad").at(index)) } else { Ok(()) }
        });
        async { result }
    };
    consumer(&log).dead_letter("dead").sink(Kafka::topic("out")).batch(8, MS).run(handler).await.unwrap();
    assert_eq!(*seen.lock(), [0, 1, 2, 3, 4]);
    assert_eq!(values(&log, "out"), ["a0", "a1", "a3", "a4"]);
    assert_eq!(values(&log, "dead"), ["a2"]);
}

#[tokio::test(start_paused = true)]
async fn a_culprit_outside_the_batch_is_not_believed() {
    let (log, script) = (log_of("a0 a1 a2"), Script::failing("a1", |text| Failure::permanent(text).at(3)));
    script.run(Shape::Batch, consumer(&log).dead_letter("dead")).await.unwrap();
    assert_eq!(script.done(), ["a0", "a2"]);
    assert_eq!(values(&log, "dead"), ["a1"]);
}

#[tokio::test(start_paused = true)]
async fn a_sink_names_an_output_and_its_record_is_blamed() {
    struct Picky(Log);
    impl Sink for Picky {
        async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
            for (index, output) in outputs.iter().enumerate() {
                if output.value() == Some(b"a2.0") {
                    return Err(Failure::permanent("bad").at(index));
                }
                self.0.push("out", 0, Message::new((), output.value())?);
            }
            Ok(())
        }
    }
    let log = log_of("a0 a1 a2 a3");
    // The records have two outputs each, but for the second, which has none.
    let handler = |record: Record<String>, out: Outbox| async move {
        let mut parts = (0..2).filter(|_| record.offset() != 1);
        parts.try_for_each(|part| out.send((), format!("{}.{part}", record.value())))
    };
    consumer(&log).dead_letter("dead").sink(Picky(log.clone())).run(handler).await.unwrap();
    assert_eq!(values(&log, "out"), ["a0.0", "a0.1", "a3.0", "a3.1"]);
    assert_eq!(values(&log, "dead"), ["a2"]);
}
