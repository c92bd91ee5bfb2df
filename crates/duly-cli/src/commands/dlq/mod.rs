//! Looking at dead letters and sending them back.

mod list;
mod redrive;
mod show;

use duly::{Counts, Filter};

use crate::connection::Connection;
use crate::signal::Signals;

/// Look at dead letters and send them back
///
/// It reads those of duly, Spring for Apache Kafka, Kafka Connect and Kafka Streams.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    List(list::Args),
    Show(show::Args),
    Redrive(redrive::Args),
}

/// Which dead letters a command is about.
#[derive(clap::Args)]
struct Letters {
    /// The dead-letter topic
    topic: String,
    /// Only those whose error contains this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<String>,
    /// Only those with this key
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// Not those that failed in another group than this
    #[arg(short, long, short_alias = 'G')]
    group: Option<String>,
}

impl Letters {
    fn filter(&self) -> Filter {
        let filter = self.error.iter().fold(Filter::default(), Filter::error);
        self.group.iter().fold(self.key.iter().fold(filter, Filter::key), Filter::group)
    }
}

pub(crate) async fn execute(
    command: Command,
    connection: &Connection,
    signals: &Signals,
) -> anyhow::Result<()> {
    match command {
        Command::List(args) => signals.unless_first(list::execute(args, connection)).await.unwrap_or(Ok(())),
        Command::Show(args) => signals.unless_first(show::execute(args, connection)).await.unwrap_or(Ok(())),
        Command::Redrive(args) => redrive::execute(args, connection, signals).await,
    }
}

/// The end of a sentence that counts finished records.
pub(crate) fn failures(counts: Counts) -> String {
    match (counts.dead_letters, counts.skipped) {
        (0, 0) => String::new(),
        (dead, skipped) => format!(", of which {dead} were dead-lettered and {skipped} skipped"),
    }
}
