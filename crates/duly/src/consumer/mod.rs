//! Setting up a consumer.

mod handlers;
mod launch;
mod settings;
mod writing;

use std::time::Duration;

#[cfg(doc)]
use duly_core::Guarantee;
use duly_core::{Commit, OnFailure, Order, Retry};
use duly_kafka::Partition;

pub(crate) use self::launch::{Running, Setup, Stand};
pub(crate) use self::settings::Settings;
use crate::sink::{Choice, Kafka, Sink, Supports};
use crate::{Dedupe, Position, Status};

/// Takes records from Kafka to a handler, a sink or both, under a [`Guarantee`].
///
/// `S` is its sink, and `M` says whether the handler takes records singly or in batches.
///
/// ```no_run
/// # async fn example() -> Result<(), duly::Error> {
/// use duly::{Consumer, Record};
///
/// Consumer::new("localhost:9092", "order_group")
///     .topic("orders")
///     .run(|order: Record<String>| async move {
///         println!("{}", order.value());
///         Ok(())
///     })
///     .await?;
/// # Ok(()) }
/// ```
#[must_use = "a consumer does nothing until it is run"]
pub struct Consumer<S = (), M = Singly> {
    pub(crate) setup: Setup,
    sink: S,
    mode: M,
}

/// The handler takes one record at a time.
#[derive(Clone, Copy, Debug)]
pub struct Singly;

/// The handler takes batches.
#[derive(Clone, Copy, Debug)]
pub struct Batched {
    size: usize,
    wait: Duration,
}

impl Consumer {
    /// A member of `group` on the cluster at `brokers`, a list of `host:port` with commas.
    pub fn new(brokers: impl Into<String>, group: impl Into<String>) -> Self {
        Self { setup: Setup::new(Settings::new(brokers.into(), group.into())), sink: (), mode: Singly }
    }
}

impl<M> Consumer<(), M> {
    /// Gives the handler's outputs, or with [`forward`](Consumer::forward) the records, a destination.
    pub fn sink<S: Sink>(self, sink: S) -> Consumer<S, M> {
        Consumer { setup: self.setup, sink, mode: self.mode }
    }
}

impl<S> Consumer<S> {
    /// Hands the handler up to `size` records at once, waiting at most `wait` for that many.
    pub fn batch(self, size: usize, wait: Duration) -> Consumer<S, Batched> {
        Consumer { setup: self.setup, sink: self.sink, mode: Batched { size, wait } }
    }
}

