//! Tells an outage from bad records, by what the other records of a stage are doing.
//!
//! Only a job that started after a failure is evidence about it: one that was already running
//! says nothing about the destination since.

use std::time::Duration;

use crate::{Retry, Time};

/// The longest wait between probes, and so the longest that a recovery goes unnoticed.
const MAX_PROBE_WAIT: Duration = Duration::from_secs(5);
/// The shortest wait between giving up on two records while nothing succeeds.
const MIN_SPARE_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Outage {
    /// The newest group that has had a success.
    pub(crate) succeeded: u64,
    pub(crate) pause: Option<Pause>,
    doubt: Option<Doubt>,
    /// The newest group when a doubt last ended.
    recovered: u64,
}

/// The destination said that it is unavailable.
pub(crate) struct Pause {
    since: u64,
    probes: u32,
    pub(crate) next_probe: Time,
}

/// A record ran out of attempts while nothing succeeded.
struct Doubt {
    since: u64,
    until: Time,
    wait: Duration,
}

impl Outage {
    /// Notes a success. Returns whether it ended a pause or a doubt.
    #[inline]
    pub(crate) fn succeed(&mut self, group: u64, newest: u64) -> bool {
        if group <= self.succeeded {
            return false;
        }
        self.succeeded = group;
        let paused = self.pause.take_if(|pause| group > pause.since).is_some();
        let doubted = self.doubt.take_if(|doubt| group > doubt.since).is_some();
        if doubted {
            self.recovered = newest;
        }
        paused || doubted
    }

    /// Notes a success that did not touch the destination. If it was a probe, the next need not wait.
    #[inline]
    pub(crate) fn pass(&mut self, group: u64) {
        if let Some(pause) = self.pause.as_mut().filter(|pause| group > pause.since) {
            pause.next_probe = Time::ZERO;
        }
    }

    pub(crate) fn pause(&mut self, newest: u64, until: Time) {
        let pause = self.pause.get_or_insert(Pause { since: newest, probes: 0, next_probe: until });
        pause.next_probe = pause.next_probe.max(until);
    }

    /// Notes that a probe starts. The next is timed from now, so a probe that never ends stops nothing.
    pub(crate) fn probe(&mut self, now: Time, retry: &Retry) {
        if let Some(pause) = &mut self.pause {
            pause.probes += 1;
            pause.next_probe = now + retry.wait(pause.probes + 1).min(MAX_PROBE_WAIT);
        }
    }

    /// Whether to give up on a record that is out of attempts with no success to vouch against it.
    /// One may go, to let the next in its lane try, and further ones at doubling intervals.
    pub(crate) fn may_give_up(&mut self, now: Time, group: u64, newest: u64, backoff: Duration) -> bool {
        let wait = match &self.doubt {
            // The try began in an outage that has ended since, as a timeout does.
            _ if group <= self.recovered => return false,
            Some(doubt) if now < doubt.until => return false,
            Some(doubt) => doubt.wait.saturating_mul(2),
            None => backoff.max(MIN_SPARE_WAIT),
        };
        self.doubt = Some(Doubt { since: newest, until: now + wait, wait });
        true
    }
}
