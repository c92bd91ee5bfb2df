//! Exactly once: a record's output lands in the commit that first covers it, and in no other.

use std::collections::BTreeSet;

use super::{Check, Ledger};
use crate::sim::fact::{End, Fact};
use crate::sim::log::Id;
use crate::sim::plan::Plan;

#[derive(Default)]
pub(super) struct ExactlyOnce {
    landed: BTreeSet<Id>,
    /// Records that some owner has passed with no write.
    given_up: BTreeSet<Id>,
}

impl Check for ExactlyOnce {
    fn see(&mut self, plan: &Plan, ledger: &Ledger, fact: Fact) {
        match fact {
            Fact::Ended(run, End::DeadLettered | End::Skipped) => drop(self.given_up.insert(run.id)),
            Fact::Landed(writes) => {
                for run in writes {
                    assert!(self.landed.insert(run.id), "exactly once: {run:?} landed again");
                    assert!(ledger.is_stored(plan, run.id), "exactly once: {run:?} landed with no progress");
                }
                // At most once, progress runs ahead of the writes.
                let owed =
                    |id: &Id| !plan.at_most_once() && !plan.log[*id].skip && !self.given_up.contains(id);
                for id in (0..plan.log.records.len()).filter(|id| ledger.is_stored(plan, *id)).filter(owed) {
                    assert!(self.landed.contains(&id), "exactly once: record {id} is passed with no output");
                }
            }
            _ => {}
        }
    }
}
