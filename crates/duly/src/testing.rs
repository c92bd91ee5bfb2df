//! Tests of your handlers on the real engine, with a log in memory in place of Kafka.
//!
//! Everything runs on the test's runtime, so with a paused clock backoffs and timeouts take no time.
//!
//! ```
//! use std::sync::{Arc, Mutex};
//!
//! use duly::testing::Log;
//! use duly::{Message, Record};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! let log = Log::new();
//! log.push("orders", 0, Message::new("k", "order1").unwrap());
//!
//! let ids = Arc::new(Mutex::new(Vec::new()));
//! let handler = {
//!     let ids = ids.clone();
//!     move |order: Record<String>| {
//!         ids.lock().unwrap().push(order.id());
//!         async { Ok(()) }
//!     }
//! };
//! log.consumer("billing").topic("orders").run(handler.clone()).await.unwrap();
//! log.redeliver("billing");
//! log.consumer("billing").topic("orders").run(handler).await.unwrap();
//!
//! // The record came twice with one id, which is what lets a handler be idempotent.
//! let ids = ids.lock().unwrap();
//! assert_eq!(ids[0], ids[1]);
//! # }
//! ```

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use duly_core::{CommitResult, Event};
use duly_kafka::{BatchBuilder, GroupOffset, Partition, Read};
use parking_lot::Mutex;

use crate::consumer::{Settings, Stand};
use crate::shared::Shared;
use crate::source::{News, Source, Start};
use crate::topics::Subscription;
use crate::{Consumer, Error, Message, Output, Position};

const READ_RECORDS: usize = 256;

/// Topics and group progress in memory. Clones share them.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    partitions: BTreeMap<Partition, Vec<Message>>,
    progress: HashMap<String, HashMap<Partition, GroupOffset>>,
    running: Vec<Weak<Shared>>,
    crashes: u64,
    /// What the open transaction has written.
    staged: Vec<(Partition, Message)>,
}

fn partition(topic: &str, number: i32) -> Partition {
    Partition { topic: topic.into(), number }
}

impl Log {
    /// An empty log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a record to a partition, which it creates if need be. Returns the record's offset.
    pub fn push(&self, topic: &str, partition: i32, message: Message) -> i64 {
        let mut contents = self.0.lock();
        let records = contents.partitions.entry(self::partition(topic, partition)).or_default();
        records.push(message);
        records.len() as i64 - 1
    }

    /// A topic's records, partition by partition. Dead letters and Kafka sinks write to partition 0.
    pub fn records(&self, topic: &str) -> Vec<Message> {
        let contents = self.0.lock();
        contents
            .partitions
            .iter()
            .filter(|(known, _)| &*known.topic == topic)
            .flat_map(|(_, all)| all.clone())
            .collect()
    }

    /// The only member of `group`. It stops at the end of the records that are there when it starts.
    pub fn consumer(&self, group: &str) -> Consumer {
        let mut consumer = Consumer::new("memory", group).stop_at_end();
        consumer.setup.stand = Some(Arc::new(self.clone()));
        consumer
    }

    /// The offset that `group` has stored for a partition.
    pub fn committed(&self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        Some(self.0.lock().progress.get(group)?.get(&self::partition(topic, partition))?.next)
    }

    /// Ends every running consumer as `kill -9` would: handlers are dropped where they wait, nothing
    /// more is stored, and `run` returns an error. A handler may call it.
    pub fn crash(&self) {
        let running = {
            let mut contents = self.0.lock();
            contents.crashes += 1;
            std::mem::take(&mut contents.running)
        };
        for shared in running.iter().filter_map(Weak::upgrade) {
            shared.fail(Error::new("the test crashed the consumer"));
            let now = shared.now();
            shared.with(|state| state.engine.handle(now, Event::Abandon));
        }
    }

    /// Forgets the progress of `group`, so that its next consumer gets every record again.
    pub fn redeliver(&self, group: &str) {
        self.0.lock().progress.remove(group);
    }
}

