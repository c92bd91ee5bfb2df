//! A process that has nothing to do does not spin, on its timers, its workers or the store.

use std::collections::BTreeMap;

use duly_core::Time;

use super::{Check, Ledger};
use crate::secs;
use crate::sim::fact::{Fact, Life};
use crate::sim::plan::Plan;

/// Steps in a second in which no record starts or ends. Reading a whole backlog takes fewer.
const MOST: usize = 1000;

#[derive(Default)]
pub(super) struct Busy {
    idle: BTreeMap<Life, (Time, usize)>,
}

impl Check for Busy {
    fn see(&mut self, _: &Plan, ledger: &Ledger, fact: Fact) {
        match fact {
            Fact::Started(&[run, ..]) | Fact::Ended(run, _) => drop(self.idle.remove(&run.tenure.life)),
            // After a rewind, everything is read again.
            Fact::Assigned(tenure, _) => drop(self.idle.remove(&tenure.life)),
            Fact::Stepped { life, .. } => {
                let (since, steps) = self.idle.entry(life).or_insert((ledger.now, 0));
                if ledger.now.since(*since) > secs(1) {
                    (*since, *steps) = (ledger.now, 0);
                }
                *steps += 1;
                assert!(*steps <= MOST, "busy: process {life} spins");
            }
            _ => {}
        }
    }
}