impl<S, M> Consumer<S, M> {
    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.setup.settings);
        self
    }

    /// Adds a topic. A name that starts with `^` is a regular expression, which later topics match too.
    pub fn topic(self, topic: impl Into<String>) -> Self {
        self.set(|settings| settings.topics.push(topic.into()))
    }

    /// Sets a librdkafka property. One that would undo the guarantee is refused at the start.
    pub fn property(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(|settings| settings.properties.set(name, value))
    }

    /// Sets all of these, such as those of a file. Its brokers win, and its `group.id` is not used.
    pub fn properties(self, properties: &crate::Properties) -> Self {
        self.set(|settings| properties.overlay(&mut settings.properties))
    }

    /// When progress is stored: [`AtMostOnce`](Guarantee::AtMostOnce), [`AtLeastOnce`](Guarantee::AtLeastOnce)
    /// or, once a transactional sink is set, [`ExactlyOnce`](crate::ExactlyOnce). The default is at least
    /// once, and exactly once with a table sink.
    pub fn guarantee<G>(mut self, guarantee: G) -> Self
    where
        S: Supports<G>,
    {
        Choice(self.setup.settings.guarantee, self.setup.transactional) = S::choose(guarantee);
        self
    }

    /// Which records wait for each other. The default is those of a partition.
    pub fn order(self, order: Order) -> Self {
        self.set(|settings| settings.order = order)
    }

    /// The most handler calls at once. The default is 64.
    pub fn concurrency(self, concurrency: usize) -> Self {
        self.set(|settings| settings.concurrency = concurrency)
    }

    /// How often progress is stored. The default is every 100 ms.
    pub fn commit(self, commit: Commit) -> Self {
        self.set(|settings| settings.commit = Some(commit))
    }

    /// The most bytes of records to hold. The default is 32 MiB.
    pub fn buffer(self, bytes: usize) -> Self {
        self.set(|settings| settings.buffer = bytes)
    }

    /// How long running handlers get to end on a stop or a rebalance. The default is 20 seconds.
    pub fn drain(self, drain: Duration) -> Self {
        self.set(|settings| settings.drain = drain)
    }

    /// Where a partition with no progress starts. The default is its earliest record.
    pub fn from(self, position: Position) -> Self {
        self.set(|settings| settings.from = position)
    }

    /// Stops once the group has reached, on every partition, the end that was readable at the start.
    /// If a held record keeps it from that, it stops with an error once nothing else can move.
    pub fn stop_at_end(self) -> Self {
        self.set(|settings| settings.stop_at_end = true)
    }

    /// Drains and stops when `signal` ends. Dropping the consumer's future stops it without a drain.
    pub fn shutdown(mut self, signal: impl Future + Send + 'static) -> Self {
        self.setup.shutdown = Some(Box::pin(async move { drop(signal.await) }));
        self
    }

    /// How transient failures are retried. The default is ten attempts.
    pub fn retry(self, retry: Retry) -> Self {
        self.set(|settings| settings.retry = Some(retry))
    }

    /// A handler call that takes longer is dropped, and fails transiently. The default is no limit.
    /// A handler that blocks its thread cannot be interrupted.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.timeout = Some(timeout))
    }

    /// What happens to a record that is bad or out of attempts. The default is to dead-letter it if
    /// there is somewhere to, and otherwise to hold it.
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        self.set(|settings| settings.on_failure = Some(on_failure))
    }

    /// Sends such records to this topic, which must exist.
    pub fn dead_letter(self, topic: impl Into<String>) -> Self {
        let topic = topic.into();
        let mut this = self.dead_letter_sink(Kafka::topic(&topic));
        this.setup.dead_letter_topic = Some(topic);
        this
    }

    /// Sends such records to a sink, one per write and several writes at once.
    pub fn dead_letter_sink(mut self, sink: impl Sink) -> Self {
        self.setup.dead_letters = Some(Box::new(sink));
        self.setup.dead_letter_topic = None;
        self
    }

    /// Stops after this many dead letters with no success between them. The default is 1,000.
    pub fn stop_after(self, dead_letters: u64) -> Self {
        self.set(|settings| settings.stop_after = dead_letters)
    }

    /// Passes this record without running it.
    pub fn skip(self, topic: &str, partition: i32, offset: i64) -> Self {
        self.set(|settings| {
            settings.skip.push((Partition { topic: topic.into(), number: partition }, offset))
        })
    }

    /// Drops records whose id was seen within a window. Compacted topics are refused.
    pub fn dedupe(self, dedupe: Dedupe) -> Self {
        self.set(|settings| settings.dedupe = Some(dedupe))
    }

    /// Starts at most this many records a second in this process, retries included.
    pub fn rate(self, per_second: f64) -> Self {
        self.set(|settings| settings.rate = Some(per_second))
    }

    /// Starts at most this many records a second for each key of a partition.
    pub fn rate_per_key(self, per_second: f64) -> Self {
        self.set(|settings| settings.rate_per_key = Some(per_second))
    }

    /// Makes running it only check its settings and its sink's, and return. Nothing is connected to.
    pub fn check_only(self) -> Self {
        self.set(|settings| settings.check_only = true)
    }

    /// A view of the consumer once it runs.
    pub fn status(&self) -> Status {
        self.setup.status.clone()
    }
}
