//! What only a series of looks shows: rates, the trend of the lag, and progress that stands still.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use duly::{Commit, GroupStatus, Verdict};

const LOOKS: usize = 30;
/// Longer than Java's five seconds between commits, and than a table sink's default.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Trend {
    looks: VecDeque<Totals>,
    /// Each partition's stored offset and end at the last look, and since when it has lagged there.
    last: HashMap<(String, i32), (i64, i64, Instant)>,
    patience: Duration,
}

/// Sums of the steps between looks, so that a seek or a new partition is not taken for traffic.
#[derive(Clone, Copy)]
struct Totals {
    at: Instant,
    produced: u64,
    consumed: u64,
    lag: u64,
}

/// Over the looks that are remembered.
#[derive(Debug, PartialEq, serde::Serialize)]
pub(super) struct Rates {
    pub(super) produced_per_second: f64,
    pub(super) consumed_per_second: f64,
    /// None if the lag is not falling.
    pub(super) catch_up_seconds: Option<f64>,
    #[serde(skip)]
    pub(super) sparkline: String,
}

impl Trend {
    pub(super) fn new(commit: Option<Commit>) -> Self {
        let patience = match commit {
            Some(Commit::Every(interval)) => PATIENCE.max(interval.saturating_mul(3)),
            _ => PATIENCE,
        };
        Self { looks: VecDeque::new(), last: HashMap::new(), patience }
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.looks.is_empty()
    }

    /// Takes in a look, and marks the partitions that have stalled.
    pub(super) fn add(&mut self, at: Instant, status: &mut GroupStatus) -> Option<Rates> {
        let (mut produced, mut consumed) =
            self.looks.back().map_or((0, 0), |last| (last.produced, last.consumed));
        for standing in &mut status.partitions {
            let (next, end) = (standing.committed.unwrap_or(standing.start), standing.end);
            let last =
                self.last.entry((standing.topic.clone(), standing.partition)).or_insert((next, end, at));
            consumed += u64::try_from(next - last.0).unwrap_or(0);
            produced += u64::try_from(end - last.1).unwrap_or(0);
            let waits = standing.verdict == Verdict::Behind && next == last.0;
            *last = (next, end, if waits { last.2 } else { at });
            if at - last.2 >= self.patience {
                standing.verdict = Verdict::Stalled;
            }
        }
        if self.looks.len() == LOOKS {
            self.looks.pop_front();
        }
        self.looks.push_back(Totals { at, produced, consumed, lag: status.lag });
        rates(&self.looks)
    }
}

fn rates(looks: &VecDeque<Totals>) -> Option<Rates> {
    let (first, last) = (looks.front()?, looks.back()?);
    let seconds = Some((last.at - first.at).as_secs_f64()).filter(|seconds| *seconds > 0.0)?;
    let produced = (last.produced - first.produced) as f64 / seconds;
    let consumed = (last.consumed - first.consumed) as f64 / seconds;
    let most = looks.iter().map(|look| look.lag).max()?.max(1);
    let bar = |look: &Totals| {
        ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(look.lag as f64 * 7.0 / most as f64) as usize]
    };
    Some(Rates {
        produced_per_second: produced,
        consumed_per_second: consumed,
        catch_up_seconds: match last.lag {
            0 => Some(0.0),
            lag => (consumed > produced).then(|| lag as f64 / (consumed - produced)),
        },
        sparkline: looks.iter().map(bar).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_to_catch_up_is_the_lag_over_the_gain() {
        let start = Instant::now();
        let look = |seconds, produced, consumed| Totals {
            at: start + Duration::from_secs(seconds),
            produced,
            consumed,
            lag: 700 + produced - consumed,
        };
        let gaining = rates(&[look(0, 0, 0), look(5, 50, 300), look(10, 100, 600)].into()).unwrap();
        assert_eq!((gaining.produced_per_second, gaining.consumed_per_second), (10.0, 60.0));
        assert_eq!((gaining.catch_up_seconds, &*gaining.sparkline), (Some(4.0), "█▅▃"));
        assert_eq!(rates(&[look(0, 0, 0), look(5, 50, 40)].into()).unwrap().catch_up_seconds, None);
        assert_eq!(rates(&[look(0, 0, 0)].into()), None);
    }
}
