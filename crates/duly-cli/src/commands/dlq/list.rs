use duly::{Cause, Redrive};

use super::Letters;
use crate::connection::Connection;
use crate::print;

/// Count dead letters by origin and error
///
/// PENDING is how many a redrive would send: the rest were sent, or repeat another dead letter.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly dlq list orders.dlq")]
pub(crate) struct Args {
    #[command(flatten)]
    letters: Letters,
    /// Print each row as a line of JSON
    #[arg(long, short_alias = 'J')]
    json: bool,
}

pub(super) async fn execute(Args { letters, json }: Args, connection: &Connection) -> anyhow::Result<()> {
    let redrive = Redrive::plan(connection.properties()?.reader(&letters.topic), letters.filter()).await?;
    if redrive.causes().is_empty() {
        tracing::info!("no dead letters found in {}", letters.topic);
    }
    causes(redrive.causes(), json)
}

pub(super) fn causes(causes: &[Cause], json: bool) -> anyhow::Result<()> {
    let row = |cause: &Cause| {
        let [topic, group] = [&cause.topic, &cause.group].map(|name| name.clone().unwrap_or("-".into()));
        let [first, last] = [cause.first, cause.last].map(print::time);
        [cause.count.to_string(), cause.pending.to_string(), topic, group, first, last, cause.error.clone()]
    };
    if json {
        causes.iter().try_for_each(|cause| print::json(cause).map(drop))?;
    } else if !causes.is_empty() {
        let head = ["COUNT", "PENDING", "TOPIC", "GROUP", "FIRST", "LAST", "ERROR"];
        print::lines(print::table(head, causes.iter().map(row)))?;
    }
    Ok(())
}
