//! Groups keep to their size, stages to their concurrency, and starts to their rates.

use std::collections::BTreeMap;
use std::time::Duration;

use duly_core::{Shape, StageId, Time, Want};

use super::ledger::Status;
use super::{Check, Ledger};
use crate::ms;
use crate::sim::fact::{Fact, Life, Run, Tenure};
use crate::sim::plan::Plan;

/// The engine makes up for timers that are this late.
const SLACK: Duration = ms(5);

#[derive(Default)]
pub(super) struct Limits {
    /// When the starts so far would have ended, had they been evenly spaced.
    overall: BTreeMap<Life, Time>,
    by_key: BTreeMap<(Tenure, u64), Time>,
    running: Vec<Run>,
}

impl Check for Limits {
    fn see(&mut self, plan: &Plan, ledger: &Ledger, fact: Fact) {
        match fact {
            Fact::Taken(runs, want) => {
                check_size(plan, runs, want);
                runs.iter()
                    .filter(|run| run.stage == StageId::First)
                    .for_each(|run| self.pace(plan, ledger.now, run));
            }
            Fact::Started(&[run]) => {
                let Shape::Records { concurrency } = plan.shape(run.stage) else { return };
                self.running.retain(|run| ledger.status(run.tenure, run.id, run.stage) == Status::Running);
                self.running.push(run);
                let rivals = self.running.iter().filter(|other| {
                    (other.tenure.life, other.stage) == (run.tenure.life, run.stage)
                        && !ledger.is_overdue(plan, other.tenure)
                });
                assert!(rivals.count() <= concurrency, "limits: {run:?} is one too many at once");
            }
            _ => {}
        }
    }
}

impl Limits {
    fn pace(&mut self, plan: &Plan, now: Time, run: &Run) {
        // Records that waited for their batch to fill, or for their commit, go out together.
        let burst = match plan.config.first {
            Shape::Batches { size, .. } => size,
            Shape::Records { concurrency } if plan.at_most_once() => concurrency,
            Shape::Records { .. } => 0,
        };
        let overall = self.overall.entry(run.tenure.life).or_default();
        let by_key = self.by_key.entry((run.tenure, plan.log[run.id].entry.key)).or_default();
        for (due, spacing) in [(overall, plan.config.spacing), (by_key, plan.config.key_spacing)] {
            let Some(spacing) = spacing else { continue };
            assert!(*due <= now + SLACK + spacing * burst as u32, "limits: {run:?} is over the rate");
            *due = now.max(*due) + spacing;
        }
    }
}

fn check_size(plan: &Plan, runs: &[Run], want: Want) {
    let (size, depth) = match plan.shape(runs[0].stage) {
        Shape::Records { .. } => (want.jobs, want.depth),
        Shape::Batches { size, depth, .. } => (size, depth),
    };
    assert!(runs.len() <= size, "limits: a group of {} for a caller who takes {size}", runs.len());
    for run in runs {
        let ahead = plan.before(run.id).take(depth * 2).filter(|id| runs.contains(&Run { id: *id, ..*run }));
        assert!(ahead.count() < depth, "limits: {run:?} is deeper in its lane than {depth}");
    }
}
