use std::time::Duration;

use crate::Time;

/// Timers fire late. Starts that they miss by up to this much are made up for.
const SLACK: Duration = Duration::from_millis(5);

/// When the next start is allowed under a rate limit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pace(Time);

impl Pace {
    pub(crate) fn blocked_until(self, now: Time) -> Option<Time> {
        (self.0 > now).then_some(self.0)
    }

    pub(crate) fn start(&mut self, now: Time, spacing: Duration) {
        let due = if self.0 + SLACK >= now { self.0 } else { now };
        self.0 = due + spacing;
    }

    /// Whether it no longer differs from a new one.
    pub(crate) fn has_lapsed(self, now: Time) -> bool {
        self.0 + SLACK < now
    }
}
