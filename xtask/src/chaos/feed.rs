//! `duly produce`, writing numbered records throughout a round.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::pipeline::duly;

/// A record's key is its number modulo this.
pub(super) const KEYS: i64 = 50;
/// How many bursts one process writes, and the pause before each.
const BURSTS: i64 = 30;
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Feed {
    stop: Sender<()>,
    thread: JoinHandle<Result<Vec<Range<i64>>>>,
}

impl Feed {
    /// It writes `burst` records at a time.
    pub(super) fn start(brokers: &str, topic: &str, burst: i64, directory: &Path) -> Result<Self> {
        let spell = burst * BURSTS;
        let mut produce = duly();
        produce.args(["produce", "-b", brokers, "-K", " ", topic]).stdin(Stdio::piped());
        produce.stderr(File::create(directory.join(format!("{topic}.log")))?);
        let (stop, stopped) = mpsc::channel();
        let feed = move || {
            let mut acknowledged = Vec::new();
            for first in
                (0..).step_by(spell as usize).take_while(|_| stopped.try_recv() == Err(TryRecvError::Empty))
            {
                let mut process = produce.spawn()?;
                let mut stdin = process.stdin.take().context("stdin is piped")?;
                let fed = (first..first + spell).try_for_each(|number| {
                    thread::sleep(if number % burst == 0 { PAUSE } else { Duration::ZERO });
                    let key = number % KEYS;
                    stdin.write_all(format!("k{key} {{\"key\":{key},\"number\":{number}}}\n").as_bytes())
                });
                drop(stdin);
                acknowledged
                    .extend((process.wait()?.success() && fed.is_ok()).then_some(first..first + spell));
            }
            Ok(acknowledged)
        };
        Ok(Self { stop, thread: thread::spawn(feed) })
    }

    /// Returns the numbers whose sends were acknowledged.
    pub(super) fn stop(self) -> Result<Vec<Range<i64>>> {
        drop(self.stop);
        self.thread.join().map_err(|_| anyhow!("the feed panicked"))?
    }
}
