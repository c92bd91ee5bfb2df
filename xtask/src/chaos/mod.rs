//! `cargo xtask chaos`: real processes against real servers that fail, judged by what arrived.
//!
//! A run has rounds. Each takes the next few pipelines of every guarantee, sink and order, runs two
//! processes of each on a new topic for up to a minute of faults, lets them catch up, and checks them.

mod check;
mod cluster;
mod faults;
mod feed;
mod pipeline;
mod sinks;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use testbed::setup;

use check::{Source, Tally};
use cluster::Cluster;
use faults::{Fault, Faults};
use feed::Feed;
use pipeline::{Kind, Pipeline};
use sinks::Sinks;

const PIPELINES_AT_ONCE: usize = 7;
/// How long a lag may stay without falling.
const CATCH_UP: Duration = Duration::from_secs(90);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Picks the pipelines and the faults. Their timing is the machine's
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// How long faults go on. Six minutes reach every pipeline
    #[arg(long, value_name = "M", default_value_t = 6.0)]
    pub(crate) minutes: f64,
    /// More arguments for `duly run`, such as -X debug=cgrp
    #[arg(last = true)]
    pub(crate) extra: Vec<String>,
}

struct World {
    rng: Rng,
    cluster: Cluster,
    sinks: Sinks,
    /// Where the processes' logs are.
    directory: PathBuf,
    extra: Vec<String>,
}

#[derive(Default)]
struct Results {
    faults: BTreeMap<Fault, u64>,
    /// By guarantee and sink.
    rows: BTreeMap<(&'static str, &'static str), Tally>,
    broken: Vec<String>,
    errors: u64,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let total = Duration::try_from_secs_f64(options.minutes * 60.0).context("--minutes is not a time")?;
    // The binary that the tests use, so that nothing is compiled twice.
    setup::output(crate::cargo().args(["test", "--workspace", "--all-features", "--no-run"]))?;
    let directory = crate::target().join("chaos");
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(&directory)?;
    let rng = Rng::with_seed(options.seed);
    let mut world = World {
        rng,
        cluster: Cluster::start()?,
        sinks: Sinks::start()?,
        directory,
        extra: options.extra.clone(),
    };

    let (mut kinds, mut results) = (Kind::all(), Results::default());
    world.rng.shuffle(&mut kinds);
    let rounds = options.minutes.ceil() as u32;
    for round in 0..rounds {
        let kinds = kinds.iter().cycle().skip(round as usize * PIPELINES_AT_ONCE).take(PIPELINES_AT_ONCE);
        let topic = format!("orders{round}");
        let source = world.round(&topic, kinds, total / rounds, &mut results).with_context(|| {
            format!("round {round} of seed {}; logs are in {}", options.seed, world.directory.display())
        })?;
        if round == 0 {
            world.check_the_checker(&topic, &source, &mut results)?;
        }
        eprintln!("round {round}: {} faults so far", results.faults.values().sum::<u64>());
    }
    print(&results);
    ensure!(!results.faults.is_empty(), "no fault was inflicted");
    ensure!(results.broken.is_empty(), "promises were broken:\n{}", results.broken.join("\n"));
    Ok(())
}

impl World {
    fn round<'a>(
        &mut self,
        topic: &str,
        kinds: impl Iterator<Item = &'a Kind>,
        length: Duration,
        results: &mut Results,
    ) -> Result<Source> {
        self.cluster.insist(&format!("create {topic} 4"))?;
        let mut pipelines =
            kinds.map(|kind| Pipeline::start(self, *kind, topic)).collect::<Result<Vec<_>>>()?;
        let burst = if pipelines.iter().any(|pipeline| pipeline.kind.commits_each()) { 2 } else { 10 };
        let feed = Feed::start(&self.cluster.brokers(), topic, burst, &self.directory)?;
        let (mut faults, end) = (Faults::new(topic), Instant::now() + length);
        while Instant::now() < end {
            thread::sleep(Duration::from_millis(self.rng.u64(100..700)));
            pipelines.iter_mut().try_for_each(Pipeline::supervise)?;
            if let Some(fault) = faults.inflict(self, &mut pipelines)? {
                *results.faults.entry(fault).or_default() += 1;
            }
        }
        self.cluster.is_whole(true)?;
        let acknowledged = feed.stop()?;
        self.catch_up(topic, &mut pipelines)?;

        let source = Source::read(&self.cluster.brokers(), topic)?;
        let sends = source.judge_sends(&acknowledged);
        results.add(("producer", "kafka"), sends, sends.keeps("exactly-once"), topic);
        for mut pipeline in pipelines {
            pipeline.stop()?;
            results.errors += pipeline.errors;
            let Kind { guarantee, sink, order } = pipeline.kind;
            let arrived = self.sinks.read(&self.cluster, sink, &pipeline.name)?;
            let tally = source.judge(&arrived, if sink.keeps_order() { order } else { "none" });
            results.add((guarantee, sink.name()), tally, tally.keeps(guarantee), &pipeline.name);
        }
        Ok(source)
    }

    /// Processes that have lived through the faults are left alone, and only those that end are replaced.
    fn catch_up(&mut self, topic: &str, pipelines: &mut [Pipeline]) -> Result<()> {
        for index in 0..pipelines.len() {
            let (mut deadline, mut least) = (Instant::now() + CATCH_UP, i64::MAX);
            let group = pipelines[index].name.clone();
            while let lag @ (Err(_) | Ok(..=-1 | 1..)) = self.cluster.ask(&format!("lag {topic} {group}")) {
                if let Some(lower) = lag.as_ref().ok().filter(|lag| **lag < least) {
                    (deadline, least) = (Instant::now() + CATCH_UP, *lower);
                } else if Instant::now() > deadline {
                    pipeline::duly()
                        .args(["status", "-b", &self.cluster.brokers(), "-g", &group])
                        .status()?;
                    bail!("{group} has not caught up: its lag is {}", lag?);
                }
                pipelines.iter_mut().try_for_each(Pipeline::supervise)?;
                thread::sleep(Duration::from_millis(200));
            }
        }
        Ok(())
    }

    fn check_the_checker(&self, topic: &str, source: &Source, results: &mut Results) -> Result<()> {
        let flaws =
            [("early", "commits too early", "at-least-once"), ("late", "commits too late", "at-most-once")];
        for (flaw, title, guarantee) in flaws {
            let mut consumer = testbed::java("FlawedConsumer");
            let printed = setup::output(consumer.args([&self.cluster.brokers(), topic, flaw, flaw]))?;
            let tally = source.judge(&check::numbers(printed.lines())?, "partition");
            results.add(("control", title), tally, !tally.keeps(guarantee), "the checker");
        }
        Ok(())
    }
}

impl Results {
    fn add(&mut self, row: (&'static str, &'static str), tally: Tally, as_promised: bool, name: &str) {
        *self.rows.entry(row).or_default() += tally;
        self.broken.extend((!as_promised).then(|| format!("{name}: {tally:?}")));
    }
}

fn print(results: &Results) {
    println!("| Guarantee | Sink | Records | Lost | Repeated | Reordered | Aborted yet visible |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for ((guarantee, sink), Tally { records, lost, repeated, reordered, aborted }) in &results.rows {
        println!("| {guarantee} | {sink} | {records} | {lost} | {repeated} | {reordered} | {aborted} |");
    }
    let faults: Vec<_> = results.faults.iter().map(|(fault, count)| format!("{fault:?} {count}")).collect();
    println!("\n{} faults: {}", results.faults.values().sum::<u64>(), faults.join(", "));
    println!("{} exits with an error, which the logs explain", results.errors);
}
