//! Adding one partition's records to a group: first from lanes that are ready, then fresh ones.
//!
//! A lane's jobs in hand are all in one group, in offset order, and below all that wait in it.

use std::cmp::Reverse;
use std::ops::ControlFlow::{self, Break, Continue};

use crate::lanes::Lane;
use crate::partition::Partition;
use crate::stage::{Stage, Timer};
use crate::window::{Place, State};
use crate::{Batch, Config, Job, Offset, Order, Shape, StageId, Ticket, Time};

/// Why a partition adds no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filled {
    /// It has nothing that can start.
    Exhausted,
    /// The group, the concurrency or its share of that is used up.
    Capped,
    /// Its next record needs a smaller batch than this one is already.
    Closed,
    /// The rate limit allows nothing until then.
    Paced(Time),
}

enum Gate {
    Open {
        attempt: u32,
    },
    /// The record's key may not start until then.
    Wait(Time),
}

pub(super) struct Fill<'a, B: Batch> {
    pub(super) now: Time,
    pub(super) config: &'a Config,
    pub(super) room: usize,
    pub(super) depth: usize,
    pub(super) share: usize,
    pub(super) admits_fresh: bool,
    pub(super) stage: &'a mut Stage<B>,
    pub(super) partition: &'a mut Partition<B>,
}

