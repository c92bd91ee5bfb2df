//! Records for a loop of the user's own, on the same engine as handlers.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use duly_core::{Outcome, StageId, Ticket, Want};

use crate::chunk::Job;
use crate::consumer::Running;
use crate::shared::Shared;
use crate::{Decode, Error, Failure, Record};

/// The records of [`Consumer::stream`](crate::Consumer::stream).
///
/// A lane's next record comes only once the last one is answered, and at most `concurrency` are out
/// at once. Dropping it stores what was acknowledged, waiting up to two seconds for that.
pub struct Deliveries<T> {
    /// None if the consumer was shut down before it had started.
    running: Option<Running>,
    taken: VecDeque<Job>,
    /// The count of unstored acknowledgements at the last commit.
    unstored: u64,
    value: PhantomData<fn() -> T>,
}

/// A record that waits for its answer. Dropping it without one is a transient failure.
#[must_use = "a delivery that is dropped is delivered again"]
pub struct Delivery<T> {
    record: Record<T>,
    answer: Answer,
}

struct Answer {
    shared: Arc<Shared>,
    ticket: Option<Ticket>,
}

impl<T: Decode> Deliveries<T> {
    pub(crate) fn new(running: Option<Running>) -> Self {
        Self { running, taken: VecDeque::new(), unstored: 0, value: PhantomData }
    }

    /// The next record, or `None` once the consumer has stopped. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Delivery<T>>, Error> {
        let Some(running) = &mut self.running else { return Ok(None) };
        let shared = running.shared.clone();
        loop {
            tokio::task::coop::consume_budget().await;
            if self.taken.is_empty() {
                let (now, mut jobs) = (shared.now(), Vec::from(std::mem::take(&mut self.taken)));
                shared.with(|state| {
                    state.engine.take(now, StageId::First, Want { jobs: 1, depth: 1 }, &mut jobs)
                });
                self.taken = jobs.into();
            }
            if let Some(job) = self.taken.pop_front() {
                let mut answer = Answer { shared: shared.clone(), ticket: Some(job.ticket) };
                match Record::of(job).decoded() {
                    Ok(record) => return Ok(Some(Delivery { record, answer })),
                    Err(failure) => answer.fail(&failure),
                }
                continue;
            }
            tokio::select! {
                biased;
                () = shared.work(StageId::First).notified() => {}
                ended = running.wait() => return ended.map(|_| None),
            }
        }
    }

    /// Stores progress now, and returns once the broker has it.
    ///
    /// It fails if records acknowledged since the last call will be delivered again, because their
    /// partition was taken away first. The stream goes on after such an error.
    pub async fn commit(&mut self) -> Result<(), Error> {
        let Some(Running { shared, .. }) = &self.running else { return Ok(()) };
        let flush = shared.with(|state| state.engine.flush());
        loop {
            let (stored, ended) = (shared.stored.notified(), shared.ended.borrow().clone());
            let (flushed, unstored) = shared.with(|state| (state.engine.flushed(), state.unstored));
            if std::mem::replace(&mut self.unstored, unstored) != unstored {
                return Err(Error::new(
                    "a partition was lost before its progress was stored, so records may repeat",
                ));
            } else if flushed >= flush {
                return Ok(());
            } else if let Some(ended) = ended {
                return ended;
            }
            tokio::select! {
                () = stored => {}
                _ = shared.end() => {}
            }
        }
    }

    /// Waits for the deliveries that are out, up to the drain deadline, stores progress and leaves the group.
    pub async fn close(mut self) -> Result<(), Error> {
        let Some(running) = &mut self.running else { return Ok(()) };
        let shared = running.shared.clone();
        shared.stop(shared.config.drain);
        // At most once, a record may have been claimed for a `next` that was cancelled.
        let give_back = async {
            loop {
                let (now, mut jobs) = (shared.now(), Vec::new());
                shared.with(|state| {
                    state.engine.take(now, StageId::First, Want { jobs: 1, depth: 1 }, &mut jobs);
                    state.finish_all(jobs.iter().map(|job| (job.ticket, Outcome::Returned)));
                });
                shared.work(StageId::First).notified().await;
            }
        };
        tokio::select! {
            ended = running.wait() => ended.map(drop),
            () = give_back => Ok(()),
        }
    }
}

impl<T> Delivery<T> {
    /// Acknowledges the record. Its progress is stored with the next commit.
    pub fn ack(mut self) {
        if let Some(ticket) = self.answer.ticket.take() {
            self.answer.shared.with(|state| {
                state.unstored += u64::from(!state.engine.finish(ticket, Outcome::Done(None)));
            });
        }
    }

    /// Answers as a handler that returned this failure would.
    pub fn fail(mut self, failure: impl Into<Failure>) {
        self.answer.fail(&failure.into());
    }
}

impl<T> Deref for Delivery<T> {
    type Target = Record<T>;

    fn deref(&self) -> &Record<T> {
        &self.record
    }
}

impl Answer {
    fn fail(&mut self, failure: &Failure) {
        if let Some(ticket) = self.ticket.take() {
            self.shared.judge(&[ticket], failure);
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.fail(&Failure::transient("the delivery was dropped without an answer"));
        }
    }
}
