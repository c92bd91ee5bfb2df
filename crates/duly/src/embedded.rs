//! A cluster inside the process, for trying a pipeline without Kafka.

use std::time::Duration;

use duly_kafka::MockCluster;

use crate::producer::Sender;
use crate::{Consumer, Error, Message, Producer, Status};

/// The cluster drops all but a partition's last 5 MiB, so less than that may be unfinished.
const WINDOW: usize = 3 << 20;
/// The cluster also drops a new batch that does not fit beside the one before it.
const MAX_RECORD: usize = 2 << 20;
/// What the cluster may spend on a record beside its size: a batch of its own.
const OVERHEAD: usize = 64;
const POLL: Duration = Duration::from_millis(2);

/// An in-process cluster with one topic of one partition, which is filled no faster than it is read.
///
/// It keeps nothing when it is dropped, and has no transactions and no look-up by time.
pub struct Embedded {
    topic: String,
    sender: Sender,
    status: Status,
    /// The size of each record from `passed` on.
    sizes: std::collections::VecDeque<usize>,
    bytes: usize,
    passed: i64,
    /// Last, so that the producer goes before it.
    cluster: MockCluster,
}

impl Embedded {
    /// Starts a cluster with this topic, and a consumer of it in `group`.
    pub async fn start(topic: &str, group: &str) -> Result<(Self, Consumer), Error> {
        crate::topics::check_name(topic, "")?;
        let cluster = MockCluster::start().map_err(Error::kafka)?;
        cluster.create_topic(topic, 1).map_err(Error::during("create the topic"))?;
        let producer =
            Producer::builder(cluster.brokers()).property("compression.type", "none").connect().await?;
        let sender = producer.sender(topic).await?;
        let mut consumer = Consumer::new(cluster.brokers(), group)
            .topic(topic)
            // The cluster sleeps through the whole wait, and takes seconds for a classic group's join.
            .property("fetch.wait.max.ms", "5")
            .property("group.protocol", "consumer");
        consumer.setup.settings.embedded = true;
        let (topic, status) = (topic.into(), consumer.status());
        Ok((
            Self { cluster, topic, sender, status, sizes: Default::default(), bytes: 0, passed: 0 },
            consumer,
        ))
    }

    /// Its address, on loopback.
    pub fn brokers(&self) -> String {
        self.cluster.brokers()
    }

    /// Adds a record, first waiting until the consumer has made room. Fails if a held record keeps it
    /// from doing so, or, once the earlier records are finished, if this one is over 2 MiB.
    pub async fn push(&mut self, message: &Message) -> Result<(), Error> {
        let size = crate::message::size(message.parts()) + OVERHEAD;
        if size > MAX_RECORD {
            self.finish().await?;
            let number = self.passed + 1;
            return Err(Error::new(format!(
                "record {number} is over the 2 MiB that the in-process cluster takes, its overhead included; use a real broker"
            )));
        } else if self.bytes + size > WINDOW {
            self.wait_until((WINDOW / 2).min(WINDOW - size)).await?;
        }
        self.sizes.push_back(size);
        self.bytes += size;
        self.sender.push(message).await;
        Ok(())
    }

    /// Waits until the consumer has finished every record. Fails if a held record keeps it from that.
    pub async fn finish(&mut self) -> Result<(), Error> {
        // Even with no record it has to start, or a mistake in its set-up would go unseen.
        while self.passed == 0 && self.status.partitions().is_empty() {
            tokio::time::sleep(POLL).await;
        }
        self.wait_until(0).await
    }

    async fn wait_until(&mut self, unfinished_bytes: usize) -> Result<(), Error> {
        if let Some((index, error)) = self.sender.flush().await.first_error() {
            return Err(Error::new(format!("record {} is {error}", index + 1)));
        }
        let end = self.passed + self.sizes.len() as i64;
        while self.bytes > unfinished_bytes {
            tokio::time::sleep(POLL).await;
            let Some(partition) = self.status.partitions().pop() else { continue };
            let passed = partition.next.clamp(self.passed, end);
            self.bytes -= self.sizes.drain(..(passed - self.passed) as usize).sum::<usize>();
            self.passed = passed;
            let stuck = partition.stuck_at.filter(|_| partition.full || partition.read >= end);
            if let Some(offset) = stuck.filter(|_| self.bytes > unfinished_bytes) {
                return Err(crate::driver::held(&format!("{}:0:{offset}", self.topic)));
            }
        }
        Ok(())
    }
}
