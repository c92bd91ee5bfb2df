//! The Kafka client: it fetches ahead into one queue, and delivers some records again.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use duly_core::{Epoch, Event, Offset, Time};

use super::env::Env;
use super::log::Id;
use super::plan::{Flaw, Plan, one_in};
use crate::fetch::{Fetch, Meter};

const PREFETCH: usize = 4;

#[derive(Default)]
pub(super) struct Client {
    /// The partitions that are being fetched.
    cursors: BTreeMap<Epoch, Cursor>,
    queue: VecDeque<(Epoch, Item)>,
}

struct Cursor {
    partition: usize,
    next: Id,
    at_end: bool,
}

enum Item {
    Records(Range<Id>),
    End(Offset),
}

impl Cursor {
    /// When there is something to fetch.
    fn ready_at(&self, plan: &Plan) -> Option<Time> {
        let more = plan.log.ids(self.partition).contains(&self.next);
        if self.at_end { more.then(|| plan.log[self.next].produced) } else { Some(Time::ZERO) }
    }

    fn fetch(&mut self, env: &mut Env) -> Item {
        let (log, most) = (&env.plan.log, env.rng.usize(1..=env.plan.fetch));
        let ids = log.ids(self.partition);
        let count = (self.next..ids.end).take(most).take_while(|id| log[*id].produced <= env.now).count();
        self.at_end = count == 0;
        if self.at_end {
            let end = log.partitions[self.partition].offsets.end;
            let end = if self.next < ids.end { log[self.next].entry.offset } else { end };
            return Item::End(if env.plan.has(Flaw::ClientHidesTheEnd) { 0 } else { end });
        }
        let again = if one_in(&mut env.rng, 8) { env.rng.usize(1..4) } else { 0 };
        let first = self.next.saturating_sub(again).max(ids.start);
        self.next += count;
        Item::Records(first..self.next)
    }
}

impl Client {
    pub(super) fn fetch_from(&mut self, plan: &Plan, epoch: Epoch, partition: usize, next: Offset) {
        self.cursors.insert(epoch, Cursor { partition, next: plan.log.seek(partition, next), at_end: false });
    }

    /// Pausing throws away what was fetched.
    pub(super) fn pause(&mut self, epoch: Epoch) {
        self.cursors.remove(&epoch);
        self.queue.retain(|(known, _)| *known != epoch);
    }

    /// What was fetched is still delivered, under an epoch that has ended.
    pub(super) fn unassign(&mut self, epoch: Epoch) {
        self.cursors.remove(&epoch);
    }

    pub(super) fn ready_at(&self, plan: &Plan) -> Option<Time> {
        let queued = self.queue.front().map(|_| Time::ZERO);
        queued.or_else(|| self.cursors.values().filter_map(|cursor| cursor.ready_at(plan)).min())
    }

    pub(super) fn poll(&mut self, env: &mut Env, meter: &Meter) -> Option<Event<Fetch>> {
        while self.queue.len() < PREFETCH {
            let ready = |cursor: &Cursor| cursor.ready_at(&env.plan).is_some_and(|at| at <= env.now);
            let ready: Vec<_> = self.cursors.iter_mut().filter(|(_, cursor)| ready(cursor)).collect();
            let Some((epoch, cursor)) = env.rng.choice(ready) else { break };
            self.queue.push_back((*epoch, cursor.fetch(env)));
        }
        Some(match self.queue.pop_front()? {
            (epoch, Item::End(next)) => Event::End(epoch, next),
            (epoch, Item::Records(ids)) => {
                Event::Records(epoch, Fetch::new(meter, ids.map(|id| env.plan.log[id].entry)))
            }
        })
    }
}
