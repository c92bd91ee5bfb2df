use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::bail;
use duly::{Consumer, Error, ExactlyOnce, Kafka, Redrive, Status};

use super::{Letters, failures, list};
use crate::connection::{Connection, Properties};
use crate::pipeline::{Pipeline, replace};
use crate::print::some;
use crate::progress::Progress;
use crate::signal::Signals;
use crate::values::{self, Coordinates, Guarantee};

/// Send dead letters back to their topics, to another topic or into one pipeline
///
/// It only previews until --execute. It stops at the end that it saw at the start, and leaves out what
/// any earlier redrive has sent.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  duly dlq redrive orders.dlq --error 'timed out' --rate 100 --execute\n  \
    duly dlq redrive orders.dlq --pipeline billing.toml --execute"
)]
pub(crate) struct Args {
    #[command(flatten)]
    letters: Letters,
    /// Write to this topic, and not to the one that each came from
    #[arg(long, value_name = "TOPIC")]
    into: Option<String>,
    /// Run this pipeline's own dead letters through its handler and sink, so that no other group sees them
    #[arg(long, value_name = "FILE", conflicts_with = "into")]
    pipeline: Option<PathBuf>,
    /// The most records to send a second
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// at-least-once needs no Kafka transactions [default: exactly-once, or the pipeline's]
    #[arg(long, value_parser = values::guarantee)]
    guarantee: Option<Guarantee>,
    /// Pass this dead letter as if it were sent
    #[arg(long, value_name = "TOPIC:PARTITION:OFFSET", value_parser = values::coordinates)]
    skip: Vec<Coordinates>,
    /// Print each row of the preview as a line of JSON
    #[arg(long, short_alias = 'J', conflicts_with = "execute")]
    json: bool,
    /// Send them
    #[arg(long)]
    execute: bool,
}

pub(super) async fn execute(args: Args, connection: &Connection, signals: &Signals) -> anyhow::Result<()> {
    let topic = &args.letters.topic;
    if args.into.as_ref() == Some(topic) {
        bail!(Error::config(format!(
            "the dead letters are in {topic} already; name another topic with --into"
        )));
    } else if let Some((other, ..)) = args.skip.iter().find(|(other, ..)| other != topic) {
        bail!(Error::config(format!(
            "--skip takes a dead letter's place in {topic}, and not one in {other}"
        )));
    }
    let pipeline = Pipeline::load(args.pipeline.as_deref(), connection)?;
    match args.pipeline {
        Some(_) => feed(args, pipeline, signals).await,
        None => send(args, &pipeline.kafka, signals).await,
    }
}

async fn feed(args: Args, mut pipeline: Pipeline, signals: &Signals) -> anyhow::Result<()> {
    replace(&mut pipeline.rate, args.rate);
    replace(&mut pipeline.guarantee, args.guarantee);
    pipeline.skip.clone_from(&args.skip);
    let consumer = pipeline.consumer()?;
    let plan = Redrive::plan_for(&consumer, &args.letters.topic, args.letters.filter());
    let Some(redrive) = signals.unless_first(plan).await.transpose()? else { return Ok(()) };
    let group = pipeline.group().unwrap_or_default();
    if redrive.causes().is_empty() {
        let (from, topics) = (args.letters.group.as_deref().unwrap_or(group), pipeline.topics.join(", "));
        tracing::info!("only the dead letters of group {from} from {topics} count; -g names another group");
    }
    if !begin(&args, &redrive)? {
        return Ok(());
    }
    pipeline.warn_of_overwriting();
    let pending = redrive.pending();
    if !args.execute {
        tracing::info!("would feed {} to group {group} alone; {NOT_DONE}", some(pending, "record"));
        return Ok(());
    }
    let (status, progress) = (consumer.status(), Progress::new("records", Some(pending), pipeline.prints()));
    let run = pipeline.run(redrive.feed(consumer).shutdown(signals.first()));
    let counts = progress.show(|| status.counts().finished, run).await?;
    drop(progress);
    tracing::info!(
        "fed {} of {} to group {group}{}",
        counts.finished,
        some(pending, "record"),
        failures(counts)
    );
    Ok(())
}

