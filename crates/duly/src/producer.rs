//! Writing to Kafka.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly_kafka::{Cluster, Delivery, ErrorKind, Header, NewTopic, Properties, RecordRef, Report, Topic};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::error::unblock;
use crate::{Error, Message};

/// Writes records to Kafka: idempotently, with `acks=all`, and to the partitions that Java's producer
/// would pick. It retries until the delivery timeout, and waits when its buffer is full.
///
/// Clones share one connection. When the last is dropped, sends that were not awaited are given up.
#[derive(Clone)]
pub struct Producer(Arc<Inner>);

struct Inner {
    client: duly_kafka::Producer,
    room: Arc<Notify>,
    topics: Mutex<HashMap<String, Arc<Topic>>>,
}

/// The settings of a [`Producer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ProducerBuilder(pub(crate) Properties);

/// Where a record was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    /// Its partition.
    pub partition: i32,
    /// Its offset, unless the broker only said of a resend that it had the record already.
    pub offset: Option<i64>,
}

/// Why a record is not known to be written.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    /// It is not in Kafka, so sending it again cannot repeat it.
    #[error("not written: {0}")]
    Failed(Error),
    /// It may be in Kafka, so sending it again may repeat it.
    #[error("may or may not be written: {0}")]
    Unknown(Error),
}

impl ProducerBuilder {
    /// Sets a librdkafka property.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.set(name, value);
        self
    }

    /// Sets all of these, such as those of a file.
    pub fn properties(mut self, properties: &crate::Properties) -> Self {
        properties.overlay(&mut self.0);
        self
    }

    /// How long a record may take, all retries included. The default is two minutes; zero is no limit.
    pub fn delivery_timeout(self, timeout: Duration) -> Self {
        self.property(
            "delivery.timeout.ms",
            timeout.as_micros().div_ceil(1000).min(i32::MAX as u128).to_string(),
        )
    }

    /// The most bytes of records that wait to be acknowledged, or else one record. The default is 24 MiB.
    pub fn buffer(self, bytes: usize) -> Self {
        self.property("queue.buffering.max.kbytes", bytes.div_ceil(1024).max(1).to_string())
    }

    /// Connects, and fails within seconds if no broker can be reached.
    pub async fn connect(self) -> Result<Producer, Error> {
        self.open(None).await
    }

    pub(crate) async fn open(mut self, transactional_id: Option<&str>) -> Result<Producer, Error> {
        self.0.set_default("delivery.timeout.ms", "120000");
        let (properties, room) = (crate::properties::prepare(&self.0)?, Arc::new(Notify::new()));
        let freed = room.clone();
        let client = duly_kafka::Producer::new(&properties, transactional_id, move || freed.notify_waiters())
            .map_err(Error::kafka)?;
        let cluster = client.cluster();
        unblock(move || cluster.connect().map_err(Error::kafka)).await?;
        Ok(Producer(Arc::new(Inner { client, room, topics: Mutex::default() })))
    }
}

impl Producer {
    /// Starts on the settings of a producer for `brokers`, a list of `host:port` with commas.
    pub fn builder(brokers: impl Into<String>) -> ProducerBuilder {
        ProducerBuilder(Properties::default()).property("bootstrap.servers", brokers)
    }

    /// Connects with the default settings.
    pub async fn connect(brokers: impl Into<String>) -> Result<Self, Error> {
        Self::builder(brokers).connect().await
    }

    /// Writes one record and waits for the result.
    pub async fn send(&self, topic: &str, message: &Message) -> Result<Written, SendError> {
        let mut sender = self.sender(topic).await.map_err(SendError::Failed)?;
        sender.push(message).await;
        let tally = sender.flush().await;
        match (tally.first_error(), tally.last) {
            (Some((_, error)), _) => Err(error),
            (None, last) => last.ok_or_else(|| SendError::Unknown(Error::new("the send got no report"))),
        }
    }

    /// A way to write many records to a topic without waiting for each. Fails if it does not exist.
    pub async fn sender(&self, topic: &str) -> Result<Sender, Error> {
        let known = self.0.topics.lock().get(topic).cloned();
        let topic = match known {
            Some(topic) => topic,
            None => {
                crate::topics::check_name(topic, "")?;
                let (cluster, name) = (self.cluster(), topic.to_owned());
                unblock(move || crate::topics::describe(&cluster, &[&name])).await?;
                let handle = Arc::new(self.0.client.topic(topic).map_err(Error::kafka)?);
                self.0.topics.lock().entry(topic.into()).or_insert(handle).clone()
            }
        };
        Ok(Sender { topic, receipts: Arc::default(), pushed: 0, producer: self.clone() })
    }

