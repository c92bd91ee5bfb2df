//! Finding the invalid record of a batch that a broker refused for no reason that was foreseen.
//!
//! Each refusal voids a transaction, and with it what the engine knows, so the search is kept here.
//! The suspects go again in ever smaller parts, until one is refused alone.

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::Output;

/// A part costs a round trip, and a round of the search costs a rewind.
const PARTS: usize = 32;

#[derive(Default)]
pub(super) struct Suspects {
    /// Hashes, since one that collides only makes a part smaller.
    all: HashSet<u64>,
    /// The most of them in one part.
    limit: usize,
}

impl Suspects {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// How many of `outputs` may go together. With none, the first goes alone.
    pub(super) fn fitting(&self, outputs: &[Output]) -> usize {
        if self.all.is_empty() {
            return outputs.len();
        }
        let mut places = (0..outputs.len()).filter(|index| self.all.contains(&name(&outputs[*index])));
        places.nth(if self.limit == 1 { 0 } else { self.limit }).unwrap_or(outputs.len())
    }

    /// The broker took these.
    pub(super) fn clear(&mut self, part: &[Output]) {
        if !self.all.is_empty() {
            part.iter().for_each(|output| _ = self.all.remove(&name(output)));
        }
    }

    /// The broker refused one of these.
    pub(super) fn narrow(&mut self, part: &[Output]) {
        let refused: HashSet<_> = part.iter().map(name).collect();
        self.all = if self.all.is_disjoint(&refused) { refused } else { &self.all & &refused };
        self.limit = self.all.len().div_ceil(PARTS);
    }
}

fn name(output: &Output) -> u64 {
    let record = output.source();
    FixedState::default().hash_one((record.topic(), record.partition(), record.offset(), output.index()))
}
