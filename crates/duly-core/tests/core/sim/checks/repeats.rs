//! What is stored stays stored, and under `each` a crash at any moment would repeat at most one record,
//! or one batch, per lane.

use duly_core::{Commit, StageId};

use super::Ledger;
use super::ledger::Status;
use crate::sim::fact::Fact;
use crate::sim::plan::Plan;

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    if !plan.room_is_known() {
        return;
    }
    match fact {
        Fact::Stored(tenure, progress) => {
            for id in plan.log.covered(tenure.partition, &ledger.stored[tenure.partition]) {
                let kept = progress.covers(plan.log[id].entry.offset) || plan.log[id].skip;
                assert!(kept, "repeats: {tenure:?} took record {id} out of the store");
            }
        }
        Fact::Started(runs) if plan.config.commit == Commit::Each && runs[0].stage == StageId::First => {
            for run in runs {
                let handled = |id: &_| ledger.status(run.tenure, *id, StageId::First) == Status::Passed;
                let unstored = plan.before(run.id).find(handled).filter(|id| !ledger.is_stored(plan, *id));
                assert!(unstored.is_none(), "repeats: {run:?} started before {unstored:?} was stored");
            }
        }
        _ => {}
    }
}
