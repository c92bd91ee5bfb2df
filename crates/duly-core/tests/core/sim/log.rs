//! The topic: every record that will ever be produced, and how the destination will treat it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Index, Range};
use std::time::Duration;

use duly_core::{Config, Offset, Order, Progress, StageId, Time};
use fastrand::Rng;

use super::plan::{STORM, one_in, pick, up_to};
use crate::fetch::Entry;
use crate::ms;

pub(super) const LARGEST_OUTPUT: usize = 200;

/// A record's index in the whole log.
pub(super) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Nature {
    Healthy,
    /// Fails this many times with a plain error.
    Flaky(u32),
    /// Fails once, fatally.
    Fatal,
    /// Fails permanently, until it is mended.
    Bad,
    /// Fails with a plain error, until it is mended.
    Poison,
    /// Says that the destination is unavailable, until it is mended.
    Unreachable,
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) partition: usize,
    pub(super) entry: Entry,
    pub(super) produced: Time,
    /// The record before it in its lane.
    pub(super) previous: Option<Id>,
    pub(super) nature: Nature,
    /// The stage where its nature shows.
    pub(super) stage: StageId,
    pub(super) takes: Duration,
    /// The size of what the handler makes of it.
    pub(super) output: Option<usize>,
    /// The operator has asked to pass it.
    pub(super) skip: bool,
}

#[derive(Debug)]
pub(super) struct Partition {
    pub(super) ids: Range<Id>,
    /// Markers may lie before the first record and after the last.
    pub(super) offsets: Range<Offset>,
}

pub(super) struct Log {
    pub(super) records: Vec<Record>,
    pub(super) partitions: Vec<Partition>,
}

impl Log {
    pub(super) fn new(rng: &mut Rng, config: &Config, stages: &[StageId]) -> Self {
        let mut log = Self { records: Vec::new(), partitions: Vec::new() };
        for _ in 0..rng.usize(1..=4) {
            log.add_partition(rng, config.order);
        }
        if !log.records.is_empty() {
            log.add_trouble(rng, stages);
        }
        log
    }

    fn add_partition(&mut self, rng: &mut Rng, order: Order) {
        let (first, start) = (self.records.len(), pick(rng, &[0, 7, 1 << 40]));
        let (count, keys) = (pick(rng, &[0, 3, 30, 60, 120]), pick(rng, &[1, 4, 50]));
        let (gap, size) = (pick(rng, &[0, 2, 5000]), pick(rng, &[10, 100, 300]));
        let (interval, takes) = (pick(rng, &[ms(0), STORM / count.max(1)]), pick(rng, &[ms(0), ms(30)]));
        let (mut offset, mut lanes) = (start, BTreeMap::new());
        for index in 0..count {
            offset += if one_in(rng, 4) { rng.i64(0..=gap) } else { 0 };
            let key = if one_in(rng, 3) { 0 } else { rng.u64(..keys) };
            let lane = match order {
                Order::Partition => 0,
                Order::Key => key,
                Order::None => u64::from(index),
            };
            self.records.push(Record {
                partition: self.partitions.len(),
                entry: Entry { offset, key, size: rng.usize(1..=size) },
                produced: Time::ZERO + interval * index,
                previous: lanes.insert(lane, first + index as usize),
                nature: Nature::Healthy,
                stage: StageId::First,
                takes: if rng.bool() { up_to(rng, takes) } else { Duration::ZERO },
                output: (!one_in(rng, 5)).then(|| rng.usize(..=LARGEST_OUTPUT)),
                skip: false,
            });
            offset += 1;
        }
        let offsets = start..offset + rng.i64(0..=gap);
        self.partitions.push(Partition { ids: first..self.records.len(), offsets });
    }

    fn add_trouble(&mut self, rng: &mut Rng, stages: &[StageId]) {
        let mut some = |rng: &mut Rng, most: usize, change: &dyn Fn(&mut Record, &mut Rng)| {
            for _ in 0..if one_in(rng, 3) { rng.usize(1..=most) } else { 0 } {
                let id = rng.usize(..self.records.len());
                self.records[id].stage = pick(rng, stages);
                change(&mut self.records[id], rng);
            }
        };
        some(rng, 20, &|record, rng| record.nature = Nature::Flaky(rng.u32(1..=3)));
        some(rng, 5, &|record, _| record.nature = Nature::Bad);
        some(rng, 2, &|record, _| record.nature = Nature::Poison);
        some(rng, 2, &|record, _| record.nature = Nature::Unreachable);
        some(rng, 1, &|record, _| record.nature = Nature::Fatal);
        some(rng, 3, &|record, rng| record.takes = up_to(rng, ms(1500)));
        some(rng, 2, &|record, _| record.skip = true);
        if one_in(rng, 4) {
            some(rng, 2, &|record, _| record.entry.size = 40 << 10);
        }
    }

    /// The first record of the partition at or after the offset.
    pub(super) fn seek(&self, partition: usize, offset: Offset) -> Id {
        let ids = self.partitions[partition].ids.clone();
        ids.start + self.records[ids].partition_point(|record| record.entry.offset < offset)
    }

    pub(super) fn ids(&self, partition: usize) -> Range<Id> {
        self.partitions[partition].ids.clone()
    }

    pub(super) fn covered(&self, partition: usize, progress: &Progress) -> impl Iterator<Item = Id> {
        self.ids(partition).filter(|id| progress.covers(self[*id].entry.offset))
    }
}

impl Index<Id> for Log {
    type Output = Record;

    fn index(&self, id: Id) -> &Record {
        &self.records[id]
    }
}

/// Leaves out the healthy records, which would drown a trace.
impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut odd = self.records.iter().enumerate().filter(|(_, record)| record.nature != Nature::Healthy);
        writeln!(f, "{:?}", self.partitions)?;
        odd.try_for_each(|(id, record)| writeln!(f, "{id}: {record:?}"))
    }
}
