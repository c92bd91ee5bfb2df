//! What a table sink leaves out. It counts a batch at a time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::Counter;

use super::Context;
use crate::telemetry::Meter;

/// What a table sink has left out, under its documented rules. Records that run again count again.
#[derive(Debug, Default)]
pub struct Dropped {
    tombstones: AtomicU64,
    fields: AtomicU64,
    metrics: OnceLock<[Counter; 2]>,
}

impl Dropped {
    /// Tombstones, and delete events with no column for their operation, where rows are only appended.
    pub fn tombstones(&self) -> u64 {
        self.tombstones.load(Relaxed)
    }

    /// Fields that no column takes.
    pub fn fields(&self) -> u64 {
        self.fields.load(Relaxed)
    }

    /// Creates the metrics. A sink calls this when it opens.
    pub fn register(&self, context: &Context) {
        self.metrics.get_or_init(|| Meter::dropped(context.group()));
    }

    /// Counts tombstones. Returns whether they are the first.
    pub fn add_tombstones(&self, count: u64) -> bool {
        self.metrics.get().inspect(|[tombstones, _]| tombstones.increment(count));
        self.tombstones.fetch_add(count, Relaxed) == 0 && count > 0
    }

    /// Counts fields.
    pub fn add_fields(&self, count: u64) {
        self.metrics.get().inspect(|[_, fields]| fields.increment(count));
        self.fields.fetch_add(count, Relaxed);
    }
}
