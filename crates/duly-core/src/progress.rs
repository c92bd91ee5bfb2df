use std::ops::Range;

use crate::{Kind, Offset, StageId};

/// How far one partition has come: the next offset to read, and the finished offsets above it.
///
/// The ranges ascend, and neither touch each other nor `next`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub(crate) next: Offset,
    pub(crate) finished: Vec<Range<Offset>>,
    pub(crate) notes: Vec<Note>,
}

/// What is known of a record that waits after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Note {
    /// The record.
    pub offset: Offset,
    /// The attempts that it has spent.
    pub attempts: u32,
    /// How it last failed.
    pub kind: Kind,
    /// Where it failed.
    pub stage: StageId,
}

impl Progress {
    /// Everything below `next` is finished, and nothing above.
    pub fn at(next: Offset) -> Self {
        Self { next, ..Self::default() }
    }

    /// The lowest offset that is not finished.
    pub fn next(&self) -> Offset {
        self.next
    }

    /// The finished offsets above [`next`](Self::next).
    pub fn finished(&self) -> &[Range<Offset>] {
        &self.finished
    }

    /// The lowest records that wait after a failure.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Whether `offset` is finished.
    pub fn covers(&self, offset: Offset) -> bool {
        let index = self.finished.partition_point(|range| range.end <= offset);
        offset < self.next || self.finished.get(index).is_some_and(|range| range.start <= offset)
    }

    /// Marks `range` finished. Ranges are added in order of their start.
    pub fn push(&mut self, range: Range<Offset>) {
        match self.finished.last_mut() {
            _ if range.is_empty() => {}
            None if range.start <= self.next => self.next = self.next.max(range.end),
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => self.finished.push(range),
        }
    }

    /// Adds a note. Notes are added in order of their offset, after the ranges.
    pub fn note(&mut self, note: Note) {
        if !self.covers(note.offset) {
            self.notes.push(note);
        }
    }
}
