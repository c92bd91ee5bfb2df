//! The offset at which each id was last seen.
//!
//! Nothing is ever deleted. A slot below the window is as good as absent, and is left behind when the
//! table is next rebuilt.

use crate::Offset;

/// A 128-bit hash of an id.
pub type IdHash = [u64; 2];

const MIN_SLOTS: usize = 256;

#[derive(Clone, Copy, Default)]
struct Slot {
    id: IdHash,
    /// The offset plus one, so that zero is an empty slot.
    after: Offset,
}

#[derive(Default)]
pub(super) struct Table {
    slots: Vec<Slot>,
    used: usize,
}

impl Table {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// Slots are in the order of their hashes, so a rebuild reads and writes memory in sequence.
    #[inline]
    fn home(&self, id: &IdHash) -> usize {
        ((u128::from(id[0]) * self.slots.len() as u128) >> 64) as usize
    }

    /// Makes room for `more` ids, dropping those below `first`. Returns false if the table would then
    /// take more than `limit` bytes.
    pub(super) fn reserve(&mut self, more: usize, first: Offset, limit: usize) -> bool {
        let fits = |ids: usize, slots: usize| ids * 5 <= slots * 4;
        if fits(self.used + more, self.slots.len()) {
            return true;
        }
        let needed = self.slots.iter().filter(|slot| slot.after > first).count() + more;
        let slots = (needed * 5 / 2).max(MIN_SLOTS).min(limit / size_of::<Slot>());
        // With less to spare than this, it would be rebuilt again after a few records.
        if !fits(needed + needed / 8, slots) {
            return false;
        }
        let old = std::mem::replace(self, Self { slots: vec![Slot::default(); slots], used: 0 });
        for slot in old.slots.iter().filter(|slot| slot.after > first) {
            self.replace(slot.id, slot.after - 1);
        }
        true
    }

    /// Loads the ids' slots into the cache. The loads do not depend on each other, so they overlap.
    pub(super) fn warm<'a>(&self, ids: impl Iterator<Item = &'a IdHash>) {
        let near = |id| self.slots[self.home(id)..].iter().take(5).step_by(2);
        std::hint::black_box(ids.flat_map(near).fold(0, |sum, slot| sum ^ slot.after));
    }

    /// Notes that `id` is at `offset`, and returns where it was before. There must be room.
    #[inline]
    pub(super) fn replace(&mut self, id: IdHash, offset: Offset) -> Option<Offset> {
        let mut index = self.home(&id);
        while self.slots[index].after != 0 && self.slots[index].id != id {
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        let before = std::mem::replace(&mut self.slots[index], Slot { id, after: offset + 1 }).after;
        self.used += usize::from(before == 0);
        (before != 0).then(|| before - 1)
    }
}
