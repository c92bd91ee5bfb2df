//! Reading a range of a topic without joining a group.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use duly_kafka::{Cluster, ErrorKind, Event, GroupOffset, Partition, Properties, Read};
use tokio::sync::Notify;

use crate::chunk::{Chunk, Origin};
use crate::error::unblock;
use crate::readable::Formats;
use crate::{Error, Output, Position, Record, topics};

const PREFETCH: usize = 16 << 20;
/// Records that have been fetched are handed out until they take this much.
const PORTION: usize = 512 << 10;
/// The longest sleep, since the client's wake-up can be missed.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Reads a topic, or a range of it. It joins no group and commits nothing.
///
/// ```no_run
/// # async fn example() -> Result<(), duly::Error> {
/// use duly::{Position, Reader};
///
/// let reader = Reader::new("localhost:9092", "orders").from(Position::Last(10)).until(Position::End);
/// let mut reading = reader.open().await?;
/// while let Some(records) = reading.next().await? {
///     records.iter().for_each(|record| println!("{record}"));
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    pub(crate) properties: Properties,
    pub(crate) topic: String,
    pub(crate) formats: Formats,
    partitions: Vec<i32>,
    from: Position,
    until: Option<Position>,
}

/// A range of one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offsets, of which some may hold no record.
    pub offsets: Range<i64>,
}

/// A [`Reader`] that is open.
pub struct Reading {
    client: duly_kafka::Consumer,
    wake: Arc<Notify>,
    spans: Vec<Span>,
    /// What is left to read, of the partitions that have anything left.
    unread: HashMap<i32, (Arc<Origin>, Range<i64>)>,
    /// What ends the reading, once the records before it have been handed out.
    failure: Option<Error>,
}

impl Reader {
    /// A reader of `topic` on the cluster at `brokers`, a list of `host:port` with commas.
    pub fn new(brokers: impl Into<String>, topic: impl Into<String>) -> Self {
        Self::with(Properties::default(), topic.into()).property("bootstrap.servers", brokers)
    }

    pub(crate) fn with(properties: Properties, topic: String) -> Self {
        Self {
            properties,
            topic,
            formats: Formats::default(),
            partitions: Vec::new(),
            from: Position::Start,
            until: None,
        }
    }

    /// Sets a librdkafka property.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.set(name, value);
        self
    }

    /// Sets all of these, such as those of a file.
    pub fn properties(mut self, properties: &crate::Properties) -> Self {
        properties.overlay(&mut self.properties);
        self
    }

    /// Adds a partition to read. The default is all that there are at the start.
    pub fn partition(mut self, partition: i32) -> Self {
        self.partitions.push(partition);
        self
    }

    /// Where to start. The default is the earliest record.
    pub fn from(self, from: Position) -> Self {
        Self { from, ..self }
    }

    /// Stops before this position, as of the start. The default is to wait for more records.
    pub fn until(self, until: Position) -> Self {
        Self { until: Some(until), ..self }
    }

    /// Connects, finds the range and starts to fetch.
    pub async fn open(self) -> Result<Reading, Error> {
        unblock(move || self.start()).await
    }

    fn start(self) -> Result<Reading, Error> {
        let wake = Arc::new(Notify::new());
        let mut client = connect(&self.properties, wake.clone())?;
        let info = topics::describe(&client.cluster(), &[&self.topic])?.remove(0);
        let (mut partitions, topic) = (info.partitions, &self.topic);
        let count = partitions.len() as i32;
        if let Some(number) = self.partitions.iter().find(|number| !(0..count).contains(number)) {
            let last = count - 1;
            return Err(Error::config(format!(
                "topic {topic} has no partition {number}; it has 0 to {last}"
            )));
        }
        partitions.retain(|p| self.partitions.is_empty() || self.partitions.contains(&p.number));
        let spans = Span::find(&client.cluster(), &partitions, self.from, self.until)?;
        let (mut unread, mut starts) = (HashMap::new(), Vec::new());
        for span in spans.iter().filter(|span| !span.offsets.is_empty()) {
            let origin = Origin::new(span.place(), info.id, "".into(), self.formats.clone());
            unread.insert(span.partition, (origin, span.offsets.clone()));
            starts.push((span.place(), GroupOffset::at(span.offsets.start)));
        }
        client.assign(&starts).map_err(Error::during(format_args!("read topic {topic}")))?;
        Ok(Reading { client, wake, spans, unread, failure: None })
    }
}

