//! The records of one partition that are read and not all finished.
//!
//! Offsets that never arrived (markers, aborted records, compacted gaps) count as finished, so
//! nothing ever waits for "the last offset plus one".

use std::collections::VecDeque;
use std::ops::Range;

use crate::{Assignment, Batch, Offset, Position, Progress};

/// What a batch costs beside its own bytes, so that many tiny batches are bounded too.
const BATCH_OVERHEAD: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Open,
    /// A job has the batch, so copying the record would free nothing.
    Running,
    /// Finished as far as progress goes, but still to run: at most once.
    Claimed,
    Finished,
}

/// Where a record is in the window. It holds until the window is next changed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    held: usize,
    pub(crate) index: usize,
}

struct Held<B: Batch> {
    batch: B,
    first: Offset,
    last: Offset,
    states: Vec<State>,
    unfinished: usize,
    /// Empty until a record has an output.
    outputs: Vec<Option<B::Output>>,
    /// It was mostly finished at the last compaction already.
    sparse: bool,
}

impl<B: Batch> Held<B> {
    fn new(batch: B) -> Self {
        let count = batch.count();
        let (first, last) = (batch.offset(0), batch.offset(count - 1));
        let states = vec![State::Open; count];
        Self { batch, first, last, states, unfinished: count, outputs: Vec::new(), sparse: false }
    }

    fn bytes(&self) -> usize {
        self.batch.bytes() + self.states.len() + BATCH_OVERHEAD
    }

    fn index_of(&self, offset: Offset) -> usize {
        if (self.last - self.first) as usize + 1 == self.states.len() {
            return (offset - self.first) as usize;
        }
        let (mut low, mut high) = (0, self.states.len() - 1);
        while low < high {
            let middle = low.midpoint(high);
            if self.batch.offset(middle) < offset { low = middle + 1 } else { high = middle }
        }
        low
    }
}

pub(crate) struct Window<B: Batch> {
    held: VecDeque<Held<B>>,
    /// The first fresh record: one that no lane has seen yet.
    cursor: Place,
    /// The last batch looked up, since reports come in runs.
    hint: usize,
    read: Position,
    /// What earlier owners finished, until the cursor has passed it.
    inherited: VecDeque<Range<Offset>>,
    /// No record from here on has been finished.
    high: Offset,
    /// No record from here on has been claimed.
    claimed: Offset,
    /// Unfinished records behind the cursor.
    open: u64,
    bytes: usize,
    fresh_bytes: usize,
    output_bytes: usize,
}

impl<B: Batch> Window<B> {
    pub(crate) fn new(assignment: &Assignment) -> Self {
        let next = assignment.progress.next;
        Self {
            held: VecDeque::new(),
            cursor: Place::default(),
            hint: 0,
            read: Position { next, leader_epoch: assignment.leader_epoch },
            inherited: assignment.progress.finished.iter().cloned().collect(),
            high: next,
            claimed: next,
            open: 0,
            bytes: 0,
            fresh_bytes: 0,
            output_bytes: 0,
        }
    }

    /// Where reading goes on.
    pub(crate) fn read(&self) -> Position {
        self.read
    }

