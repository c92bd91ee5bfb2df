//! `cargo xtask bench`. A machine's speed drifts, so the sides take turns and are compared within a round.

mod cases;
mod chart;
mod driver;
mod fixture;
mod programs;
mod report;
mod shapes;
mod soak;
mod sweep;

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use testbed::Kafka;
use testbed::setup::{self, workspace};

use cases::{CASES, Case, Fixture, Program, Side, Topic};
use driver::Sample;
use report::Results;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(subcommand)]
    instead: Option<Instead>,
    /// How many times to run each case
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Run only these cases
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = case_names())]
    only: Vec<String>,
    /// Use this broker, and the records that an earlier run loaded into it
    #[arg(long, global = true, value_name = "ADDR")]
    brokers: Option<String>,
    /// Measure duly alone
    #[arg(long)]
    no_peers: bool,
    /// Leave out the library's build without mimalloc
    #[arg(long)]
    no_plain: bool,
    /// Use the programs that an earlier run built
    #[arg(long, global = true)]
    no_build: bool,
    /// Draw the ratios as SVG in this file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Instead {
    /// Time every interface on topics of many shapes
    Sweep(sweep::Options),
    /// Watch memory, threads and files under a steady stream
    Soak(soak::Options),
}

fn case_names() -> PossibleValuesParser {
    PossibleValuesParser::new(CASES.iter().map(|case| case.name))
}

impl Options {
    fn sides(&self, case: &Case) -> Vec<Side> {
        let ours =
            case.ours.iter().copied().filter(|side| !(self.no_plain && side.program == Program::Plain));
        ours.chain(case.against.map(|(side, _)| side).filter(|_| !self.no_peers)).collect()
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let chosen = |case: &&Case| options.only.is_empty() || options.only.iter().any(|name| name == case.name);
    let cases: Vec<_> = CASES.iter().filter(chosen).collect();
    let needed = match options.instead {
        Some(_) => vec![Program::Cli, Program::Library],
        None => cases.iter().flat_map(|case| options.sides(case)).map(|side| side.program).collect(),
    };
    distinct(needed.into_iter().filter(|_| !options.no_build)).try_for_each(programs::build)?;
    let private = options.brokers.is_none().then(|| Kafka::builder().long_running().start()).transpose()?;
    let brokers = private.as_ref().map(Kafka::brokers).or(options.brokers.clone()).unwrap_or_default();
    match &options.instead {
        Some(Instead::Sweep(options)) => sweep::run(options, &brokers),
        Some(Instead::Soak(options)) => soak::run(options, &brokers),
        None => compare(options, cases, &brokers),
    }
}

fn compare(options: &Options, cases: Vec<&'static Case>, brokers: &str) -> Result<()> {
    for topic in distinct(cases.iter().map(|case| case.topic)) {
        let records = topic.records.to_string();
        setup::run(programs::loader("Loader")?.args([brokers, topic.name, &records, topic.keys]))?;
    }

    let mut all: Vec<_> = cases.into_iter().map(Results::new).collect();
    for round in 1..=options.rounds {
        for results in &mut all {
            let (case, mut turns) = (results.case, options.sides(results.case));
            // So that no side always runs first.
            if round % 2 == 0 {
                turns.reverse();
            }
            for side in turns {
                let sample =
                    measure(case, side, brokers).with_context(|| format!("{}: {}", case.name, side.name))?;
                eprintln!("round {round} {}", report::row(case, side.name, &[sample]));
                results.add(side.name, sample);
            }
        }
    }

    println!("\nMedians of {} round(s), {} cores\n", options.rounds, std::thread::available_parallelism()?);
    print!("{}", report::HEAD);
    all.iter().for_each(|results| print!("{results}"));
    Ok(options.chart.iter().try_for_each(|file| fs::write(file, chart::draw(&all)))?)
}

fn measure(case: &Case, side: Side, brokers: &str) -> Result<Sample> {
    let lines = if side.args.contains("{lines}") { lines(case.topic, brokers)? } else { PathBuf::new() };
    let (fixture, group) = (fixture::prepare(case.fixture, brokers)?, testbed::unique("duly-bench"));
    let topic = if case.fixture == Fixture::Live { &fixture.name } else { case.topic.name };
    let values = [
        ("{brokers}", brokers),
        ("{topic}", topic),
        ("{group}", &group),
        ("{fixture}", &fixture.name),
        ("{lines}", &lines.to_string_lossy()),
    ];
    let fill = |arg: &str| fill(arg, &values);
    let mut command = programs::command(side.program)?;
    command.current_dir(workspace());
    if matches!(side.program, Program::Cli | Program::Kcat) {
        command.args(side.args.split(' ').map(fill));
        return driver::time(command, case.topic.records);
    }
    command.args([brokers, topic, &group]).args(side.args.split(' ').map(fill));
    driver::ask(command)
}

fn fill(text: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
}

/// A file with the topic's records as `KEY|VALUE`.
fn lines(topic: Topic, brokers: &str) -> Result<PathBuf> {
    let directory = setup::cached("bench-lines", topic.name, |directory| {
        let mut tail = programs::command(Program::Cli)?;
        tail.args(["tail", "-e", "-b", brokers, topic.name, "-f", r"%k|%s\n"]);
        setup::run(tail.stdout(File::create(directory.join("lines"))?))
    })?;
    Ok(directory.join("lines"))
}

/// Compiles the driver of every Java peer.
pub(crate) fn compile_peers() -> Result<()> {
    let peers = CASES.iter().filter_map(|case| Some(case.against?.0.program));
    distinct(peers.filter(|peer| matches!(peer, Program::Java(..)))).try_for_each(programs::build)
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen.into_iter()
}
