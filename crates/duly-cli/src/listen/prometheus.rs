//! A `metrics` recorder that renders Prometheus's text format. Names change as OpenTelemetry's
//! exporter changes them: dots become underscores, and a counter or a duration gets its suffix.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::Mutex;

/// In seconds, which every histogram of duly's is.
const BOUNDS: [f64; 15] =
    [1e-5, 1e-4, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, f64::INFINITY];

#[derive(Clone, Default)]
pub(super) struct Registry(Arc<Mutex<Families>>);

/// Series by name, and then by their labels as text.
type Family<T> = BTreeMap<String, BTreeMap<String, Arc<T>>>;

#[derive(Default)]
struct Families {
    helps: HashMap<String, SharedString>,
    counters: Family<AtomicU64>,
    gauges: Family<AtomicU64>,
    histograms: Family<Buckets>,
}

/// The count in each bucket alone, and the sum.
#[derive(Default)]
struct Buckets(Mutex<([u64; BOUNDS.len()], f64)>);

impl HistogramFn for Buckets {
    fn record(&self, value: f64) {
        let (counts, sum) = &mut *self.0.lock();
        counts[BOUNDS.partition_point(|bound| *bound < value)] += 1;
        *sum += value;
    }
}

fn series<T: Default>(family: &mut Family<T>, key: &Key) -> Arc<T> {
    let escape = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let labels =
        key.labels().map(|label| format!("{}=\"{}\"", label.key().replace('.', "_"), escape(label.value())));
    family
        .entry(key.name().into())
        .or_default()
        .entry(labels.collect::<Vec<_>>().join(","))
        .or_default()
        .clone()
}

impl Recorder for Registry {
    fn describe_counter(&self, name: KeyName, _: Option<Unit>, help: SharedString) {
        self.0.lock().helps.insert(name.as_str().into(), help);
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.describe_counter(name, unit, help);
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, help: SharedString) {
        self.describe_counter(name, unit, help);
    }

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(series::<AtomicU64>(&mut self.0.lock().counters, key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(series::<AtomicU64>(&mut self.0.lock().gauges, key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(series::<Buckets>(&mut self.0.lock().histograms, key))
    }
}

impl Registry {
    pub(super) fn render(&self) -> String {
        let (all, mut text) = (self.0.lock(), String::new());
        all.render(&mut text, &all.counters, ("counter", "_total"), |name, labels, count| {
            format!("{name}{{{labels}}} {}\n", count.load(Relaxed))
        });
        all.render(&mut text, &all.gauges, ("gauge", ""), |name, labels, bits| {
            format!("{name}{{{labels}}} {}\n", f64::from_bits(bits.load(Relaxed)))
        });
        all.render(&mut text, &all.histograms, ("histogram", "_seconds"), |name, labels, buckets| {
            let ((counts, sum), mut count, mut lines) = (*buckets.0.lock(), 0, String::new());
            for (bound, own) in BOUNDS.iter().zip(counts) {
                count += own;
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
                let _ = writeln!(lines, "{name}_bucket{{{labels},le=\"{bound}\"}} {count}");
            }
            lines + &format!("{name}_sum{{{labels}}} {sum}\n{name}_count{{{labels}}} {count}\n")
        });
        text
    }
}

impl Families {
    fn render<T>(
        &self,
        text: &mut String,
        family: &Family<T>,
        (kind, suffix): (&str, &str),
        lines: impl Fn(&str, &str, &T) -> String,
    ) {
        for (name, series) in family {
            let help = self.helps.get(name).map_or("", AsRef::as_ref);
            let name = name.trim_end_matches(suffix).replace('.', "_") + suffix;
            let _ = write!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
            text.extend(series.iter().map(|(labels, value)| lines(&name, labels, value)));
        }
    }
}
