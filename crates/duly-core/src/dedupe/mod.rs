//! Deduplication as a function of the log.
//!
//! A record is a duplicate when an earlier one in its partition has the same id and is within the
//! window, measured on the partition's running-maximum timestamp. Whoever reads from the window's first
//! offset comes to the same verdicts, so that offset is all that has to be stored.

mod table;

use std::collections::VecDeque;

pub use self::table::IdHash;
use self::table::Table;
use crate::Offset;

/// What deduplication needs to know of a record.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// Its offset.
    pub offset: Offset,
    /// Its timestamp in milliseconds, capped at the present.
    pub timestamp: Option<i64>,
    /// Its id. A record without one is never a duplicate.
    pub id: Option<IdHash>,
}

/// The ids in the window do not fit in the memory allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// The ids that one partition has had within the window.
pub struct Seen {
    /// The window's length in milliseconds.
    length: i64,
    table: Table,
    /// Each time that the clock has shown, and the offset at which it began to.
    marks: VecDeque<(i64, Offset)>,
    /// The first mark within the window of the last record.
    oldest: usize,
    /// Where reading began.
    start: Offset,
    next: Offset,
    /// Duplicates that may be read again, after a pause. The window has moved on by then.
    duplicates: VecDeque<Offset>,
    /// The last two offsets committed. At most once, a commit can go back as far as the one before.
    committed: [Offset; 2],
}

impl Seen {
    /// An empty window of `length` milliseconds, for a partition that is read from `start`.
    pub fn new(length: i64, start: Offset) -> Self {
        let (table, marks, duplicates) = (Table::default(), [(i64::MIN, start)].into(), VecDeque::new());
        Self { length, table, marks, oldest: 0, start, next: start, duplicates, committed: [start; 2] }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.marks.capacity() * 16 + self.duplicates.capacity() * 8
    }

    /// Says for each record, in offset order, whether it is a duplicate. One that was judged before
    /// gets the same verdict. If that would take more than `limit` bytes, nothing is judged.
    pub fn judge(&mut self, records: &[Sighting], limit: usize) -> Result<Vec<bool>, Full> {
        let for_table = limit.checked_sub(self.bytes() - self.table.bytes()).ok_or(Full)?;
        if !self.table.reserve(records.len(), self.marks[self.oldest].1, for_table) {
            return Err(Full);
        }
        self.table.warm(records.iter().filter_map(|record| record.id.as_ref()));
        Ok(records.iter().map(|record| self.judge_one(record)).collect())
    }

    #[inline]
    fn judge_one(&mut self, record: &Sighting) -> bool {
        if record.offset < self.next {
            return self.duplicates.binary_search(&record.offset).is_ok();
        }
        self.next = record.offset + 1;
        if let Some(time) =
            record.timestamp.filter(|time| self.marks.back().is_none_or(|(clock, _)| time > clock))
        {
            self.marks.push_back((time, record.offset));
            while self.marks[self.oldest].0 < time.saturating_sub(self.length) {
                self.oldest += 1;
            }
        }
        let before = record.id.and_then(|id| self.table.replace(id, record.offset));
        let duplicate = before.is_some_and(|before| before >= self.marks[self.oldest].1);
        self.duplicates.extend(duplicate.then_some(record.offset));
        duplicate
    }

    /// The first offset that a reader needs in order to judge the records from `next` on. It is called
    /// for each commit, and lets go of what no later commit can need.
    pub fn first_offset(&mut self, next: Offset) -> Offset {
        if next > self.committed[1] {
            self.committed = [self.committed[1], next];
        }
        let needed = self.first_mark(self.committed[0]).min(self.oldest);
        self.marks.drain(..needed);
        self.oldest -= needed;
        self.duplicates.drain(..self.duplicates.partition_point(|offset| *offset < self.committed[0]));
        self.marks[self.first_mark(next)].1.max(self.start).min(next)
    }

    fn first_mark(&self, next: Offset) -> usize {
        let reached = self.marks.partition_point(|(_, offset)| *offset < next);
        let edge = self.marks[reached.saturating_sub(1)].0.saturating_sub(self.length);
        self.marks.partition_point(|(clock, _)| *clock < edge)
    }
}
