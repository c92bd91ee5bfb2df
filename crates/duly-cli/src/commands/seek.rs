use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use duly::{Error, Move, Position};
use serde_json::json;

use crate::connection::Connection;
use crate::subject::Subject;
use crate::{input, print, values};

/// Move a stopped group's progress, in Kafka or in its table
///
/// It only previews until --execute. The way back goes to stdout, as JSON that --offsets takes.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly seek orders.toml --offset -1h --execute > back.json\n  \
    duly seek orders.toml --offsets back.json --execute\n  duly seek -g billing -t orders -p 3 --offset 1235")]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Only this partition; may be repeated
    #[arg(
        short,
        long = "partition",
        value_name = "PARTITION",
        value_delimiter = ',',
        conflicts_with = "offsets"
    )]
    partitions: Vec<i32>,
    /// Where to go on in each partition: start, end, 1234, -10, -2h or a time
    #[arg(
        long,
        short = 'o',
        value_name = "POS",
        required_unless_present = "offsets",
        conflicts_with = "offsets"
    )]
    #[arg(allow_hyphen_values = true, value_parser = values::position)]
    offset: Option<Position>,
    /// A file (- for stdin) such as {"orders":{"0":23,"1":-2}}, or one from a Spark checkpoint's offsets/
    #[arg(long, value_name = "JSON_FILE")]
    offsets: Option<PathBuf>,
    /// Print the whole plan as JSON
    #[arg(long, short_alias = 'J')]
    json: bool,
    /// Move the progress
    #[arg(long)]
    execute: bool,
}

type Offsets = BTreeMap<String, BTreeMap<i32, i64>>;

pub(crate) async fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let offsets = args.offsets.as_deref().map(read_offsets).transpose()?;
    let pipeline = args.subject.load(connection)?;
    let group = pipeline.with_progress(pipeline.connect().await?).await?;
    let chosen = |number| args.partitions.is_empty() || args.partitions.contains(&number);
    let seek = match &offsets {
        Some(offsets) => group.seek_offsets(offsets).await?,
        None => group.seek(|_, number| args.offset.filter(|_| chosen(number))).await?,
    };
    let moves = seek.moves();
    if let Some(number) = args.partitions.iter().find(|n| moves.iter().all(|step| step.partition != **n)) {
        return Err(Error::config(format!("there is no partition {number}")).into());
    }
    match seek.check() {
        Err(active) if !args.execute => tracing::warn!("{active}"),
        checked => checked?,
    }
    let sum = |of: fn(&Move) -> u64| moves.iter().map(of).sum::<u64>();
    let (repeated, skipped, way_back) =
        (sum(|step| step.repeated), sum(|step| step.skipped), seek.way_back());
    // The way back is out before anything moves.
    if args.json {
        print::json(&json!({
            "group": group.name(), "repeated": repeated, "skipped": skipped, "partitions": moves, "way_back": way_back,
        }))?;
    } else {
        let head = ["TOPIC", "PARTITION", "FROM", "TO", "REPEATED", "SKIPPED"];
        print::aside(print::table(head, moves.iter().map(row)));
        tracing::info!("the way back, for --offsets, is on stdout");
        print::json(&way_back)?;
    }
    if repeated > 0 {
        pipeline.warn_of_overwriting();
        pipeline.warn_of_repeats();
    }
    let effect = format!("up to {repeated} records repeat and up to {skipped} are skipped");
    if args.execute {
        seek.execute().await?;
        tracing::info!("moved group {}: {effect}", group.name());
    } else {
        tracing::info!("{effect}; nothing is done without --execute");
    }
    Ok(())
}

fn row(Move { topic, partition, from, to, repeated, skipped, .. }: &Move) -> [String; 6] {
    let cells: [&dyn ToString; 6] = [topic, partition, from, to, repeated, skipped];
    cells.map(ToString::to_string)
}

fn read_offsets(path: &Path) -> Result<Offsets, Error> {
    let text = input::text(path)?;
    // Spark's offset log has a version, a line of settings, and then a line for each source.
    let json = match text.lines().next().map(str::trim) {
        Some("v1") => text.splitn(3, '\n').nth(2).unwrap_or_default(),
        _ => &text,
    };
    let (path, form) = (path.display(), r#"{"TOPIC":{"PARTITION":OFFSET}}"#);
    match serde_json::from_str::<Offsets>(json) {
        Ok(offsets) if offsets.values().any(|partitions| !partitions.is_empty()) => Ok(offsets),
        Ok(_) => Err(Error::config(format!("{path} has no offsets; write them as {form}"))),
        Err(error) => Err(Error::config(format!("{path} is not of the form {form}: {error}"))),
    }
}