const NOT_DONE: &str = "nothing is done without --execute";

async fn send(args: Args, kafka: &Properties, signals: &Signals) -> anyhow::Result<()> {
    let plan = Redrive::plan(kafka.reader(&args.letters.topic), args.letters.filter());
    let Some(redrive) = signals.unless_first(plan).await.transpose()? else { return Ok(()) };
    if !begin(&args, &redrive)? {
        return Ok(());
    }
    // The causes that go to `topic`, or with none, that have nowhere to go.
    let bound_for = |topic: Option<&str>| {
        let causes = redrive.causes().iter().filter(|cause| cause.pending > 0);
        causes.filter(|cause| args.into.as_deref().or(cause.topic.as_deref()) == topic).collect::<Vec<_>>()
    };
    let count = |topic| bound_for(topic).iter().map(|cause| cause.pending).sum::<u64>();
    let topics = args.into.as_deref().map_or_else(|| redrive.topics(), |into| [into].into());
    for topic in topics {
        let pending = count(Some(topic));
        if args.execute {
            if !send_to(&args, &redrive, topic, pending, signals).await? {
                return Ok(());
            }
            continue;
        }
        tracing::info!("would send {} to {topic}; {NOT_DONE}", some(pending, "record"));
        let mut others = kafka.reader(topic).groups().await?;
        let causes = bound_for(Some(topic));
        others.retain(|group| causes.iter().any(|cause| cause.group.as_ref() != Some(group)));
        if !others.is_empty() {
            let others = others.join(", ");
            tracing::warn!("other groups will see them too: {others}; --pipeline FILE feeds one group alone");
        }
    }
    let left = count(None);
    let advice =
        format!("no topic to go back to is named in {}; use --into TOPIC", some(left, "dead letter"));
    match left {
        0 => {}
        _ if args.execute => bail!(advice),
        _ => tracing::warn!("{advice}"),
    }
    Ok(())
}

/// Returns whether to go on to the next topic.
async fn send_to(
    args: &Args,
    redrive: &Redrive,
    topic: &str,
    pending: u64,
    signals: &Signals,
) -> anyhow::Result<bool> {
    let status = RefCell::new(Status::default());
    let configure = |consumer: Consumer<Kafka>| {
        status.replace(consumer.status());
        let consumer = match args.guarantee {
            None | Some(Guarantee::ExactlyOnce) => consumer.guarantee(ExactlyOnce),
            Some(Guarantee::AtLeastOnce) => consumer,
            Some(Guarantee::AtMostOnce) => consumer.guarantee(duly::AtMostOnce),
        };
        let consumer = args.rate.into_iter().fold(consumer, Consumer::rate).shutdown(signals.first());
        args.skip
            .iter()
            .fold(consumer, |consumer, (topic, number, offset)| consumer.skip(topic, *number, *offset))
    };
    let run = async {
        match args.into {
            Some(_) => redrive.send_into(topic, configure).await,
            None => redrive.send_back(topic, configure).await,
        }
    };
    let done = || status.borrow().counts().finished;
    let counts = Progress::new("records", Some(pending), false).show(done, run).await?;
    // A transaction that was aborted has had its records counted too.
    let sent = (counts.finished - counts.skipped).min(pending);
    tracing::info!("sent {sent} of {} to {topic}", some(pending, "record"));
    Ok(signals.unless_first(async {}).await.is_some())
}

/// Prints the preview's table. Returns whether there is anything to send.
fn begin(args: &Args, redrive: &Redrive) -> anyhow::Result<bool> {
    if !args.execute {
        list::causes(redrive.causes(), args.json)?;
    }
    match redrive.causes().iter().map(|cause| cause.count).sum::<u64>() {
        _ if redrive.pending() > 0 => return Ok(true),
        0 => tracing::info!("nothing to send: no dead letters found in {}", args.letters.topic),
        1 => tracing::info!("nothing to send: the one dead letter has been sent before"),
        count => tracing::info!("nothing to send: all {count} dead letters have been sent before"),
    }
    Ok(false)
}
