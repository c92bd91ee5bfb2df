//! Handlers that have had to wait.
//!
//! Each becomes a task, so that the runtime can spread them over its threads. Once there are plenty of
//! tasks for that, several handlers share one, since a task costs more than all else that a record needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use duly_core::Ticket;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};

use super::Handled;

/// So many tasks have one handler each.
const PLENTY: usize = 512;
/// The most handlers in a task. Tokio lets it make 128 steps before it yields.
const MOST_SHARING: usize = 64;

pub(super) struct Waiting<W> {
    /// The handlers of the next task, and the ticket of one. All are of one partition.
    next: Option<(Ticket, FuturesUnordered<W>)>,
    tasks: JoinSet<()>,
    tickets: HashMap<Id, (Ticket, AbortHandle), foldhash::fast::FixedState>,
    inbox: Arc<Inbox>,
}

#[derive(Default)]
struct Inbox {
    ended: Mutex<Vec<(Ticket, Handled)>>,
    filled: Notify,
}

impl Inbox {
    fn push(&self, ended: (Ticket, Handled)) {
        let mut all = self.ended.lock();
        all.push(ended);
        if all.len() == 1 {
            self.filled.notify_one();
        }
    }
}

impl<W: Future<Output = (Ticket, Handled)> + Send + 'static> Waiting<W> {
    pub(super) fn new() -> Self {
        Self { next: None, tasks: JoinSet::new(), tickets: HashMap::default(), inbox: Arc::default() }
    }

    /// The handler goes on by the next [`launch`](Self::launch) at the latest.
    #[inline]
    pub(super) fn add(&mut self, ticket: Ticket, handler: W) {
        if self.next.as_ref().is_some_and(|(known, _)| known.epoch != ticket.epoch) {
            self.launch();
        }
        if self.next.is_none() && self.tasks.len() < PLENTY {
            let inbox = self.inbox.clone();
            return self.spawn(ticket, async move { inbox.push(handler.await) });
        }
        let (_, handlers) = self.next.get_or_insert_with(|| (ticket, FuturesUnordered::new()));
        handlers.push(handler);
        if handlers.len() >= self.tasks.len().saturating_sub(PLENTY).min(MOST_SHARING) {
            self.launch();
        }
    }

    pub(super) fn launch(&mut self) {
        let Some((ticket, mut handlers)) = self.next.take() else { return };
        // Giving them their wakers costs least while they are in this core's cache.
        while let Poll::Ready(Some(ended)) = handlers.poll_next_unpin(&mut Context::from_waker(Waker::noop()))
        {
            self.inbox.push(ended);
        }
        let inbox = self.inbox.clone();
        self.spawn(ticket, async move {
            while let Some(ended) = handlers.next().await {
                inbox.push(ended);
            }
        });
    }

    fn spawn(&mut self, ticket: Ticket, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.tasks.spawn(task);
        self.tickets.insert(task.id(), (ticket, task));
    }

    /// Moves the results so far into `ended`, which must be empty.
    pub(super) fn collect(&mut self, ended: &mut Vec<(Ticket, Handled)>) -> Result<(), JoinError> {
        std::mem::swap(&mut *self.inbox.ended.lock(), ended);
        while let Some(joined) = self.tasks.try_join_next_with_id() {
            self.forget(joined)?;
        }
        Ok(())
    }

    /// Waits until there may be something to collect.
    pub(super) async fn changed(&mut self) -> Result<(), JoinError> {
        tokio::select! {
            biased;
            () = self.inbox.filled.notified() => Ok(()),
            Some(joined) = self.tasks.join_next_with_id() => self.forget(joined),
        }
    }

    pub(super) fn cut_short(&self, is_stale: impl Fn(&Ticket) -> bool) {
        self.tickets.values().filter(|(ticket, _)| is_stale(ticket)).for_each(|(_, task)| task.abort());
    }

    /// Fails if the task panicked.
    fn forget(&mut self, joined: Result<(Id, ()), JoinError>) -> Result<(), JoinError> {
        self.tickets.remove(&joined.as_ref().map_or_else(JoinError::id, |(id, ())| *id));
        joined.err().filter(JoinError::is_panic).map_or(Ok(()), Err)
    }
}
