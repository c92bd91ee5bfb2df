//! Sending dead letters back, on the ordinary engine.

mod filter;
#[cfg(test)]
mod fuzz;
mod letter;
mod survey;

use std::collections::BTreeSet;
use std::sync::Arc;

use duly_core::{Counts, OnFailure};
use parking_lot::Mutex;

pub use self::filter::Filter;
pub use self::letter::DeadLetter;
pub use self::survey::Cause;
use self::survey::{Pending, Survey};
use crate::error::unblock;
use crate::group::of_topic::{self, GroupProgress};
use crate::sink::Handle;
use crate::source::{Selection, Take};
use crate::{Consumer, Error, Failure, Kafka, Message, Position, Reader, Record, Span, again};

/// How the names of the redrives' groups begin.
pub(crate) const PREFIX: &str = "duly-redrive:";

/// The dead letters that a [`Filter`] takes and no redrive has sent, up to the end that it saw.
///
/// ```no_run
/// # async fn example() -> Result<(), duly::Error> {
/// use duly::{ExactlyOnce, Filter, Reader, Redrive};
///
/// let letters = Reader::new("localhost:9092", "orders.dlq");
/// let redrive = Redrive::plan(letters, Filter::default().error("timed out")).await?;
/// for topic in redrive.topics() {
///     redrive.send_back(topic, |consumer| consumer.guarantee(ExactlyOnce).rate(100.0)).await?;
/// }
/// # Ok(()) }
/// ```
#[must_use]
pub struct Redrive {
    reader: Reader,
    filter: Filter,
    spans: Vec<Span>,
    earlier: Vec<(String, GroupProgress)>,
    causes: Vec<Cause>,
    pending: Arc<Pending>,
}

impl Redrive {
    /// Reads all of the reader's topic, whatever range it has. It changes nothing.
    pub async fn plan(reader: Reader, filter: Filter) -> Result<Self, Error> {
        let reader = Reader::with(reader.properties, reader.topic);
        let mut reading = reader.clone().until(Position::End).open().await?;
        let (cluster, topic, stem) = (reading.cluster(), reader.topic.clone(), Filter::stem(&reader.topic));
        let partitions: Vec<_> = reading.spans().iter().map(Span::place).collect();
        // What a transaction that has yet to end has sent would otherwise be sent again.
        let stable =
            move |cluster: &duly_kafka::Cluster, name: &str| cluster.stable_offsets(name, &partitions);
        let earlier =
            unblock(move || of_topic::progress(&cluster, &topic, |name| name.starts_with(&stem), stable))
                .await?;
        let ledger =
            earlier.iter().filter_map(|(name, done)| Some((Filter::of_name(&reader.topic, name)?, done)));
        let mut survey = Survey::new(&filter, ledger);
        while let Some(records) = reading.next().await? {
            records.iter().for_each(|record| survey.add(&DeadLetter::of(record)));
        }
        let (causes, pending) = survey.finish();
        Ok(Self { reader, filter, spans: reading.spans().into(), earlier, causes, pending: pending.into() })
    }

    /// As [`plan`](Self::plan), for [`feed`](Self::feed): it takes only the dead letters in `topic` that
    /// came from the consumer's topics and, unless the filter names another, from its group.
    pub async fn plan_for<S, M>(
        consumer: &Consumer<S, M>,
        topic: &str,
        mut filter: Filter,
    ) -> Result<Self, Error> {
        let settings = &consumer.setup.settings;
        filter.group.get_or_insert_with(|| settings.group.clone());
        let reader = Reader::with(settings.properties.clone(), topic.into());
        Self::plan(reader, filter.topics(settings.topics.clone())?).await
    }

    /// What the filter takes, sent or not, by origin and error. The most frequent comes first.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// How many dead letters there are to send.
    pub fn pending(&self) -> u64 {
        self.pending.count() as u64
    }

