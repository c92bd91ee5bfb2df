//! Takes duplicates out of what the driver reads, before the engine sees it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::SystemTime;

use duly_core::{Batch, Epoch, Event, Progress, Seen, Sighting};
use siphasher::sip128::SipHasher13;

use super::Dedupe;
use crate::chunk::Chunk;
use crate::position::unix_millis;
use crate::source::Start;
use crate::{Error, Record};

pub(crate) struct Filter {
    dedupe: Dedupe,
    /// Its key is secret, so nobody can make up an id that collides with another's.
    hasher: SipHasher13,
    partitions: HashMap<Epoch, Partition>,
    /// The sum of the partitions' memory.
    bytes: usize,
    dropped: u64,
    warned: bool,
}

struct Partition {
    seen: Seen,
    /// What earlier owners finished is read only to fill the window.
    inherited: Progress,
    /// Duplicates below this have been counted.
    counted: i64,
}

impl Filter {
    pub(crate) fn new(dedupe: Dedupe) -> Self {
        let random = RandomState::new();
        let hasher = SipHasher13::new_with_keys(random.hash_one(0), random.hash_one(1));
        Self { dedupe, hasher, partitions: HashMap::new(), bytes: 0, dropped: 0, warned: false }
    }

    pub(crate) fn assign(&mut self, epoch: Epoch, start: &Start) {
        let (offset, reading) = (&start.offset, start.reading().next);
        if let Some(first) =
            Progress::first_of_window(offset.next, &offset.metadata).filter(|first| *first < reading)
        {
            tracing::warn!(
                "the deduplication window of {} is cut short: offsets {first} to {} are no longer in the log, so \
                 repeats of them pass; keep the topic's retention longer than the window",
                start.partition,
                reading - 1
            );
        }
        let seen = Seen::new(self.dedupe.window.as_millis().try_into().unwrap_or(i64::MAX), reading);
        self.bytes += seen.bytes();
        let inherited = Progress::decode(offset.next, &offset.metadata);
        self.partitions.insert(epoch, Partition { seen, inherited, counted: offset.next });
    }

    pub(crate) fn forget(&mut self, epoch: Epoch) {
        self.bytes -= self.partitions.remove(&epoch).map_or(0, |partition| partition.seen.bytes());
    }

    /// The duplicates dropped since the last call.
    pub(crate) fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.dropped)
    }

    /// Adds the window's first offset to the progress that is about to be stored.
    pub(crate) fn annotate(&mut self, store: &mut duly_core::Store) {
        if let Some(partition) = self.partitions.get_mut(&store.epoch) {
            let first = partition.seen.first_offset(store.position.next);
            store.metadata = Progress::with_window(store.position.next, &store.metadata, first);
        }
    }

    /// Adds what the engine is to hear of `chunk` to `events`. After an error it must hear nothing later.
    pub(crate) fn pass(
        &mut self,
        epoch: Epoch,
        chunk: Chunk,
        events: &mut Vec<Event<Chunk>>,
    ) -> Result<(), Error> {
        let sightings = self.sight(&chunk)?;
        let (Some(partition), Some(last)) = (self.partitions.get_mut(&epoch), sightings.last()) else {
            return Ok(());
        };
        let others = self.bytes - partition.seen.bytes();
        let duplicates = partition.seen.judge(&sightings, self.dedupe.memory.saturating_sub(others)).map_err(|_| {
            Error::new(format!(
                "the ids in the deduplication window need more than {} MiB; raise its memory, shorten the \
                 window, or add members to the group",
                self.dedupe.memory >> 20
            ))
        })?;
        self.bytes = others + partition.seen.bytes();

        let is_new = |offset: i64| offset >= partition.counted && !partition.inherited.covers(offset);
        let dropped =
            sightings.iter().zip(&duplicates).filter(|(seen, duplicate)| **duplicate && is_new(seen.offset));
        self.dropped += dropped.count() as u64;
        partition.counted = partition.counted.max(last.offset + 1);
        if last.offset < partition.inherited.next() {
            return Ok(());
        }
        let kept: Vec<_> = (0..duplicates.len()).filter(|index| !duplicates[*index]).collect();
        events.push(Event::Records(
            epoch,
            if kept.len() == duplicates.len() { chunk } else { chunk.select(&kept) },
        ));
        events.push(Event::End(epoch, last.offset + 1));
        Ok(())
    }

    fn sight(&mut self, chunk: &Chunk) -> Result<Vec<Sighting>, Error> {
        let now = unix_millis(SystemTime::now());
        let mut record = Record::new(chunk.clone(), 0, 1);
        let mut sightings = Vec::with_capacity(chunk.count());
        let all = || {
            for index in 0..chunk.count() {
                record.move_to(index);
                let mut id = None;
                if record.bytes().is_some() && !record.is_sent_again() {
                    (self.dedupe.extract)(&record, &mut |bytes| {
                        id = (!bytes.is_empty()).then(|| self.hasher.hash(bytes).as_u64().into());
                    })
                    .map_err(|failure| Error::new(format!("cannot deduplicate {record}: {failure}")))?;
                    if id.is_none() && !std::mem::replace(&mut self.warned, true) {
                        tracing::warn!(
                            "{record} has no id to deduplicate by; such records are never dropped"
                        );
                    }
                }
                let timestamp = record.timestamp().map(|timestamp| timestamp.min(now));
                sightings.push(Sighting { offset: chunk.offset(index), timestamp, id });
            }
            Ok::<_, Error>(())
        };
        catch_unwind(AssertUnwindSafe(all)).map_err(|_| {
            Error::new(format!(
                "the deduplication id of {record} panicked; return None for a record that has none"
            ))
        })??;
        Ok(sightings)
    }
}
