//! Batches without payloads, and a meter that shows what memory they would really keep alive.

use std::cell::Cell;
use std::rc::Rc;

use duly_core::{Batch, Offset};

#[derive(Clone, Debug, Default)]
pub(crate) struct Meter(Rc<Cell<usize>>);

impl Meter {
    pub(crate) fn bytes(&self) -> usize {
        self.0.get()
    }

    pub(crate) fn charge(&self, bytes: usize) -> Rc<Charge> {
        self.0.set(self.bytes() + bytes);
        Rc::new(Charge { meter: self.clone(), bytes })
    }
}

/// Memory that counts until it is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    meter: Meter,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.meter.0.set(self.meter.bytes() - self.bytes);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) offset: Offset,
    pub(crate) key: u64,
    pub(crate) size: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Fetch {
    entries: Rc<[Entry]>,
    charge: Rc<Charge>,
}

impl Fetch {
    pub(crate) fn new(meter: &Meter, entries: impl IntoIterator<Item = Entry>) -> Self {
        let entries: Rc<[Entry]> = entries.into_iter().collect();
        Self { charge: meter.charge(entries.iter().map(|entry| entry.size).sum()), entries }
    }
}

impl Batch for Fetch {
    type Output = Rc<Charge>;

    fn count(&self) -> usize {
        self.entries.len()
    }

    fn offset(&self, index: usize) -> Offset {
        self.entries[index].offset
    }

    fn key_hash(&self, index: usize) -> u64 {
        self.entries[index].key
    }

    fn leader_epoch(&self) -> Option<i32> {
        Some(1)
    }

    fn bytes(&self) -> usize {
        self.charge.bytes
    }

    fn select(&self, indexes: &[usize]) -> Self {
        Self::new(&self.charge.meter, indexes.iter().map(|index| self.entries[*index]))
    }

    fn output_bytes(output: &Self::Output) -> usize {
        output.bytes
    }
}
