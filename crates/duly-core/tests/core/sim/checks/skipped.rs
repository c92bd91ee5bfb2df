//! Nothing is skipped silently: stored progress covers only records that have ended.

use duly_core::OnFailure;

use super::Ledger;
use crate::sim::fact::{End, Fact};
use crate::sim::plan::Plan;

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    match fact {
        Fact::Stored(tenure, progress) => {
            for id in plan.log.covered(tenure.partition, progress) {
                assert!(ledger.finished[id] || plan.log[id].skip, "skipped: record {id} by {tenure:?}");
            }
        }
        Fact::Ended(run, End::Skipped) => {
            assert!(plan.config.on_failure == OnFailure::Skip, "skipped: {run:?}, though nobody chose that");
        }
        _ => {}
    }
}
