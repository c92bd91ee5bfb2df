//! The engine's state and its interface to the driver. Each other file here is one of its jobs.

mod commit;
mod dispatch;
mod drain;
mod failure;
mod fill;
mod intake;
mod outcome;

use std::collections::VecDeque;
use std::time::Duration;

use slab::Slab;

use self::commit::Commits;
use self::intake::Intake;
use crate::partition::{Partition, Phase};
use crate::stage::Stage;
use crate::{Action, Assignment, Batch, Config, Epoch, Event, Job, Offset, StageId, Ticket, Time};

/// How often waiting records are copied out of their batches and paused partitions are looked at.
const TIDY_INTERVAL: Duration = Duration::from_millis(100);

/// Decides what runs, what is stored and what is read.
///
/// It has two kinds of caller. The *driver* feeds it with [`assign`](Self::assign) and
/// [`handle`](Self::handle), does what [`poll_action`](Self::poll_action) says, and comes back by
/// [`poll_deadline`](Self::poll_deadline). *Workers* [`take`](Self::take) groups of jobs and report each
/// job with [`finish`](Self::finish) or [`fail`](Self::fail).
///
/// A job or an action is withheld until its precondition has been reported, so no caller has to keep
/// a rule of order across calls.
pub struct Engine<B: Batch> {
    config: Config,
    partitions: Partitions<B>,
    serial: u32,
    stages: Vec<Stage<B>>,
    /// At most once: groups that wait for the commit that covers them.
    claiming: Vec<Vec<Job<B>>>,
    /// At most once: groups that may start.
    claimed: VecDeque<Vec<Job<B>>>,
    intake: Intake,
    commits: Commits,
    actions: VecDeque<Action>,
    /// Something happened that a tick has to look at.
    urgent: bool,
    next_tidy: Option<Time>,
    /// The earliest deadline of a partition that is draining or closing.
    next_phase: Option<Time>,
    /// Revokes that have had no release.
    revokes: usize,
    /// The open transaction is void, and the driver has yet to be told.
    rewinding: bool,
    run: Run,
    cancellations: u64,
    counts: Counts,
    jitter: fastrand::Rng,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Run {
    Going,
    Stopping,
    Stopped,
}

/// What has happened to records since the engine started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Records that have ended, the dead-lettered and skipped ones included.
    pub finished: u64,
    /// Failures after which the record was to run again.
    pub retries: u64,
    /// Records that were dead-lettered.
    pub dead_letters: u64,
    /// Records that were passed without success.
    pub skipped: u64,
    /// Records that deduplication dropped. They are not among the finished.
    pub duplicates: u64,
}

/// Where one partition stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionState {
    /// The lowest offset that is not finished.
    pub next: Offset,
    /// The next offset to read.
    pub read: Offset,
    /// The offset that the store is known to have.
    pub committed: Option<Offset>,
    /// The lowest held record, if all that is read and unfinished waits for held records.
    pub stuck_at: Option<Offset>,
    /// Records that have been fetched have to wait for others, so fetching more would not help.
    pub full: bool,
}

struct Partitions<B: Batch>(Slab<Partition<B>>);

impl<B: Batch> Partitions<B> {
    #[inline]
    fn get(&self, epoch: Epoch) -> Option<&Partition<B>> {
        self.0.get(epoch.slot as usize).filter(|partition| partition.epoch == epoch)
    }

    #[inline]
    fn get_mut(&mut self, epoch: Epoch) -> Option<&mut Partition<B>> {
        self.0.get_mut(epoch.slot as usize).filter(|partition| partition.epoch == epoch)
    }

    /// The partition, if its jobs still count.
    #[inline]
    fn live(&mut self, epoch: Epoch) -> Option<&mut Partition<B>> {
        self.get_mut(epoch).filter(|partition| partition.takes_reports())
    }

    fn iter(&self) -> impl Iterator<Item = &Partition<B>> {
        self.0.iter().map(|(_, partition)| partition)
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut Partition<B>> {
        self.0.iter_mut().map(|(_, partition)| partition)
    }

    fn count(&self) -> usize {
        self.0.len()
    }
}

impl<B: Batch> Engine<B> {
    /// An engine with no partitions.
    pub fn new(config: Config) -> Self {
        let second = config.second.map(|shape| Stage::new(StageId::Second, shape));
        Self {
            partitions: Partitions(Slab::new()),
            serial: 0,
            stages: [Stage::new(StageId::First, config.first)].into_iter().chain(second).collect(),
            claiming: Vec::new(),
            claimed: VecDeque::new(),
            intake: Intake::new(config.budget),
            commits: Commits::new(config.room),
            actions: VecDeque::new(),
            urgent: false,
            next_tidy: None,
            next_phase: None,
            revokes: 0,
            rewinding: false,
            run: Run::Going,
            cancellations: 0,
            counts: Counts::default(),
            jitter: fastrand::Rng::with_seed(config.seed),
            config,
        }
    }

    /// Takes on a partition. An engine that is stopping or rewinding lets it go at once.
    pub fn assign(&mut self, assignment: Assignment) -> Epoch {
        self.serial = self.serial.wrapping_add(1);
        let epoch = Epoch { slot: self.partitions.0.vacant_key() as u32, serial: self.serial };
        if self.run == Run::Going && !self.rewinding {
            self.commits.forced |= !assignment.stored;
            self.commits.dirty |= !assignment.stored;
            self.partitions.0.insert(Partition::new(epoch, assignment, &self.stages));
        } else {
            self.actions.push_back(Action::Closed { epoch, stored: true });
        }
        epoch
    }

