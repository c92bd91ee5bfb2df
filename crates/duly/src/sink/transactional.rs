//! Sinks that store progress in the same transaction as their output.

use std::any::Any;
use std::sync::Arc;

use duly_core::Guarantee;
use duly_kafka::Membership;

use super::{BoxFuture, Sink};
use crate::{Error, Failure};

/// A sink that can keep [`ExactlyOnce`].
///
/// Its [`write`](Sink::write)s go into an open transaction, and `Ok` then means only that. A write that
/// fails must leave nothing of the failed records in it, or else say [`Failure::voids_transaction`].
/// duly never runs `commit` or `abort` beside a write or each other, but may run `claim` beside any.
///
/// Whenever a commit fails, or its outcome is unknown, duly aborts, claims its partitions again and
/// goes on from the progress that it reads back.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot commit progress together with its output, so it cannot be exactly once",
    label = "needs a transactional sink",
    note = "set `.sink(…)` first, to a Kafka topic of the same cluster, PostgreSQL or Delta Lake; \
            or stay at least once, and use `record.id()` as an idempotency key"
)]
pub trait Transactional: Sink {
    /// Makes every commit of these partitions' earlier owners fail from now on, and then returns
    /// their stored progress, in the same order. A failure that is not fatal is retried.
    fn claim(
        &self,
        partitions: &[Claim],
    ) -> impl Future<Output = Result<Vec<Option<Stored>>, Failure>> + Send;

    /// Commits the open transaction, which may be empty, with this progress: all of it or none. It
    /// must fail if any of the partitions has been claimed by another owner since.
    fn commit(&self, commit: &Transaction) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Discards the open transaction, if there is one. A write may have been dropped half way.
    fn abort(&self) -> impl Future<Output = ()> + Send;

    /// Whether the open transaction should be committed now, before its interval is over.
    fn is_full(&self) -> bool {
        false
    }
}

/// One pipeline's progress in a table sink, for a [`Group`](crate::Group) to show or move.
pub trait ProgressStore: Send + Sync + 'static {
    /// The partitions that have any. This changes nothing and fences nobody.
    fn read(&self) -> impl Future<Output = Result<Vec<(Claim, Stored)>, Error>> + Send;

    /// Replaces these partitions' progress, all or none. An earlier owner's next commit must fail.
    fn overwrite(&self, progress: &[(Claim, Stored)]) -> impl Future<Output = Result<(), Error>> + Send;
}

/// A partition, as a sink keeps progress for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Claim {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
}

/// One partition's progress in a sink.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// The next offset to read.
    pub next: i64,
    /// The rest of the progress: ASCII, 4 KB at most.
    pub text: String,
    /// Tells the topic from others of its name, in this cluster or another. Zero if it is not known.
    /// A sink that has no room for all of it may keep the low 63 bits.
    pub topic_id: u128,
}

impl Stored {
    /// Progress as a sink has it that stores only offsets: the next, and the [`window`](Self::window).
    pub fn of_offsets(next: i64, window: Option<i64>, topic_id: u128) -> Self {
        let text = window.map(|first| duly_core::Progress::with_window(next, "", first));
        Self { next, text: text.unwrap_or_default(), topic_id }
    }

    /// The first offset of the deduplication window, which a sink that has no room for the text must keep.
    pub fn window(&self) -> Option<i64> {
        duly_core::Progress::first_of_window(self.next, self.text.as_bytes())
    }
}

/// What a commit stores.
pub struct Transaction {
    pub(crate) progress: Vec<(Claim, Stored)>,
    pub(crate) offsets: Vec<(duly_kafka::Partition, duly_kafka::GroupOffset)>,
    pub(crate) membership: Option<Arc<Membership>>,
}

impl Transaction {
    /// The partitions that have moved, which include all whose records were written.
    pub fn progress(&self) -> &[(Claim, Stored)] {
        &self.progress
    }
}

/// Output is committed in the same transaction as progress, so it appears once. The handler may run again.
#[derive(Clone, Copy, Debug)]
pub struct ExactlyOnce;

/// The guarantees `G` that a consumer with this sink can keep.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot commit progress together with its output, so it cannot be exactly once",
    label = "needs a transactional sink",
    note = "set `.sink(…)` first, to a Kafka topic of the same cluster, PostgreSQL or Delta Lake; \
            or stay at least once, and use `record.id()` as an idempotency key"
)]
pub trait Supports<G> {
    #[doc(hidden)]
    fn choose(guarantee: G) -> Choice;
}

/// A guarantee that has been checked against the sink's type.
#[doc(hidden)]
pub struct Choice(pub(crate) Guarantee, pub(crate) Option<Erase>);

impl<S> Supports<Guarantee> for S {
    fn choose(guarantee: Guarantee) -> Choice {
        Choice(guarantee, None)
    }
}

// With only one impl for every sink, the compiler would infer `G` from it and report mismatched types
// in place of the message above.
#[doc(hidden)]
impl<S> Supports<Choice> for S {
    fn choose(choice: Choice) -> Choice {
        choice
    }
}

#[diagnostic::do_not_recommend]
impl<S: Transactional> Supports<ExactlyOnce> for S {
    // The engine runs as it does at least once. The transaction is what makes repeats invisible.
    fn choose(_: ExactlyOnce) -> Choice {
        Choice(Guarantee::AtLeastOnce, Some(erase::<S>))
    }
}

/// Carries the knowledge that a sink is transactional from where its type is known to where it runs.
pub(crate) type Erase = fn(Arc<dyn Any + Send + Sync>) -> Option<Arc<dyn AnyTransactional>>;

pub(super) fn erase<S: Transactional>(sink: Arc<dyn Any + Send + Sync>) -> Option<Arc<dyn AnyTransactional>> {
    Some(sink.downcast::<S>().ok()?)
}

/// A [`Transactional`] behind a pointer.
pub(crate) trait AnyTransactional: Send + Sync {
    fn claim<'a>(&'a self, partitions: &'a [Claim]) -> BoxFuture<'a, Result<Vec<Option<Stored>>, Failure>>;
    fn commit<'a>(&'a self, commit: &'a Transaction) -> BoxFuture<'a, Result<(), Failure>>;
    fn abort(&self) -> BoxFuture<'_, ()>;
    fn is_full(&self) -> bool;
}

impl<S: Transactional> AnyTransactional for S {
    fn claim<'a>(&'a self, partitions: &'a [Claim]) -> BoxFuture<'a, Result<Vec<Option<Stored>>, Failure>> {
        Box::pin(Transactional::claim(self, partitions))
    }

    fn commit<'a>(&'a self, commit: &'a Transaction) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(Transactional::commit(self, commit))
    }

    fn abort(&self) -> BoxFuture<'_, ()> {
        Box::pin(Transactional::abort(self))
    }

    fn is_full(&self) -> bool {
        Transactional::is_full(self)
    }
}
