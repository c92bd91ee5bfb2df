//! The group's offsets, and the unreliable way to them.

use std::collections::BTreeMap;

use duly_core::{Assignment, CommitResult, Offset, Progress, Storage};

use super::env::{Env, Step};
use super::fact::{Fact, Life, Run, Tenure};
use super::member;
use super::plan::{Flaw, Plan, one_in};
use crate::ms;

#[derive(Debug)]
pub(super) struct Commit {
    life: Life,
    generation: Option<u64>,
    number: u64,
    parts: Vec<Part>,
    /// What its transaction holds.
    writes: Vec<Run>,
    /// Otherwise the sender was told that the outcome is unknown.
    answered: bool,
}

#[derive(Debug)]
pub(super) struct Part {
    pub(super) tenure: Tenure,
    pub(super) next: Offset,
    pub(super) metadata: String,
}

pub(super) struct Store {
    /// The generation that each member of the group is in.
    pub(super) generations: BTreeMap<Life, u64>,
    offsets: Vec<Option<Progress>>,
    /// A member's requests arrive in order or not at all.
    newest: BTreeMap<Life, u64>,
}

impl Store {
    pub(super) fn new(plan: &Plan) -> Self {
        let offsets = vec![None; plan.log.partitions.len()];
        Self { generations: BTreeMap::new(), offsets, newest: BTreeMap::new() }
    }

    pub(super) fn assignment(&self, plan: &Plan, partition: usize) -> Assignment {
        let stored = self.offsets[partition].clone();
        let skipped = plan.log.ids(partition).filter(|id| plan.log[*id].skip);
        Assignment {
            stored: stored.is_some(),
            progress: stored.unwrap_or(Progress::at(plan.log.partitions[partition].offsets.start)),
            leader_epoch: None,
            skip: skipped.map(|id| plan.log[id].entry.offset).collect(),
        }
    }

    /// Refuses whatever the process has sent so far, as a claim does.
    pub(super) fn settle(&mut self, life: Life, now: u64) {
        self.newest.insert(life, now);
    }

    pub(super) fn has_lag(&self, plan: &Plan) -> bool {
        let mut partitions = self.offsets.iter().zip(&plan.log.partitions);
        partitions.any(|(stored, log)| stored.as_ref().is_none_or(|stored| stored.next() < log.offsets.end))
    }
}

/// Sends a commit, which may be slow, be lost, or land after its sender has given up on it.
pub(super) fn send(env: &mut Env, life: Life, parts: Vec<Part>, writes: Vec<Run>) {
    let down = env.plan.store_down.as_ref().is_some_and(|down| down.contains(&env.now));
    let faulty = env.plan.commit_faults && env.now < env.plan.calm_at();
    let answered = !(down || faulty && one_in(&mut env.rng, 6));
    if !answered {
        let results = vec![CommitResult::Unconfirmed; parts.len()];
        env.within(ms(100), Step::Member(life, member::Step::Committed(results)));
    }
    if answered || (!down && env.rng.bool()) {
        let slow = !answered || (faulty && one_in(&mut env.rng, 6));
        let generation = env.store.generations.get(&life).copied();
        let commit = Commit { life, generation, number: env.steps, parts, writes, answered };
        env.within(if slow { ms(300) } else { ms(4) }, Step::Land(commit));
    }
}

pub(super) fn land(env: &mut Env, commit: Commit) {
    let newest = env.store.newest.entry(commit.life).or_default();
    if commit.number < *newest {
        return;
    }
    *newest = commit.number;
    let current = env.store.generations.get(&commit.life).is_some_and(|now| Some(*now) == commit.generation);
    let fenced = !current && !env.plan.has(Flaw::StoreDoesNotFence);
    let result = |part| if fenced { CommitResult::Fenced } else { write(env, part) };
    let results = commit.parts.into_iter().map(result).collect();
    if !fenced && env.plan.is_transactional() {
        env.tell(Fact::Landed(&commit.writes));
    }
    if commit.answered {
        env.within(ms(4), Step::Member(commit.life, member::Step::Committed(results)));
    }
}

fn write(env: &mut Env, mut part: Part) -> CommitResult {
    if env.plan.config.storage == Storage::TransactionOfOffsets {
        part.metadata.clear();
    } else if part.metadata.len() > env.plan.metadata_limit {
        return CommitResult::TooLarge;
    }
    match env.plan.flaw {
        Some(Flaw::StoreRunsAhead) => part.next += 1,
        Some(Flaw::StoreDropsMetadata) => part.metadata.clear(),
        _ => {}
    }
    let progress = Progress::decode(part.next, part.metadata.as_bytes());
    env.tell(Fact::Stored(part.tenure, &progress));
    env.store.offsets[part.tenure.partition] = Some(progress);
    CommitResult::Stored
}
