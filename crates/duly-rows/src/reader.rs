//! The state of filling one row. The front ends, `json` and `binary`, each add their own methods to it.

use crate::binary::{Bindings, most_values};
use crate::route::{Route, Target};
use crate::slot::Slot;
use crate::unknown::Unknown;
use crate::{Error, Problem, Rows, Vector};

/// The most values in one row's lists and maps, however large its record. Even a null takes up to 16 bytes.
const MAX_ITEM_VALUES: u64 = 32_000_000;

/// Buffers that outlive a record, so that the next one need not allocate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scratch {
    /// Where jiter unescapes strings.
    pub(crate) tape: Vec<u8>,
    pub(crate) folded: String,
    pub(crate) key_order: Vec<usize>,
    pub(crate) bindings: Bindings,
    /// Where a binary value is written as JSON.
    pub(crate) text: Vec<u8>,
    /// How many JSON objects have been followed, which gives each a number.
    pub(crate) objects: u64,
}

/// Fills the next row from the parts of one record.
pub(crate) struct Reader<'a> {
    pub(crate) slots: &'a [Slot],
    pub(crate) rows: &'a mut Rows,
    pub(crate) typed: Typed<'a>,
    /// Whether any field has reached a column.
    pub(crate) matched: bool,
    /// Whether to look out for Debezium's placeholder, and whether the rows are for an upsert.
    pub(crate) placeholders: bool,
    pub(crate) upserts: bool,
}

/// The part of a [`Reader`] that reads one value into one column.
pub(crate) struct Typed<'a> {
    pub(crate) unknown: &'a mut Unknown,
    pub(crate) scratch: &'a mut Scratch,
    /// How many more values the row's lists and maps may hold.
    room: u64,
}

impl Typed<'_> {
    /// Accounts for an item of a list or map. Two bytes, `{}`, stand for a null in every field of a struct.
    #[inline(always)]
    pub(crate) fn make_room(&mut self, item: &Slot) -> Result<(), Error> {
        self.room = self.room.checked_sub(item.width).ok_or(Problem::TooMany)?;
        Ok(())
    }
}

impl<'a> Reader<'a> {
    /// `size` is the record's, in bytes.
    pub(crate) fn new(
        slots: &'a [Slot],
        rows: &'a mut Rows,
        unknown: &'a mut Unknown,
        scratch: &'a mut Scratch,
        size: usize,
    ) -> Self {
        let typed = Typed { unknown, scratch, room: most_values(size).min(MAX_ITEM_VALUES) };
        Self { slots, rows, typed, matched: false, placeholders: false, upserts: false }
    }

    pub(crate) fn column(&mut self, target: Target) -> (&Slot, &mut Vector) {
        (&self.slots[target.column], &mut self.rows.columns[target.column])
    }

    /// A null parent makes everything in it null, not missing, so that an upsert clears those columns.
    pub(crate) fn null(&mut self, route: &Route) -> Result<(), Error> {
        let row = self.rows.len;
        self.matched = true;
        for target in &route.targets {
            let (slot, vector) = self.column(*target);
            slot.check_vacant(vector, row)?;
            slot.push_null(vector)?;
        }
        route.children.iter().try_for_each(|child| self.null(child))
    }
}
