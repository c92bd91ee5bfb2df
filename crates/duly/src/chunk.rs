//! Fetched records as the engine holds them.

use std::hash::BuildHasher;
use std::sync::Arc;

use duly_kafka::{Batch, Partition};

use crate::Message;
use crate::again::Pass;
use crate::readable::Formats;

pub(crate) type Engine = duly_core::Engine<Chunk>;
pub(crate) type Job = duly_core::Job<Chunk>;
/// What a handler made of one record.
pub(crate) type Outputs = Arc<[Message]>;

/// Where records come from.
#[derive(Debug)]
pub(crate) struct Origin {
    pub(crate) partition: Partition,
    /// As it begins a record's id. Old brokers give topics none.
    pub(crate) topic_id: Option<String>,
    pub(crate) group: Arc<str>,
    #[cfg_attr(not(feature = "schemas"), expect(dead_code))]
    pub(crate) formats: Formats,
}

impl Origin {
    pub(crate) fn new(partition: Partition, topic_id: u128, group: Arc<str>, formats: Formats) -> Arc<Self> {
        let topic_id = (topic_id != 0).then(|| format!("{topic_id:032x}"));
        Arc::new(Self { partition, topic_id, group, formats })
    }
}

/// Some records of one partition, shared by the engine and every [`Record`](crate::Record) among them.
#[derive(Clone, Debug)]
pub(crate) struct Chunk(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    origin: Arc<Origin>,
    batch: Batch,
    pass: Pass,
    /// Hashed while the keys are in this core's cache, and outside the engine's lock.
    keys: Vec<u64>,
}

impl Chunk {
    pub(crate) fn new(origin: Arc<Origin>, batch: Batch, hash_keys: bool) -> Self {
        // Keys that collide share a lane, which costs concurrency and never order.
        let hasher = foldhash::quality::FixedState::default();
        let count = if hash_keys { batch.count() } else { 0 };
        let keys = (0..count).map(|index| hasher.hash_one(batch.key(index))).collect();
        Self(Arc::new(Inner { origin, pass: Pass::of(&batch), batch, keys }))
    }

    #[inline]
    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    #[inline]
    pub(crate) fn pass(&self) -> Pass {
        self.0.pass
    }

    #[inline]
    pub(crate) fn batch(&self) -> &Batch {
        &self.0.batch
    }
}

impl duly_core::Batch for Chunk {
    type Output = Outputs;

    #[inline]
    fn count(&self) -> usize {
        self.0.batch.count()
    }

    #[inline]
    fn offset(&self, index: usize) -> i64 {
        self.0.batch.offset(index)
    }

    #[inline]
    fn key_hash(&self, index: usize) -> u64 {
        self.0.keys[index]
    }

    fn leader_epoch(&self) -> Option<i32> {
        self.0.batch.leader_epoch()
    }

    fn bytes(&self) -> usize {
        self.0.batch.bytes() + size_of_val(&self.0.keys[..])
    }

    fn select(&self, indexes: &[usize]) -> Self {
        Self::new(self.0.origin.clone(), self.0.batch.select(indexes), !self.0.keys.is_empty())
    }

    fn output_bytes(output: &Outputs) -> usize {
        output.iter().map(Message::bytes).sum()
    }
}
