//! Memory is bounded by the budget, is counted truly, and is all given back.

use std::collections::BTreeMap;

use duly_core::Shape;

use super::{Check, Ledger};
use crate::sim::fact::{Fact, Life};
use crate::sim::log::LARGEST_OUTPUT;
use crate::sim::plan::Plan;

#[derive(Default)]
pub(super) struct Memory {
    held: BTreeMap<Life, usize>,
    bound: Option<usize>,
}

impl Check for Memory {
    fn see(&mut self, plan: &Plan, ledger: &Ledger, fact: Fact) {
        match fact {
            Fact::Stepped { life, held, alive, partitions, idle } => {
                let bound = *self.bound.get_or_insert_with(|| bound(plan));
                assert!(held <= bound, "memory: {held} bytes are held, and the bound is {bound}");
                assert!(!idle || alive <= held, "memory: {alive} bytes are alive, but {held} are counted");
                assert!(partitions > 0 || held == 0, "memory: {held} bytes outlive their partitions");
                self.held.insert(life, held);
            }
            Fact::Over => {
                for (tenure, _) in ledger.accounts.iter().filter(|(_, a)| !a.closed && !a.evicted) {
                    assert!(self.held[&tenure.life] == 0, "memory: {tenure:?} holds bytes at the end");
                }
            }
            _ => {}
        }
    }
}

/// The budget may be passed by one record, and by outputs, whose size is known only once they exist.
fn bound(plan: &Plan) -> usize {
    let record = plan.log.records.iter().map(|record| record.entry.size).max().unwrap_or(0);
    let jobs = match plan.config.first {
        _ if plan.config.second.is_none() => 0,
        Shape::Records { concurrency } => concurrency * 64,
        Shape::Batches { size, .. } => size * (plan.slots + 1),
    };
    let overhead = 512;
    plan.config.budget + record + overhead + jobs * LARGEST_OUTPUT
}
