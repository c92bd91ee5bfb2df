//! The handler and the sink: whether a run succeeds.

use duly_core::{Kind, StageId, Time};

use super::fact::Run;
use super::log::Nature;
use super::plan::{Flaw, Plan};

pub(super) struct Destination {
    /// The records that always failed no longer do.
    pub(super) mended: bool,
    failures: Vec<u32>,
}

impl Destination {
    pub(super) fn new(plan: &Plan) -> Self {
        Self { mended: false, failures: vec![0; plan.log.records.len()] }
    }

    /// How a run that starts now will fail, if it does.
    pub(super) fn failure(&mut self, plan: &Plan, now: Time, run: Run) -> Option<Kind> {
        let outage = plan.outage.as_ref();
        if let Some(outage) =
            outage.filter(|outage| outage.stage == run.stage && outage.during.contains(&now))
        {
            return Some(if plan.has(Flaw::WorkerBlamesRecords) { Kind::Permanent } else { outage.kind });
        }
        let (record, failures) = (&plan.log[run.id], &mut self.failures[run.id]);
        let kind = match record.nature {
            _ if record.stage != run.stage => return None,
            Nature::Flaky(times) if *failures < times => Kind::Transient,
            Nature::Fatal if *failures == 0 => Kind::Fatal,
            Nature::Bad if !self.mended => Kind::Permanent,
            Nature::Poison if !self.mended => Kind::Transient,
            Nature::Unreachable if !self.mended => Kind::Unavailable,
            _ => return None,
        };
        *failures += 1;
        Some(kind)
    }
}

/// Whether a job calls on the destination at all: a sink has nothing to do for a record without output.
pub(super) fn is_called(stage: StageId, has_output: bool) -> bool {
    stage == StageId::First || has_output
}
