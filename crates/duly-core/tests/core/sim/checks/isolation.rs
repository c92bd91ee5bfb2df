//! A waiting record holds back only its own lane, until memory or the room for progress runs out.
//! One stuck partition never starves another. What finished behind it is stored, and its state says so.

use duly_core::{OnFailure, Storage};

use super::Ledger;
use super::ledger::Status;
use crate::sim::fact::Fact;
use crate::sim::log::{Id, Nature};
use crate::sim::plan::{AMPLE_BUDGET, AMPLE_ROOM, Plan};

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    let Fact::Settled(states) = fact else { return };
    let (log, config) = (&plan.log, &plan.config);
    // An owner that crashed may have finished more, but that no longer counts.
    let finished = |id: Id| {
        let owner = ledger.accounts.keys().rfind(|tenure| tenure.partition == log[id].partition);
        owner.is_some_and(|owner| ledger.status(*owner, id, plan.last_stage()) == Status::Passed)
    };
    let open = |id: &Id| !finished(*id) && !ledger.is_stored(plan, *id) && !log[*id].skip;
    let stuck = |id: &Id| open(id) && may_stick(plan, *id);
    let mut all_stuck = (0..log.records.len()).filter(stuck);
    // Stopping for a record stops everything, and a record larger than the budget uses it all up.
    let oversized = |id: Id| log[id].entry.size > config.budget / 4;
    let hogs = |id: Id| log.ids(log[id].partition).any(oversized);
    let halts = ledger.last_halt > ledger.last_finish.max(plan.calm_at());
    if halts || all_stuck.any(|id| config.on_failure == OnFailure::Stop || hogs(id)) {
        return;
    }
    // A store of offsets alone cannot describe a gap.
    let ample = config.storage != Storage::TransactionOfOffsets
        && config.budget == AMPLE_BUDGET
        && config.room == AMPLE_ROOM
        && plan.room_is_known();
    for (partition, state) in states.iter().enumerate() {
        let culprits: Vec<_> = log.ids(partition).filter(stuck).collect();
        for id in log.ids(partition).filter(|id| open(id) && !stuck(id)) {
            assert!(!culprits.is_empty(), "isolation: record {id} starves in a healthy partition");
            let behind = plan.before(id).any(|id| stuck(&id));
            assert!(behind || !ample, "isolation: record {id} waits for another lane");
        }
        for id in log.ids(partition).filter(|id| finished(*id) && plan.room_is_known()) {
            assert!(ledger.is_stored(plan, id), "isolation: record {id} is finished but would be repeated");
        }
        // A record that is unavailable is not held, and slows its whole stage to the pace of probes.
        let probing = (0..log.records.len()).any(|id| stuck(&id) && log[id].nature == Nature::Unreachable);
        if config.on_failure == OnFailure::Hold && !probing && !culprits.is_empty() {
            let state = state.expect("isolation: a partition has no owner");
            let named = |offset| culprits.contains(&log.seek(partition, offset));
            assert!(state.stuck_at.is_none_or(named), "isolation: {state:?} names a healthy record");
        }
    }
}

/// Whether the record itself may wait for as long as it is not mended.
fn may_stick(plan: &Plan, id: Id) -> bool {
    let waits = match plan.log[id].nature {
        Nature::Bad => matches!(plan.config.on_failure, OnFailure::Hold | OnFailure::Stop),
        Nature::Poison | Nature::Unreachable => true,
        Nature::Healthy | Nature::Flaky(_) | Nature::Fatal => false,
    };
    waits && !plan.at_most_once()
}
