//! What all parts of the world share: the clock, chance, the servers and the checkers.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use duly_core::Time;
use fastrand::Rng;

use super::checks::Checks;
use super::destination::Destination;
use super::fact::{Fact, Life};
use super::member;
use super::plan::{Plan, up_to};
use super::store::{Commit, Store};

#[derive(Debug)]
pub(super) enum Step {
    Member(Life, member::Step),
    /// A commit reaches the store.
    Land(Commit),
    Start,
    /// The group notices that a process is gone.
    Expire(Life),
    Disturb,
    /// Looks at whether the run has reached its next phase.
    Review,
}

pub(super) struct Env {
    pub(super) plan: Rc<Plan>,
    pub(super) now: Time,
    pub(super) rng: Rng,
    pub(super) store: Store,
    pub(super) destination: Destination,
    pub(super) checks: Checks,
    agenda: BTreeMap<(Time, u64), Step>,
    pub(super) steps: u64,
    pub(super) tenures: usize,
    trace: bool,
}

impl Env {
    pub(super) fn new(plan: Plan, trace: bool) -> Self {
        if trace {
            println!("{plan:?}");
        }
        let plan = Rc::new(plan);
        Self {
            now: Time::ZERO,
            rng: Rng::with_seed(plan.config.seed),
            store: Store::new(&plan),
            destination: Destination::new(&plan),
            checks: Checks::new(plan.clone()),
            agenda: BTreeMap::new(),
            steps: 0,
            tenures: 0,
            trace,
            plan,
        }
    }

    pub(super) fn at(&mut self, time: Time, step: Step) {
        self.steps += 1;
        self.agenda.insert((time.max(self.now), self.steps), step);
    }

    /// Schedules a step at some point within this time.
    pub(super) fn within(&mut self, most: Duration, step: Step) {
        let time = self.now + up_to(&mut self.rng, most);
        self.at(time, step);
    }

    /// Moves the clock on to the next step.
    pub(super) fn advance(&mut self) -> Option<Step> {
        let ((time, _), step) = self.agenda.pop_first()?;
        self.now = time;
        Some(step)
    }

    pub(super) fn tell(&mut self, fact: Fact) {
        if !matches!(fact, Fact::Stepped { .. }) {
            self.trace(&fact);
        }
        self.checks.see(self.now, fact);
    }

    pub(super) fn trace(&self, what: &impl std::fmt::Debug) {
        if self.trace {
            println!("{:.4} {what:?}", self.now.since(Time::ZERO).as_secs_f64());
        }
    }
}