/// A client for look-ups and for reading by offset. It blocks.
pub(crate) fn connect(properties: &Properties, wake: Arc<Notify>) -> Result<duly_kafka::Consumer, Error> {
    let properties = &crate::properties::prepare(properties)?;
    // librdkafka wants a group's name even from a client that never joins.
    let group = properties.get("group.id").unwrap_or("duly-reader");
    let client = duly_kafka::Consumer::new(properties, group, PREFETCH, move || wake.notify_one());
    client.and_then(|client| client.cluster().connect().map(|()| client)).map_err(Error::kafka)
}

impl Span {
    /// Without `until`, a span has no end. It blocks.
    pub(crate) fn find(
        cluster: &Cluster,
        partitions: &[Partition],
        from: Position,
        until: Option<Position>,
    ) -> Result<Vec<Self>, Error> {
        let resolve =
            |at: Position| at.resolve(cluster, partitions).map_err(Error::during("find the offsets"));
        let (starts, ends) = (resolve(from)?, until.map(resolve).transpose()?);
        let span = |partition: &Partition| {
            let start = starts[partition];
            let end = ends.as_ref().map_or(i64::MAX, |ends| ends[partition].max(start));
            Self { topic: partition.topic.to_string(), partition: partition.number, offsets: start..end }
        };
        Ok(partitions.iter().map(span).collect())
    }

    pub(crate) fn place(&self) -> Partition {
        Partition { topic: self.topic.as_str().into(), number: self.partition }
    }
}

impl Reading {
    /// The range of each partition, in order.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// Some more records, in order within each partition, or `None` at the end of the range.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>, Error> {
        while !self.unread.is_empty() && self.failure.is_none() {
            let mut records = Vec::new();
            let (mut bytes, mut more) = (0, true);
            while more && bytes < PORTION {
                more = self.read(&mut records, &mut bytes)?;
            }
            tokio::task::coop::consume_budget().await;
            if !records.is_empty() {
                return Ok(Some(records));
            } else if !more && !self.unread.is_empty() && self.failure.is_none() {
                let _ = tokio::time::timeout(HEARTBEAT, self.wake.notified()).await;
            }
        }
        self.failure.clone().map_or(Ok(None), Err)
    }

    pub(crate) fn cluster(&self) -> Cluster {
        self.client.cluster()
    }

    fn read(&mut self, records: &mut Vec<Record>, bytes: &mut usize) -> Result<bool, Error> {
        while let Some(event) = self.client.poll() {
            match event {
                Event::Error(error) if error.kind() == ErrorKind::Fatal => return Err(Error::kafka(error)),
                // Being denied the group, which is never used, is no matter.
                Event::Error(error) if error.kind() != ErrorKind::Denied => tracing::warn!("{error}"),
                _ => {}
            }
        }
        let more = self.client.read(|topic, number, read| {
            let Some((origin, unread)) = self.unread.get_mut(&number) else { return };
            match read {
                // The client goes on behind a bad batch.
                _ if self.failure.is_some() || unread.is_empty() => {}
                Read::Records(batch) => {
                    *bytes += batch.bytes();
                    let chunk = Chunk::new(origin.clone(), batch, false);
                    let last = chunk.batch().offset(chunk.batch().count() - 1);
                    records.extend(Record::all(chunk).filter(|record| unread.contains(&record.offset())));
                    unread.start = unread.start.max(last + 1);
                }
                // The range may end in markers and aborted records, which only this reveals.
                Read::End(next) => unread.start = unread.start.max(next),
                Read::Error(_, error)
                    if matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Other) =>
                {
                    tracing::warn!("{error}");
                }
                Read::Error(offset, error) => {
                    self.failure = Some(Error::during(format_args!("read {topic}:{number}:{offset}"))(error));
                }
            }
        });
        for (_, (origin, _)) in self.unread.extract_if(|_, (_, unread)| unread.is_empty()) {
            self.client.pause(&origin.partition).map_err(Error::kafka)?;
        }
        Ok(more && self.failure.is_none())
    }
}

/// The record as it is, for handing to a [`Sink`](crate::Sink) without a consumer.
impl From<Record> for Output {
    fn from(record: Record) -> Self {
        Self::forwarded(record)
    }
}
