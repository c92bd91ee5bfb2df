//! Dropping records whose id was seen a short while before.

mod field;
mod filter;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::field::Field;
pub(crate) use self::filter::Filter;
use crate::{Error, Record};

/// Calls its second argument with the id, if the record has one.
type Extract = dyn Fn(&Record, &mut dyn FnMut(&[u8])) -> Result<(), crate::Failure> + Send + Sync;

/// Drops a record when an earlier one in its partition has the same id and is within the window.
///
/// It needs no store: a new owner reads the window again. The first copy counts even if it was
/// dead-lettered. Tombstones, records with no id or an empty one, and redriven or replayed records are
/// never dropped. Ids are compared by a keyed 128-bit hash, and each takes 30 to 60 bytes.
#[derive(Clone)]
pub struct Dedupe {
    extract: Arc<Extract>,
    window: Duration,
    memory: usize,
}

impl Dedupe {
    /// By the record's key.
    pub fn key(window: Duration) -> Self {
        Self::of(Field::Key(Vec::new()), window)
    }

    /// By a header's value.
    pub fn header(name: impl Into<String>, window: Duration) -> Self {
        Self::of(Field::Header(name.into()), window)
    }

    /// By `key`, `value`, `header.NAME`, or a field of JSON such as `value.order.id` or `key.id`.
    pub fn field(field: &str, window: Duration) -> Result<Self, Error> {
        Ok(Self::of(field.parse()?, window))
    }

    /// By what `id` returns. It must depend on the record alone, and be quick: it runs as records are read.
    pub fn by<I: AsRef<[u8]>>(
        window: Duration,
        id: impl Fn(&Record) -> Option<I> + Send + Sync + 'static,
    ) -> Self {
        Self::new(window, move |record, found| {
            id(record).iter().for_each(|id| found(id.as_ref()));
            Ok(())
        })
    }

    /// The most memory for ids. The default is 1 GiB. If the window needs more, the consumer stops.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    fn of(field: Field, window: Duration) -> Self {
        Self::new(window, move |record, found| field.extract(record, found))
    }

    fn new(
        window: Duration,
        extract: impl Fn(&Record, &mut dyn FnMut(&[u8])) -> Result<(), crate::Failure> + Send + Sync + 'static,
    ) -> Self {
        Self { extract: Arc::new(extract), window, memory: 1 << 30 }
    }
}

impl fmt::Debug for Dedupe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dedupe")
            .field("window", &self.window)
            .field("memory", &self.memory)
            .finish_non_exhaustive()
    }
}
