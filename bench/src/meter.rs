//! Measures this process between two record counts. `java/Meter.java` does the same for the peers.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Notify;

/// Offsets have no gaps, so one record in this many counts for all. A shared counter that every record
/// touched would be a large part of an empty handler's cost.
const STRIDE: u64 = 64;

pub(crate) struct Meter {
    pub(crate) warm_up: u64,
    pub(crate) measured: u64,
    first_stride: u64,
    last_stride: u64,
    strides: AtomicU64,
    started: OnceLock<(Instant, Duration)>,
    finished: Notify,
}

impl Meter {
    pub(crate) fn new(warm_up: u64, measured: u64) -> Self {
        Self {
            warm_up,
            measured,
            first_stride: warm_up / STRIDE,
            last_stride: (warm_up + measured) / STRIDE,
            strides: AtomicU64::new(0),
            started: OnceLock::new(),
            finished: Notify::new(),
        }
    }

    /// Notes that the record at this offset has been handled.
    #[inline]
    pub(crate) fn count(&self, offset: i64) {
        if offset.cast_unsigned().is_multiple_of(STRIDE) {
            let stride = self.strides.fetch_add(1, Ordering::Relaxed);
            if stride == self.first_stride {
                self.start();
            }
            if stride == self.last_stride {
                self.finish();
            }
        }
    }

    pub(crate) fn start(&self) {
        self.started.get_or_init(|| (Instant::now(), process_cpu()));
    }

    /// Prints the result line.
    pub(crate) fn finish(&self) {
        let (started, cpu_before) = *self.started.wait();
        report(
            (self.last_stride - self.first_stride) * STRIDE,
            started.elapsed(),
            process_cpu() - cpu_before,
        );
        self.finished.notify_one();
    }

    pub(crate) async fn finished(&self) {
        self.finished.notified().await;
    }
}

pub(crate) fn report(records: u64, wall: Duration, cpu: Duration) {
    let (wall_ns, cpu_ns) = (wall.as_nanos(), cpu.as_nanos());
    let peak_kib = peak_kib().expect("/proc/self/status has VmHWM");
    println!("result records={records} wall_ns={wall_ns} cpu_ns={cpu_ns} peak_kib={peak_kib}");
}

fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

fn peak_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
