//! `cargo xtask bench soak`: a steady stream into each transactional sink, to see whether anything grows.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use testbed::setup::workspace;

use super::cases::{Fixture, Program};
use super::{fixture, programs};

/// Orders a second. One in a thousand is malformed.
const RATE: u64 = 2_000;
const SAMPLES: u32 = 4;
const PIPELINES: [(&str, Fixture, &str); 3] = [
    (
        "worker to Kafka",
        Fixture::Output,
        "--to kafka:{fixture} --worker -- python3 xtask/src/chaos/worker.py retry",
    ),
    ("PostgreSQL", Fixture::Table(""), "--to {fixture} --table orders"),
    ("Delta Lake", Fixture::Directory, "--to delta:{fixture} --commit 1s"),
];
const RUN: &str = "run -b {brokers} -t {topic} -g {group} --guarantee exactly-once --order key \
    --dead-letter {dead} --dedupe value.order_id --set dedupe.window=1m";

#[derive(clap::Args)]
pub(super) struct Options {
    /// How long it goes on
    #[arg(long, value_name = "M", default_value_t = 20)]
    minutes: u64,
}

/// Dropping it is `kill -9`.
struct Process(Child);

pub(super) fn run(options: &Options, brokers: &str) -> Result<()> {
    let (topic, dead) =
        (fixture::prepare(Fixture::Output, brokers)?, fixture::prepare(Fixture::Output, brokers)?);
    let mut running = Vec::new();
    for (name, fixture, args) in PIPELINES {
        let (fixture, group) = (fixture::prepare(fixture, brokers)?, testbed::unique("duly-bench"));
        let values = [
            ("{brokers}", brokers),
            ("{topic}", &topic.name),
            ("{dead}", &dead.name),
            ("{group}", &group),
            ("{fixture}", &fixture.name),
        ];
        let mut command = programs::command(Program::Cli)?;
        command
            .current_dir(workspace())
            .args(super::fill(&format!("{RUN} {args}"), &values).split_whitespace());
        running.push((
            Process(command.stderr(Stdio::null()).spawn()?),
            format!("| {name} |"),
            group,
            fixture,
        ));
    }
    let mut produce = programs::command(Program::Cli)?;
    let mut produce =
        Process(produce.args(["produce", "-b", brokers, "-K:", &topic.name]).stdin(Stdio::piped()).spawn()?);
    let mut input = produce.0.stdin.take().context("stdin is piped")?;

    let (start, length, mut sent) = (Instant::now(), Duration::from_secs(options.minutes * 60), 0);
    let mut head = "| Pipeline |".to_owned();
    for sample in 1..=SAMPLES {
        while start.elapsed() < length * sample / SAMPLES {
            let due = start.elapsed().as_millis() as u64 * RATE / 1000;
            input.write_all(
                (std::mem::replace(&mut sent, due)..due).map(line).collect::<String>().as_bytes(),
            )?;
            thread::sleep(Duration::from_millis(20));
        }
        head += &format!(" {} s |", start.elapsed().as_secs());
        for (process, row, ..) in &mut running {
            *row += &process.usage().with_context(|| format!("{row} it has ended"))?;
        }
    }
    drop(input);
    ensure!(produce.0.wait()?.success(), "not every order was acknowledged");
    println!(
        "{sent} orders. MiB, threads and open files after:\n\n{head}\n|---|{}",
        "--:|".repeat(SAMPLES as usize)
    );
    for (_, row, group, _) in &running {
        testbed::wait_until("the lag is zero", || testbed::group_lag(brokers, group) == Some(0));
        println!("{row}");
    }
    Ok(())
}

fn line(number: u64) -> String {
    let (customer, end) = (number * 7919 % 100_000, if number % 1000 == 999 { "" } else { "}" });
    format!("{customer}:{{\"order_id\":{number},\"customer_id\":\"c{customer}\",\"price\":2.5{end}\n")
}

impl Process {
    fn usage(&self) -> Option<String> {
        let field = |name| testbed::process_status(self.0.id(), name);
        let files = fs::read_dir(format!("/proc/{}/fd", self.0.id())).ok()?.count();
        Some(format!(" {}, {}, {files} |", field("VmRSS")? / 1024, field("Threads")?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
