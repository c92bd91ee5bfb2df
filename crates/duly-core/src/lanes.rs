//! The lanes of one partition in one stage. Only lanes with work exist.
//!
//! A lane is in `ready` exactly when records wait in it and nothing holds it.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, VecDeque};

use crate::{Kind, Map, Offset};

#[derive(Default)]
pub(crate) struct Lane {
    /// A heap, because returned records come back in any order.
    pub(crate) waiting: BinaryHeap<Reverse<Offset>>,
    /// Jobs in hand. A lane with any takes one unit of concurrency.
    pub(crate) running: u32,
    /// Other reasons to wait: timers, and commits yet to be acknowledged.
    pub(crate) holds: u32,
    /// The group that the running jobs belong to.
    pub(crate) group: u64,
}

impl Lane {
    pub(crate) fn is_free(&self) -> bool {
        self.running == 0 && self.holds == 0
    }

    /// Whether it is in this group, and may add a record to it.
    #[inline]
    pub(crate) fn may_grow(&self, group: u64, depth: usize) -> bool {
        self.group == group && (1..depth).contains(&(self.running as usize)) && self.holds == 0
    }
}

/// The history of a record that has failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trouble {
    pub(crate) attempts: u32,
    pub(crate) kind: Kind,
    /// The largest batch that it may join.
    pub(crate) limit: usize,
    /// The newest group when it last failed.
    pub(crate) failed_at: u64,
    /// The newest group when it had spent half of its attempts.
    pub(crate) halfway_at: u64,
    /// Before its present try began, a job that started after `halfway_at` had succeeded.
    pub(crate) witnessed: bool,
    /// Before its present try began, a job that started after `failed_at` had succeeded.
    pub(crate) outlived: bool,
    /// It last failed on its own, not in a batch.
    pub(crate) solo: bool,
    pub(crate) held: bool,
}

impl Trouble {
    pub(crate) fn new(attempts: u32, kind: Kind, group: u64) -> Self {
        let limit = if attempts == 0 { usize::MAX } else { 1 };
        Self {
            attempts,
            kind,
            limit,
            failed_at: group,
            halfway_at: group,
            witnessed: false,
            outlived: false,
            solo: attempts > 0,
            held: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct Lanes {
    pub(crate) lanes: Map<u64, Lane>,
    pub(crate) ready: VecDeque<u64>,
    /// Lanes that got another record while a batch was waiting to fill.
    pub(crate) grown: Vec<u64>,
    pub(crate) troubles: Map<Offset, Trouble>,
    /// Lanes with jobs in hand.
    pub(crate) busy: usize,
    /// The partition is in its stage's queue.
    pub(crate) queued: bool,
    /// While they take turns, records that have not been tried went before the lanes that are ready.
    pub(crate) fresh_had_turn: bool,
}

impl Lanes {
    /// Makes a record wait in its lane.
    pub(crate) fn push(&mut self, id: u64, offset: Offset) {
        let lane = self.lanes.entry(id).or_default();
        if lane.is_free() && lane.waiting.is_empty() {
            self.ready.push_back(id);
        }
        lane.waiting.push(Reverse(offset));
    }

    /// Adds a hold to a lane that is not free.
    pub(crate) fn hold(&mut self, id: u64) {
        self.lanes.entry(id).or_default().holds += 1;
    }

    pub(crate) fn unhold(&mut self, id: u64) {
        self.update(id, |lane| lane.holds -= 1);
    }

    /// Ends `count` jobs. Returns whether that freed a unit of concurrency.
    #[inline]
    pub(crate) fn end_jobs(&mut self, id: u64, count: usize) -> bool {
        let mut freed = false;
        self.update(id, |lane| {
            lane.running -= count as u32;
            freed = lane.running == 0;
        });
        self.busy -= usize::from(freed);
        freed
    }

    #[inline]
    fn update(&mut self, id: u64, change: impl FnOnce(&mut Lane)) {
        let Entry::Occupied(mut lane) = self.lanes.entry(id) else { unreachable!("a held lane exists") };
        change(lane.get_mut());
        match lane.get() {
            lane if !lane.is_free() => {}
            lane if !lane.waiting.is_empty() => self.ready.push_back(id),
            _ => drop(lane.remove()),
        }
    }

    /// Whether every lane that is not `excused` waits for a held record, or for nothing of its own.
    pub(crate) fn all_held<'a>(&'a self, excused: impl Fn(&'a u64) -> bool) -> bool {
        self.lanes.iter().all(|(id, lane)| excused(id) || lane.holds == 0 || self.is_held(lane))
    }

    /// Whether the first lane that is ready would try a held record again.
    pub(crate) fn is_held_next(&self) -> bool {
        !self.troubles.is_empty() && self.ready.front().is_some_and(|id| self.is_held(&self.lanes[id]))
    }

    fn is_held(&self, lane: &Lane) -> bool {
        lane.waiting.peek().and_then(|head| self.troubles.get(&head.0)).is_some_and(|trouble| trouble.held)
    }
}
