use std::path::PathBuf;

use duly::{Commit, Error, OnFailure, Order, Position};

use crate::connection::Connection;
use crate::pipeline::{Pipeline, Target, UNSET};
use crate::print;
use crate::values::{self, Guarantee};

/// Check a pipeline file, and say in plain words what it guarantees
///
/// It joins no group and writes nothing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly validate orders.toml --offline")]
pub(crate) struct Args {
    /// The pipeline file
    file: PathBuf,
    /// Connect to nothing, and pass over variables that are not set
    #[arg(long)]
    offline: bool,
    /// Print the result as JSON
    #[arg(long, short_alias = 'J')]
    json: bool,
}

pub(crate) async fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let mut pipeline = Pipeline::load_with(Some(&args.file), connection, args.offline)?;
    let mut known =
        pipeline.kafka.0.iter().chain(&pipeline.sink.kafka.0).filter(|(_, value)| !value.contains(UNSET));
    known.try_for_each(|(name, value)| duly::Properties::check(name, value))?;
    let has_port =
        |address: String| address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if pipeline
        .listen
        .as_deref()
        .is_some_and(|listen| !listen.contains(UNSET) && !has_port(values::address(listen)))
    {
        return Err(Error::config("listen takes HOST:PORT, such as 127.0.0.1:9464").into());
    }
    let consumer = pipeline.consumer()?.check_only();
    if pipeline.sink.to.as_ref().is_some_and(|to| to.starts_with(UNSET)) {
        // Only PostgreSQL's sinks have a table's name, and nothing else can be told of an unknown one.
        let unknown = || {
            Error::config("the kind of sink is not known; set its variable, or write its scheme before it")
        };
        pipeline.sink.to =
            Some(pipeline.sink.table.as_ref().map(|_| "postgres://".into()).ok_or_else(unknown)?);
    }
    pipeline.run(consumer).await?;
    if !args.offline {
        pipeline.with_progress(pipeline.connect().await?).await?.status().await?;
        let written: Vec<_> =
            pipeline.output_topic().into_iter().chain(pipeline.dead_letter.topic.as_deref()).collect();
        if !written.is_empty() {
            let producer = pipeline.kafka.producer().await?;
            for topic in written {
                producer.sender(topic).await?;
            }
        }
    }
    let (guarantee, promises) = (guarantee(&pipeline), promises(&pipeline));
    if args.json {
        print::json(&serde_json::json!({ "valid": true, "guarantee": guarantee, "promises": promises }))?;
    } else {
        let reach = if args.offline { "" } else { ", and what it names is there" };
        print::lines(
            [format!("{} is valid{reach}.", args.file.display()), String::new()].into_iter().chain(promises),
        )?;
    }
    Ok(())
}

fn guarantee(pipeline: &Pipeline) -> Guarantee {
    match pipeline.guarantee {
        Some(Guarantee::AtMostOnce) => Guarantee::AtMostOnce,
        // A table commits its progress with its rows under at-least-once too.
        _ if pipeline.loads_table() => Guarantee::ExactlyOnce,
        other => other.unwrap_or(Guarantee::AtLeastOnce),
    }
}

/// A sentence or two for each thing that the pipeline promises, with the guarantee last.
fn promises(pipeline: &Pipeline) -> Vec<String> {
    let (guarantee, handled) = (guarantee(pipeline), !pipeline.handler.command.is_empty());
    let start = match pipeline.from.unwrap_or_default() {
        Position::Start => "at its earliest record",
        _ => "at `from`, so earlier records are never read",
    };
    let order = match pipeline.order.unwrap_or(Order::Partition) {
        Order::Partition => "The records of a partition are handled one after another, in order.",
        Order::Key => "Records with the same key are handled one after another, in order; others overlap.",
        Order::None => "Records overlap, in no order.",
    };
    let mut all = vec![
        format!("A partition with no progress starts {start}."),
        order.into(),
        failure(pipeline, guarantee),
    ];
    if let Some(id) = &pipeline.dedupe.id {
        let window = humantime::format_duration(pipeline.dedupe.window());
        all.push(format!("A record is dropped if its partition had the same {id} within {window}."));
    }
    let repeats = match pipeline.commit {
        Some(Commit::Each) => "the records that were running",
        _ => "records since the last commit",
    };
    let (sink, again) =
        (sink(pipeline), if handled { " The handler may run again for a record." } else { "" });
    all.push(match guarantee {
        Guarantee::AtMostOnce => {
            format!("At most once: no record reaches {sink} twice. A crash may lose the records that were running.")
        }
        Guarantee::AtLeastOnce => format!("At least once: no record is lost on its way to {sink}. A crash may repeat {repeats}."),
        Guarantee::ExactlyOnce => {
            format!("Exactly once: each record's output is in {sink} once, through crashes and rebalances.{again}")
        }
    });
    all
}

/// Never its URL, which may hold a secret.
fn sink(pipeline: &Pipeline) -> String {
    match (pipeline.sink.target(), &pipeline.sink.table) {
        (Target::Kafka(topic), _) => format!("topic {topic}"),
        (Target::Http(_), _) => "the endpoint".into(),
        (_, Some(table)) => format!("table {table}"),
        _ if pipeline.loads_table() => "the table".into(),
        _ if pipeline.handler.command.is_empty() => "stdout".into(),
        _ => "the handler".into(),
    }
}

fn failure(pipeline: &Pipeline, guarantee: Guarantee) -> String {
    let (once, topic) = (guarantee == Guarantee::AtMostOnce, pipeline.dead_letter.topic.as_deref());
    let attempts = pipeline.retry.attempts.unwrap_or(duly::Retry::default().limit());
    let cause = if once { "fails".into() } else { format!("is bad, or fails {attempts} times,") };
    let together = guarantee == Guarantee::ExactlyOnce && pipeline.output_topic().is_some();
    let fate = match (pipeline.on_failure, topic) {
        (None | Some(OnFailure::DeadLetter), Some(topic)) if together || once => {
            format!("goes to topic {topic}")
        }
        (None | Some(OnFailure::DeadLetter), Some(topic)) => {
            format!("goes to topic {topic}, perhaps twice after a crash")
        }
        (Some(OnFailure::Stop), _) => "stops the process".into(),
        (choice, _) if once || choice == Some(OnFailure::Skip) => "is logged and dropped".into(),
        _ => "is held and tried again; those that must follow it wait".into(),
    };
    format!("A record that {cause} {fate}.")
}