    /// Takes in an event.
    pub fn handle(&mut self, now: Time, event: Event<B>) {
        match event {
            Event::Records(epoch, batch) => self.accept(now, epoch, batch),
            Event::End(epoch, next) => self.reach_end(epoch, next),
            Event::Revoke { epochs, lost } => self.revoke(now, &epochs, lost),
            Event::Committed(results) => self.committed(now, &results),
            Event::Abandon => self.abandon(now),
            Event::Stop(drain) => self.stop(now, drain),
            Event::Tick => self.tick(now),
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When the engine next needs a tick. Any call on the engine may bring it forward.
    pub fn poll_deadline(&self) -> Option<Time> {
        if self.urgent || !self.actions.is_empty() {
            return Some(Time::ZERO);
        }
        let stages = self.stages.iter().filter_map(Stage::deadline);
        let others = [self.commits.deadline(), self.intake.deadline(), self.next_tidy, self.next_phase];
        stages.chain(others.into_iter().flatten()).min()
    }

    /// Whether a worker of the stage should be woken. It says so once.
    pub fn poll_wake(&mut self, stage: StageId) -> bool {
        self.stages.get_mut(stage as usize).is_some_and(|stage| std::mem::take(&mut stage.wake))
    }

    /// Whether a job still counts. One that does not should be cut short.
    pub fn is_current(&self, ticket: &Ticket) -> bool {
        self.partitions.get(ticket.epoch).is_some_and(Partition::takes_reports)
    }

    /// A number that changes when a partition begins to drain or its jobs stop counting. Workers
    /// then return the jobs that they have not started, and check those that they have.
    pub fn cancellations(&self) -> u64 {
        self.cancellations
    }

    /// Whether the engine is stopping or has stopped.
    pub fn is_stopping(&self) -> bool {
        self.run != Run::Going
    }

    /// Whether the stage waits for its destination to come back.
    pub fn is_paused(&self, stage: StageId) -> bool {
        self.stages.get(stage as usize).is_some_and(|stage| stage.outage.pause.is_some())
    }

    /// What has happened to records so far.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Counts records that were dropped before they got here.
    pub fn count_duplicates(&mut self, count: u64) {
        self.counts.duplicates += count;
    }

    /// The bytes of records and outputs that are held.
    pub fn held_bytes(&self) -> usize {
        self.intake.held
    }

    /// The partition's lowest unfinished record, if that has been read: its batch and its index there.
    pub fn oldest(&self, epoch: Epoch) -> Option<(&B, usize)> {
        self.partitions.get(epoch)?.window.oldest()
    }

    /// Where a partition stands.
    pub fn state(&self, epoch: Epoch) -> Option<PartitionState> {
        let partition = self.partitions.get(epoch)?;
        let [first, second] = &partition.lanes;
        let held = [first, second].into_iter().flat_map(|lanes| &lanes.troubles).filter(|(_, t)| t.held);
        // A lane of the first stage may wait for the same lane in the second.
        let waits_for_second = |id| second.lanes.contains_key(id) && self.config.lanes_await_commit();
        let stuck = || {
            (partition.in_hand == 0 && partition.phase == Phase::Active && !first.queued && !second.queued)
                && first.all_held(waits_for_second)
                && second.all_held(|_| false)
        };
        Some(PartitionState {
            next: partition.window.lowest(),
            read: partition.window.read().next,
            committed: partition.committed,
            stuck_at: held.map(|(offset, _)| *offset).min().filter(|_| stuck()),
            full: partition.paused.is_some() || partition.window.fresh().is_some() || self.intake.is_full(),
        })
    }

    fn tick(&mut self, now: Time) {
        self.urgent = false;
        self.fire_timers(now);
        if self.next_tidy.is_some_and(|at| at <= now) {
            self.tidy(now);
        }
        self.pace_reading(now);
        self.settle(now);
        self.commit(now);
        self.close(now);
    }

    fn fire_timers(&mut self, now: Time) {
        for stage in &mut self.stages {
            stage.wake |= stage.retry_at.take_if(|at| *at <= now).is_some();
            while let Some(timer) = stage.timers.peek().map(|timer| timer.0).filter(|timer| timer.at <= now) {
                stage.timers.pop();
                if let Some(partition) = self.partitions.live(timer.epoch) {
                    partition.lanes[stage.id as usize].unhold(timer.lane);
                    stage.offer(partition);
                }
            }
        }
    }

    fn tidy(&mut self, now: Time) {
        for partition in self.partitions.iter_mut() {
            let before = partition.window.bytes();
            partition.window.compact();
            partition.paces.retain(|_, pace| !pace.has_lapsed(now));
            self.intake.held = self.intake.held + partition.window.bytes() - before;
            // Other partitions may have freed the memory that its outputs were waiting for.
            if partition.window.bytes() != before || partition.window.output_bytes() > 0 {
                self.stages[0].offer(partition);
            }
        }
        let sum = |of: &dyn Fn(&Partition<B>) -> usize| self.partitions.iter().map(of).sum::<usize>();
        debug_assert_eq!(self.intake.held, sum(&|partition| partition.window.bytes()), "bytes leaked");
        for (index, stage) in self.stages.iter().enumerate() {
            debug_assert_eq!(stage.busy, sum(&|partition| partition.lanes[index].busy), "concurrency leaked");
        }
        self.next_tidy = (self.intake.held > 0).then_some(now + TIDY_INTERVAL);
    }
}
