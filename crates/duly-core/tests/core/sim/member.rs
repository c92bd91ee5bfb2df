//! One process: an engine and its driver.
//!
//! The driver ticks only after an event or at the engine's deadline, and workers ask only when woken
//! or done. So a wake-up that the engine forgets is a stall, not a delay.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{
    Action, CommitResult, Config, Engine, Epoch, Event, PartitionState, Progress, StageId, Time,
};

use super::client::Client;
use super::env::{self, Env};
use super::fact::{Fact, Life, Run, Tenure};
use super::plan::{Flaw, up_to};
use super::store::{self, Part};
use super::worker::Workers;
use crate::fetch::{Fetch, Meter};
use crate::ms;

#[derive(Debug)]
pub(super) enum Step {
    Tick,
    Read,
    Committed(Vec<CommitResult>),
    /// The process learns that the group has given it up.
    Lost,
    /// Progress has been read back after a rewind.
    Claimed,
    Take(StageId),
    /// Workers notice that the engine's count of cancellations has changed.
    Cancel,
    TaskEnds(u64),
}

/// What the driver shares with the workers.
pub(super) struct Shared {
    pub(super) life: Life,
    pub(super) engine: Engine<Fetch>,
    pub(super) meter: Meter,
    /// Ended ones too, since their jobs may still run.
    pub(super) tenures: BTreeMap<Epoch, Tenure>,
    /// The open transaction.
    pub(super) writes: Vec<Run>,
    pub(super) aborts: u64,
}

pub(super) struct Member {
    shared: Shared,
    client: Client,
    workers: Workers,
    /// The partitions that the engine has, and whether each is draining.
    owned: BTreeMap<Epoch, bool>,
    /// The partitions that the group has given it, which a rewind assigns anew.
    granted: BTreeSet<usize>,
    tick_at: Option<Time>,
    read_at: Option<Time>,
    /// Revokes that have had no release.
    pub(super) revokes: usize,
    /// It does not know yet that the group has given it up.
    pub(super) zombie: bool,
    pub(super) stopped: bool,
}

impl Member {
    pub(super) fn new(env: &mut Env, life: Life) -> Self {
        let mut config = Config { seed: env.rng.u64(..), ..env.plan.config.clone() };
        config.spacing.take_if(|_| env.plan.has(Flaw::EngineHasNoRate));
        let engine = Engine::new(config);
        Self {
            shared: Shared {
                life,
                engine,
                meter: Meter::default(),
                tenures: BTreeMap::new(),
                writes: Vec::new(),
                aborts: 0,
            },
            client: Client::default(),
            workers: Workers::default(),
            owned: BTreeMap::new(),
            granted: BTreeSet::new(),
            tick_at: None,
            read_at: None,
            revokes: 0,
            zombie: false,
            stopped: false,
        }
    }

    pub(super) fn assign(&mut self, env: &mut Env, partition: usize) {
        self.granted.insert(partition);
        self.claim(env, partition);
        self.tick(env);
        self.rearm(env);
    }

    fn claim(&mut self, env: &mut Env, partition: usize) {
        env.tenures += 1;
        let tenure = Tenure { number: env.tenures, life: self.shared.life, partition };
        let assignment = env.store.assignment(&env.plan, tenure.partition);
        let next = assignment.progress.next();
        env.tell(Fact::Assigned(tenure, &assignment.progress));
        let epoch = self.shared.engine.assign(assignment);
        self.shared.tenures.insert(epoch, tenure);
        self.owned.insert(epoch, false);
        self.client.fetch_from(&env.plan, epoch, tenure.partition, next);
    }

    pub(super) fn revoke(&mut self, env: &mut Env, which: impl Fn(usize) -> bool, lost: bool) {
        self.granted.retain(|partition| !which(*partition));
        let epochs = self.drain(env, which);
        self.revokes += 1;
        self.handle(env, Event::Revoke { epochs, lost });
        self.rearm(env);
    }

    pub(super) fn stop(&mut self, env: &mut Env) {
        self.handle(env, Event::Stop(env.plan.config.drain));
        self.rearm(env);
    }

    pub(super) fn state(&self, partition: usize) -> Option<PartitionState> {
        let epoch = self.owned.keys().find(|epoch| self.shared.tenures[epoch].partition == partition)?;
        self.shared.engine.state(*epoch)
    }

    pub(super) fn step(&mut self, env: &mut Env, step: Step) {
        match step {
            // A timer that was since set to another time does not fire.
            Step::Tick if self.tick_at.take_if(|at| *at == env.now).is_none() => return,
            Step::Read if self.read_at.take_if(|at| *at == env.now).is_none() => return,
            Step::Tick if self.deadline(env).is_some_and(|at| at <= env.now) => self.tick(env),
            Step::Read if self.shared.engine.wants_records() => {
                if let Some(event) = self.client.poll(env, &self.shared.meter) {
                    self.handle(env, event);
                }
            }
            Step::Tick | Step::Read => {}
            Step::Committed(results) => {
                env.trace(&(self.shared.life, &results));
                self.handle(env, Event::Committed(results));
            }
            Step::Lost => {
                self.zombie = false;
                self.revoke(env, |_| true, true);
            }
            Step::Claimed if self.shared.engine.is_stopping() => {}
            Step::Claimed => {
                let unclaimed =
                    self.granted.iter().copied().filter(|partition| self.state(*partition).is_none());
                unclaimed.collect::<Vec<_>>().into_iter().for_each(|partition| self.claim(env, partition));
                self.tick(env);
            }
            Step::Take(stage) => self.workers.take(env, &mut self.shared, stage),
            Step::Cancel => self.workers.cancel(env, &mut self.shared),
            Step::TaskEnds(task) => self.workers.end(env, &mut self.shared, task),
        }
        self.rearm(env);
    }

