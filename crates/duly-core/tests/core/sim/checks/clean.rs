//! A clean stop or rebalance loses and repeats nothing, when running records end within the deadline.

use duly_core::StageId;

use super::Ledger;
use super::ledger::Status;
use crate::secs;
use crate::sim::fact::Fact;
use crate::sim::plan::{AMPLE_DRAIN, Plan};

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    let Fact::Closed { tenure, stored } = fact else { return };
    let since = ledger.accounts[&tenure].draining_since.expect("clean: a partition closed unasked");
    let (account, took, drain) = (&ledger.accounts[&tenure], ledger.now.since(since), plan.config.drain);
    assert!(took < drain.min(AMPLE_DRAIN / 2) + secs(6), "clean: {tenure:?} took {took:?} to close");
    if account.evicted {
        return;
    }
    let status = |id, stage| ledger.status(tenure, id, stage);
    let mut ids = plan.log.ids(tenure.partition);
    let unstored =
        ids.find(|id| status(*id, plan.last_stage()) == Status::Passed && !ledger.is_stored(plan, *id));
    assert!(!stored || unstored.is_none(), "clean: {tenure:?} says it is stored, but {unstored:?} is not");

    let down = plan.store_down.as_ref().is_some_and(|down| down.start < ledger.now && since < down.end);
    // A transaction that fails takes all partitions with it, which repeats runs but no output.
    if down || !plan.room_is_known() || plan.is_transactional() {
        return;
    }
    assert!(stored, "clean: {tenure:?} did not store its progress");
    if took >= drain {
        return;
    }
    assert!(account.cut == 0, "clean: {tenure:?} cut a run short before the deadline");
    for id in plan.log.ids(tenure.partition) {
        let (first, last) = (status(id, StageId::First), status(id, plan.last_stage()));
        assert!(![first, last].contains(&Status::Running), "clean: {tenure:?} closed while {id} ran");
        if last == Status::Waiting {
            assert!(!ledger.is_stored(plan, id), "clean: {tenure:?} lost record {id}");
            // Output that waits for a failing sink is not waited for.
            let excused = ledger.sink_failed.contains(&tenure.life);
            assert!(first != Status::Passed || excused, "clean: {tenure:?} dropped the output of {id}");
        }
    }
}
