//! The facts so far, added up for the checkers. It judges nothing.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Progress, StageId, Time};

use crate::sim::fact::{End, Fact, Life, Tenure};
use crate::sim::log::Id;
use crate::sim::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// An earlier owner's progress covered it, or the operator asked to pass it.
    Excused,
    Waiting,
    Running,
    Passed,
}

/// What one tenure has done.
pub(super) struct Account {
    /// By record and stage.
    status: Vec<[Status; 2]>,
    /// The group has given its process up.
    pub(super) evicted: bool,
    pub(super) draining_since: Option<Time>,
    pub(super) closed: bool,
    /// Runs that ended after they had stopped counting.
    pub(super) cut: usize,
}

pub(super) struct Ledger {
    pub(super) now: Time,
    pub(super) accounts: BTreeMap<Tenure, Account>,
    /// By partition.
    pub(super) stored: Vec<Progress>,
    /// By record, in any tenure.
    pub(super) started: Vec<bool>,
    pub(super) finished: Vec<bool>,
    /// When a record last finished for the first time.
    pub(super) last_finish: Time,
    pub(super) last_halt: Time,
    /// The processes whose sink has ever failed.
    pub(super) sink_failed: BTreeSet<Life>,
    pub(super) settled_at: Option<Time>,
}

impl Ledger {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            now: Time::ZERO,
            accounts: BTreeMap::new(),
            stored: vec![Progress::at(-1); plan.log.partitions.len()],
            started: vec![false; plan.log.records.len()],
            finished: vec![false; plan.log.records.len()],
            last_finish: Time::ZERO,
            last_halt: Time::ZERO,
            sink_failed: BTreeSet::new(),
            settled_at: None,
        }
    }

    pub(super) fn status(&self, tenure: Tenure, id: Id, stage: StageId) -> Status {
        self.accounts[&tenure].status[id][stage as usize]
    }

    pub(super) fn is_stored(&self, plan: &Plan, id: Id) -> bool {
        self.stored[plan.log[id].partition].covers(plan.log[id].entry.offset)
    }

    /// Whether the tenure's runs may have been given up, so that they take no concurrency.
    pub(super) fn is_overdue(&self, plan: &Plan, tenure: Tenure) -> bool {
        let account = &self.accounts[&tenure];
        let rewound = account.closed && plan.is_transactional();
        account
            .draining_since
            .is_some_and(|since| account.evicted || rewound || since + plan.config.drain <= self.now)
    }

    pub(super) fn enter(&mut self, plan: &Plan, fact: Fact) {
        match fact {
            Fact::Assigned(tenure, progress) => {
                let status = plan.log.records.iter().map(|record| {
                    let excused = record.skip || progress.covers(record.entry.offset);
                    [if excused { Status::Excused } else { Status::Waiting }; 2]
                });
                let account = Account {
                    status: status.collect(),
                    evicted: false,
                    draining_since: None,
                    closed: false,
                    cut: 0,
                };
                self.accounts.insert(tenure, account);
            }
            Fact::Started(runs) => {
                for run in runs {
                    self.account(run.tenure).status[run.id][run.stage as usize] = Status::Running;
                    self.started[run.id] = true;
                }
            }
            Fact::Ended(run, end) => {
                let account = self.account(run.tenure);
                let status = if end.passes() { Status::Passed } else { Status::Waiting };
                account.status[run.id][run.stage as usize] = status;
                account.cut += usize::from(end == End::Cut);
                if end.passes() && run.stage == plan.last_stage() && !self.finished[run.id] {
                    (self.finished[run.id], self.last_finish) = (true, self.now);
                }
                if end == End::Failed && run.stage == StageId::Second {
                    self.sink_failed.insert(run.tenure.life);
                }
            }
            Fact::Stored(tenure, progress) => self.stored[tenure.partition] = progress.clone(),
            Fact::Evicted(life) => {
                let accounts = self.accounts.iter_mut().filter(|(tenure, _)| tenure.life == life);
                accounts.for_each(|(_, account)| account.evicted = true);
            }
            Fact::Draining(tenure) => self.account(tenure).draining_since = Some(self.now),
            Fact::Closed { tenure, .. } => self.account(tenure).closed = true,
            Fact::Halted => self.last_halt = self.now,
            Fact::Settled(_) => self.settled_at = Some(self.now),
            Fact::Taken(..) | Fact::Landed(_) | Fact::Sent(_) | Fact::Stepped { .. } | Fact::Over => {}
        }
    }

    fn account(&mut self, tenure: Tenure) -> &mut Account {
        self.accounts.get_mut(&tenure).unwrap()
    }
}
