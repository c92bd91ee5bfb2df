//! Ending assignments: running records end, progress is stored, and only then does a partition go.
//!
//! Records that wait, for a retry or for a destination, never delay that.

use std::time::Duration;

use super::{Engine, Run};
use crate::partition::{Partition, Phase};
use crate::{Action, Batch, Epoch, Job, Progress, StageId, Time};

/// How long the last commit may take.
const LAST_COMMIT: Duration = Duration::from_secs(5);

impl<B: Batch> Engine<B> {
    pub(super) fn revoke(&mut self, now: Time, epochs: &[Epoch], lost: bool) {
        self.revokes += 1;
        for epoch in epochs {
            if let Some(partition) = self.partitions.get_mut(*epoch) {
                partition.revoked = true;
                partition.lost |= lost;
            }
        }
        self.drain(now + self.config.drain, false);
        if lost && self.config.transactional() {
            self.abandon(now);
        }
    }

    pub(super) fn abandon(&mut self, now: Time) {
        self.partitions.iter_mut().for_each(|partition| partition.lost = true);
        self.rewinding = self.config.transactional();
        self.drain(now, true);
        // No job may count from here on, or its write could land in the next transaction.
        self.settle(now);
    }

    pub(super) fn stop(&mut self, now: Time, drain: Duration) {
        if self.run == Run::Going {
            self.run = Run::Stopping;
        }
        self.drain(now + drain, true);
    }

    fn drain(&mut self, deadline: Time, all: bool) {
        for partition in self.partitions.iter_mut().filter(|partition| all || partition.revoked) {
            partition.phase = match partition.phase {
                Phase::Active => Phase::Draining(deadline),
                Phase::Draining(known) => Phase::Draining(known.min(deadline)),
                closing => closing,
            };
        }
        for job in std::mem::take(&mut self.stages[0].jobs) {
            self.give_back(job.ticket);
        }
        // The sink's batch is not to wait any longer.
        self.wake_last_stage();
        self.cancellations += 1;
        self.urgent = true;
    }

    /// Moves draining partitions on once nothing of theirs can end any more, or time is up.
    pub(super) fn settle(&mut self, now: Time) {
        let overdue = |partition: &Partition<B>| {
            let writing = partition.lanes[self.stages.len() - 1].busy > 0;
            matches!(partition.phase, Phase::Draining(deadline) if writing && deadline <= now)
        };
        // A write that is cut short may be in the transaction, with no progress to describe it.
        if self.config.transactional() && !self.rewinding && self.partitions.iter().any(overdue) {
            return self.abandon(now);
        }
        let sink_paused = self.is_paused(StageId::Second);
        let settled = self.partitions.iter().filter(|partition| {
            let idle = partition.in_hand == 0 && (sink_paused || partition.lanes[1].ready.is_empty());
            matches!(partition.phase, Phase::Draining(deadline) if idle || partition.lost || deadline <= now)
        });
        for epoch in settled.map(|partition| partition.epoch).collect::<Vec<_>>() {
            self.unclaim(epoch);
            let Some(partition) = self.partitions.get_mut(epoch) else { continue };
            // On a stop, the commit may queue behind a join that waits for another member's drain.
            let from = match partition.phase {
                Phase::Draining(deadline) if !partition.revoked && !partition.lost => deadline.max(now),
                _ => now,
            };
            partition.phase = Phase::Closing(from + LAST_COMMIT);
            for stage in &mut self.stages {
                stage.busy -= std::mem::take(&mut partition.lanes[stage.id as usize].busy);
                stage.jobs.retain(|job| job.ticket.epoch != epoch);
                stage.wake = true;
            }
            self.cancellations += u64::from(partition.in_hand > 0);
            self.commits.force();
        }
    }

    /// Takes back a partition's claims that have not started, so that its last commit leaves them out.
    fn unclaim(&mut self, epoch: Epoch) {
        let groups = self.claiming.iter_mut().chain(&mut self.claimed);
        let of_partition = |job: &mut Job<B>| job.ticket.epoch == epoch;
        let jobs: Vec<_> = groups.flat_map(|jobs| jobs.extract_if(.., of_partition)).collect();
        jobs.into_iter().for_each(|job| self.give_back(job.ticket));
        self.claiming.retain(|jobs| !jobs.is_empty());
        self.claimed.retain(|jobs| !jobs.is_empty());
    }

    /// Forgets closing partitions whose last commit has ended, and answers revokes and the stop.
    pub(super) fn close(&mut self, now: Time) {
        self.next_phase = None;
        let active = self.partitions.iter().all(|partition| partition.phase == Phase::Active);
        if active && self.revokes == 0 && self.run != Run::Stopping && !self.rewinding {
            return;
        }
        // Its last commit could not start in time, and no later one may carry its writes.
        let stranded = |partition: &Partition<B>| matches!(partition.phase, Phase::Closing(deadline) if partition.written && deadline <= now);
        if !self.rewinding && self.partitions.iter().any(stranded) {
            self.abandon(now);
        }
        let mut sent: Vec<_> = self.commits.in_flight.iter().flatten().map(|sent| sent.epoch).collect();
        sent.sort_unstable();
        self.partitions.0.retain(|_, partition| {
            let (Phase::Draining(deadline) | Phase::Closing(deadline)) = partition.phase else { return true };
            // Even a lost partition waits for its commit, which must not be sent after a rejoin.
            let sending = sent.binary_search(&partition.epoch).is_ok();
            let pending = sending || (partition.dirty && !partition.lost);
            if partition.takes_reports() || (pending && now < deadline) {
                self.next_phase = Some(self.next_phase.map_or(deadline, |next| next.min(deadline)));
                return true;
            }
            let (progress, _) = partition.progress();
            let same =
                |stored: &Progress| stored.next == progress.next && stored.finished == progress.finished;
            let stored = partition.stored.as_ref().is_some_and(same) && !partition.written;
            self.intake.held -= partition.window.bytes();
            self.actions.push_back(Action::Closed { epoch: partition.epoch, stored });
            false
        });
        if self.rewinding && self.partitions.count() == 0 && self.commits.in_flight.is_none() {
            self.rewinding = false;
            self.actions.push_back(Action::Rewind);
            self.wake_last_stage();
        }
        if !self.partitions.iter().any(|partition| partition.revoked) {
            self.actions.extend(std::iter::repeat_n(Action::Release, std::mem::take(&mut self.revokes)));
        }
        if self.run == Run::Stopping && self.partitions.count() == 0 {
            self.run = Run::Stopped;
            self.actions.push_back(Action::Stopped);
        }
    }
}
