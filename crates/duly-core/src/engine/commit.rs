//! Storing progress. One commit is in flight at a time, since commits can overtake each other.

use std::time::Duration;

use super::Engine;
use crate::{Action, Batch, Commit, CommitResult, Config, Epoch, Job, Position, Progress, Store, Time};

const RETRY_WAIT: Duration = Duration::from_millis(50);

pub(super) struct Commits {
    pub(super) room: usize,
    /// Some partition may be dirty.
    pub(super) dirty: bool,
    /// Something waits for a commit, so the interval does not apply.
    pub(super) forced: bool,
    /// A commit is due, and waits for the writes of its transaction to end.
    pub(super) waiting: bool,
    pub(super) in_flight: Option<Vec<Sent>>,
    next: Time,
    not_before: Time,
    /// The longest text that the store has taken.
    longest: usize,
    /// Flushes are numbered: the last asked for, the last sent and the last stored.
    asked: u64,
    sent: u64,
    flushed: u64,
}

pub(super) struct Sent {
    pub(super) epoch: Epoch,
    /// As the next owner would read it.
    progress: Progress,
    length: usize,
    /// The partition was revoked before this was sent.
    last: bool,
    /// How many of the partition's awaiting lanes it serves.
    lanes: usize,
}

impl Commits {
    pub(super) fn new(room: usize) -> Self {
        let (next, not_before) = (Time::ZERO, Time::ZERO);
        let (dirty, forced, in_flight) = (false, false, None);
        Self {
            room,
            dirty,
            forced,
            waiting: false,
            in_flight,
            next,
            not_before,
            longest: 0,
            asked: 0,
            sent: 0,
            flushed: 0,
        }
    }

    pub(super) fn force(&mut self) {
        (self.dirty, self.forced) = (true, true);
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        let due = if self.forced { self.not_before } else { self.next.max(self.not_before) };
        (self.dirty && self.in_flight.is_none() && !self.waiting).then_some(due)
    }

    pub(super) fn excludes_writes(&self, config: &Config) -> bool {
        config.transactional() && (self.waiting || self.in_flight.is_some())
    }
}

impl<B: Batch> Engine<B> {
    /// Asks for a commit now. It is stored once [`flushed`](Self::flushed) reaches the returned number.
    pub fn flush(&mut self) -> u64 {
        self.commits.force();
        self.commits.asked += 1;
        self.commits.asked
    }

    /// The last flush that is stored, for the partitions that were still owned.
    pub fn flushed(&self) -> u64 {
        self.commits.flushed
    }

    pub(super) fn commit(&mut self, now: Time) {
        let waited = std::mem::take(&mut self.commits.waiting);
        let transactional = self.config.transactional();
        // Nothing is left to store while the partitions are being closed for a rewind.
        self.commits.dirty &= !self.rewinding;
        if self.commits.deadline().is_none_or(|due| now < due) {
            return;
        } else if transactional && self.is_writing() {
            self.commits.waiting = true;
            return;
        } else if waited {
            self.wake_last_stage();
        }
        let commits = &mut self.commits;
        (commits.dirty, commits.forced, commits.sent) = (false, false, commits.asked);
        if let Commit::Every(interval) = self.config.commit {
            commits.next = now + interval;
        }
        let (mut stores, mut sent) = (Vec::new(), Vec::new());
        for partition in self.partitions.iter_mut().filter(|partition| partition.dirty && !partition.lost) {
            partition.dirty = false;
            let (whole, mut position) = partition.progress();
            let written = std::mem::take(&mut partition.written);
            if partition.stored.as_ref() == Some(&whole) && partition.awaiting.is_empty() && !written {
                continue;
            }
            let mut metadata = whole.encode(commits.room);
            let mut progress = Progress::decode(position.next, metadata.as_bytes());
            if let Some(last) = whole.finished.last().filter(|_| progress.finished != whole.finished) {
                if transactional {
                    // Output must not be committed with progress that leaves it out. Better that the
                    // store refuses.
                    metadata = whole.encode(usize::MAX);
                } else if self.config.at_most_once() {
                    // Leaving out a record that has run would repeat it. Better to risk those that wait.
                    position = Position { next: last.end, leader_epoch: None };
                    metadata = Progress::at(last.end).encode(commits.room);
                }
                progress = Progress::decode(position.next, metadata.as_bytes());
            }
            let (epoch, last, lanes) = (partition.epoch, partition.revoked, partition.awaiting.len());
            partition.stored = None;
            sent.push(Sent { epoch, progress, length: metadata.len(), last, lanes });
            stores.push(Store { epoch, position, metadata });
        }
        if stores.is_empty() {
            commits.flushed = commits.sent;
            self.start_claims();
        } else {
            commits.in_flight = Some(sent);
            self.actions.push_back(Action::Commit(stores));
        }
    }

    pub(super) fn committed(&mut self, now: Time, results: &[CommitResult]) {
        let Some(sent) = self.commits.in_flight.take() else { return };
        assert_eq!(sent.len(), results.len(), "a commit has a result for each partition");
        let (commits, mut whole) = (&mut self.commits, true);
        for (sent, result) in sent.into_iter().zip(results) {
            whole &= *result == CommitResult::Stored || !self.config.transactional();
            let Some(partition) = self.partitions.get_mut(sent.epoch) else { continue };
            if *result == CommitResult::Stored {
                commits.longest = commits.longest.max(sent.length);
                partition.committed = Some(sent.progress.next);
                partition.stored = Some(sent.progress);
                if sent.lanes > 0 {
                    partition.awaiting.drain(..sent.lanes).for_each(|lane| partition.lanes[0].unhold(lane));
                    self.stages[0].offer(partition);
                }
                continue;
            }
            if *result == CommitResult::TooLarge {
                let known = if commits.longest < sent.length { commits.longest } else { 0 };
                commits.room = commits.room.min((sent.length / 2).max(known));
            }
            // While a revoke is unanswered this member cannot rejoin, so trying again is futile.
            // An earlier commit may just have been overtaken by the generation that brought the revoke.
            partition.lost |= *result == CommitResult::Fenced && sent.last;
            (partition.dirty, whole) = (true, false);
            commits.force();
            commits.not_before = now + RETRY_WAIT;
        }
        if whole {
            commits.flushed = commits.sent;
        }
        self.start_claims();
        self.urgent = true;
        if self.config.transactional() {
            // Writes get the whole interval, however long the commit kept them out.
            if let Commit::Every(interval) = self.config.commit {
                self.commits.next = now + interval;
            }
            self.wake_last_stage();
            if !whole {
                self.abandon(now);
            }
        }
    }

    pub(super) fn wake_last_stage(&mut self) {
        if let Some(stage) = self.stages.last_mut() {
            stage.wake = true;
        }
    }

    /// Lets the groups start whose records the store has passed. No commit may be in flight.
    fn start_claims(&mut self) {
        let passed = |job: &Job<B>| {
            let stored = self.partitions.get(job.ticket.epoch).and_then(|p| p.stored.as_ref());
            stored.is_some_and(|stored| stored.covers(job.ticket.offset))
        };
        for jobs in self.claiming.extract_if(.., |jobs| jobs.iter().all(passed)) {
            self.claimed.push_back(jobs);
            self.stages[0].wake = true;
        }
    }
}
