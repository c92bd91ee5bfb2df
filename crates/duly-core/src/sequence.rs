use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::Offset;

/// Puts one partition's handled records back in offset order, for a store that cannot describe gaps.
#[derive(Default)]
pub(crate) struct Sequence {
    /// The records that have entered a lane and not left here.
    expected: VecDeque<Offset>,
    handled: BinaryHeap<Reverse<Offset>>,
}

impl Sequence {
    pub(crate) fn expect(&mut self, offset: Offset) {
        self.expected.push_back(offset);
    }

    /// The record that all handled ones wait for.
    pub(crate) fn first(&self) -> Option<Offset> {
        self.expected.front().copied()
    }

    /// Notes that a record is handled. Returns those that no earlier record holds back any more.
    pub(crate) fn release(&mut self, offset: Offset) -> impl Iterator<Item = Offset> {
        self.handled.push(Reverse(offset));
        std::iter::from_fn(|| {
            let lowest = self.handled.peek()?.0;
            self.expected.pop_front_if(|first| *first == lowest)?;
            self.handled.pop().map(|_| lowest)
        })
    }
}
