//! Measures one run.
//!
//! A driver, in any language, takes `BROKERS TOPIC GROUP WORKLOAD WARM_UP MEASURED [NAME=VALUE]...`,
//! measures itself from record `WARM_UP` over the next `MEASURED`, and prints
//! `result records=N wall_ns=N cpu_ns=N peak_kib=N`. For a latency, `records` is 1 and `wall_ns` is it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const TIMEOUT: Duration = Duration::from_secs(300);
/// What /proc counts CPU time in.
const TICK_NS: f64 = 1e7;

/// What one run measured.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) records: f64,
    pub(super) wall_ns: f64,
    pub(super) cpu_ns: f64,
    pub(super) peak_kib: f64,
}

/// Runs a driver, which measures itself.
pub(super) fn ask(mut driver: Command) -> Result<Sample> {
    let mut process = driver.stdout(Stdio::piped()).spawn().context("cannot run the driver")?;
    let mut lines = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        if let Some(line) = lines.by_ref().map_while(Result::ok).find(|line| line.starts_with("result ")) {
            let _ = sender.send(line);
        }
    });
    let line = receiver.recv_timeout(TIMEOUT);
    // The group is never used again, so a clean stop is not worth waiting for.
    process.kill()?;
    let status = process.wait()?;
    match line {
        Ok(line) => parse(&line).with_context(|| format!("the driver printed {line:?}")),
        Err(RecvTimeoutError::Timeout) => bail!("no result after {TIMEOUT:?}"),
        Err(RecvTimeoutError::Disconnected) => bail!("the driver ended with no result ({status})"),
    }
}

fn parse(line: &str) -> Option<Sample> {
    let field = |name: &str| line.split(' ').find_map(|field| field.strip_prefix(name)?.parse().ok());
    Some(Sample {
        records: field("records=")?,
        wall_ns: field("wall_ns=")?,
        cpu_ns: field("cpu_ns=")?,
        peak_kib: field("peak_kib=")?,
    })
}

/// Runs a program that handles `records` and exits, and times all of it. Its output is discarded.
pub(super) fn time(mut program: Command, records: u64) -> Result<Sample> {
    let started = Instant::now();
    let mut process = program.stdout(Stdio::null()).spawn().context("cannot run the program")?;
    let mut sample = Sample { records: records as f64, wall_ns: 0.0, cpu_ns: 0.0, peak_kib: 0.0 };
    let status = loop {
        (sample.cpu_ns, sample.peak_kib) = usage(process.id()).unwrap_or((sample.cpu_ns, sample.peak_kib));
        if let Some(status) = process.try_wait()? {
            break status;
        } else if started.elapsed() > TIMEOUT {
            process.kill()?;
        }
        thread::sleep(Duration::from_millis(5));
    };
    ensure!(status.success(), "it ended with {status}");
    Ok(Sample { wall_ns: started.elapsed().as_nanos() as f64, ..sample })
}

fn usage(pid: u32) -> Option<(f64, f64)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks: f64 = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2).flat_map(str::parse::<f64>).sum();
    Some((ticks * TICK_NS, testbed::process_status(pid, "VmHWM")? as f64))
}
