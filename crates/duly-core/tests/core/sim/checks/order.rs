//! Records that share a lane never overlap, and start and end in offset order in each stage. A record
//! that is past a stage never runs there again, so retrying a sink never reruns the handler.

use duly_core::StageId;

use super::Ledger;
use super::ledger::Status;
use crate::sim::fact::{Fact, Run};
use crate::sim::plan::Plan;

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    let status = |run: Run| ledger.status(run.tenure, run.id, run.stage);
    let previous = |run: Run| {
        plan.before(run.id).map(|id| Run { id, ..run }).find(|earlier| status(*earlier) != Status::Excused)
    };
    match fact {
        Fact::Started(runs) => {
            for (index, &run) in runs.iter().enumerate() {
                assert!(status(run) == Status::Waiting, "order: {run:?} started while {:?}", status(run));
                let clear = |earlier| status(earlier) == Status::Passed || runs[..index].contains(&earlier);
                assert!(previous(run).is_none_or(clear), "order: {run:?} overtook {:?}", previous(run));
                let handled = status(Run { stage: StageId::First, ..run }) == Status::Passed;
                assert!(run.stage == StageId::First || handled, "order: {run:?} came before its handler");
            }
        }
        Fact::Ended(run, end) if end.passes() => {
            let passed = |earlier| status(earlier) == Status::Passed;
            assert!(previous(run).is_none_or(passed), "order: {run:?} ended before {:?}", previous(run));
        }
        _ => {}
    }
}
