//! Handing out groups of jobs: which partitions get to offer, and when a group goes out.

use super::fill::{Fill, Filled};
use super::{Engine, Run};
use crate::partition::Phase;
use crate::window::State;
use crate::{Batch, Commit, Job, Shape, StageId, Time, Want};

impl<B: Batch> Engine<B> {
    /// Puts the next group of the stage into `jobs`, which must be empty. If there is none,
    /// [`poll_wake`](Self::poll_wake) says when to ask again.
    pub fn take(&mut self, now: Time, stage: StageId, want: Want, jobs: &mut Vec<Job<B>>) {
        assert!(jobs.is_empty(), "the last group is still in hand");
        if self.commits.excludes_writes(&self.config) && stage as usize + 1 == self.stages.len() {
            self.stages[stage as usize].wake = false;
            return;
        }
        if stage == StageId::Second || !self.config.at_most_once() {
            return self.form(now, stage, want, jobs);
        }
        // Only what this caller could start at once is claimed, since a crash loses it.
        let batches = matches!(self.config.first, Shape::Batches { .. });
        if let Some(claimed) = self.claimed.pop_front() {
            *jobs = claimed;
            if !batches && jobs.len() > want.jobs {
                self.claimed.push_front(jobs.split_off(want.jobs));
            }
            self.stages[0].wake = true;
            return;
        }
        let pending: usize = self.claiming.iter().map(Vec::len).sum();
        if pending < if batches { 1 } else { want.jobs } {
            self.form(now, stage, Want { jobs: want.jobs - pending, ..want }, jobs);
            self.claim(std::mem::take(jobs));
        }
        self.stages[0].wake = false;
    }

    /// Whether the last stage has handed out jobs that have had no report.
    pub(super) fn is_writing(&self) -> bool {
        if let Some(second) = self.stages.get(1) {
            return second.busy > second.jobs.iter().filter(|job| !job.follows).count();
        }
        let live = self.partitions.iter().filter(|partition| partition.takes_reports());
        let kept = self.claiming.iter().chain(&self.claimed).chain([&self.stages[0].jobs]).map(Vec::len);
        live.map(|partition| partition.in_hand).sum::<usize>() > kept.sum()
    }

    fn claim(&mut self, jobs: Vec<Job<B>>) {
        for job in &jobs {
            if let Some(partition) = self.partitions.live(job.ticket.epoch) {
                let place = partition.window.find(job.ticket.offset);
                partition.window.set(place, State::Claimed);
                partition.dirty = true;
            }
        }
        if !jobs.is_empty() {
            self.claiming.push(jobs);
            self.commits.force();
        }
    }

    fn form(&mut self, now: Time, id: StageId, want: Want, jobs: &mut Vec<Job<B>>) {
        let stage = &mut self.stages[id as usize];
        (stage.wake, stage.sated) = (false, false);
        let next_probe = stage.outage.pause.as_ref().map(|pause| pause.next_probe);
        if let Some(next_probe) = next_probe.filter(|next_probe| now < *next_probe) {
            return stage.retry_at(next_probe);
        }
        let one_by_one = self.config.commit == Commit::Each || self.config.at_most_once();
        let (limit, depth, wait) = match stage.shape {
            // A probe is one record, or one that is always unavailable could spoil them all.
            _ if next_probe.is_some() => (1, 1, Default::default()),
            Shape::Batches { size, depth, wait } => (size, depth, wait),
            Shape::Records { .. } if one_by_one => (want.jobs, 1, Default::default()),
            Shape::Records { .. } => (want.jobs, want.depth, Default::default()),
        };
        if stage.jobs.is_empty() {
            stage.group += 1;
            (stage.limit, stage.due) = (limit, now + wait);
        }
        // A partition first gets only its share of the concurrency, so a slow one cannot take it all.
        let share = stage.concurrency().div_ceil(stage.queue.len().max(1));
        let filled = self.fill(now, id, depth, share) || self.fill(now, id, depth, usize::MAX);

        let stage = &mut self.stages[id as usize];
        stage.sated = filled && next_probe.is_none();
        if stage.jobs.is_empty() {
            return;
        }
        let draining = self.revokes > 0 || self.run != Run::Going;
        if stage.jobs.len() < stage.limit && now < stage.due && !draining {
            return stage.retry_at(stage.due);
        }
        std::mem::swap(jobs, &mut stage.jobs);
        stage.outage.probe(now, &self.config.retry);
        stage.wake = filled && !stage.queue.is_empty() && stage.busy < stage.concurrency();
    }

    /// Lets each queued partition add to the group once. Returns whether no more can be added.
    fn fill(&mut self, now: Time, id: StageId, depth: usize, share: usize) -> bool {
        let stage = &mut self.stages[id as usize];
        let count = self.partitions.count();
        for _ in 0..stage.queue.len() {
            if stage.jobs.len() >= stage.limit || stage.busy >= stage.concurrency() {
                return true;
            }
            let Some(epoch) = stage.queue.pop_front() else { break };
            let Some(partition) = self.partitions.live(epoch) else { continue };
            let window = &partition.window;
            let (fresh, allowance) = (window.fresh_bytes(), self.intake.allowance(window.bytes(), count));
            let admits_fresh = id == StageId::First && window.output_bytes() <= allowance / 2;
            // Outputs that are being put back in order wait for a record in a lane, which must still run.
            let may_start = partition.phase == Phase::Active && (admits_fresh || self.config.resequences());
            let before = stage.jobs.len();
            let filled = if id == StageId::Second || may_start {
                let (config, room) = (&self.config, self.commits.room);
                Fill { now, config, room, depth, share, admits_fresh, stage, partition }.run()
            } else {
                Filled::Exhausted
            };
            self.urgent |= self.intake.consume(fresh - partition.window.fresh_bytes());
            match filled {
                Filled::Exhausted => partition.lanes[id as usize].queued = false,
                Filled::Capped => stage.queue.push_back(epoch),
                // What did not fit leads the next group.
                Filled::Closed => {
                    stage.queue.push_front(epoch);
                    return true;
                }
                Filled::Paced(until) => {
                    // A partition keeps its turn until it has started something.
                    let turn = if stage.jobs.len() == before { 0 } else { stage.queue.len() };
                    stage.queue.insert(turn, epoch);
                    stage.retry_at(until);
                    return false;
                }
            }
        }
        stage.jobs.len() >= stage.limit
    }
}
