//! What the engine and those who run records tell each other.

use std::time::Duration;

use crate::{Epoch, Offset};

/// A cheap handle to some records of one partition, in offset order. The engine keeps it and hands
/// it back with each job, but sees only what these methods tell.
pub trait Batch: Clone {
    /// A cheap handle to what a handler made of one record.
    type Output: Clone;

    /// The number of records.
    fn count(&self) -> usize;
    /// The offset of a record.
    fn offset(&self, index: usize) -> Offset;
    /// The hash of a record's key. Asked only under key order or a rate per key.
    fn key_hash(&self, index: usize) -> u64;
    /// The leader epoch that all of the records share.
    fn leader_epoch(&self) -> Option<i32>;
    /// The memory that the handle keeps alive.
    fn bytes(&self) -> usize;
    /// A copy with only these records, which keeps no memory of the others alive.
    fn select(&self, indexes: &[usize]) -> Self;
    /// The memory that an output keeps alive.
    fn output_bytes(output: &Self::Output) -> usize;
}

/// One of the two stages that a record can pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageId {
    /// The handler, or the sink when there is no handler.
    First,
    /// The sink behind a handler.
    Second,
}

/// How much a caller takes at once. Stages of [`Shape::Batches`](crate::Shape::Batches) ignore it.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    /// The most jobs.
    pub jobs: usize,
    /// The most jobs of one lane.
    pub depth: usize,
}

/// One try of one record. Exactly one outcome or fault is reported for its ticket.
#[derive(Debug)]
pub struct Job<B: Batch> {
    /// Names the job in reports.
    pub ticket: Ticket,
    /// Holds the record.
    pub batch: B,
    /// The record's index in the batch.
    pub index: u32,
    /// Which try this is, from 1.
    pub attempt: u32,
    /// An earlier job of the group has the same lane. Unless that one is done, this one is returned.
    pub follows: bool,
    /// In the second stage, what the handler made of the record.
    pub output: Option<B::Output>,
}

/// Names a [`Job`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// The record's partition.
    pub epoch: Epoch,
    /// The record's offset.
    pub offset: Offset,
    /// The record's lane within its partition.
    pub lane: u64,
    /// The stage that the job belongs to.
    pub stage: StageId,
    /// Groups are numbered as they start, which orders successes against failures without a clock.
    pub(crate) group: u64,
    /// There is no output to write, so a success says nothing about the sink.
    pub(crate) empty: bool,
}

/// Jobs of one lane and group at consecutive offsets, which are cheaper to report as one.
#[derive(Clone, Copy, Debug)]
pub struct Streak {
    pub(crate) first: Ticket,
    pub(crate) count: usize,
}

impl Streak {
    /// Adds the job to the last of `streaks`, or starts another with it.
    #[inline]
    pub fn add(streaks: &mut Vec<Self>, ticket: &Ticket) {
        match streaks.last_mut() {
            Some(Self { first, count })
                if *ticket == Ticket { offset: first.offset + *count as Offset, ..*first } =>
            {
                *count += 1;
            }
            _ => streaks.extend(std::iter::once_with(|| Self { first: *ticket, count: 1 })),
        }
    }

    /// Its first job.
    pub fn first(&self) -> &Ticket {
        &self.first
    }

    /// Its jobs, in order.
    pub fn tickets(&self) -> impl Iterator<Item = Ticket> {
        (self.first.offset..).take(self.count).map(|offset| Ticket { offset, ..self.first })
    }
}

/// How a job ended, if it did not fail.
#[derive(Debug)]
pub enum Outcome<O> {
    /// It succeeded, with this output for the second stage.
    Done(Option<O>),
    /// The dead-letter topic has it, or the second stage is to write this dead letter.
    DeadLettered(Option<O>),
    /// It was not started, or must start again, and no attempt is spent.
    Returned,
}

/// The kinds of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It may pass. The record is retried until its attempts run out.
    Transient,
    /// This record is bad.
    Permanent,
    /// The destination is down and no record is at fault.
    Unavailable,
    /// The set-up is wrong. The consumer stops.
    Fatal,
}

/// A failure, as far as the engine needs to know it.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Its kind.
    pub kind: Kind,
    /// The wait that the handler asked for, in place of the backoff.
    pub delay: Option<Duration>,
    /// An outage that touches only some records, so the success of others is no evidence against them.
    pub blameless: bool,
}

/// What the engine made of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The record runs again after this wait.
    Retry(Duration),
    /// The record is out of attempts, but nothing else succeeds either. It runs again after this wait.
    Spare(Duration),
    /// The batch runs again in smaller parts.
    Split,
    /// The stage waits and probes. `began` is set for the failure that paused it.
    Probe {
        /// The stage was running until now.
        began: bool,
    },
    /// The record's lane waits, and it runs again after this wait.
    Hold(Duration),
    /// The record is passed.
    Skip,
    /// Write a dead letter, then report [`Outcome::DeadLettered`].
    DeadLetter {
        /// This is one too many in a row, and the engine is stopping.
        last: bool,
    },
    /// The engine is stopping.
    Stop,
}