    /// All memory held, outputs included.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes + self.output_bytes
    }

    pub(crate) fn fresh_bytes(&self) -> usize {
        self.fresh_bytes
    }

    pub(crate) fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    /// Takes in a batch that starts at or after [`read`](Self::read), less what is finished already
    /// and what `skip` picks.
    pub(crate) fn push(&mut self, mut batch: B, mut skip: Option<impl FnMut(Offset) -> bool>) {
        let (first, last) = (batch.offset(0), batch.offset(batch.count() - 1));
        assert!(first >= self.read.next, "a record was accepted twice");
        self.read = Position { next: last + 1, leader_epoch: batch.leader_epoch() };
        if skip.is_some() || self.inherited.back().is_some_and(|range| range.end > first) {
            let mut wanted =
                |offset| !self.inherits(offset) && !skip.as_mut().is_some_and(|skip| skip(offset));
            let indexes: Vec<_> = (0..batch.count()).filter(|index| wanted(batch.offset(*index))).collect();
            if indexes.is_empty() {
                return;
            } else if indexes.len() < batch.count() {
                batch = batch.select(&indexes);
            }
        }
        let held = Held::new(batch);
        self.bytes += held.bytes();
        self.fresh_bytes += held.bytes();
        self.held.push_back(held);
    }

    fn inherits(&self, offset: Offset) -> bool {
        let index = self.inherited.partition_point(|range| range.end <= offset);
        self.inherited.get(index).is_some_and(|range| range.start <= offset)
    }

    /// Steps over offsets that hold no records. Their leader epoch is not known.
    pub(crate) fn skip_to(&mut self, next: Offset) {
        if next > self.read.next {
            self.read = Position { next, leader_epoch: None };
        }
    }

    #[inline]
    pub(crate) fn fresh(&self) -> Option<Place> {
        (self.cursor.held < self.held.len()).then_some(self.cursor)
    }

    /// Marks the next `count` fresh records, which are of one batch, as running, and passes them.
    pub(crate) fn start_fresh(&mut self, count: usize) {
        if count > 0 {
            self.held[self.cursor.held].states[self.cursor.index..][..count].fill(State::Running);
            self.advance(count);
        }
    }

    #[inline]
    pub(crate) fn advance(&mut self, count: usize) {
        let held = &self.held[self.cursor.held];
        self.open += count as u64;
        self.cursor.index += count;
        if self.cursor.index == held.states.len() {
            self.fresh_bytes -= held.bytes();
            self.cursor = Place { held: self.cursor.held + 1, index: 0 };
        }
    }

    /// Whether progress is sure to fit in `room` if the cursor passes `offset`.
    #[inline]
    pub(crate) fn has_room(&self, offset: Offset, room: usize) -> bool {
        crate::encoding::fits(self.open + 1, (offset - self.held[0].first) as u64 + 1, room)
    }

    /// Finds an unfinished record.
    #[inline]
    pub(crate) fn find(&mut self, offset: Offset) -> Place {
        if !self.held.get(self.hint).is_some_and(|held| held.first <= offset && offset <= held.last) {
            self.hint = self.held.partition_point(|held| held.last < offset);
        }
        Place { held: self.hint, index: self.held[self.hint].index_of(offset) }
    }

    #[inline]
    pub(crate) fn batch(&self, place: Place) -> &B {
        &self.held[place.held].batch
    }

    #[inline]
    pub(crate) fn set(&mut self, place: Place, state: State) {
        let held = &mut self.held[place.held];
        held.states[place.index] = state;
        if state == State::Claimed {
            self.claimed = self.claimed.max(held.batch.offset(place.index) + 1);
        }
    }

    pub(crate) fn output(&self, place: Place) -> Option<B::Output> {
        self.held[place.held].outputs.get(place.index)?.clone()
    }

    pub(crate) fn set_output(&mut self, place: Place, output: B::Output) {
        let held = &mut self.held[place.held];
        held.outputs.resize(held.states.len(), None);
        self.output_bytes += B::output_bytes(&output);
        held.outputs[place.index] = Some(output);
    }

    /// Finishes the record at `offset`, and the `count - 1` offsets behind it in its batch.
    #[inline]
    pub(crate) fn finish(&mut self, offset: Offset, count: usize) {
        let place = self.find(offset);
        let (held, indexes) = (&mut self.held[place.held], place.index..place.index + count);
        for state in &mut held.states[indexes.clone()] {
            assert!(std::mem::replace(state, State::Finished) != State::Finished, "a record finished twice");
        }
        held.unfinished -= count;
        for output in held.outputs.get_mut(indexes).into_iter().flatten().filter_map(Option::take) {
            self.output_bytes -= B::output_bytes(&output);
        }
        self.open -= count as u64;
        self.high = self.high.max(offset + count as Offset);
        if held.unfinished == 0 {
            self.bytes -= held.bytes();
            self.held.remove(place.held);
            self.cursor.held -= 1;
        }
    }

    /// How many records the batch of the one at `offset` has from there on with no gap between them.
    pub(crate) fn dense_from(&mut self, offset: Offset) -> usize {
        let place = self.find(offset);
        let held = &self.held[place.held];
        let rest = held.states.len() - place.index;
        if (held.last - offset) as usize + 1 == rest { rest } else { 1 }
    }

    /// Copies records that wait out of batches that are mostly finished, and frees those.
    pub(crate) fn compact(&mut self) {
        for held in self.held.range_mut(..self.cursor.held) {
            let was_sparse = held.sparse;
            held.sparse = held.unfinished * 2 <= held.states.len();
            let idle = |state: &State| matches!(state, State::Open | State::Finished);
            if was_sparse && held.states.iter().all(idle) {
                let open: Vec<_> =
                    (0..held.states.len()).filter(|i| held.states[*i] == State::Open).collect();
                let mut copy = Held::new(held.batch.select(&open));
                copy.outputs = open.iter().filter_map(|i| held.outputs.get(*i).cloned()).collect();
                self.bytes = self.bytes + copy.bytes() - held.bytes();
                *held = copy;
            }
        }
    }

    /// The lowest offset that is not finished, or near it: inherited progress is left out.
    pub(crate) fn lowest(&self) -> Offset {
        self.unfinished().next().unwrap_or(self.read.next)
    }

    pub(crate) fn oldest(&self) -> Option<(&B, usize)> {
        let offset = self.unfinished().next()?;
        let held = self.held.get(self.held.partition_point(|held| held.last < offset))?;
        Some((&held.batch, held.index_of(offset)))
    }

    fn unfinished(&self) -> impl Iterator<Item = Offset> {
        self.held.iter().flat_map(|held| {
            let states = held.states.iter().enumerate();
            states
                .filter(|(_, state)| matches!(state, State::Open | State::Running))
                .map(|(index, _)| held.batch.offset(index))
        })
    }

    /// The offset after the last record that is still claimed, since a claim can be given back.
    fn claims_end(&self) -> Offset {
        let mut held = self.held.iter().rev().filter(|held| held.first < self.claimed);
        let last = held.find_map(|held| {
            held.states.iter().rposition(|state| *state == State::Claimed).map(|at| held.batch.offset(at))
        });
        last.map_or(0, |offset| offset + 1)
    }

    /// The progress as of now, and the position to commit with it.
    pub(crate) fn progress(&mut self) -> (Progress, Position) {
        if self.claimed > self.high {
            self.claimed = self.claims_end();
        }
        let mut progress = Progress::at(0);
        let (mut from, mut tail) = (0, self.read.next);
        for offset in self.unfinished() {
            if offset >= self.high.max(self.claimed) {
                tail = offset;
                break;
            }
            progress.push(from..offset);
            from = offset + 1;
        }
        while let Some(range) = self.inherited.pop_front_if(|range| range.end <= tail) {
            self.high = self.high.max(range.end);
        }
        // Above an unfinished record, a last gap would take room that nothing has been set aside for.
        if from > 0 {
            tail = self.high.max(self.claimed);
        }
        progress.push(from..tail);
        self.inherited.iter().for_each(|range| progress.push(range.start.max(tail)..range.end));

        let next = progress.next;
        let held = self.held.iter().find(|held| held.last >= next).filter(|held| held.first <= next);
        let read = self.read.leader_epoch.filter(|_| next == self.read.next);
        (progress, Position { next, leader_epoch: held.map_or(read, |held| held.batch.leader_epoch()) })
    }
}
