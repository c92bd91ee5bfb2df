//! One scripted behaviour, run as any shape of handler or sink.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly::sink::Plan;
use duly::testing::Log;
use duly::{Consumer, Counts, Error, Failure, Kafka, Message, Outbox, Output, Record, Sink};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

pub(super) const MS: Duration = Duration::from_millis(1);
pub(super) const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Record,
    Batch,
    Stream,
    RecordWithSink,
    BatchWithSink,
    SinkOfRecords,
    SinkOfBatches,
    HandledSinkOfRecords,
    HandledSinkOfBatches,
}

pub(super) const HANDLERS: [Shape; 4] =
    [Shape::Record, Shape::Batch, Shape::RecordWithSink, Shape::BatchWithSink];
const SINKS: [Shape; 4] =
    [Shape::SinkOfRecords, Shape::SinkOfBatches, Shape::HandledSinkOfRecords, Shape::HandledSinkOfBatches];

/// Every shape. Each is printed, so that a failed test's output names the last.
pub(super) fn shapes() -> impl Iterator<Item = Shape> {
    HANDLERS.into_iter().chain([Shape::Stream]).chain(SINKS).inspect(|shape| println!("{shape:?}"))
}

/// A log whose topic `in` has these words as values. A word's key is its first letter.
pub(super) fn log_of(words: &str) -> Log {
    let log = Log::new();
    for word in words.split_whitespace() {
        log.push("in", 0, Message::new(&word[..1], word).unwrap());
    }
    log
}

/// `count` words over the keys `a` to `h`: `a0 b1 c2 …`.
pub(super) fn words(count: usize) -> String {
    let word = |index| format!("{}{index}", char::from(b'a' + (index % 8) as u8));
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

pub(super) fn consumer(log: &Log) -> Consumer {
    log.consumer("group").topic("in")
}

pub(super) fn values(log: &Log, topic: &str) -> Vec<String> {
    log.records(topic).iter().map(|message| text(message.value.as_deref())).collect()
}

pub(super) fn header(message: &Message, name: &str) -> String {
    let found: Vec<_> = message.headers.iter().filter(|(known, _)| known == name).collect();
    assert_eq!(found.len(), 1, "{name} in {message:?}");
    text(found[0].1.as_deref())
}

fn text(bytes: Option<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.unwrap_or_default()).into()
}

/// Asserts that `done` has each of `words` once, and those of a key in their order.
#[track_caller]
pub(super) fn assert_key_order(done: &[String], words: &str) {
    fn by_key<'a>(words: impl Iterator<Item = &'a str>) -> HashMap<&'a str, Vec<&'a str>> {
        let mut lanes = HashMap::<_, Vec<_>>::new();
        words.for_each(|word| lanes.entry(&word[..1]).or_default().push(word));
        lanes
    }
    assert_eq!(by_key(done.iter().map(String::as_str)), by_key(words.split_whitespace()));
}

/// One record being put to the script.
#[derive(Clone, Debug)]
pub(super) struct Try {
    pub(super) value: String,
    pub(super) attempt: u32,
    /// Since the script was made.
    pub(super) at: Duration,
}

type Behaviour = dyn Fn(&Try) -> Result<(), Failure> + Send + Sync;

/// A batch fails as a whole with its first failure. A value that ends in `!` hangs on its first attempt.
#[derive(Clone)]
pub(super) struct Script {
    behaviour: Arc<Behaviour>,
    start: Instant,
    tries: Arc<Mutex<Vec<Try>>>,
    done: Arc<Mutex<Vec<String>>>,
}

impl Script {
    pub(super) fn new(behaviour: impl Fn(&Try) -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        let behaviour = Arc::new(behaviour);
        Self { behaviour, start: Instant::now(), tries: Arc::default(), done: Arc::default() }
    }

    pub(super) fn succeeding() -> Self {
        Self::new(|_| Ok(()))
    }

