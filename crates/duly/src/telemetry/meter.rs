//! Every metric's name and labels. Those that start with `messaging` follow OpenTelemetry's messaging
//! conventions, which have none for lag.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use duly_core::{Counts, Time};
use metrics::{Counter, Gauge, Histogram, Label, Unit};
use parking_lot::Mutex;

use crate::{PartitionStatus, Verdict};

/// The least time between two samples of the handler's duration.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

type Count = fn(&Counts) -> u64;
const COUNTERS: [(&str, &str, Count); 5] = [
    ("messaging.client.consumed.messages", "Records that have ended", |counts| counts.finished),
    ("duly_retries_total", "Failures after which a record was to run again", |counts| counts.retries),
    ("duly_dead_letters_total", "Records that were dead-lettered", |counts| counts.dead_letters),
    ("duly_skipped_total", "Records that were passed without success", |counts| counts.skipped),
    ("duly_duplicates_total", "Records that deduplication dropped", |counts| counts.duplicates),
];

type Level = fn(&PartitionStatus) -> f64;
const GAUGES: [(&str, &str, Level); 4] = [
    ("duly_lag_records", "Offsets from the oldest unfinished record to the end", |own| own.lag as f64),
    ("duly_lag_seconds", "The age of the oldest unfinished record that is read", |own| own.lag_seconds),
    ("duly_in_flight_records", "Offsets from the oldest unfinished record to the last read", |own| {
        (own.read - own.next) as f64
    }),
    ("duly_stuck", "1 while a record that fails or hangs holds the partition back", |own| {
        matches!(own.verdict, Verdict::Stuck | Verdict::Stalled).into()
    }),
];

const SENT: (&str, &str) = ("messaging.client.sent.messages", "Outputs that the sink has taken");
const PROCESS: (&str, &str) = ("messaging.process.duration", "How long a sample of handler calls took");
const OPERATION: (&str, &str) = ("messaging.client.operation.duration", "How long commits and writes took");
const DROPPED: [(&str, &str); 2] = [
    ("duly_dropped_tombstones_total", "Tombstones and deletes that a table which only appends left out"),
    ("duly_dropped_fields_total", "Fields that no column of the table takes"),
];

fn labels(group: &str) -> Vec<Label> {
    vec![
        Label::new("messaging.system", "kafka"),
        Label::new("messaging.consumer.group.name", group.to_owned()),
    ]
}

fn counter((name, help): (&'static str, &'static str), labels: &[Label]) -> Counter {
    metrics::describe_counter!(name, help);
    metrics::counter!(name, labels.to_vec())
}

pub(crate) struct Meter {
    labels: Vec<Label>,
    counters: [Counter; COUNTERS.len()],
    sent: Counter,
    process: Histogram,
    write: Histogram,
    commit: Histogram,
    /// The next handler call is to be timed.
    armed: AtomicBool,
    last: Mutex<Last>,
}

#[derive(Default)]
struct Last {
    counts: Counts,
    gauges: HashMap<(String, i32), [Gauge; GAUGES.len()]>,
    armed: Option<Time>,
    commit: Option<Timer>,
}

/// Records the time until it is dropped.
pub(crate) struct Timer(Histogram, Instant);

impl Meter {
    /// It reports to the recorder that is installed now, if there is one.
    pub(super) fn new(group: &str) -> Self {
        let labels = labels(group);
        let histogram = |(name, help): (&'static str, &'static str), operation: &'static str| {
            metrics::describe_histogram!(name, Unit::Seconds, help);
            metrics::histogram!(
                name,
                [&labels[..], &[Label::new("messaging.operation.name", operation)]].concat()
            )
        };
        GAUGES.into_iter().for_each(|(name, help, _)| metrics::describe_gauge!(name, help));
        Self {
            counters: COUNTERS.map(|(name, help, _)| counter((name, help), &labels)),
            sent: counter(SENT, &labels),
            process: histogram(PROCESS, "process"),
            write: histogram(OPERATION, "send"),
            commit: histogram(OPERATION, "commit"),
            armed: false.into(),
            last: Mutex::default(),
            labels,
        }
    }

    /// A table sink's counters of tombstones and of fields.
    pub(crate) fn dropped(group: &str) -> [Counter; 2] {
        DROPPED.map(|metric| counter(metric, &labels(group)))
    }

    pub(super) fn publish(&self, counts: Counts, partitions: &[PartitionStatus]) {
        let mut last = self.last.lock();
        for (counter, (.., count)) in self.counters.iter().zip(COUNTERS) {
            counter.increment(count(&counts) - count(&last.counts));
        }
        last.counts = counts;
        let mut gone = std::mem::take(&mut last.gauges);
        for own in partitions {
            let place = (own.topic.clone(), own.partition);
            let gauges = gone.remove(&place).unwrap_or_else(|| self.gauges(own));
            gauges.iter().zip(GAUGES).for_each(|(gauge, (.., level))| gauge.set(level(own)));
            last.gauges.insert(place, gauges);
        }
        // A gauge cannot be removed. At zero, a sum over the members stays right.
        gone.values().flatten().for_each(|gauge| gauge.set(0));
    }

    fn gauges(&self, own: &PartitionStatus) -> [Gauge; GAUGES.len()] {
        let place = [
            Label::new("messaging.destination.name", own.topic.clone()),
            Label::new("messaging.destination.partition.id", own.partition.to_string()),
        ];
        GAUGES.map(|(name, ..)| metrics::gauge!(name, [&self.labels[..], &place].concat()))
    }

    /// Lets one more handler call be timed, unless one was just now.
    pub(crate) fn arm(&self, now: Time) {
        let mut last = self.last.lock();
        if last.armed.is_none_or(|armed| now.since(armed) >= SAMPLE_INTERVAL) {
            last.armed = Some(now);
            self.armed.store(true, Relaxed);
        }
    }

    /// A timer for a handler call, now and then. It is boxed to keep every call's future small.
    #[inline]
    pub(crate) fn sample(&self) -> Option<Box<Timer>> {
        (self.armed.load(Relaxed) && self.armed.swap(false, Relaxed))
            .then(|| Timer::start(&self.process).into())
    }

    pub(crate) fn time_write(&self) -> Timer {
        Timer::start(&self.write)
    }

    pub(crate) fn count_sent(&self, outputs: usize) {
        self.sent.increment(outputs as u64);
    }

    /// One commit is in flight at a time.
    pub(crate) fn set_committing(&self, committing: bool) {
        self.last.lock().commit = committing.then(|| Timer::start(&self.commit));
    }
}

impl Timer {
    fn start(histogram: &Histogram) -> Self {
        Self(histogram.clone(), Instant::now())
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.record(self.1.elapsed());
    }
}
