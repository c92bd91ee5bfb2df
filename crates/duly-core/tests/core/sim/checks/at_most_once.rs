//! At most once: a record is stored before it starts and never starts twice, and a crash at any moment
//! would lose only what is in hand.

use duly_core::{Shape, StageId};

use super::Ledger;
use super::ledger::Status;
use crate::sim::fact::{End, Fact};
use crate::sim::plan::Plan;

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    match fact {
        Fact::Started(runs) if runs[0].stage == StageId::First => {
            for run in runs {
                assert!(!ledger.started[run.id], "at most once: {run:?} is a repeat");
                let stored = ledger.is_stored(plan, run.id);
                assert!(stored, "at most once: {run:?} started before it was stored");
            }
        }
        Fact::Ended(run, End::Failed) => panic!("at most once: {run:?} is to run again"),
        Fact::Stored(tenure, progress) => {
            for id in plan.log.ids(tenure.partition).filter(|id| ledger.started[*id]) {
                let kept = progress.covers(plan.log[id].entry.offset);
                assert!(kept, "at most once: {tenure:?} took record {id} out of the store");
            }
        }
        Fact::Sent(parts) if plan.room_is_known() => {
            let at_risk = |stage, statuses: &[Status]| -> usize {
                // What missed the drain deadline is lost already, and no longer in hand.
                let in_hand = parts.iter().filter(|(tenure, _)| !ledger.is_overdue(plan, *tenure));
                let counts = in_hand.map(|(tenure, progress)| {
                    let covered = plan.log.covered(tenure.partition, progress);
                    covered.filter(|id| statuses.contains(&ledger.status(*tenure, *id, stage))).count()
                });
                counts.sum()
            };
            // Those who run batches limit how many they have in hand, so only the next one is counted.
            let (lost, most) = match plan.config.first {
                Shape::Batches { size, .. } => (at_risk(StageId::First, &[Status::Waiting]), size),
                Shape::Records { concurrency } => {
                    (at_risk(plan.last_stage(), &[Status::Waiting, Status::Running]), concurrency)
                }
            };
            assert!(lost <= most, "at most once: a crash would lose {lost} records, not {most}");
        }
        _ => {}
    }
}
