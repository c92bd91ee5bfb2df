//! Good records are not given up on. An outage that says so costs none of them, and one that shows as
//! plain errors costs each process one at once and further ones at doubling intervals.

use std::collections::BTreeMap;

use duly_core::Kind;

use super::{Check, Ledger};
use crate::sim::fact::{End, Fact, Life};
use crate::sim::log::Nature;
use crate::sim::plan::Plan;

#[derive(Default)]
pub(super) struct Blame {
    innocent: BTreeMap<Life, u32>,
}

impl Check for Blame {
    fn see(&mut self, plan: &Plan, _: &Ledger, fact: Fact) {
        let Fact::Ended(run, End::DeadLettered | End::Skipped) = fact else { return };
        let record = &plan.log[run.id];
        let outage = plan.outage.as_ref().filter(|outage| outage.stage == run.stage);
        let plain = outage.filter(|outage| outage.kind == Kind::Transient);
        let guilty = match record.nature {
            _ if record.stage != run.stage => false,
            Nature::Healthy | Nature::Fatal => false,
            // It may have spent attempts of its own before the outage took the rest.
            Nature::Flaky(times) => times >= plan.config.retry.limit() || plain.is_some(),
            Nature::Bad | Nature::Poison | Nature::Unreachable => true,
        };
        if !guilty {
            let seconds = plain.map(|outage| outage.during.end.since(outage.during.start).as_secs());
            let most = seconds.map_or(0, |seconds| 1 + (seconds + 2).ilog2());
            let count = self.innocent.entry(run.tenure.life).or_default();
            *count += 1;
            assert!(*count <= most, "blame: {run:?} is good record number {count} to be given up on");
        }
    }
}
