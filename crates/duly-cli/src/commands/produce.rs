use std::cell::Cell;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use duly::{NewTopic, Sender};

use crate::connection::{Connection, Properties};
use crate::input::{self, Format, Input};
use crate::progress::Progress;
use crate::signal::Signals;

/// Write each line of the input to a topic
///
/// It exits with 0 only when every record is acknowledged.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  printf 'k1:order1\\nk2:order2\\n' | duly produce orders -K: --create")]
pub(crate) struct Args {
    /// The topic
    topic: String,
    /// A file, or - for stdin
    #[arg(default_value = "-")]
    input: PathBuf,
    /// What comes before this on a line is the key
    #[arg(short = 'K', long, value_name = "DELIMITER")]
    key_delimiter: Option<String>,
    /// Each line is an envelope: {"key":"k","value":"v","headers":[["h","x"]],"timestamp":1767225600000}
    #[arg(long, short_alias = 'J', conflicts_with = "key_delimiter")]
    json: bool,
    /// Create the topic unless it exists
    #[arg(long)]
    create: bool,
    /// The new topic's partitions [default: the broker's]
    #[arg(long, requires = "create", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    partitions: Option<u32>,
    /// The new topic's replication factor [default: the broker's]
    #[arg(long, requires = "create", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    replicas: Option<u16>,
    /// A setting of the new topic
    #[arg(long, requires = "create", value_name = "KEY=VALUE")]
    config: Vec<String>,
}

pub(crate) async fn execute(args: Args, connection: &Connection, signals: &Signals) -> anyhow::Result<()> {
    let format = if args.json { Format::Envelope } else { Format::keyed(args.key_delimiter.as_deref())? };
    let mut config = Properties::default();
    config.extend("--config", &args.config)?;
    let input = input::open(&args.input, format)?;
    let producer = connection.properties()?.producer().await?;
    if args.create {
        let (partitions, replicas) = (args.partitions, args.replicas);
        let topic = NewTopic { partitions, replicas, config: config.0.into_iter().collect() };
        let shaped = partitions.is_some() || replicas.is_some() || !topic.config.is_empty();
        if !producer.create_topic(&args.topic, topic).await? && shaped {
            tracing::warn!("topic {} exists already, and is left as it is", args.topic);
        }
    }
    let mut sender = producer.sender(&args.topic).await?;
    let written = Cell::new(0);
    let sending = async {
        let sending = send(input, &mut sender, &written);
        // Typing into a bar would garble both.
        let typed = args.input.as_os_str() == "-" && std::io::stdin().is_terminal();
        let Some(progress) = Progress::bar("records", false).filter(|_| !typed) else { return sending.await };
        let total = input::count(&args.input);
        progress.follow(|| (written.get(), total), sending).await
    };
    let sent = signals.unless_first(sending).await;
    let sent = sent.unwrap_or_else(|| Err(anyhow!("interrupted before the end of the input")));
    let tally = sender.flush().await;
    let (written, failed, unknown) = (tally.written, tally.failed, tally.unknown);
    if let Some((index, error)) = tally.first_error() {
        bail!(
            "record {}: {error} ({written} written, {failed} failed, {unknown} unknown, in topic {})",
            index + 1,
            args.topic
        );
    }
    sent.map_err(|error| anyhow!("{error:#} ({written} written before that)"))
}

/// Stops at the first failure, so that little is written behind the gap.
async fn send(mut input: Input, sender: &mut Sender, written: &Cell<u64>) -> anyhow::Result<()> {
    while let Some(messages) = input.recv().await.filter(|_| sender.tally().first_error().is_none()) {
        for message in &messages? {
            sender.push(message).await;
        }
        written.set(sender.tally().written as u64);
        // With input always ready, the bar and a signal would wait for the end.
        tokio::task::yield_now().await;
    }
    Ok(())
}
