//! Acting on what the engine makes of a failure: the log, dead letters and stopping.

use std::sync::Arc;
use std::time::Duration;

use duly_core::{Event, Kind, OnFailure, Ticket, Time, Verdict};
use parking_lot::Mutex;

use crate::failure::clip;
use crate::shared::Shared;
use crate::transactions::Transactions;
use crate::{Error, Failure, Record, dead_letter};

/// An error may quote all of a large record.
const LOGGED_BYTES: usize = 8 << 10;
const LINES: u64 = 20;
const WINDOW: Duration = Duration::from_secs(10);

/// Keeps a flood of failures from flooding the log. Retries and final verdicts are counted apart, so
/// that the first cannot crowd out the second.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<[(Time, u64); 2]>);

impl Throttle {
    fn allows(&self, now: Time, is_final: bool) -> bool {
        self.summarise(now, false);
        let (until, count) = &mut self.0.lock()[usize::from(is_final)];
        if *count == 0 {
            *until = now + WINDOW;
        }
        *count += 1;
        *count <= LINES
    }

    /// Says how many lines were left out in windows that have ended, or in `all`.
    pub(crate) fn summarise(&self, now: Time, all: bool) {
        let what = ["failures were retried", "records were held, skipped or dead-lettered"];
        for ((until, count), what) in self.0.lock().iter_mut().zip(what) {
            if (all || *until <= now)
                && let more @ 1.. = std::mem::take(count).saturating_sub(LINES)
            {
                tracing::warn!("{more} more {what}");
            }
        }
    }
}

impl Shared {
    /// Reports that jobs failed together.
    pub(crate) fn judge(self: &Arc<Self>, tickets: &[Ticket], failure: &Failure) {
        let now = self.now();
        // The failure's text is user code, which must not run under the lock.
        let text = clip(&failure.to_string(), LOGGED_BYTES).to_owned();
        if let Some(transactions) = self.transactions.as_ref().filter(|_| failure.voids()) {
            return self.void(transactions, tickets, failure, text);
        }
        let verdicts = self.with(|state| {
            let verdicts = state.engine.fail(now, tickets, failure.fault()).into_iter();
            let verdicts: Vec<_> =
                verdicts.map(|(job, verdict)| (job.ticket, Record::of(job), verdict)).collect();
            // The error is set before the driver can see the engine stop.
            let errors =
                verdicts.iter().filter_map(|(_, record, v)| self.error(record, *v, failure.kind(), &text));
            state.error = state.error.take().or(errors.into_iter().next());
            verdicts
        });
        for (ticket, record, verdict) in verdicts {
            self.telemetry.failed(&ticket, record.attempt(), verdict, failure.kind(), &text);
            self.log(now, &record, verdict, tickets.len(), &text);
            self.transactions.as_ref().inspect(|transactions| transactions.pardon(&record));
            if let Verdict::DeadLetter { .. } = verdict {
                self.runtime.spawn(dead_letter::send(self.clone(), ticket, record, text.clone()));
            }
        }
    }

    /// Gives up the open transaction. The jobs are still in hand, so no commit can slip in before.
    fn void(&self, transactions: &Transactions, tickets: &[Ticket], failure: &Failure, text: String) {
        let now = self.now();
        self.with(|state| {
            let Some(record) = tickets.first().and_then(|ticket| state.engine.job(*ticket)).map(Record::of)
            else {
                return;
            };
            match failure.kind() {
                Kind::Permanent if tickets.len() == 1 => transactions.condemn(&record, text),
                Kind::Permanent | Kind::Fatal => {
                    state.error =
                        state.error.take().or(Some(Error::new(format!("stopped at {record}: {text}"))));
                    state.engine.handle(now, Event::Stop(Duration::ZERO));
                }
                _ => tracing::warn!("a transaction is aborted, so progress is read back: {text}"),
            }
            state.engine.handle(now, Event::Abandon);
        });
    }

    fn error(&self, record: &Record, verdict: Verdict, kind: Kind, text: &str) -> Option<Error> {
        let config = &self.config;
        Some(Error::new(match verdict {
            Verdict::Stop if kind == Kind::Fatal => format!("stopped at {record}: {text}"),
            Verdict::Stop if config.on_failure == OnFailure::Stop => {
                format!("{record} failed: {text}; fix the cause, or pass the record with --skip {record}")
            }
            Verdict::Stop | Verdict::DeadLetter { last: true } => format!(
                "{} records in a row were dead-lettered, the last being {record}: {text}; fix the cause and \
                 redrive them, or raise stop_after",
                config.stop_after
            ),
            _ => return None,
        }))
    }

    fn log(&self, now: Time, record: &Record, verdict: Verdict, count: usize, text: &str) {
        let is_final = matches!(verdict, Verdict::Hold(_) | Verdict::Skip | Verdict::DeadLetter { .. });
        if matches!(verdict, Verdict::Stop | Verdict::Probe { began: false })
            || !self.throttle.allows(now, is_final)
        {
            return;
        }
        let (attempt, limit) = (record.attempt(), self.config.retry.limit());
        match verdict {
            Verdict::Retry(wait) => {
                tracing::warn!(
                    "{record} failed (attempt {attempt} of {limit}), retrying in {wait:.1?}: {text}"
                );
            }
            Verdict::Spare(wait) => tracing::warn!(
                "{record} is out of attempts, but nothing else succeeds either; retrying in {wait:.1?}: {text}"
            ),
            Verdict::Split => {
                tracing::warn!("a batch of {count} from {record} failed, retrying in parts: {text}")
            }
            Verdict::Probe { .. } => tracing::warn!("the destination is unavailable; waiting for it: {text}"),
            Verdict::Hold(wait) => tracing::error!(
                "{record} is held and its lane waits; it is tried every {wait:?} until it succeeds, or is \
                 passed with --skip {record} or a dead-letter topic: {text}"
            ),
            Verdict::Skip => tracing::error!("{record} failed and is skipped: {text}"),
            Verdict::DeadLetter { .. } => tracing::warn!("{record} goes to the dead letters: {text}"),
            Verdict::Stop => {}
        }
    }
}
