//! Tasks that take groups of jobs from the engine, run them and report.

pub(crate) mod batches;
pub(crate) mod records;
mod waiting;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use duly_core::{Epoch, Outcome, Streak, Ticket};

use crate::Failure;
use crate::chunk::{Engine, Outputs};

/// What a handler or a sink made of one job.
pub(crate) type Handled = Result<Option<Outputs>, Failure>;

/// Jobs that have ended without a failure, and have not been reported yet.
#[derive(Default)]
struct Ended {
    streaks: Vec<Streak>,
    others: Vec<(Ticket, Outcome<Outputs>)>,
}

impl Ended {
    #[inline]
    fn done(&mut self, ticket: &Ticket, output: Option<Outputs>) {
        match output {
            None => Streak::add(&mut self.streaks, ticket),
            output => self.others.push((*ticket, Outcome::Done(output))),
        }
    }

    fn returned(&mut self, ticket: &Ticket) {
        self.others.push((*ticket, Outcome::Returned));
    }

    fn report(&mut self, engine: &mut Engine) {
        self.streaks.drain(..).for_each(|streak| engine.finish_streak(streak));
        self.others.drain(..).for_each(|(ticket, outcome)| _ = engine.finish(ticket, outcome));
    }
}

/// Lanes of a group whose later jobs must be returned, since an earlier one is not done.
#[derive(Default)]
struct Blocked(HashSet<(Epoch, u64), foldhash::fast::FixedState>);

impl Blocked {
    fn add(&mut self, ticket: &Ticket) {
        self.0.insert((ticket.epoch, ticket.lane));
    }

    #[inline]
    fn has(&self, ticket: &Ticket) -> bool {
        !self.0.is_empty() && self.0.contains(&(ticket.epoch, ticket.lane))
    }
}

/// Polls user code, turning a panic into a failure.
#[inline]
fn poll_guarded<T>(
    future: Pin<&mut impl Future<Output = Result<T, Failure>>>,
    context: &mut Context<'_>,
) -> Poll<Result<T, Failure>> {
    let polled = catch_unwind(AssertUnwindSafe(|| future.poll(context)));
    polled.unwrap_or_else(|panic| Poll::Ready(Err(Failure::of_panic(panic))))
}

/// Runs user code, turning a panic or a timeout into a failure.
pub(crate) async fn guarded<T>(
    future: impl Future<Output = Result<T, Failure>>,
    timeout: Option<Duration>,
) -> Result<T, Failure> {
    let mut future = pin!(future);
    let run = std::future::poll_fn(|context| poll_guarded(future.as_mut(), context));
    let Some(limit) = timeout else { return run.await };
    // Boxed, so that the many calls with no timeout do not carry room for a timer.
    let timed = Box::pin(tokio::time::timeout(limit, run)).await;
    timed.unwrap_or_else(|_| Err(Failure::transient(format!("timed out after {limit:?}"))))
}
