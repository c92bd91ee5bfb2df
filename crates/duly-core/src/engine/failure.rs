//! Jobs that failed.

use std::cmp::Reverse;
use std::time::Duration;

use super::Engine;
use crate::lanes::Trouble;
use crate::stage::Timer;
use crate::{Batch, Fault, Job, Kind, OnFailure, Ticket, Time, Verdict};

impl<B: Batch> Engine<B> {
    /// Reports that jobs failed together: one, or a batch whose culprit is not known.
    ///
    /// Returns a verdict for each record that got its own, or else one for the first record, and
    /// none if the jobs no longer count.
    pub fn fail(&mut self, now: Time, tickets: &[Ticket], fault: Fault) -> Vec<(Job<B>, Verdict)> {
        // The culprit may be a record that no longer counts.
        let solo = tickets.len() == 1;
        let tickets: Vec<_> = tickets.iter().copied().filter(|ticket| self.is_current(ticket)).collect();
        let at_most_once = self.config.at_most_once();
        let mut verdicts = Vec::new();
        for tickets in tickets.chunks(if at_most_once { 1 } else { usize::MAX }) {
            let Some(job) = self.job(tickets[0]) else { continue };
            let verdict = match fault.kind {
                Kind::Fatal => self.halt(now, tickets),
                _ if at_most_once => self.give_up(now, tickets[0]),
                _ => self.judge(now, tickets, solo, fault),
            };
            let again = !matches!(verdict, Verdict::Skip | Verdict::DeadLetter { .. } | Verdict::Stop);
            self.counts.retries += u64::from(again);
            verdicts.push((job, verdict));
        }
        verdicts
    }

    fn judge(&mut self, now: Time, tickets: &[Ticket], solo: bool, fault: Fault) -> Verdict {
        let ticket = tickets[0];
        let (retry, newest) = (self.config.retry, self.stages[ticket.stage as usize].group);
        let (mut past, mut at_fault) = (None, false);
        for ticket in tickets {
            self.update_trouble(*ticket, fault.kind, |trouble| {
                past = Some(*trouble);
                // What stays unavailable while others succeed is itself at fault, but a batch's
                // failure is no evidence against one of its records.
                at_fault |= trouble.kind == Kind::Unavailable && trouble.outlived && (trouble.solo || !solo);
                (trouble.kind, trouble.failed_at, trouble.solo) = (fault.kind, newest, solo);
            });
        }
        let Some(past) = past else { return Verdict::Stop };

        if fault.kind == Kind::Unavailable && (fault.blameless || !at_fault) {
            let wait = self.wait(fault, 1);
            let stage = &mut self.stages[ticket.stage as usize];
            let began = stage.outage.pause.is_none();
            stage.outage.pause(newest, now + wait);
            // A batch that is still filling would keep its lanes from being probed or drained.
            let filling = std::mem::take(&mut stage.jobs).into_iter().map(|job| job.ticket);
            tickets.iter().copied().chain(filling).for_each(|ticket| self.give_back(ticket));
            return Verdict::Probe { began };
        }
        if !solo {
            let wait = if fault.kind == Kind::Permanent { Duration::ZERO } else { self.wait(fault, 1) };
            for ticket in tickets {
                self.update_trouble(*ticket, fault.kind, |trouble| trouble.limit = tickets.len().div_ceil(2));
                self.sleep(*ticket, now + wait, false);
            }
            return Verdict::Split;
        }

        let attempts = past.attempts.saturating_add(1);
        let halfway = (retry.limit() / 2).max(1);
        self.update_trouble(ticket, fault.kind, |trouble| {
            (trouble.attempts, trouble.limit) = (attempts, 1);
            if attempts <= halfway {
                trouble.halfway_at = newest;
            }
        });
        let wait = self.wait(fault, attempts);
        if fault.kind != Kind::Permanent && attempts < retry.limit() {
            self.sleep(ticket, now + wait, false);
            return Verdict::Retry(wait);
        }
        let outage = &mut self.stages[ticket.stage as usize].outage;
        let certain = fault.kind == Kind::Permanent || (past.witnessed && attempts > halfway);
        if certain || outage.may_give_up(now, ticket.group, newest, retry.wait(attempts)) {
            return self.give_up(now, ticket);
        }
        // Holding harms no record, so it needs no proof that the record is at fault.
        if self.config.on_failure == OnFailure::Hold {
            return self.give_up(now, ticket);
        }
        self.sleep(ticket, now + wait, fault.delay.is_none());
        Verdict::Spare(wait)
    }