impl<B: Batch> Fill<'_, B> {
    pub(super) fn run(mut self) -> Filled {
        let (stage, before) = (self.stage.id as usize, self.stage.jobs.len());
        // Probes, and the tries of held records, go on for ever, so they take turns with fresh records.
        let alternates = self.stage.outage.pause.is_some() || self.partition.lanes[stage].is_held_next();
        let mut all = || {
            if self.stage.id == StageId::First && !self.admits_fresh {
                return self.first_in_sequence();
            }
            if alternates && !self.partition.lanes[stage].fresh_had_turn {
                self.fresh()?;
            }
            self.grown()?;
            self.ready()?;
            self.fresh()
        };
        let filled = all().break_value().unwrap_or(Filled::Exhausted);
        self.partition.lanes[stage].fresh_had_turn ^= alternates && self.stage.jobs.len() > before;
        filled
    }

    /// Adds records to lanes that are in the group already.
    fn grown(&mut self) -> ControlFlow<Filled> {
        let stage = self.stage.id as usize;
        while let Some(id) = self.partition.lanes[stage].grown.pop() {
            while let Some(lane) = self.partition.lanes[stage].lanes.get(&id)
                && lane.may_grow(self.stage.group, self.depth)
                && let Some(&Reverse(offset)) = lane.waiting.peek()
            {
                let place = self.partition.window.find(offset);
                let Gate::Open { attempt } = self.gate(place, offset)? else { break };
                self.partition.lanes[stage].lanes.get_mut(&id).and_then(|lane| lane.waiting.pop());
                self.start(place, offset, id, attempt);
            }
        }
        Continue(())
    }

    fn ready(&mut self) -> ControlFlow<Filled> {
        while let Some(&id) = self.partition.lanes[self.stage.id as usize].ready.front() {
            self.first_ready(id, self.depth)?;
        }
        Continue(())
    }

    /// Outputs have used up their room. If all of them wait to be put back in order, the record that they
    /// wait for may still add to them.
    fn first_in_sequence(&mut self) -> ControlFlow<Filled> {
        let first = self.partition.sequence.first().filter(|_| self.partition.lanes[1].lanes.is_empty());
        let Some(offset) = first else { return Continue(()) };
        let place = self.partition.window.find(offset);
        let id = self.lane_of(place, offset);
        let lanes = &mut self.partition.lanes[0];
        let is_ready = lanes.lanes.get(&id).is_some_and(Lane::is_free);
        let Some(index) = is_ready.then(|| lanes.ready.iter().position(|ready| *ready == id)).flatten()
        else {
            return Continue(());
        };
        lanes.ready.swap(0, index);
        self.first_ready(id, 1)
    }

    /// Adds up to `depth` records of the first lane that is ready, which is `id`.
    #[inline]
    fn first_ready(&mut self, id: u64, depth: usize) -> ControlFlow<Filled> {
        let stage = self.stage.id as usize;
        self.need_unit()?;
        for taken in 0..depth {
            let lane = self.partition.lanes[stage].lanes.get(&id);
            let Some(&Reverse(offset)) = lane.and_then(|lane| lane.waiting.peek()) else { break };
            let place = self.partition.window.find(offset);
            let gate = self.gate(place, offset)?;
            let lanes = &mut self.partition.lanes[stage];
            if taken == 0 {
                lanes.ready.pop_front();
            }
            match gate {
                Gate::Open { attempt } => {
                    lanes.lanes.get_mut(&id).and_then(|lane| lane.waiting.pop());
                    self.start(place, offset, id, attempt);
                }
                Gate::Wait(until) => {
                    self.sleep(id, until);
                    break;
                }
            }
        }
        Continue(())
    }

    #[inline]
    fn lane_of(&self, place: Place, offset: Offset) -> u64 {
        match self.config.order {
            Order::Partition => 0,
            Order::Key => self.partition.window.batch(place).key_hash(place.index),
            Order::None => offset as u64,
        }
    }

    fn fresh(&mut self) -> ControlFlow<Filled> {
        if !self.admits_fresh {
            return Continue(());
        }
        let order = self.config.order;
        while let Some(place) = self.partition.window.fresh() {
            let offset = self.partition.window.batch(place).offset(place.index);
            let id = self.lane_of(place, offset);
            // In partition order records finish in order, so progress stays one number.
            let resequences = self.config.resequences();
            if order != Order::Partition && !resequences && !self.partition.window.has_room(offset, self.room)
            {
                break;
            }
            let may_start = match self.partition.lanes[0].lanes.get(&id) {
                Some(lane) => lane.may_grow(self.stage.group, self.depth) && lane.waiting.is_empty(),
                None => {
                    self.need_unit()?;
                    true
                }
            };
            if may_start {
                match self.gate(place, offset)? {
                    Gate::Open { attempt } => self.start(place, offset, id, attempt),
                    Gate::Wait(until) => {
                        self.sleep(id, until);
                        self.partition.lanes[0].push(id, offset);
                    }
                }
            } else if order == Order::Partition {
                break;
            } else {
                self.partition.lanes[0].push(id, offset);
            }
            if resequences {
                self.partition.sequence.expect(offset);
            }
            self.partition.window.advance(1);
            if order == Order::Partition && may_start {
                self.follow(place);
            }
        }
        Continue(())
    }

    /// In partition order, starts the records behind the one at `first` in its batch all at once, if
    /// nothing could hold one of them back.
    fn follow(&mut self, first: Place) {
        let (stage, partition) = (&mut *self.stage, &mut *self.partition);
        let lanes = &mut partition.lanes[0];
        let is_plain =
            lanes.troubles.is_empty() && self.config.spacing.is_none() && self.config.key_spacing.is_none();
        let lane = lanes.lanes.get_mut(&0).filter(|_| is_plain);
        let (Some(lane), Some(&Job { ticket, .. })) = (lane, stage.jobs.last()) else { return };
        let batch = partition.window.batch(first);
        let room = (stage.limit - stage.jobs.len()).min(self.depth - lane.running as usize);
        let indexes = first.index + 1..batch.count().min(first.index + 1 + room);
        stage.jobs.extend(indexes.clone().map(|index| Job {
            ticket: Ticket { offset: batch.offset(index), ..ticket },
            batch: batch.clone(),
            index: index as u32,
            attempt: 1,
            follows: true,
            output: None,
        }));
        if self.config.resequences() {
            indexes.clone().for_each(|index| partition.sequence.expect(batch.offset(index)));
        }
        lane.running += indexes.len() as u32;
        partition.in_hand += indexes.len();
        partition.window.start_fresh(indexes.len());
    }

    /// Breaks unless one more lane may be in hand.
    #[inline]
    fn need_unit(&self) -> ControlFlow<Filled> {
        let own = self.partition.lanes[self.stage.id as usize].busy;
        if own < self.share && self.stage.busy < self.stage.concurrency() {
            Continue(())
        } else {
            Break(Filled::Capped)
        }
    }

    /// Whether the record may join the group, as far as sizes and rates go. If so, it must.
    #[inline]
    fn gate(&mut self, place: Place, offset: Offset) -> ControlFlow<Filled, Gate> {
        let (stage, partition) = (&mut *self.stage, &mut *self.partition);
        if stage.jobs.len() >= stage.limit {
            return Break(Filled::Capped);
        }
        let troubles = &mut partition.lanes[stage.id as usize].troubles;
        let trouble = if troubles.is_empty() { None } else { troubles.get_mut(&offset) };
        let batches = matches!(stage.shape, Shape::Batches { .. });
        if batches && trouble.as_ref().is_some_and(|trouble| stage.jobs.len() >= trouble.limit) {
            stage.due = self.now;
            return Break(Filled::Closed);
        }
        if stage.id == StageId::First {
            if let Some(until) = self.config.spacing.and_then(|_| stage.pace.blocked_until(self.now)) {
                return Break(Filled::Paced(until));
            }
            if let Some(spacing) = self.config.key_spacing {
                let key = partition.window.batch(place).key_hash(place.index);
                let pace = partition.paces.entry(key).or_default();
                if let Some(until) = pace.blocked_until(self.now) {
                    return Continue(Gate::Wait(until));
                }
                pace.start(self.now, spacing);
            }
            if let Some(spacing) = self.config.spacing {
                stage.pace.start(self.now, spacing);
            }
        }
        let Some(trouble) = trouble else { return Continue(Gate::Open { attempt: 1 }) };
        trouble.witnessed = stage.outage.succeeded > trouble.halfway_at;
        trouble.outlived = stage.outage.succeeded > trouble.failed_at;
        if batches {
            (stage.limit, stage.due) = (stage.limit.min(trouble.limit), self.now);
        }
        Continue(Gate::Open { attempt: trouble.attempts.saturating_add(1) })
    }

    #[inline]
    fn start(&mut self, place: Place, offset: Offset, id: u64, attempt: u32) {
        let (stage, partition) = (&mut *self.stage, &mut *self.partition);
        let lanes = &mut partition.lanes[stage.id as usize];
        let lane = lanes.lanes.entry(id).or_default();
        let follows = lane.running > 0;
        lane.running += 1;
        lane.group = stage.group;
        lanes.busy += usize::from(!follows);
        stage.busy += usize::from(!follows);
        partition.in_hand += 1;

        let window = &mut partition.window;
        // At most once, a record stays claimed in the second stage.
        if stage.id == StageId::First || !self.config.at_most_once() {
            window.set(place, State::Running);
        }
        let output = if stage.id == StageId::Second { window.output(place) } else { None };
        let empty = stage.id == StageId::Second && output.is_none();
        let (epoch, group) = (partition.epoch, stage.group);
        // Unlike `push`, this builds the job in its place, which halves the time of this function.
        stage.jobs.extend(std::iter::once_with(|| Job {
            ticket: Ticket { epoch, offset, lane: id, stage: stage.id, group, empty },
            batch: window.batch(place).clone(),
            index: place.index as u32,
            attempt,
            follows,
            output,
        }));
    }

    fn sleep(&mut self, lane: u64, until: Time) {
        self.partition.lanes[self.stage.id as usize].hold(lane);
        let timer = Timer { at: until, epoch: self.partition.epoch, lane, for_outage: false };
        self.stage.timers.push(Reverse(timer));
    }
}
