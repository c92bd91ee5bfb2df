//! Showing how far a long command has come: a bar on a terminal, and else a line now and then.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(200);
const LINE_INTERVAL: Duration = Duration::from_secs(5);
const CELLS: u64 = 24;

pub(crate) struct Progress {
    /// What is counted, in the plural.
    unit: &'static str,
    total: Option<u64>,
    bar: bool,
    began: Instant,
}

impl Progress {
    /// A command that `prints` records to the terminal gets no bar, which they would run into.
    pub(crate) fn new(unit: &'static str, total: Option<u64>, prints: bool) -> Self {
        let capable = stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { unit, total, bar: capable && !(prints && stdout().is_terminal()), began: Instant::now() }
    }

    /// For a command that says nothing of its progress off a terminal.
    pub(crate) fn bar(unit: &'static str, prints: bool) -> Option<Self> {
        Some(Self::new(unit, None, prints)).filter(|progress| progress.bar)
    }

    /// Runs `work`, and meanwhile shows the count that `done` gives.
    pub(crate) async fn show<T>(&self, done: impl Fn() -> u64, work: impl Future<Output = T>) -> T {
        self.follow(|| (done(), self.total), work).await
    }

    /// As `show`, where `counts` gives the total too.
    pub(crate) async fn follow<T>(
        &self,
        counts: impl Fn() -> (u64, Option<u64>),
        work: impl Future<Output = T>,
    ) -> T {
        let (mut work, mut most) = (std::pin::pin!(work), 0);
        loop {
            let interval = if self.bar { REDRAW } else { LINE_INTERVAL };
            if let Ok(result) = tokio::time::timeout(interval, &mut work).await {
                return result;
            }
            // A consumer that is stopping has no count any more.
            let (done, total) = counts();
            most = done.max(most);
            let text = self.text(most, total, self.began.elapsed());
            if self.bar {
                // The cursor rests on the line above the bar, where the log goes on. Nothing wraps.
                let _ = write!(stderr(), "\x1b[J\n\x1b[?7l{}{text}\x1b[?7h\r\x1b[A", cells(most, total));
            } else {
                tracing::info!("{text}");
            }
        }
    }

    fn text(&self, done: u64, total: Option<u64>, elapsed: Duration) -> String {
        let (unit, rate) = (self.unit, done as f64 / elapsed.as_secs_f64());
        let Some(total) = total else { return format!("{done} {unit}, {rate:.0}/s") };
        let left = Duration::try_from_secs_f64((total.saturating_sub(done) as f64 / rate).ceil());
        let left =
            left.map(|left| format!(", {} left", humantime::format_duration(left))).unwrap_or_default();
        format!("{} of {total} {unit}, {rate:.0}/s{left}", done.min(total))
    }
}

fn cells(done: u64, total: Option<u64>) -> String {
    let Some(total) = total else { return String::new() };
    let full = (done.min(total) * CELLS).checked_div(total).unwrap_or(CELLS);
    format!("[{}{}] ", "#".repeat(full as usize), "-".repeat((CELLS - full) as usize))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.bar {
            let _ = write!(stderr(), "\x1b[J");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_from_the_rate() {
        let (progress, second) = (Progress::new("records", Some(1000), false), Duration::from_secs(1));
        assert_eq!(progress.text(250, Some(1000), second * 25), "250 of 1000 records, 10/s, 1m 15s left");
        assert_eq!(progress.text(0, Some(1000), second), "0 of 1000 records, 0/s");
        assert_eq!(cells(250, Some(1000)), "[######------------------] ");
        assert_eq!(progress.text(7, None, second), "7 records, 7/s");
    }
}