    fn give_up(&mut self, now: Time, ticket: Ticket) -> Verdict {
        let stage = &mut self.stages[ticket.stage as usize];
        match self.config.on_failure {
            OnFailure::DeadLetter if stage.dead_in_a_row < self.config.stop_after => {
                stage.dead_in_a_row += 1;
                let last = stage.dead_in_a_row == self.config.stop_after;
                if last {
                    self.stop(now, self.config.drain);
                }
                Verdict::DeadLetter { last }
            }
            OnFailure::DeadLetter if self.config.at_most_once() => Verdict::DeadLetter { last: true },
            OnFailure::Hold if !self.config.at_most_once() => {
                let wait = self.config.retry.longest();
                let mut maybe_outage = false;
                self.update_trouble(ticket, Kind::Permanent, |trouble| {
                    maybe_outage = trouble.kind != Kind::Permanent && !trouble.witnessed;
                    trouble.held = true;
                });
                self.sleep(ticket, now + wait, maybe_outage);
                Verdict::Hold(wait)
            }
            OnFailure::Hold | OnFailure::Skip => {
                self.counts.skipped += 1;
                self.pass(ticket, None);
                Verdict::Skip
            }
            OnFailure::DeadLetter | OnFailure::Stop => self.halt(now, &[ticket]),
        }
    }

    /// Stops the engine. The records do not run again before it has stopped.
    fn halt(&mut self, now: Time, tickets: &[Ticket]) -> Verdict {
        for ticket in tickets {
            if self.config.at_most_once() {
                self.counts.skipped += 1;
                self.pass(*ticket, None);
            } else {
                self.sleep(*ticket, now + Duration::MAX, false);
            }
        }
        self.stop(now, self.config.drain);
        Verdict::Stop
    }

    /// The wait that the handler named, or else between half of the backoff and all of it.
    fn wait(&mut self, fault: Fault, failures: u32) -> Duration {
        let backoff = self.config.retry.wait(failures);
        let named = fault.delay.map(|delay| delay.max(Duration::from_millis(1)));
        named.unwrap_or_else(|| backoff.mul_f64(0.5 + self.jitter.f64() / 2.0))
    }

    /// Puts a record back in its lane, and holds the lane until then.
    fn sleep(&mut self, ticket: Ticket, until: Time, for_outage: bool) {
        let Ticket { epoch, lane, stage, .. } = ticket;
        if let Some(partition) = self.partitions.live(epoch) {
            partition.lanes[stage as usize].hold(lane);
            self.stages[stage as usize].timers.push(Reverse(Timer { at: until, epoch, lane, for_outage }));
            self.give_back(ticket);
        }
    }

    fn update_trouble(&mut self, ticket: Ticket, kind: Kind, change: impl FnOnce(&mut Trouble)) {
        let Some(partition) = self.partitions.live(ticket.epoch) else { return };
        let new = Trouble::new(0, kind, self.stages[ticket.stage as usize].group);
        change(partition.lanes[ticket.stage as usize].troubles.entry(ticket.offset).or_insert(new));
        partition.dirty = true;
        self.commits.dirty = true;
    }

    /// The job of a ticket, again, for the log and the dead letter. Nothing if it no longer counts.
    pub fn job(&mut self, ticket: Ticket) -> Option<Job<B>> {
        let partition = self.partitions.live(ticket.epoch)?;
        let place = partition.window.find(ticket.offset);
        let trouble = partition.lanes[ticket.stage as usize].troubles.get(&ticket.offset);
        let attempt = trouble.map_or(0, |trouble| trouble.attempts).saturating_add(1);
        let batch = partition.window.batch(place).clone();
        Some(Job { ticket, batch, index: place.index as u32, attempt, follows: false, output: None })
    }
}
