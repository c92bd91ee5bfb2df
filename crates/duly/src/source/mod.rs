//! Where records come from and progress goes: a Kafka group, or the log of `duly::testing`.

pub(crate) mod claim;
pub(crate) mod copies;
mod kafka;
mod lookup;
mod selected;
mod stamp;
mod transacted;
mod watcher;

use std::collections::HashMap;

use duly_core::{CommitResult, Progress};
use duly_kafka::{GroupOffset, Partition, Read};

pub(crate) use self::kafka::KafkaSource;
pub(crate) use self::selected::{Selected, Selection, Take};
pub(crate) use self::transacted::Transacted;
use crate::Error;

/// A partition that is being read, and from where.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) partition: Partition,
    pub(crate) topic_id: u128,
    pub(crate) offset: GroupOffset,
    /// The offset came from the store.
    pub(crate) stored: bool,
    /// It came from `from`.
    pub(crate) fresh: bool,
    /// Under deduplication, the earliest offset in the log.
    pub(crate) earliest: Option<i64>,
}

impl Start {
    /// Where to read from: under deduplication, as much of the window as the log still has.
    pub(crate) fn reading(&self) -> GroupOffset {
        let GroupOffset { next, metadata, .. } = &self.offset;
        let first = Progress::first_of_window(*next, metadata)
            .zip(self.earliest)
            .map(|(first, earliest)| first.max(earliest));
        first.filter(|first| first < next).map_or_else(|| self.offset.clone(), GroupOffset::at)
    }
}

#[derive(Debug)]
pub(crate) enum News {
    Assigned(Vec<Start>),
    /// These partitions are ours, but paused until their progress is known. The driver never hears it.
    Granted(Vec<Partition>),
    /// To be answered with [`Source::release`].
    Revoke {
        partitions: Vec<Partition>,
        lost: bool,
    },
    /// A result for each partition of the commit, in order.
    Committed(Vec<CommitResult>),
    /// The ends, as of the start, that the group's stored progress has yet to reach.
    Unreached(HashMap<Partition, i64>),
    /// The partition gives no more. The consumer must stop once it has finished what it has of it.
    Unreadable(Partition, Error),
    /// The consumer must drain and stop.
    Failed(Error),
    /// The offsets in hand have lost their meaning, so it must stop and store nothing.
    Void(Error),
}

/// No method blocks but `close`. A source wakes the driver when it has something new.
pub(crate) trait Source: Send {
    fn poll(&mut self) -> Option<News>;
    /// Passes on records, ends and batches that cannot be read, or gives the error that the consumer
    /// must stop with. Returns whether there is more.
    fn read(&mut self, each: &mut dyn FnMut(&str, i32, Read)) -> Result<bool, Error>;
    fn commit(&mut self, offsets: Vec<(Partition, GroupOffset)>);
    fn pause(&mut self, partition: &Partition) -> Result<(), Error>;
    fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error>;
    fn release(&mut self) -> Result<(), Error>;
    /// Aborts the open transaction and, unless the consumer is `stopping`, assigns every partition anew.
    fn rewind(&mut self, stopping: bool) -> Result<(), Error> {
        let _ = stopping;
        Ok(())
    }
    /// Leaves the group. An error means that the progress stored last cannot be trusted.
    fn close(self: Box<Self>) -> Result<(), Error>;
}
