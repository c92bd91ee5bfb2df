//! Running records one by one.
//!
//! A handler is first polled in place. Only one that has to wait goes to a task, so a handler that
//! never waits costs no task, no allocation and no lock of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use duly_core::{StageId, Ticket, Time, Want};
use tokio::task::{JoinError, JoinSet};

use super::waiting::Waiting;
use super::{Blocked, Ended, Handled, guarded, poll_guarded};
use crate::chunk::Job;
use crate::shared::Shared;
use crate::{Error, Failure};

/// How long a group should keep a worker busy: long enough to pay for the lock, and short enough
/// that slow handlers spread over all cores.
const SLICE: Duration = Duration::from_micros(500);
/// A group that takes this long, because its handlers have turned slow, is handed back.
const OVERRUN: Duration = Duration::from_millis(20);
const MAX_JOBS: usize = 1024;
/// Jobs between looks at the clock.
const STRIDE: usize = 32;

/// Starts a worker for each of the runtime's threads. `start` begins one job.
pub(crate) fn spawn<S, F>(
    tasks: &mut JoinSet<()>,
    shared: &Arc<Shared>,
    stage: StageId,
    timeout: Option<Duration>,
    start: S,
) where
    S: Fn(Job) -> Result<F, Failure> + Send + Sync + 'static,
    F: Future<Output = Handled> + Send + 'static,
{
    let start = Arc::new(start);
    for _ in 0..shared.runtime.metrics().num_workers() {
        let worker = Worker {
            shared: shared.clone(),
            stage,
            start: start.clone(),
            spare: None,
            rest: move |ticket, mut slot: Slot<F>| async move {
                (ticket, guarded(std::future::poll_fn(|context| poll(&mut slot, context)), timeout).await)
            },
            waiting: Waiting::new(),
            ended: Ended::default(),
            failed: Vec::new(),
            want: Want { jobs: 1, depth: 1 },
        };
        // The worker yields by the clock. Tokio's budget would make ready handlers look as if they wait.
        tasks.spawn(tokio::task::coop::unconstrained(worker.run()));
    }
}

/// Where a handler's future stays from its first poll on.
type Slot<F> = Pin<Box<Option<F>>>;

#[inline]
fn poll<F: Future<Output = Handled>>(slot: &mut Slot<F>, context: &mut Context<'_>) -> Poll<Handled> {
    slot.as_mut().as_pin_mut().map_or(Poll::Pending, |future| poll_guarded(future, context))
}

struct Worker<S, F, R, W> {
    shared: Arc<Shared>,
    stage: StageId,
    start: Arc<S>,
    /// The slot of the last handler that did not wait.
    spare: Option<Slot<F>>,
    /// Makes the future that runs the rest of a handler that waits.
    rest: R,
    waiting: Waiting<W>,
    ended: Ended,
    failed: Vec<(Ticket, Failure)>,
    want: Want,
}

