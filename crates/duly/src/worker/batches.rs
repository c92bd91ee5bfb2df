//! Running groups that succeed or fail as a whole: batch handlers, and sinks that write in batches.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Guarantee, Outcome, StageId, Streak, Ticket, Want};
use tokio::task::{AbortHandle, Id, JoinSet};

use super::{Blocked, Ended, guarded};
use crate::chunk::{Job, Outputs};
use crate::shared::Shared;
use crate::{Error, Failure};

/// What a stage does with its batches.
pub(crate) trait Batcher: Send + Sync + 'static {
    /// What is made of a job.
    type Item: Send;

    /// Adds the job's items. A job that fails here is left out, along with those behind it in its lane.
    fn prepare(&self, job: Job, items: &mut Vec<Self::Item>) -> Result<(), Failure>;

    /// Runs the items of some jobs, of which `ticket` names one. It puts an output per job in `outputs`, or
    /// none at all, even if it fails. A failure's culprit is an index into `items`.
    fn run(
        &self,
        ticket: Ticket,
        items: Vec<Self::Item>,
        outputs: &mut Vec<Option<Outputs>>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;
}

pub(crate) struct Worker<B> {
    pub(crate) shared: Arc<Shared>,
    pub(crate) stage: StageId,
    /// The most batches at once.
    pub(crate) concurrency: usize,
    pub(crate) timeout: Option<Duration>,
    pub(crate) batcher: B,
}

impl<B: Batcher> Worker<B> {
    pub(crate) async fn run(self) {
        let this = Arc::new(self);
        let (shared, mut cancellations) = (&this.shared, 0);
        let mut tasks = JoinSet::new();
        let mut running = HashMap::<Id, (Arc<Pending>, AbortHandle)>::new();
        let mut jobs = Vec::new();
        loop {
            let woken = shared.work(this.stage).notified();
            let now = shared.now();
            shared.with(|state| {
                let engine = &mut state.engine;
                if std::mem::replace(&mut cancellations, engine.cancellations()) != cancellations {
                    let stale = |pending: &Pending| {
                        pending.lock().iter().any(|streak| !engine.is_current(streak.first()))
                    };
                    running.values().filter(|(pending, _)| stale(pending)).for_each(|(_, task)| task.abort());
                }
                if running.len() < this.concurrency {
                    engine.take(now, this.stage, Want { jobs: 1, depth: 1 }, &mut jobs);
                }
            });
            if !jobs.is_empty() {
                let mut streaks = Vec::new();
                jobs.iter().for_each(|job| Streak::add(&mut streaks, &job.ticket));
                let pending = Arc::new(Pending::new(streaks));
                let task = tasks.spawn(this.clone().run_batch(std::mem::take(&mut jobs), pending.clone()));
                running.insert(task.id(), (pending, task));
                continue;
            }
            tokio::select! {
                Some(joined) = tasks.join_next_with_id() => {
                    let ended = running.remove(&joined.as_ref().map_or_else(|error| error.id(), |(id, _)| *id));
                    match (ended, joined) {
                        (_, Ok((_, emptied))) => jobs = emptied,
                        (Some((pending, _)), Err(error)) => this.cut_short(&tickets(&pending.lock()), &error),
                        (None, Err(_)) => {}
                    }
                }
                () = woken => {}
            }
        }
    }

    /// A batch is cut short when one of its partitions is gone. The others' records run again.
    fn cut_short(&self, tickets: &[Ticket], error: &tokio::task::JoinError) {
        if error.is_panic() {
            self.shared.fail(Error::new(format!("a batch panicked outside its handler: {error}")));
        }
        if self.shared.config.guarantee == Guarantee::AtMostOnce {
            self.shared.judge(tickets, &Failure::transient("its batch was cut short by a rebalance"));
        } else {
            self.give_back(tickets);
        }
    }

    fn give_back(&self, tickets: &[Ticket]) {
        if !tickets.is_empty() {
            self.shared
                .with(|state| state.finish_all(tickets.iter().map(|ticket| (*ticket, Outcome::Returned))));
        }
    }

    /// Gives `jobs` back empty, since memory that is used again is much faster to fill.
    async fn run_batch(self: Arc<Self>, mut jobs: Vec<Job>, pending: Arc<Pending>) -> Vec<Job> {
        // `ends` has, for each job of `streaks`, where its items end.
        let (mut items, mut ends) = (Vec::with_capacity(jobs.len()), Vec::with_capacity(jobs.len()));
        let (mut streaks, mut blocked, mut bad, mut behind) = (vec![], Blocked::default(), vec![], vec![]);
        for job in jobs.drain(..) {
            let ticket = job.ticket;
            if blocked.has(&ticket) {
                behind.push(ticket);
            } else if let Err(failure) = self.batcher.prepare(job, &mut items) {
                blocked.add(&ticket);
                bad.push((ticket, failure));
            } else {
                Streak::add(&mut streaks, &ticket);
                ends.push(items.len());
            }
        }
        let mut outputs = Vec::new();
        let mut result = match streaks.first().map(|streak| *streak.first()) {
            Some(ticket) => guarded(self.batcher.run(ticket, items, &mut outputs), self.timeout).await,
            None => Ok(()),
        };
        // Nothing waits from here on, so the task cannot be cut short with only some of it reported.
        pending.lock().clear();

        let mut ended = Ended::default();
        if result.is_ok() && outputs.is_empty() {
            ended.streaks = std::mem::take(&mut streaks);
        }
        let (tickets, culprit) = (tickets(&streaks), result.as_mut().err().and_then(Failure::take_culprit));
        let culprit =
            culprit.map(|item| ends.partition_point(|end| *end <= item)).filter(|job| *job < ends.len());
        let (done, rest) =
            tickets.split_at(if result.is_ok() { tickets.len() } else { culprit.unwrap_or(0) });
        let (failed, untouched) = rest.split_at(if culprit.is_some() { 1 } else { rest.len() });
        let mut outputs = outputs.into_iter();
        done.iter().for_each(|ticket| ended.done(ticket, outputs.next().flatten()));
        self.shared.with(|state| ended.report(&mut state.engine));
        if let Err(failure) = &result {
            self.shared.judge(failed, failure);
        }
        self.give_back(untouched);
        // A record is not given up on while an earlier one of its lane has yet to succeed.
        let mut unfinished = Blocked::default();
        rest.iter().for_each(|ticket| unfinished.add(ticket));
        for (ticket, failure) in bad {
            if unfinished.has(&ticket) { behind.push(ticket) } else { self.shared.judge(&[ticket], &failure) }
        }
        self.give_back(&behind);
        jobs
    }
}

/// The jobs of a batch that has not been reported.
type Pending = parking_lot::Mutex<Vec<Streak>>;

fn tickets(streaks: &[Streak]) -> Vec<Ticket> {
    streaks.iter().flat_map(Streak::tickets).collect()
}