    /// Fails this value, every time.
    pub(super) fn failing(value: &'static str, failure: fn(&'static str) -> Failure) -> Self {
        Self::new(move |now| if now.value == value { Err(failure("boom")) } else { Ok(()) })
    }

    /// The values that succeeded, in order.
    pub(super) fn done(&self) -> Vec<String> {
        self.done.lock().clone()
    }

    pub(super) fn tries(&self) -> Vec<Try> {
        self.tries.lock().clone()
    }

    pub(super) fn tries_of(&self, value: &str) -> Vec<Try> {
        self.tries().into_iter().filter(|known| known.value == value).collect()
    }

    async fn call(self, records: Vec<(String, u32)>) -> Result<(), Failure> {
        for (value, attempt) in records.iter().cloned() {
            let now = Try { value, attempt, at: self.start.elapsed() };
            self.tries.lock().push(now.clone());
            if now.value.ends_with('!') && attempt == 1 {
                sleep(3600 * SECOND).await;
            }
            (self.behaviour)(&now)?;
        }
        self.done.lock().extend(records.into_iter().map(|(value, _)| value));
        Ok(())
    }

    /// Runs it to the end. Handlers with a sink send each value to topic `out` before they decide.
    pub(super) async fn run(&self, shape: Shape, consumer: Consumer) -> Result<Counts, Error> {
        timeout(600 * SECOND, self.run_as(shape, consumer)).await.expect("the consumer does not end")
    }

    async fn run_as(&self, shape: Shape, consumer: Consumer) -> Result<Counts, Error> {
        let part = |record: &Record<String>| (record.value().clone(), record.attempt());
        let send = move |record: &Record<String>, outbox: &Outbox| {
            outbox.send(record.key(), record.value()).unwrap();
            part(record)
        };
        let relay = |record: Record<String>, out: Outbox| async move { out.send((), record.value()) };
        let (this, out) = (self.clone(), Kafka::topic("out"));
        let sink = |plan| Scripted(self.clone(), plan);
        match shape {
            Shape::Record => consumer.run(move |record| this.clone().call(vec![part(&record)])).await,
            Shape::Batch => {
                let handler = move |batch: Vec<_>| this.clone().call(batch.iter().map(part).collect());
                consumer.batch(8, MS).run(handler).await
            }
            Shape::Stream => {
                let (status, mut deliveries) = (consumer.status(), consumer.stream::<String>().await?);
                while let Some(delivery) = deliveries.next().await? {
                    match this.clone().call(vec![part(&delivery)]).await {
                        Ok(()) => delivery.ack(),
                        Err(failure) => delivery.fail(failure),
                    }
                }
                Ok(status.counts())
            }
            Shape::RecordWithSink => {
                let handler = move |record, outbox| this.clone().call(vec![send(&record, &outbox)]);
                consumer.sink(out).run(handler).await
            }
            Shape::BatchWithSink => {
                let handler = move |batch: Vec<(Record<String>, Outbox)>| {
                    this.clone().call(batch.iter().map(|(record, outbox)| send(record, outbox)).collect())
                };
                consumer.sink(out).batch(8, MS).run(handler).await
            }
            Shape::SinkOfRecords => consumer.sink(sink(Plan::records())).forward().await,
            Shape::SinkOfBatches => consumer.sink(sink(Plan::batches(8))).forward().await,
            Shape::HandledSinkOfRecords => consumer.sink(sink(Plan::records())).run(relay).await,
            Shape::HandledSinkOfBatches => consumer.sink(sink(Plan::batches(8))).run(relay).await,
        }
    }

    pub(super) fn sink(&self, plan: Plan) -> impl Sink {
        Scripted(self.clone(), plan)
    }
}

struct Scripted(Script, Plan);

impl Sink for Scripted {
    fn plan(&self) -> Plan {
        self.1
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        let part = |output: &Output| (text(output.value()), output.source().attempt());
        self.0.clone().call(outputs.iter().map(part).collect()).await
    }
}
