//! `cargo xtask bench sweep`: every interface on every shape of topic, timed once from start to exit.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use testbed::setup::{self, workspace};

use super::cases::{Fixture, Program};
use super::driver::{self, Sample};
use super::shapes::{SHAPES, Shape};
use super::{fixture, programs};

#[derive(clap::Args)]
pub(super) struct Options {
    /// Only these shapes
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(SHAPES.iter().map(|shape| shape.name)))]
    shapes: Vec<String>,
    /// Only these interfaces
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(INTERFACES.iter().map(|interface| interface.name)))]
    interfaces: Vec<String>,
}

struct Interface {
    name: &'static str,
    program: Program,
    fixture: Fixture,
    /// A slow interface gets about this many records, from the end of the topic.
    most: u64,
    args: &'static str,
}

const fn cli(name: &'static str, fixture: Fixture, most: u64, args: &'static str) -> Interface {
    Interface { name, program: Program::Cli, fixture, most, args }
}

const ALL: u64 = u64::MAX;
const INTERFACES: &[Interface] = &[
    Interface {
        program: Program::Kcat,
        ..cli("kcat", Fixture::None, ALL, "-C -q -e -b {brokers} -t {topic}")
    },
    cli("tail", Fixture::None, ALL, "tail -e -b {brokers} {topic} {reading}"),
    cli("run", Fixture::None, ALL, "{run}"),
    cli("json", Fixture::None, ALL, "{run} --json"),
    cli("dedupe", Fixture::None, ALL, "{run} --dedupe value.id"),
    Interface {
        program: Program::Library,
        ..cli("library", Fixture::None, ALL, "{brokers} {topic} {group} all 0 0")
    },
    cli("command", Fixture::None, 1_000, "{run} --order key -- true"),
    cli("worker", Fixture::None, 50_000, "{run} --order key --worker -- python3 bench/python/worker.py"),
    cli("http", Fixture::Server, 20_000, "{run} --order key --to {fixture}"),
    cli("kafka", Fixture::Output, ALL, "{run} --guarantee exactly-once --to kafka:{fixture}"),
    cli("postgres", Fixture::Table(""), 1_000_000, "{run} --to {fixture} --table shaped"),
    cli("delta", Fixture::Directory, ALL, "{run} --to delta:{fixture}"),
    cli("list", Fixture::None, ALL, "dlq list -b {brokers} {topic}"),
    cli("redrive", Fixture::Output, 1_000_000, "dlq redrive -b {brokers} {topic} --into {fixture} --execute"),
];

pub(super) fn run(options: &Options, brokers: &str) -> Result<()> {
    let chosen = |names: &[String], name: &str| names.is_empty() || names.iter().any(|known| known == name);
    let interfaces: Vec<_> = INTERFACES.iter().filter(|one| chosen(&options.interfaces, one.name)).collect();
    let names: String = interfaces.iter().map(|interface| format!(" {} |", interface.name)).collect();
    println!("| Shape | produce |{names}\n|---|{}", "--:|".repeat(interfaces.len() + 1));
    for shape in SHAPES.iter().filter(|shape| chosen(&options.shapes, shape.name)) {
        let topic = testbed::unique("duly-bench");
        let mut row = format!("| {} | {} |", shape.name, cell(produce(shape, brokers, &topic)?));
        for interface in &interfaces {
            row += &format!(" {} |", cell(measure(shape, interface, brokers, &topic)?));
        }
        println!("{row}");
        testbed::delete_topic(brokers, &topic);
    }
    Ok(())
}

/// Thousands of records a second, or the time for one, and then peak MiB.
fn cell(Sample { records, wall_ns, peak_kib, .. }: Sample) -> String {
    let speed = match records * 1e6 / wall_ns {
        _ if records == 1.0 => format!("{:.0} ms", wall_ns / 1e6),
        thousands @ ..1.0 => format!("{thousands:.3}"),
        thousands @ ..10.0 => format!("{thousands:.1}"),
        thousands => format!("{thousands:.0}"),
    };
    format!("{speed} ({:.0})", peak_kib / 1024.0)
}

fn produce(shape: &Shape, brokers: &str, topic: &str) -> Result<Sample> {
    testbed::create_topic(brokers, topic, shape.partitions as u32, fixture::ROOMY);
    let mut produce = programs::command(Program::Cli)?;
    produce.args(["produce", "--json", "-b", brokers, topic]).arg(envelopes(shape)?);
    produce.args(shape.producing.split_whitespace());
    driver::time(produce, shape.records)
}

fn envelopes(shape: &Shape) -> Result<PathBuf> {
    let inputs = (shape.name, shape.records, (shape.record)(1).to_string());
    let directory = setup::cached(&format!("bench-{}", shape.name), inputs, |directory| {
        let mut file = BufWriter::new(File::create(directory.join("lines"))?);
        (0..shape.records).try_for_each(|number| writeln!(file, "{}", (shape.record)(number)))?;
        Ok(file.flush()?)
    })?;
    Ok(directory.join("lines"))
}

fn measure(shape: &Shape, interface: &Interface, brokers: &str, topic: &str) -> Result<Sample> {
    let fixture = fixture::prepare(interface.fixture, brokers)?;
    if let Some(database) = &fixture.database {
        database.sql(&format!("CREATE TABLE shaped ({})", (shape.columns)()));
    }
    let (mut records, mut run) =
        (shape.records, "run -e -b {brokers} -t {topic} -g {group} {reading}".to_owned());
    if records > interface.most && interface.args.contains("{run}") {
        let each = interface.most.div_ceil(shape.partitions);
        (records, run) = (each * shape.partitions, format!("{run} --from -{each}"));
    }
    let values = [
        ("{run}", run.as_str()),
        ("{reading}", shape.reading),
        ("{brokers}", brokers),
        ("{topic}", topic),
        ("{group}", &testbed::unique("duly-bench")),
        ("{fixture}", &fixture.name),
    ];
    let mut command = programs::command(interface.program)?;
    command.current_dir(workspace()).args(super::fill(interface.args, &values).split_whitespace());
    driver::time(command, records)
}
