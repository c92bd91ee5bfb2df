//! A run has three phases: a storm of faults, a calm in which bad records are still bad, and an end in
//! which they are mended and everything has to finish and fall silent.

use std::time::Duration;

use duly_core::Time;

use super::env::{Env, Step};
use super::fact::{Fact, Life};
use super::group::Group;
use super::member::{self, Member};
use super::plan::{Plan, STORM};
use super::store;
use crate::{ms, secs};

/// When no record has finished for this long, none will. It spans a round of probes.
const QUIET: Duration = secs(20);

pub(super) struct World {
    env: Env,
    group: Group,
    lives: Life,
}

impl World {
    pub(super) fn new(plan: Plan, trace: bool) -> Self {
        let mut env = Env::new(plan, trace);
        (0..env.plan.members).for_each(|_| env.within(ms(200), Step::Start));
        if let Some(unrest) = env.plan.unrest {
            env.within(unrest * 2, Step::Disturb);
        }
        env.at(env.plan.calm_at(), Step::Review);
        Self { env, group: Group::default(), lives: 0 }
    }

    /// Returns when the run ended, and after how many steps.
    pub(super) fn run(mut self) -> (Time, u64) {
        while let Some(step) = self.env.advance() {
            self.step(step);
            self.group.coordinate(&mut self.env);
            let stopped = self.group.members.extract_if(.., |_, member| member.stopped);
            for (life, _) in stopped {
                self.env.at(self.env.now, Step::Expire(life));
                self.env.within(secs(1), Step::Start);
            }
        }
        self.env.tell(Fact::Over);
        (self.env.now, self.env.steps)
    }

    fn step(&mut self, step: Step) {
        let (env, group) = (&mut self.env, &mut self.group);
        match step {
            Step::Member(life, step) => {
                if let Some(member) = group.members.get_mut(&life) {
                    member.step(env, step);
                }
            }
            Step::Land(commit) => store::land(env, commit),
            Step::Start => {
                self.lives += 1;
                group.members.insert(self.lives, Member::new(env, self.lives));
            }
            Step::Expire(life) => group.evict(env, life),
            Step::Disturb if env.now < Time::ZERO + STORM => self.disturb(),
            Step::Disturb => {}
            Step::Review => self.review(),
        }
    }

    fn disturb(&mut self) {
        let (env, group) = (&mut self.env, &mut self.group);
        env.within(env.plan.unrest.unwrap() * 2, Step::Disturb);
        let Some((&life, member)) = env.rng.choice(group.members.iter_mut()) else { return };
        match env.rng.u32(..4) {
            0 => {
                env.trace(&("crash", life));
                group.members.remove(&life);
                env.within(ms(300), Step::Expire(life));
                env.within(ms(500), Step::Start);
            }
            1 if !member.zombie => {
                member.zombie = true;
                env.within(ms(500), Step::Member(life, member::Step::Lost));
                group.evict(env, life);
            }
            2 => {
                env.trace(&("stop", life));
                member.stop(env);
            }
            _ => group.wants_rebalance = true,
        }
    }

    fn review(&mut self) {
        let env = &mut self.env;
        let quiet = env.now.since(env.checks.last_finish().max(env.plan.calm_at()));
        if !env.store.has_lag(&env.plan) {
            env.destination.mended = true;
        } else if quiet < QUIET {
            env.at(env.now + secs(1), Step::Review);
        } else {
            let state =
                |partition| self.group.members.get(self.group.owners.get(&partition)?)?.state(partition);
            let states: Vec<_> = (0..env.plan.log.partitions.len()).map(state).collect();
            env.tell(Fact::Settled(&states));
            env.destination.mended = true;
        }
    }
}
