//! The group's coordinator. A partition gets a new owner only in a new generation, once the last one
//! has released it or has been given up.

use std::collections::BTreeMap;

use super::env::Env;
use super::fact::{Fact, Life};
use super::member::Member;

#[derive(Default)]
pub(super) struct Group {
    /// The processes that are running, whether the group knows them or not.
    pub(super) members: BTreeMap<Life, Member>,
    /// By partition. An owner may have crashed unnoticed.
    pub(super) owners: BTreeMap<usize, Life>,
    /// Where each partition goes once all revokes are answered.
    target: Option<Vec<Life>>,
    pub(super) wants_rebalance: bool,
    generation: u64,
}

impl Group {
    pub(super) fn evict(&mut self, env: &mut Env, life: Life) {
        env.tell(Fact::Evicted(life));
        env.store.generations.remove(&life);
        self.owners.retain(|_, owner| *owner != life);
        self.wants_rebalance = true;
    }

    /// Takes a rebalance as far as it can go for now.
    pub(super) fn coordinate(&mut self, env: &mut Env) {
        let joins = |(life, member): (&Life, &Member)| {
            !member.zombie && member.revokes == 0 && !env.store.generations.contains_key(life)
        };
        if self.target.is_none() && (self.wants_rebalance || self.members.iter().any(joins)) {
            self.revoke(env);
        }
        // A member that crashed is waited for until it is given up.
        let answered = |life| self.members.get(life).is_some_and(|member| member.revokes == 0);
        if let Some(target) = self.target.take_if(|_| env.store.generations.keys().all(answered)) {
            self.assign(env, &target);
            // One that was asked for meanwhile must not wait for the next step, which may be far off.
            if self.wants_rebalance {
                self.coordinate(env);
            }
        }
    }

    fn revoke(&mut self, env: &mut Env) {
        let ready = self.members.iter().filter(|(_, member)| !member.zombie && member.revokes == 0);
        let lives: Vec<_> = ready.map(|(life, _)| *life).collect();
        if lives.is_empty() {
            return;
        }
        self.wants_rebalance = false;
        let target: Vec<_> =
            env.plan.log.partitions.iter().map(|_| lives[env.rng.usize(..lives.len())]).collect();
        for life in &lives {
            env.store.generations.entry(*life).or_insert(self.generation);
        }
        // An incremental revoke is the outcome of a generation, and an eager one comes before it.
        let eager = env.plan.eager;
        if !eager {
            self.next_generation(env);
        }
        for life in lives {
            let moves = |partition: usize| eager || target[partition] != life;
            if self.owners.extract_if(.., |partition, owner| *owner == life && moves(*partition)).count() > 0
            {
                self.members.get_mut(&life).unwrap().revoke(env, moves, false);
            }
        }
        self.target = Some(target);
    }

    fn assign(&mut self, env: &mut Env, target: &[Life]) {
        self.next_generation(env);
        for (partition, life) in target.iter().copied().enumerate() {
            if !self.owners.contains_key(&partition) && env.store.generations.contains_key(&life) {
                self.owners.insert(partition, life);
                self.members.get_mut(&life).unwrap().assign(env, partition);
            }
        }
    }

    fn next_generation(&mut self, env: &mut Env) {
        self.generation += 1;
        env.store.generations.values_mut().for_each(|generation| *generation = self.generation);
    }
}