impl Stand for Log {
    fn source(
        &self,
        settings: &Settings,
        subscription: &Subscription,
        shared: &Arc<Shared>,
    ) -> Result<Box<dyn Source>, Error> {
        let mut contents = self.0.lock();
        contents.staged.clear();
        contents.running.push(Arc::downgrade(shared));
        if let Some(name) =
            subscription.names.iter().find(|n| !contents.partitions.keys().any(|p| *p.topic == **n))
        {
            return Err(Error::new(format!("topic {name} does not exist; push a record to it first")));
        }
        let (mut starts, mut ends) = (Vec::new(), HashMap::new());
        for (partition, records) in
            contents.partitions.iter().filter(|(p, _)| subscription.includes(&p.topic))
        {
            let stored =
                contents.progress.get(&settings.group).and_then(|progress| progress.get(partition)).cloned();
            let offset = stored.clone().unwrap_or_else(|| GroupOffset::at(resolve(settings.from, records)));
            starts.push(Start {
                partition: partition.clone(),
                topic_id: 0,
                offset,
                stored: stored.is_some(),
                fresh: stored.is_none(),
                earliest: settings.dedupe.as_ref().map(|_| 0),
            });
            ends.insert(partition.clone(), records.len() as i64);
        }
        Ok(Box::new(Member {
            log: self.clone(),
            group: settings.group.clone(),
            crashes: contents.crashes,
            reading: starts
                .iter()
                .map(|start| (start.partition.clone(), start.reading().next as usize))
                .collect(),
            news: [News::Assigned(starts), News::Unreached(ends)].into(),
        }))
    }

    fn write(&self, topic: &str, output: &Output, staged: bool) {
        let message =
            Message::copied(output.key(), output.value().map(Bytes::copy_from_slice), output.headers());
        let message = Message { timestamp: output.timestamp(), ..message };
        if staged {
            self.0.lock().staged.push((partition(topic, 0), message));
        } else {
            self.push(topic, 0, message);
        }
    }
}

fn resolve(position: Position, records: &[Message]) -> i64 {
    let end = records.len() as i64;
    match position {
        Position::Start => 0,
        Position::End => end,
        Position::Offset(offset) => offset.clamp(0, end),
        Position::Last(count) => end.saturating_sub_unsigned(count).max(0),
        Position::Time(time) => {
            let time = Some(crate::position::unix_millis(time));
            records.iter().take_while(|record| record.timestamp < time).count() as i64
        }
    }
}

struct Member {
    log: Log,
    group: String,
    /// The log's count when this member started. After a later crash it stores nothing.
    crashes: u64,
    /// The next offset of each partition that is not paused.
    reading: BTreeMap<Partition, usize>,
    news: VecDeque<News>,
}

impl Source for Member {
    fn poll(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    fn read(&mut self, each: &mut dyn FnMut(&str, i32, Read)) -> Result<bool, Error> {
        let (contents, mut more) = (self.log.0.lock(), false);
        for (partition, next) in &mut self.reading {
            let unread = &contents.partitions[partition][*next..];
            let mut batch = BatchBuilder::default();
            for record in unread.iter().take(READ_RECORDS) {
                batch.push(*next as i64, record.parts());
                *next += 1;
            }
            each(&partition.topic, partition.number, Read::Records(batch.finish(None)));
            more |= unread.len() > READ_RECORDS;
        }
        Ok(more)
    }

    fn commit(&mut self, offsets: Vec<(Partition, GroupOffset)>) {
        let mut contents = self.log.0.lock();
        let alive = contents.crashes == self.crashes;
        for (partition, message) in std::mem::take(&mut contents.staged).into_iter().filter(|_| alive) {
            contents.partitions.entry(partition).or_default().push(message);
        }
        let result = if alive { CommitResult::Stored } else { CommitResult::Fenced };
        self.news.push_back(News::Committed(vec![result; offsets.len()]));
        contents
            .progress
            .entry(self.group.clone())
            .or_default()
            .extend(offsets.into_iter().filter(|_| alive));
    }

    fn pause(&mut self, partition: &Partition) -> Result<(), Error> {
        self.reading.remove(partition);
        Ok(())
    }

    fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        self.reading.insert(partition.clone(), offset.next as usize);
        Ok(())
    }

    fn release(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
