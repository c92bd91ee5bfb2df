//! Reading within the byte budget.
//!
//! All partitions arrive through one queue, and pausing one throws away what was fetched for it. So
//! the engine first just stops reading, which costs nothing. Only if that leaves workers idle for a
//! while does it read on, and pause the partitions that outgrow their allowance.

use std::time::Duration;

use super::{Engine, Run, TIDY_INTERVAL};
use crate::partition::Phase;
use crate::{Action, Batch, Epoch, Offset, Time};

/// How long a full read-ahead may keep other partitions' records from idle workers.
const PATIENCE: Duration = Duration::from_millis(20);
/// The same while workers get full groups, and so could only share their time more fairly.
const BUSY_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Intake {
    budget: usize,
    /// The sum of the partitions' bytes.
    pub(super) held: usize,
    /// When the read-ahead was last found full, if it has stayed so.
    full_since: Option<Time>,
    /// Bytes that have left the read-ahead since it was last looked at.
    consumed: usize,
    wanted: bool,
    next_look: Option<Time>,
}

impl Intake {
    pub(super) fn new(budget: usize) -> Self {
        Self { budget, held: 0, full_since: None, consumed: 0, wanted: true, next_look: None }
    }

    /// The most that a partition holding `own` may hold. It gets half of what the others leave of
    /// three quarters of the budget, and at least its share of what they leave of the last quarter,
    /// so however many partitions are stuck, and whenever they came, the rest have room.
    pub(super) fn allowance(&self, own: usize, partitions: usize) -> usize {
        let (left, reserve) = (self.budget.saturating_sub(self.held - own), self.budget / 4);
        (left.saturating_sub(reserve) / 2).max(left.min(reserve) / partitions)
    }

    pub(super) fn is_full(&self) -> bool {
        self.held >= self.budget
    }

    /// Notes that fresh records were handed on. Returns whether it is time to read again.
    pub(super) fn consume(&mut self, bytes: usize) -> bool {
        self.consumed += bytes;
        !self.wanted && self.consumed > self.budget / 16
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.next_look
    }
}

/// Whether a paused partition that holds `own` bytes, with records of `record` bytes, should resume.
pub(super) fn has_room(own: usize, record: usize, allowance: usize) -> bool {
    own == 0 || (own <= allowance / 2 && own + record <= allowance)
}

/// The records from `first` on that fit in `room`, but no fewer than `least`. If any are left out,
/// also about how large those are.
fn fit<B: Batch>(batch: B, first: usize, room: usize, least: usize) -> (Option<B>, Option<usize>) {
    if first == 0 && batch.bytes() <= room {
        return (Some(batch), None);
    }
    let offered = batch.count() - first;
    let mut record = batch.bytes().div_ceil(batch.count()).max(1);
    let mut count = offered.min((room / record).max(least));
    while count > 0 {
        let part = batch.select(&(first..first + count).collect::<Vec<_>>());
        if part.bytes() <= room || count == least {
            return (Some(part), (count < offered).then_some(record));
        }
        // These are larger than the average.
        (record, count) = (part.bytes().div_ceil(count), count / 2);
    }
    (None, Some(record))
}

impl<B: Batch> Engine<B> {
    /// Whether the driver should read, as of the last tick.
    pub fn wants_records(&self) -> bool {
        self.intake.wanted
    }

    pub(super) fn accept(&mut self, now: Time, epoch: Epoch, batch: B) {
        let partitions = self.partitions.count();
        let Some(partition) = self.partitions.get_mut(epoch) else { return };
        let (count, next) = (batch.count(), partition.window.read().next);
        if partition.paused.is_some() || partition.phase != Phase::Active || count == 0 {
            return;
        }
        // The client delivers some records again around its own pauses.
        let Some(first) = (0..count).find(|index| batch.offset(*index) >= next) else { return };

        let own = partition.window.bytes();
        let room = self.intake.allowance(own, partitions).saturating_sub(own);
        // One record always fits an empty partition, or a large one could never pass.
        let (batch, refused) = fit(batch, first, room, usize::from(own == 0));
        if refused.is_some() {
            partition.paused = refused;
            self.actions.push_back(Action::Pause(epoch));
        }
        let Some(batch) = batch else { return };

        let skip = (!partition.skip.is_empty()).then_some(|offset| {
            let skipped = partition.skip.contains(&offset);
            self.counts.skipped += u64::from(skipped);
            self.counts.finished += u64::from(skipped);
            skipped
        });
        partition.window.push(batch, skip);
        partition.dirty = true;
        self.commits.dirty = true;
        self.intake.held += partition.window.bytes() - own;
        self.next_tidy.get_or_insert(now + TIDY_INTERVAL);
        self.stages[0].offer(partition);
    }

    pub(super) fn reach_end(&mut self, epoch: Epoch, next: Offset) {
        let Some(partition) = self.partitions.get_mut(epoch) else { return };
        // A partition that is paused or draining may have ignored records below the end.
        if partition.paused.is_none()
            && partition.phase == Phase::Active
            && next > partition.window.read().next
        {
            partition.window.skip_to(next);
            partition.dirty = true;
            self.commits.dirty = true;
        }
    }

    /// Resumes partitions that have room again, and decides whether to read.
    pub(super) fn pace_reading(&mut self, now: Time) {
        let count = self.partitions.count();
        let (mut ahead, mut parked, mut starving) = (0, 0, false);
        for partition in self.partitions.iter_mut().filter(|partition| partition.phase == Phase::Active) {
            let own = partition.window.bytes();
            let allowance = self.intake.allowance(own, count);
            if partition.paused.take_if(|record| has_room(own, *record, allowance)).is_some() {
                self.actions.push_back(Action::Resume(partition.epoch, partition.window.read()));
            }
            if partition.paused.is_some() {
                parked += own;
            } else {
                ahead += partition.window.fresh_bytes();
                starving |= partition.window.fresh().is_none();
            }
        }
        let intake = &mut self.intake;
        let read_ahead = (intake.budget / 8).min((intake.budget / 4 * 3).saturating_sub(parked) / 4);
        let full = ahead > read_ahead;
        intake.full_since = intake.full_since.or(Some(now)).filter(|_| full);
        let patience = if self.stages[0].sated { BUSY_PATIENCE } else { PATIENCE };
        let overdue = intake.full_since.is_some_and(|since| since + patience <= now);
        let wanted = !full || (overdue && starving);
        intake.wanted = wanted && !intake.is_full() && self.run == Run::Going;
        intake.consumed = 0;
        intake.next_look = (!intake.wanted && self.run == Run::Going).then_some(now + PATIENCE);
    }
}
