//! Once faults end, lag reaches zero, also behind markers and gaps, and the engine then falls silent.

use super::Ledger;
use crate::secs;
use crate::sim::fact::Fact;
use crate::sim::plan::Plan;

pub(super) fn check(plan: &Plan, ledger: &Ledger, fact: Fact) {
    match fact {
        Fact::Stored(tenure, progress) => {
            let end = plan.log.partitions[tenure.partition].offsets.end;
            let reach = progress.finished().last().map_or(progress.next(), |range| range.end);
            assert!(reach <= end, "lag: {progress:?} points past the end, {end}");
        }
        Fact::Stepped { life, .. } => {
            let last = ledger.last_finish.max(ledger.settled_at.unwrap_or(plan.calm_at()));
            assert!(ledger.now < last + secs(30), "lag: process {life} goes on, but nothing finishes");
        }
        Fact::Over => {
            for (log, stored) in plan.log.partitions.iter().zip(&ledger.stored) {
                assert!(stored.next() == log.offsets.end, "lag: {log:?} stalled at {stored:?}");
            }
        }
        _ => {}
    }
}