    fn handle(&mut self, env: &mut Env, event: Event<Fetch>) {
        self.shared.engine.handle(env.now, event);
        self.tick(env);
    }

    fn tick(&mut self, env: &mut Env) {
        self.note_stop(env);
        self.shared.engine.handle(env.now, Event::Tick);
        while let Some(action) = self.shared.engine.poll_action() {
            env.trace(&(self.shared.life, &action));
            self.act(env, action);
        }
    }

    /// A failure can stop the engine from within.
    fn note_stop(&mut self, env: &mut Env) {
        if self.shared.engine.is_stopping() {
            self.drain(env, |_| true);
        }
    }

    fn drain(&mut self, env: &mut Env, which: impl Fn(usize) -> bool) -> Vec<Epoch> {
        let mut epochs = Vec::new();
        for (epoch, draining) in &mut self.owned {
            let tenure = self.shared.tenures[epoch];
            if which(tenure.partition) {
                epochs.push(*epoch);
                if !std::mem::replace(draining, true) {
                    env.tell(Fact::Draining(tenure));
                }
            }
        }
        epochs
    }

    fn act(&mut self, env: &mut Env, action: Action) {
        let tenures = &self.shared.tenures;
        match action {
            Action::Commit(stores) => {
                let part = |store: duly_core::Store| Part {
                    tenure: tenures[&store.epoch],
                    next: store.position.next,
                    metadata: store.metadata,
                };
                let parts: Vec<_> = stores.into_iter().map(part).collect();
                let read = |part: &Part| (part.tenure, Progress::decode(part.next, part.metadata.as_bytes()));
                env.tell(Fact::Sent(&parts.iter().map(read).collect::<Vec<_>>()));
                store::send(env, self.shared.life, parts, std::mem::take(&mut self.shared.writes));
            }
            Action::Pause(epoch) => self.client.pause(epoch),
            Action::Resume(..) if env.plan.has(Flaw::ClientNeverResumes) => {}
            Action::Resume(epoch, position) => {
                self.client.fetch_from(&env.plan, epoch, tenures[&epoch].partition, position.next);
            }
            Action::Closed { epoch, stored } => {
                // A rewind ends partitions that nobody has asked for.
                if self.owned.remove(&epoch) == Some(false) && env.plan.is_transactional() {
                    env.tell(Fact::Draining(tenures[&epoch]));
                }
                self.client.unassign(epoch);
                env.tell(Fact::Closed { tenure: tenures[&epoch], stored });
            }
            Action::Rewind => {
                assert!(env.plan.is_transactional() && self.owned.is_empty(), "a rewind came out of turn");
                self.shared.writes.retain(|_| env.plan.has(Flaw::SinkNeverAborts));
                self.shared.aborts += 1;
                env.store.settle(self.shared.life, env.steps);
                env.within(ms(200), env::Step::Member(self.shared.life, Step::Claimed));
            }
            Action::Release => {
                let early =
                    !self.shared.engine.is_stopping() && self.owned.values().any(|draining| *draining);
                assert!(!early, "a revoke was answered before its partitions closed");
                self.revokes -= 1;
            }
            Action::Stopped => {
                assert!(self.owned.is_empty(), "the engine stopped with partitions in hand");
                self.stopped = true;
            }
        }
    }

    fn deadline(&self, env: &Env) -> Option<Time> {
        if env.plan.has(Flaw::DriverSpins) { Some(env.now) } else { self.shared.engine.poll_deadline() }
    }

    /// Sets timers and wakes workers, as the engine now asks.
    fn rearm(&mut self, env: &mut Env) {
        self.note_stop(env);
        let (life, deadline) = (self.shared.life, self.deadline(env));
        let readable = self.client.ready_at(&env.plan).filter(|_| self.shared.engine.wants_records());
        let timers = [(&mut self.tick_at, deadline, Step::Tick), (&mut self.read_at, readable, Step::Read)];
        for (timer, due, step) in timers {
            let Some(due) = due.map(|due| due.max(env.now)) else { continue };
            // Timers fire a little late, which lets other steps get in between.
            if timer.is_none_or(|at| due + ms(1) < at) {
                let at = *timer.insert(due + up_to(&mut env.rng, ms(1)));
                env.at(at, env::Step::Member(life, step));
            }
        }
        self.workers.wake(env, &mut self.shared);
        let (held, alive) = (self.shared.engine.held_bytes(), self.shared.meter.bytes());
        env.tell(Fact::Stepped {
            life,
            held,
            alive,
            partitions: self.owned.len(),
            idle: self.workers.idle(),
        });
    }
}
