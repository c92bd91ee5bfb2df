//! One checker per promise. Each panics with its own name first.
//!
//! That features compose has no checker of its own: all of them run on every mix of settings.

mod at_most_once;
mod blame;
mod busy;
mod clean;
mod exactly_once;
mod isolation;
mod lag;
mod ledger;
mod limits;
mod memory;
mod order;
mod repeats;
mod skipped;

use std::rc::Rc;

use duly_core::Time;

use self::ledger::Ledger;
use super::fact::Fact;
use super::plan::Plan;

trait Check {
    /// The ledger does not have this fact yet.
    fn see(&mut self, plan: &Plan, ledger: &Ledger, fact: Fact);
}

impl<F: Fn(&Plan, &Ledger, Fact)> Check for F {
    fn see(&mut self, plan: &Plan, ledger: &Ledger, fact: Fact) {
        self(plan, ledger, fact);
    }
}

pub(super) struct Checks {
    plan: Rc<Plan>,
    ledger: Ledger,
    checks: Vec<Box<dyn Check>>,
}

impl Checks {
    pub(super) fn new(plan: Rc<Plan>) -> Self {
        let mut checks: Vec<Box<dyn Check>> = vec![
            Box::new(order::check),
            Box::new(isolation::check),
            Box::new(clean::check),
            Box::new(memory::Memory::default()),
            Box::new(lag::check),
            Box::new(limits::Limits::default()),
            Box::new(busy::Busy::default()),
        ];
        if plan.at_most_once() {
            checks.push(Box::new(at_most_once::check));
        } else {
            checks.push(Box::new(skipped::check));
            checks.push(Box::new(repeats::check));
            checks.push(Box::new(blame::Blame::default()));
        }
        if plan.is_transactional() {
            checks.push(Box::new(exactly_once::ExactlyOnce::default()));
        }
        Self { ledger: Ledger::new(&plan), plan, checks }
    }

    pub(super) fn see(&mut self, now: Time, fact: Fact) {
        self.ledger.now = now;
        self.checks.iter_mut().for_each(|check| check.see(&self.plan, &self.ledger, fact));
        self.ledger.enter(&self.plan, fact);
    }

    pub(super) fn last_finish(&self) -> Time {
        self.ledger.last_finish
    }
}
