//! What a seed decides before the run. Each fault is off in many plans, so that none hides another.

use std::ops::Range;
use std::time::Duration;

use duly_core::{Commit, Config, Guarantee, Kind, OnFailure, Order, Retry, Shape, StageId, Storage, Time};
use fastrand::Rng;

use super::log::{Id, Log};
use crate::{ms, secs};

/// No record is produced and no fault begins after this.
pub(super) const STORM: Duration = secs(4);
pub(super) const AMPLE_BUDGET: usize = 24 << 20;
pub(super) const AMPLE_ROOM: usize = 4000;
/// Longer than all the work of a run takes.
pub(super) const AMPLE_DRAIN: Duration = secs(60);

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) config: Config,
    pub(super) log: Log,
    pub(super) members: usize,
    pub(super) eager: bool,
    /// The most text that the store takes, which may be less than the engine was told.
    pub(super) metadata_limit: usize,
    /// The most records in a fetch.
    pub(super) fetch: usize,
    /// The most batches that a stage has in hand.
    pub(super) slots: usize,
    /// The mean time between crashes, stops, evictions and rebalances.
    pub(super) unrest: Option<Duration>,
    pub(super) commit_faults: bool,
    pub(super) store_down: Option<Range<Time>>,
    pub(super) outage: Option<Outage>,
    pub(super) flaw: Option<Flaw>,
}

/// Every job that starts in the stage during this time fails in this way.
#[derive(Debug)]
pub(super) struct Outage {
    pub(super) stage: StageId,
    pub(super) during: Range<Time>,
    pub(super) kind: Kind,
}

/// A deliberate mistake in the world, to show that a checker can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    StoreRunsAhead,
    StoreDropsMetadata,
    StoreDoesNotFence,
    ClientHidesTheEnd,
    ClientNeverResumes,
    DriverSpins,
    WorkerIgnoresLanes,
    WorkerKeepsBatches,
    WorkerBlamesRecords,
    EngineHasNoRate,
    SinkNeverAborts,
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub(super) fn one_in(rng: &mut Rng, times: u32) -> bool {
    rng.u32(..times) == 0
}

pub(super) fn up_to(rng: &mut Rng, most: Duration) -> Duration {
    most.mul_f64(rng.f64())
}

impl Plan {
    pub(super) fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let config = config(rng);
        let stages = if config.second.is_some() { 2 } else { 1 };
        let stages = &[StageId::First, StageId::Second][..stages];
        Self {
            log: Log::new(rng, &config, stages),
            members: rng.usize(1..=3),
            eager: rng.bool(),
            metadata_limit: if config.storage == Storage::Apart && one_in(rng, 8) {
                pick(rng, &[0, 14, 20, 60])
            } else {
                AMPLE_ROOM
            },
            fetch: pick(rng, &[1, 5, 40]),
            slots: rng.usize(1..=3),
            unrest: pick(rng, &[None, Some(ms(150)), Some(ms(400)), Some(secs(1))]),
            commit_faults: rng.bool(),
            store_down: one_in(rng, 8).then(|| period(rng, secs(8))),
            outage: one_in(rng, 3).then(|| Outage {
                stage: pick(rng, stages),
                during: period(rng, secs(10)),
                kind: pick(rng, &[Kind::Unavailable, Kind::Transient]),
            }),
            flaw: None,
            config,
        }
    }

    pub(super) fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    pub(super) fn at_most_once(&self) -> bool {
        self.config.guarantee == Guarantee::AtMostOnce
    }

    pub(super) fn is_transactional(&self) -> bool {
        self.config.storage != Storage::Apart
    }

    /// Whether the engine knows from the start what the store takes. If it has to find out, it may
    /// have finished more by then than it can describe.
    pub(super) fn room_is_known(&self) -> bool {
        self.config.room <= self.metadata_limit
    }

    pub(super) fn shape(&self, stage: StageId) -> Shape {
        if stage == StageId::First { self.config.first } else { self.config.second.unwrap() }
    }

    pub(super) fn last_stage(&self) -> StageId {
        if self.config.second.is_some() { StageId::Second } else { StageId::First }
    }

    /// The records before this one in its lane, nearest first.
    pub(super) fn before(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(self.log[id].previous, |id| self.log[*id].previous)
    }

    /// When the last fault has ended.
    pub(super) fn calm_at(&self) -> Time {
        let periods = self.store_down.iter().chain(self.outage.iter().map(|outage| &outage.during));
        periods.map(|period| period.end).fold(Time::ZERO + STORM, Time::max)
    }
}

fn period(rng: &mut Rng, longest: Duration) -> Range<Time> {
    let start = Time::ZERO + up_to(rng, STORM / 2);
    start..start + up_to(rng, longest)
}

fn config(rng: &mut Rng) -> Config {
    use OnFailure::{DeadLetter, Hold, Skip, Stop};
    let mut config = Config {
        guarantee: if one_in(rng, 4) { Guarantee::AtMostOnce } else { Guarantee::AtLeastOnce },
        order: pick(rng, &[Order::Partition, Order::Key, Order::Key, Order::None]),
        commit: pick(rng, &[Commit::Each, Commit::Every(ms(100)), Commit::Every(secs(1))]),
        first: shape(rng),
        second: rng.bool().then(|| shape(rng)),
        budget: pick(rng, &[8 << 10, 32 << 10, AMPLE_BUDGET, AMPLE_BUDGET]),
        room: if one_in(rng, 4) { pick(rng, &[0, 52, 56, 70]) } else { AMPLE_ROOM },
        drain: pick(rng, &[ms(30), AMPLE_DRAIN, AMPLE_DRAIN]),
        retry: Retry::attempts(pick(rng, &[1, 2, 3, 6])).backoff(ms(50)).max_backoff(ms(800)),
        on_failure: pick(rng, &[Hold, Hold, DeadLetter, DeadLetter, DeadLetter, Skip, Stop]),
        stop_after: pick(rng, &[2, 1000, 1000]),
        spacing: one_in(rng, 6).then(|| pick(rng, &[ms(1), ms(20)])),
        key_spacing: one_in(rng, 6).then(|| pick(rng, &[ms(2), ms(40)])),
        seed: rng.u64(..),
        storage: pick(
            rng,
            &[Storage::Apart, Storage::Apart, Storage::Transaction, Storage::TransactionOfOffsets],
        ),
    };
    let in_step = config.commit == Commit::Each || config.guarantee == Guarantee::AtMostOnce;
    if config.storage == Storage::TransactionOfOffsets && (in_step || config.second.is_none()) {
        config.order = Order::Partition;
    }
    config
}

fn shape(rng: &mut Rng) -> Shape {
    if one_in(rng, 3) {
        let size = pick(rng, &[1, 4, 30]);
        Shape::Batches { size, depth: pick(rng, &[1, 3, size]), wait: pick(rng, &[ms(0), ms(40)]) }
    } else {
        Shape::Records { concurrency: pick(rng, &[1, 2, 5, 32]) }
    }
}