    /// The topics that they came from, in order.
    pub fn topics(&self) -> BTreeSet<&str> {
        self.causes
            .iter()
            .filter(|cause| cause.pending > 0)
            .filter_map(|cause| cause.topic.as_deref())
            .collect()
    }

    /// Writes those that came from `topic` to it, by a consumer that `configure` may adjust.
    pub async fn send_back(
        &self,
        topic: &str,
        configure: impl FnOnce(Consumer<Kafka>) -> Consumer<Kafka>,
    ) -> Result<Counts, Error> {
        self.send(self.filter.clone().topics(vec![topic.into()])?, topic, configure).await
    }

    /// Writes all of them to `topic`, by a consumer that `configure` may adjust.
    pub async fn send_into(
        &self,
        topic: &str,
        configure: impl FnOnce(Consumer<Kafka>) -> Consumer<Kafka>,
    ) -> Result<Counts, Error> {
        self.send(self.filter.clone(), topic, configure).await
    }

    /// Makes `consumer` read them in place of its topics, and then stop. Each record has the topic,
    /// partition, offset, timestamp and [`id`](Record::id) that it failed with. No other group sees it.
    pub fn feed<S, M>(&self, mut consumer: Consumer<S, M>) -> Consumer<S, M> {
        let (pending, group) = (self.pending.clone(), consumer.setup.settings.group.clone());
        let name = self.group(&self.filter, &format!("group.{group}"));
        let take: Take = Arc::new(move |record, batch| {
            if pending.has(record) {
                again::push_redriven(batch, &DeadLetter::of(record), &group);
            }
        });
        consumer.setup.selection = Some(self.selection(name, take));
        consumer
    }

    async fn send(
        &self,
        filter: Filter,
        topic: &str,
        configure: impl FnOnce(Consumer<Kafka>) -> Consumer<Kafka>,
    ) -> Result<Counts, Error> {
        let (pending, name) = (self.pending.clone(), self.group(&filter, topic));
        let mut consumer = Consumer::new("", &name).topic(&self.reader.topic).on_failure(OnFailure::Stop);
        consumer.setup.settings.properties = self.reader.properties.clone();
        consumer.setup.settings.properties.remove("group.id");
        let take: Take = Arc::new(move |record, batch| {
            if pending.has(record) && filter.matches(&DeadLetter::of(record)) {
                batch.push(record.offset(), record.parts());
            }
        });
        consumer.setup.selection = Some(self.selection(name, take));
        let resend = |record: Record, slot: Slot| {
            let letter = DeadLetter::of(&record);
            slot.0.lock().push(letter.message(letter.group.as_deref()));
            std::future::ready(Ok(()))
        };
        configure(consumer.sink(Kafka::topic(topic))).run(resend).await
    }

    fn selection(&self, group: String, take: Take) -> Selection {
        Selection { group, spans: self.spans.clone(), from: Position::Start, take }
    }

    /// The group to go on in. One whose place retention has removed cannot be read in, so the next follows.
    fn group(&self, filter: &Filter, to: &str) -> String {
        let is_overtaken = |name: &String| {
            let progress = self.earlier.iter().filter(|(known, _)| known == name).flat_map(|(_, done)| done);
            progress.into_iter().any(|(partition, done)| {
                self.spans.iter().any(|span| span.partition == *partition && done.next() < span.offsets.start)
            })
        };
        let mut names = (1..).map(|run| filter.name(&self.reader.topic, to, run));
        names.find(|name| !is_overtaken(name)).unwrap_or_default()
    }
}

/// Unlike an [`Outbox`](crate::Outbox), it lets the `duly.*` headers through that carry the id.
#[derive(Clone, Default)]
struct Slot(Arc<Mutex<Vec<Message>>>);

impl Handle<Kafka> for Slot {
    const DIRECT: bool = false;

    fn begin(_: &Kafka) -> Self {
        Self::default()
    }

    async fn end(self, result: Result<(), Failure>) -> Result<Vec<Message>, Failure> {
        result.map(|()| std::mem::take(&mut *self.0.lock()))
    }
}
