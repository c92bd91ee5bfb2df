use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use duly_core::{Counts, Kind};
use serde::{Deserialize, Serialize};

use crate::Verdict;
use crate::group::age;
use crate::shared::Shared;

/// The driver looks once a second, and only leaving the group may keep it for longer.
const SILENCE: Duration = Duration::from_secs(30);

/// A view of a running consumer, for a service's own probes. It is empty before the consumer has
/// started and after it has stopped.
#[derive(Clone, Debug, Default)]
pub struct Status(Arc<OnceLock<Weak<Shared>>>);

/// Where one assigned partition stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartitionStatus {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The lowest offset that is not finished.
    pub next: i64,
    /// The next offset to read.
    pub read: i64,
    /// The offset that is known to be stored.
    pub committed: Option<i64>,
    /// The lowest held record, if everything that is read and unfinished waits for held records.
    pub stuck_at: Option<i64>,
    /// Records that are read have to wait for others, so reading more would not help.
    pub full: bool,
    /// The offsets from `next` to the readable end, which is looked up every two seconds.
    pub lag: u64,
    /// The age of the record at `next`, or zero if that is not read yet.
    pub lag_seconds: f64,
    /// Caught up, behind, stalled or stuck.
    pub verdict: Verdict,
    /// The record at `next`, if it has failed.
    pub failing: Option<Failing>,
}

/// A record that has failed and waits to run again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failing {
    /// Its offset.
    pub offset: i64,
    /// The attempts that it has spent.
    pub attempts: u32,
    /// How it last failed.
    #[serde(with = "KindName")]
    pub kind: Kind,
    /// It was the sink that failed, after a handler.
    pub in_sink: bool,
    /// The failure's text. Only the running consumer has it.
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind", rename_all = "lowercase")]
enum KindName {
    Transient,
    Permanent,
    Unavailable,
    Fatal,
}

impl Status {
    pub(crate) fn attach(&self, shared: &Arc<Shared>) {
        let _ = self.0.set(Arc::downgrade(shared));
    }

    fn shared(&self) -> Option<Arc<Shared>> {
        self.0.get()?.upgrade()
    }

    /// What has happened to records so far.
    pub fn counts(&self) -> Counts {
        self.shared().map(|shared| shared.with(|state| state.engine.counts())).unwrap_or_default()
    }

    /// The partitions that this consumer owns, in order.
    pub fn partitions(&self) -> Vec<PartitionStatus> {
        self.shared().map(|shared| shared.partitions()).unwrap_or_default()
    }

    /// For a liveness probe: false only if the engine has stopped turning, which a restart can mend.
    /// A held record, or a sink or broker that is down, does not count.
    pub fn is_alive(&self) -> bool {
        self.shared().is_none_or(|shared| {
            let turned = shared.telemetry.known.lock().turned;
            shared.now().since(turned) < SILENCE
        })
    }

    /// For a readiness probe: it has joined its group, if with no partitions, and is not stopping.
    pub fn is_ready(&self) -> bool {
        self.shared().is_some_and(|shared| {
            shared.telemetry.joined.load(Relaxed) && !shared.with(|state| state.engine.is_stopping())
        })
    }
}

impl Shared {
    pub(crate) fn partitions(&self) -> Vec<PartitionStatus> {
        let owned: Vec<_> = self.with(|state| {
            let mut owned = Vec::new();
            for (epoch, origin) in &state.origins {
                let stamp =
                    state.engine.oldest(*epoch).and_then(|(chunk, index)| chunk.batch().timestamp(index));
                owned.extend(state.engine.state(*epoch).map(|own| (*epoch, origin.clone(), own, stamp)));
            }
            owned
        });
        let (known, mut all) = (self.telemetry.known.lock(), Vec::new());
        for (epoch, origin, own, stamp) in owned {
            let duly_core::PartitionState { next, read, committed, stuck_at, full } = own;
            let lag =
                known.ends.get(&origin.partition).map_or(read, |end| read.max(*end)).saturating_sub(next);
            let failing = known.failures.get(&epoch).and_then(|all| Some(all.get(&next)?.failing.clone()));
            all.push(PartitionStatus {
                topic: origin.partition.topic.to_string(),
                partition: origin.partition.number,
                next,
                read,
                committed,
                stuck_at,
                full,
                lag: lag.try_into().unwrap_or(0),
                lag_seconds: stamp.map_or(0.0, |stamp| age(stamp).as_secs_f64()),
                verdict: match () {
                    () if failing.is_some() => Verdict::Stuck,
                    () if lag <= 0 => Verdict::CaughtUp,
                    () if known.stalled.contains(&epoch) => Verdict::Stalled,
                    () => Verdict::Behind,
                },
                failing,
            });
        }
        all.sort_unstable_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        all
    }
}