impl<S, F, R, W> Worker<S, F, R, W>
where
    S: Fn(Job) -> Result<F, Failure>,
    F: Future<Output = Handled>,
    R: Fn(Ticket, Slot<F>) -> W,
    W: Future<Output = (Ticket, Handled)> + Send + 'static,
{
    async fn run(mut self) {
        let shared = self.shared.clone();
        let (mut jobs, mut results, mut cancellations, mut yielded) = (Vec::new(), Vec::new(), 0, Time::ZERO);
        let check = |joined: Result<(), JoinError>| {
            if let Err(error) = joined {
                shared.fail(Error::new(format!("a handler panicked as it was dropped: {error}")));
            }
        };
        loop {
            let woken = shared.work(self.stage).notified();
            check(self.waiting.collect(&mut results));
            for (ticket, result) in results.drain(..) {
                match result {
                    Ok(output) => self.ended.done(&ticket, output),
                    Err(failure) => self.failed.push((ticket, failure)),
                }
            }
            let now = shared.now();
            self.exchange(now, &mut cancellations, &mut jobs);
            if jobs.is_empty() {
                tokio::select! {
                    biased;
                    joined = self.waiting.changed() => check(joined),
                    () = woken => {}
                }
            } else {
                self.run_group(now, cancellations, &mut jobs);
            }
            if now.since(yielded) > SLICE {
                yielded = now;
                tokio::task::yield_now().await;
            }
        }
    }

    /// Reports what has ended and takes the next group.
    fn exchange(&mut self, now: Time, cancellations: &mut u64, jobs: &mut Vec<Job>) {
        if !self.failed.is_empty() {
            // Successes go first, since they are evidence about the failures.
            self.shared.with(|state| self.ended.report(&mut state.engine));
            self.failed.drain(..).for_each(|(ticket, failure)| self.shared.judge(&[ticket], &failure));
        }
        self.shared.with(|state| {
            self.ended.report(&mut state.engine);
            let engine = &mut state.engine;
            if std::mem::replace(cancellations, engine.cancellations()) != *cancellations {
                self.waiting.cut_short(|ticket| !engine.is_current(ticket));
            }
            engine.take(now, self.stage, self.want, jobs);
        });
    }

    fn run_group(&mut self, began: Time, cancellations: u64, jobs: &mut Vec<Job>) {
        let has_followers = jobs.iter().any(|job| job.follows);
        // A claimed record that is handed back could be lost.
        let may_return = self.shared.config.guarantee != duly_core::Guarantee::AtMostOnce;
        let mut blocked = Blocked::default();
        let (mut started, mut waited, mut overrun) = (0, 0, false);
        for job in jobs.drain(..) {
            let ticket = job.ticket;
            let interrupted = may_return && (overrun || self.shared.cancellations() != cancellations);
            if interrupted || (job.follows && blocked.has(&ticket)) {
                self.ended.returned(&ticket);
                continue;
            }
            started += 1;
            match self.begin(&ticket, job) {
                Poll::Ready(Ok(output)) => self.ended.done(&ticket, output),
                unfinished => {
                    waited += 1;
                    if has_followers {
                        blocked.add(&ticket);
                    }
                    if let Poll::Ready(Err(failure)) = unfinished {
                        self.failed.push((ticket, failure));
                    }
                }
            }
            overrun = started % STRIDE == 0 && self.shared.now().since(began) > OVERRUN;
        }
        self.waiting.launch();
        let each = self.shared.now().since(began) / started.max(1) as u32;
        let fitting = (SLICE.as_nanos() / each.as_nanos().max(1)) as usize;
        // At most once a group costs a commit, so handlers that wait are not held back for being slow to start.
        let fitting = if !may_return && waited == started { MAX_JOBS } else { fitting };
        self.want.jobs = fitting.clamp(1, MAX_JOBS.min(self.want.jobs * 2));
        // Jobs behind one that waits are handed back, so take only as many of a lane as tend to run.
        let depth = (started - waited).checked_div(waited).unwrap_or(self.want.depth * 2);
        self.want.depth = depth.clamp(1, MAX_JOBS);
    }

    #[inline]
    fn begin(&mut self, ticket: &Ticket, job: Job) -> Poll<Handled> {
        let slot = self.spare.get_or_insert_with(|| Box::pin(None));
        // The future goes straight to its box, since each move of it shows in a profile.
        let start = || (self.start)(job).map(|future| slot.set(Some(future)));
        catch_unwind(AssertUnwindSafe(start)).map_err(Failure::of_panic)??;
        // One that waits is polled again at once, with a real waker.
        let polled = poll(slot, &mut Context::from_waker(Waker::noop()));
        if polled.is_ready() {
            slot.set(None);
        } else if let Some(slot) = self.spare.take() {
            self.waiting.add(*ticket, (self.rest)(*ticket, slot));
        }
        polled
    }
}
