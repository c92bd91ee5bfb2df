//! What one stage keeps across partitions. Entries that name an ended epoch are ignored when met.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::lanes::Lanes;
use crate::outage::Outage;
use crate::partition::Partition;
use crate::rate::Pace;
use crate::{Batch, Epoch, Job, Offset, Shape, StageId, Time};

/// The end of a lane's wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer {
    pub(crate) at: Time,
    pub(crate) epoch: Epoch,
    pub(crate) lane: u64,
    /// The wait ends early if an outage ends.
    pub(crate) for_outage: bool,
}

pub(crate) struct Stage<B: Batch> {
    pub(crate) id: StageId,
    pub(crate) shape: Shape,
    /// Partitions that may have work, in the order in which they get to offer it.
    pub(crate) queue: VecDeque<Epoch>,
    /// The sum of the partitions' busy lanes.
    pub(crate) busy: usize,
    /// The number of the newest group.
    pub(crate) group: u64,
    /// The group that is being filled.
    pub(crate) jobs: Vec<Job<B>>,
    /// The most jobs that it may have.
    pub(crate) limit: usize,
    /// When it goes out, full or not.
    pub(crate) due: Time,
    pub(crate) timers: BinaryHeap<Reverse<Timer>>,
    /// When a take that came back empty is worth repeating.
    pub(crate) retry_at: Option<Time>,
    /// The last take got all that it asked for, or had no concurrency left.
    pub(crate) sated: bool,
    /// A take may now find something.
    pub(crate) wake: bool,
    pub(crate) pace: Pace,
    pub(crate) outage: Outage,
    pub(crate) dead_in_a_row: u64,
}

impl<B: Batch> Stage<B> {
    pub(crate) fn new(id: StageId, shape: Shape) -> Self {
        Self {
            id,
            shape,
            queue: VecDeque::new(),
            busy: 0,
            group: 0,
            jobs: Vec::new(),
            limit: 0,
            due: Time::ZERO,
            timers: BinaryHeap::new(),
            retry_at: None,
            sated: false,
            wake: false,
            pace: Pace::default(),
            outage: Outage::default(),
            dead_in_a_row: 0,
        }
    }

    pub(crate) fn concurrency(&self) -> usize {
        match self.shape {
            Shape::Records { concurrency } => concurrency,
            Shape::Batches { .. } => usize::MAX,
        }
    }

    /// Notes that the partition may have work.
    #[inline]
    pub(crate) fn offer(&mut self, partition: &mut Partition<B>) {
        self.wake = true;
        if !std::mem::replace(&mut partition.lanes[self.id as usize].queued, true) {
            self.queue.push_back(partition.epoch);
        }
    }

    /// Makes a record that has passed the first stage wait in its lane of this one.
    #[inline]
    pub(crate) fn enter(&self, lanes: &mut Lanes, lane: u64, offset: Offset) {
        lanes.push(lane, offset);
        if !self.jobs.is_empty() && lanes.grown.last() != Some(&lane) {
            lanes.grown.push(lane);
        }
    }

    /// Ends one job of a lane.
    #[inline]
    pub(crate) fn end_job(&mut self, partition: &mut Partition<B>, lane: u64) {
        self.end_jobs(partition, lane, 1);
    }

    #[inline]
    pub(crate) fn end_jobs(&mut self, partition: &mut Partition<B>, lane: u64, count: usize) {
        if partition.lanes[self.id as usize].end_jobs(lane, count) {
            self.busy -= 1;
            self.offer(partition);
        }
    }

    pub(crate) fn retry_at(&mut self, at: Time) {
        self.retry_at = Some(self.retry_at.map_or(at, |known| known.min(at)));
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        self.timers.peek().map(|timer| timer.0.at).into_iter().chain(self.retry_at).min()
    }

    /// Brings forward the waits that an outage caused.
    pub(crate) fn recover(&mut self) {
        let early = |Reverse(timer): Reverse<Timer>| {
            Reverse(Timer { at: if timer.for_outage { Time::ZERO } else { timer.at }, ..timer })
        };
        self.timers = self.timers.drain().map(early).collect();
        self.wake = true;
    }
}
