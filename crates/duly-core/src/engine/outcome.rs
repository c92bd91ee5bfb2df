//! Jobs that ended without a failure.

use super::Engine;
use super::intake::has_room;
use crate::partition::Phase;
use crate::window::State;
use crate::{Batch, Offset, Outcome, StageId, Streak, Ticket};

impl<B: Batch> Engine<B> {
    /// Reports how a job ended. Returns whether the job still counted.
    #[inline]
    pub fn finish(&mut self, ticket: Ticket, outcome: Outcome<B::Output>) -> bool {
        if !self.is_current(&ticket) {
            return false;
        }
        match outcome {
            Outcome::Done(_) if ticket.empty => {
                self.stages[ticket.stage as usize].outage.pass(ticket.group);
                self.pass(ticket, None);
            }
            Outcome::Done(output) => {
                let stage = &mut self.stages[ticket.stage as usize];
                stage.dead_in_a_row = 0;
                if stage.outage.succeed(ticket.group, stage.group) {
                    stage.recover();
                }
                self.pass(ticket, output);
            }
            Outcome::DeadLettered(letter) => {
                self.counts.dead_letters += 1;
                self.pass(ticket, letter);
            }
            Outcome::Returned => self.give_back(ticket),
        }
        true
    }

    /// Reports each job of `streak` as done with no output, as if by [`finish`](Self::finish).
    pub fn finish_streak(&mut self, streak: Streak) {
        let Streak { first: mut ticket, mut count } = streak;
        let is_last_stage = ticket.stage as usize + 1 == self.stages.len();
        let is_plain = is_last_stage && !self.config.lanes_await_commit() && !self.config.at_most_once();
        // The first job tells the stage all that the others would.
        while count > 0 && self.finish(ticket, Outcome::Done(None)) {
            (ticket.offset, count) = (ticket.offset + 1, count - 1);
            let Some(partition) = self.partitions.live(ticket.epoch).filter(|_| is_plain && count > 1) else {
                continue;
            };
            if partition.lanes[ticket.stage as usize].troubles.is_empty() {
                // One is left for `finish`, which looks at what the others have freed.
                let (bulk, before) =
                    (partition.window.dense_from(ticket.offset).min(count) - 1, partition.window.bytes());
                partition.window.finish(ticket.offset, bulk);
                partition.in_hand -= bulk;
                self.stages[ticket.stage as usize].end_jobs(partition, ticket.lane, bulk);
                self.intake.held -= before - partition.window.bytes();
                self.counts.finished += bulk as u64;
                (ticket.offset, count) = (ticket.offset + bulk as Offset, count - bulk);
            }
        }
    }

    /// Moves a record past its stage. One without output passes the second stage too, so that a
    /// lane's records finish in order.
    #[inline]
    pub(super) fn pass(&mut self, ticket: Ticket, output: Option<B::Output>) {
        let Ticket { offset, lane, stage, .. } = ticket;
        let count = self.partitions.count();
        let Some(partition) = self.partitions.live(ticket.epoch) else { return };
        let (at_most_once, await_commit) = (self.config.at_most_once(), self.config.lanes_await_commit());
        let before = partition.window.bytes();
        partition.in_hand -= 1;
        let troubles = &mut partition.lanes[stage as usize].troubles;
        if !troubles.is_empty() {
            troubles.remove(&offset);
        }
        if stage == StageId::First && await_commit {
            partition.lanes[0].hold(lane);
        }

        if stage == StageId::First && self.stages.len() == 2 {
            let place = partition.window.find(offset);
            if let Some(output) = output {
                partition.window.set_output(place, output);
            }
            let (second, lanes) = (&self.stages[1], &mut partition.lanes[1]);
            if self.config.resequences() {
                partition.sequence.release(offset).for_each(|offset| second.enter(lanes, 0, offset));
            } else {
                second.enter(lanes, lane, offset);
            }
            self.stages[1].offer(partition);
            // At most once, a crash loses what the sink does not have, so the job stays in hand.
            if !at_most_once {
                partition.window.set(place, State::Open);
                self.stages[0].end_job(partition, lane);
            }
        } else {
            partition.window.finish(offset, 1);
            self.counts.finished += 1;
            partition.written = self.config.transactional();
            self.urgent |= self.commits.waiting;
            partition.dirty = true;
            self.commits.dirty = true;
            self.stages[stage as usize].end_job(partition, lane);
            if stage == StageId::Second && at_most_once {
                self.stages[0].end_job(partition, lane);
            }
            if await_commit {
                partition.awaiting.push(lane);
                self.commits.force();
            }
            // Room for progress or for outputs has been freed.
            self.stages[0].offer(partition);
        }

        let own = partition.window.bytes();
        self.intake.held = self.intake.held + own - before;
        let may_resume = own < before
            && partition
                .paused
                .is_some_and(|record| has_room(own, record, self.intake.allowance(own, count)));
        self.urgent |= may_resume || (partition.phase != Phase::Active && partition.in_hand == 0);
    }

    /// Puts a record back in its lane.
    pub(super) fn give_back(&mut self, ticket: Ticket) {
        let Some(partition) = self.partitions.live(ticket.epoch) else { return };
        partition.in_hand -= 1;
        let claimed = self.config.at_most_once();
        if ticket.stage == StageId::First || !claimed {
            let place = partition.window.find(ticket.offset);
            partition.window.set(place, State::Open);
            partition.dirty |= claimed;
            self.commits.dirty |= claimed;
        }
        partition.lanes[ticket.stage as usize].push(ticket.lane, ticket.offset);
        self.stages[ticket.stage as usize].end_job(partition, ticket.lane);
        self.urgent |= partition.phase != Phase::Active || self.commits.waiting;
    }
}
