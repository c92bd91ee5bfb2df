//! What a running consumer tells of itself, through [`Status`](crate::Status) and the `metrics` crate.
//!
//! Nothing here costs a lock or a clock read per record. Counts are published once a second from the
//! engine's own, and handlers are timed by sample.

mod meter;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use duly_core::{Epoch, Kind, StageId, Ticket, Time, Verdict};
use duly_kafka::{Cluster, Mark, Partition};
use parking_lot::Mutex;

pub(crate) use self::meter::Meter;
use crate::Failing;
use crate::chunk::Origin;
use crate::failure::{KEPT_BYTES, clip};
use crate::shared::Shared;

/// The failures that are remembered for each partition, from the lowest offset up.
const FAILURES: usize = 32;
const ENDS_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Telemetry {
    pub(crate) meter: Meter,
    /// The group has given it an assignment, perhaps an empty one, and has not put it out since.
    pub(crate) joined: AtomicBool,
    pub(crate) known: Mutex<Known>,
}

/// What the engine does not know.
pub(crate) struct Known {
    /// When the driver last looked.
    pub(crate) turned: Time,
    pub(crate) stalled: HashSet<Epoch>,
    pub(crate) ends: HashMap<Partition, i64>,
    pub(crate) failures: HashMap<Epoch, BTreeMap<i64, Waiting>>,
}

pub(crate) struct Waiting {
    pub(crate) failing: Failing,
    /// The log has called it held, and so has to say when that is over.
    held: bool,
}

impl Telemetry {
    pub(crate) fn new(group: &str) -> Self {
        let known = Known {
            turned: Time::ZERO,
            stalled: HashSet::new(),
            ends: HashMap::new(),
            failures: HashMap::new(),
        };
        Self { meter: Meter::new(group), joined: false.into(), known: known.into() }
    }

    pub(crate) fn set_joined(&self, joined: bool) {
        self.joined.store(joined, Relaxed);
    }

    /// Remembers why a record waits, or that it no longer does.
    pub(crate) fn failed(&self, ticket: &Ticket, attempt: u32, verdict: Verdict, kind: Kind, text: &str) {
        let mut known = self.known.lock();
        let failures = known.failures.entry(ticket.epoch).or_default();
        if matches!(verdict, Verdict::Skip | Verdict::DeadLetter { .. }) {
            failures.remove(&ticket.offset);
            return;
        }
        let failing = Failing {
            offset: ticket.offset,
            // An outage, or a batch's failure, spends no attempt.
            attempts: attempt - u32::from(matches!(verdict, Verdict::Probe { .. } | Verdict::Split)),
            kind,
            in_sink: ticket.stage == StageId::Second,
            error: Some(clip(text, KEPT_BYTES).into()),
        };
        let was_held = failures.get(&ticket.offset).is_some_and(|known| known.held);
        let held = was_held || matches!(verdict, Verdict::Hold(_));
        failures.insert(ticket.offset, Waiting { failing, held });
        if failures.len() > FAILURES {
            failures.pop_last();
        }
    }
}

impl Shared {
    /// The driver calls this once a second, with the partitions that have long stood still.
    pub(crate) fn report(&self, now: Time, stalled: HashSet<Epoch>) {
        let (counts, nexts) = self.with(|state| {
            let next = |(epoch, origin): (&Epoch, &Arc<Origin>)| {
                Some((*epoch, (origin.clone(), state.engine.state(*epoch)?.next)))
            };
            (state.engine.counts(), state.origins.iter().filter_map(next).collect::<HashMap<_, _>>())
        });
        let (mut known, mut released) = (self.telemetry.known.lock(), Vec::new());
        (known.turned, known.stalled) = (now, stalled);
        known.failures.retain(|epoch, failures| {
            let Some((origin, next)) = nexts.get(epoch) else { return false };
            let passed = failures.extract_if(..next, |_, _| true).filter(|(_, waiting)| waiting.held);
            released.extend(passed.map(|(offset, _)| (&origin.partition, offset)));
            !failures.is_empty()
        });
        drop(known);
        for (partition, offset) in released {
            tracing::info!("{partition}:{offset} has succeeded, and is held no longer");
        }
        self.telemetry.meter.publish(counts, &self.partitions());
    }

    /// Keeps the ends of the owned partitions known. The client hears nothing of one that is paused.
    pub(crate) fn watch_ends(self: &Arc<Self>, cluster: Cluster) {
        // Only a weak hold, so that a slow answer keeps no sink or record alive.
        let weak = Arc::downgrade(self);
        std::thread::spawn(move || {
            let running = || weak.upgrade().filter(|shared| shared.ended.borrow().is_none());
            let (mut asked, mut at) = (Vec::new(), Instant::now());
            while let Some(owned) = running().map(|shared| shared.owned()) {
                if owned != asked || at.elapsed() >= ENDS_INTERVAL {
                    if let (Ok(ends), Some(shared)) = (cluster.offsets(&owned, Mark::End), running()) {
                        shared.telemetry.known.lock().ends = ends;
                    }
                    (asked, at) = (owned, Instant::now());
                }
                std::thread::sleep(ENDS_INTERVAL / 8);
            }
        });
    }

    fn owned(&self) -> Vec<Partition> {
        self.with(|state| state.origins.values().map(|origin| origin.partition.clone()).collect())
    }
}
