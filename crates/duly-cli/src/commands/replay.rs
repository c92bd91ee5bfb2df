use std::path::PathBuf;

use duly::{Consumer, Error, Position, Replay, Span, Status};
use serde_json::json;

use crate::connection::Connection;
use crate::pipeline::{Pipeline, replace};
use crate::print;
use crate::progress::Progress;
use crate::signal::Signals;
use crate::values::{self, Coordinates};

/// Deliver a range again through a pipeline, while its live progress stays put
///
/// It only previews until --execute.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly replay orders.toml --from -2h --until -1h --execute")]
pub(crate) struct Args {
    /// The pipeline file
    file: PathBuf,
    /// Where to start in each partition: start, 1234, -10, -2h or a time
    #[arg(long, short_alias = 'o', value_name = "POS", allow_hyphen_values = true, value_parser = values::position)]
    from: Position,
    /// Where to stop; the record there is not delivered
    #[arg(long, value_name = "POS", default_value = "end")]
    #[arg(allow_hyphen_values = true, value_parser = values::position)]
    until: Position,
    /// The most records to start a second
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// Pass this record without running it
    #[arg(long, value_name = "TOPIC:PARTITION:OFFSET", value_parser = values::coordinates)]
    skip: Vec<Coordinates>,
    /// Go on from the progress of the replay that printed this name
    #[arg(long, value_name = "NAME")]
    resume: Option<String>,
    /// Print the preview as JSON
    #[arg(long, short_alias = 'J', conflicts_with = "execute")]
    json: bool,
    /// Deliver the records
    #[arg(long)]
    execute: bool,
}

pub(crate) async fn execute(args: Args, connection: &Connection, signals: &Signals) -> anyhow::Result<()> {
    let mut pipeline = Pipeline::load(Some(&args.file), connection)?;
    replace(&mut pipeline.rate, args.rate);
    pipeline.skip.extend(args.skip);
    let consumer = pipeline.consumer()?;
    let Some(replay) = signals.unless_first(Replay::plan(&consumer, args.from, args.until)).await else {
        return Ok(());
    };
    let replay = args.resume.iter().fold(replay?, Replay::resume);
    let total = replay.spans().iter().map(length).sum();
    // A position such as -10 may have moved past the end of the range that a replay resumes.
    if total == 0 && args.resume.is_none() && is_reversed(&consumer, args.from, args.until).await? {
        return Err(Error::config(values::REVERSED).into());
    }
    pipeline.warn_of_overwriting();
    pipeline.warn_of_repeats();
    if !args.execute {
        return preview(replay.spans(), total, args.json);
    } else if total == 0 && args.resume.is_none() {
        tracing::info!("the range is empty, so there is nothing to replay");
        return Ok(());
    }
    tracing::info!(
        "replaying up to {}; if this is cut short, go on with --resume {}",
        crate::print::some(total, "record"),
        replay.name()
    );
    let (status, progress) = (consumer.status(), Progress::new("records", Some(total), pipeline.prints()));
    let run = pipeline.run(replay.feed(consumer).shutdown(signals.first()));
    let counts = progress.show(|| passed(replay.spans(), &status), run).await?;
    drop(progress);
    tracing::info!(
        "replayed {}{}",
        crate::print::some(counts.finished, "record"),
        super::dlq::failures(counts)
    );
    Ok(())
}

/// For a range that is empty. Positions of different kinds can be compared only in the log.
async fn is_reversed(consumer: &Consumer, from: Position, until: Position) -> Result<bool, Error> {
    match values::is_after(from, until) {
        Some(is_after) => Ok(is_after),
        None => Ok(Replay::plan(consumer, until, from).await?.spans().iter().any(|span| length(span) > 0)),
    }
}

fn preview(spans: &[Span], total: u64, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let span = |Span { topic, partition, offsets }: &Span| json!({ "topic": topic, "partition": partition, "from": offsets.start, "until": offsets.end });
        print::json(&json!({ "records": total, "partitions": spans.iter().map(span).collect::<Vec<_>>() }))?;
    } else {
        let row = |span: &Span| {
            let numbers = [span.partition.into(), span.offsets.start, span.offsets.end, length(span) as i64];
            let [partition, from, until, records] = numbers.map(|number| number.to_string());
            [span.topic.clone(), partition, from, until, records]
        };
        print::lines(print::table(
            ["TOPIC", "PARTITION", "FROM", "UNTIL", "RECORDS"],
            spans.iter().map(row),
        ))?;
    }
    tracing::info!(
        "would deliver up to {} again; nothing is done without --execute",
        crate::print::some(total, "record")
    );
    Ok(())
}

/// Markers, aborted records and compacted gaps count too.
fn length(span: &Span) -> u64 {
    span.offsets.end.abs_diff(span.offsets.start)
}

fn passed(spans: &[Span], status: &Status) -> u64 {
    let passed = |own: duly::PartitionStatus| {
        let span = spans.iter().find(|span| span.partition == own.partition && span.topic == own.topic)?;
        Some(own.next.clamp(span.offsets.start, span.offsets.end).abs_diff(span.offsets.start))
    };
    status.partitions().into_iter().filter_map(passed).sum()
}