    /// Creates a topic unless it exists, and returns whether it did.
    pub async fn create_topic(&self, topic: &str, settings: NewTopic) -> Result<bool, Error> {
        let (cluster, name) = (self.cluster(), topic.to_owned());
        unblock(move || crate::topics::create(&cluster, &name, &settings)).await
    }

    pub(crate) fn client(&self) -> &duly_kafka::Producer {
        &self.0.client
    }

    pub(crate) fn cluster(&self) -> Cluster {
        self.0.client.cluster()
    }
}

/// Writes records to one topic. Those with the same key land in the order pushed.
pub struct Sender {
    topic: Arc<Topic>,
    receipts: Arc<Receipts>,
    pushed: usize,
    producer: Producer,
}

/// What became of the records that a [`Sender`] was given.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Records that are in Kafka.
    pub written: usize,
    /// Records that are not.
    pub failed: usize,
    /// Records that may be.
    pub unknown: usize,
    pub(crate) first: Option<(usize, Delivery)>,
    /// A record that the broker named as the reason for refusing its batch.
    pub(crate) invalid: Option<(usize, Delivery)>,
    last: Option<Written>,
}

impl Tally {
    /// The first record that is not known to be written, counted from 0, and why.
    pub fn first_error(&self) -> Option<(usize, SendError)> {
        match self.first.clone()? {
            (index, Delivery::Failed(error)) => Some((index, SendError::Failed(Error::kafka(error)))),
            (index, Delivery::Unknown(error)) => Some((index, SendError::Unknown(Error::kafka(error)))),
            (_, Delivery::Written { .. }) => None,
        }
    }

    fn total(&self) -> usize {
        self.written + self.failed + self.unknown
    }
}

#[derive(Default)]
struct Receipts {
    /// The tally, and the total that a flush waits for.
    state: Mutex<(Tally, usize)>,
    reached: Notify,
}

impl Report for Receipts {
    fn report(&self, index: usize, delivery: Delivery) {
        let (tally, awaited) = &mut *self.state.lock();
        if let Delivery::Written { partition, offset } = delivery {
            tally.written += 1;
            tally.last = Some(Written { partition, offset });
        } else {
            *if matches!(delivery, Delivery::Failed(_)) { &mut tally.failed } else { &mut tally.unknown } +=
                1;
            if matches!(&delivery, Delivery::Failed(error) if error.kind() == ErrorKind::Invalid) {
                tally.invalid.get_or_insert_with(|| (index, delivery.clone()));
            }
            if tally.first.as_ref().is_none_or(|(first, _)| index < *first) {
                tally.first = Some((index, delivery));
            }
        }
        if tally.total() == *awaited {
            self.reached.notify_one();
        }
    }
}

impl Sender {
    /// Queues a record, first waiting for room in the buffer.
    pub async fn push(&mut self, message: &Message) {
        self.push_parts(|| message.parts()).await;
    }

    pub(crate) async fn push_parts<'a, H: Iterator<Item = Header<'a>>>(
        &mut self,
        parts: impl Fn() -> RecordRef<'a, H>,
    ) {
        let send = || self.topic.send(None, parts(), self.receipts.clone(), self.pushed);
        let is_full = |result: &Result<(), duly_kafka::Error>| {
            result.as_ref().is_err_and(|error| error.kind() == ErrorKind::QueueFull)
        };
        let mut result = send();
        while is_full(&result) {
            let room = self.producer.0.room.notified();
            result = send();
            if is_full(&result) {
                let _ = tokio::time::timeout(Duration::from_millis(100), room).await;
            }
        }
        if let Err(error) = result {
            self.receipts.report(self.pushed, Delivery::Failed(error));
        }
        self.pushed += 1;
    }

    /// The results so far.
    pub fn tally(&self) -> Tally {
        self.receipts.state.lock().0.clone()
    }

    /// Waits until every record pushed so far has its result.
    pub async fn flush(&mut self) -> Tally {
        self.receipts.state.lock().1 = self.pushed;
        loop {
            match self.tally() {
                tally if tally.total() == self.pushed => return tally,
                _ => self.receipts.reached.notified().await,
            }
        }
    }
}
