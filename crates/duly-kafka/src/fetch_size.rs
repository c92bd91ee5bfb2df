//! Keeps a decompressed fetch near a fixed size.
//!
//! librdkafka limits a fetch in compressed bytes and decompresses all of it at once, so the limit
//! starts small and follows the expansion that is seen.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What librdkafka spends on a queued record beside its bytes.
pub(crate) const RECORD_OVERHEAD: usize = 340;

/// A broker always sends one whole batch, so a small limit blocks nothing.
const MIN: usize = 8 << 10;

/// Fetch responses since they were last looked at.
#[derive(Default)]
pub(crate) struct Wire {
    bytes: AtomicUsize,
    largest: AtomicUsize,
}

impl Wire {
    pub(crate) fn add(&self, size: usize) {
        self.bytes.fetch_add(size, Relaxed);
        self.largest.fetch_max(size, Relaxed);
    }
}

pub(crate) struct FetchSize {
    size: usize,
    /// The memory that one fetch should take.
    target: f64,
    ceiling: usize,
    /// Records that had been read or queued at the last look.
    seen: usize,
    read: usize,
    /// Decaying sums of bytes received and of the memory that they became.
    received: f64,
    expanded: f64,
}

impl FetchSize {
    pub(crate) fn new(target: usize, ceiling: Option<usize>) -> Self {
        let ceiling = ceiling.unwrap_or(usize::MAX).max(MIN);
        Self { size: MIN, target: target as f64, ceiling, seen: 0, read: 0, received: 0.0, expanded: 0.0 }
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Takes in a read of `count` records and `bytes`, which left `queued` records. Returns a new limit.
    pub(crate) fn observe(
        &mut self,
        wire: &Wire,
        count: usize,
        bytes: usize,
        queued: usize,
    ) -> Option<usize> {
        self.read += count;
        let arrived = (self.read + queued).saturating_sub(self.seen);
        self.seen = self.read + queued;
        if count == 0 || arrived == 0 {
            return None;
        }
        self.received = self.received * 0.75 + wire.bytes.swap(0, Relaxed) as f64;
        self.expanded = self.expanded * 0.75 + (arrived * (bytes / count + RECORD_OVERHEAD)) as f64;
        let fitting = (self.target * self.received / self.expanded) as usize;
        // Responses far below the limit say little about a full one, and are no reason to raise it.
        let most = (wire.largest.swap(0, Relaxed) * 4).min(self.size * 4).max(self.size);
        let size = fitting.min(most).clamp(MIN, self.ceiling);
        (size.abs_diff(self.size) > self.size / 8).then(|| {
            self.size = size;
            size
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET: usize = 10 << 20;

    /// The memory of a fetch after many fetches of 1 KB records that compress by `ratio`.
    fn settle(fetch: &mut FetchSize, ratio: usize) -> usize {
        let (wire, mut count) = (Wire::default(), 0);
        for _ in 0..40 {
            count = fetch.size() * ratio / 1000;
            wire.add(fetch.size());
            fetch.observe(&wire, count, count * 1000, 0);
        }
        count * (1000 + RECORD_OVERHEAD)
    }

    #[test]
    fn a_fetch_settles_near_the_target_whatever_the_compression() {
        let mut fetch = FetchSize::new(TARGET, None);
        for ratio in [1, 500, 4, 100] {
            let memory = settle(&mut fetch, ratio) as f64;
            assert!((0.8..1.2).contains(&(memory / TARGET as f64)), "{memory} bytes at {ratio}:1");
        }
    }

    #[test]
    fn a_trickle_does_not_raise_the_limit() {
        let (mut fetch, wire) = (FetchSize::new(TARGET, None), Wire::default());
        for _ in 0..100 {
            wire.add(300);
            assert_eq!(fetch.observe(&wire, 1, 100, 0), None);
        }
    }
}
