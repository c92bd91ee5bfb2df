//! Destinations for records.

mod dropped;
#[cfg(test)]
mod fuzz;
mod handle;
#[cfg(feature = "http")]
mod http;
mod kafka;
mod outbox;
mod output;
mod stdout;
mod template;
mod transactional;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use duly_kafka::Properties;

pub use self::dropped::Dropped;
pub use self::handle::Handle;
#[cfg(feature = "http")]
pub use self::http::Http;
pub use self::kafka::{Kafka, RemoteKafka};
pub use self::outbox::Outbox;
pub use self::output::Output;
pub use self::stdout::Stdout;
pub use self::template::Template;
pub(crate) use self::transactional::{AnyTransactional, Erase};
pub use self::transactional::{
    Choice, Claim, ExactlyOnce, ProgressStore, Stored, Supports, Transaction, Transactional,
};
use crate::consumer::Stand;
use crate::topics::Subscription;
use crate::{Error, Failure};

/// A destination. It only writes and says how a write failed: batching, retries, finding the bad
/// record in a batch and dead letters are duly's.
pub trait Sink: Send + Sync + Sized + 'static {
    /// How it takes its outputs.
    fn plan(&self) -> Plan {
        Plan::batches(1024)
    }

    /// Checks what can be checked without connecting, for [`check_only`](crate::Consumer::check_only).
    fn check(&self, context: &Context) -> Result<(), Error> {
        let _ = context;
        Ok(())
    }

    /// Connects and checks the set-up, before any record is read.
    fn open(&mut self, context: &Context) -> impl Future<Output = Result<(), Error>> + Send {
        let _ = context;
        async { Ok(()) }
    }

    /// Writes `outputs`, in order. `Ok` means that the destination has all of them durably.
    ///
    /// One record's outputs are always adjacent in one call. After a failure they come again, and
    /// so may the others unless the failure names its culprit with [`Failure::at`].
    fn write(&self, outputs: &[Output]) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// How a [`Sink`] takes its outputs.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub(crate) batch: Option<usize>,
    pub(crate) table: Option<Erase>,
    pub(crate) offsets_only: bool,
    pub(crate) commit: Option<Duration>,
    pub(crate) needs_order: bool,
}

impl Plan {
    /// One write at a time, with whatever is ready, up to the outputs of `records` records.
    pub fn batches(records: usize) -> Self {
        Self { batch: Some(records.max(1)), ..Self::records() }
    }

    /// A write per record, with as many at once as the order and the concurrency allow.
    pub fn records() -> Self {
        Self { batch: None, table: None, offsets_only: false, commit: None, needs_order: false }
    }

    /// The sink, of type `S`, keeps the progress under every guarantee, and is exactly once by default.
    pub fn table<S: Transactional>(self) -> Self {
        Self { table: Some(transactional::erase::<S>), ..self }
    }

    /// The sink stores only [`Stored::next`], so it is given each partition's outputs in offset order.
    pub fn offsets_only(self) -> Self {
        Self { offsets_only: true, ..self }
    }

    /// The interval between commits, unless the consumer sets one.
    pub fn commit(self, interval: Duration) -> Self {
        Self { commit: Some(interval), ..self }
    }

    /// What the sink ends up with depends on the order of a key's outputs, so `Order::None` is refused.
    pub fn needs_order(self) -> Self {
        Self { needs_order: true, ..self }
    }
}

/// What a [`Sink`] may know of its consumer.
#[derive(Clone)]
pub struct Context {
    pub(crate) stand: Option<Arc<dyn Stand>>,
    pub(crate) properties: Properties,
    pub(crate) group: String,
    pub(crate) subscription: Subscription,
    pub(crate) transactional: bool,
    /// Set if the sink writes the dead letters too.
    pub(crate) dead_letter_topic: Option<String>,
}

impl Context {
    /// Whether writes go into transactions that [`Transactional::commit`] ends.
    pub fn is_transactional(&self) -> bool {
        self.transactional
    }

    /// The name to keep progress under: the consumer group, or on an embedded cluster one of its own.
    pub fn group(&self) -> &str {
        &self.group
    }
}

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A [`Sink`] behind a pointer.
pub(crate) trait AnySink: Send + Sync {
    fn open<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<(), Error>>;
    fn write<'a>(&'a self, outputs: &'a [Output]) -> BoxFuture<'a, Result<(), Failure>>;
}

impl<S: Sink> AnySink for S {
    fn open<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(Sink::open(self, context))
    }

    fn write<'a>(&'a self, outputs: &'a [Output]) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(Sink::write(self, outputs))
    }
}
