mod ask;
mod trend;
mod view;

use std::io::{IsTerminal, Write, stdout};
use std::time::{Duration, Instant};

use duly::GroupStatus;

use self::trend::{Rates, Trend};
use crate::connection::Connection;
use crate::pipeline::replace;
use crate::subject::Subject;
use crate::{print, values};

/// Show each partition's owner, lag and verdict, and the record that a stuck one waits for
///
/// It works for any consumer group, and changes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly status -g billing\n  duly status orders.toml --watch")]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Where the members listen, to ask them for an error's text. With 0.0.0.0, each owner's host is asked
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Keep looking, and show rates, the trend of the lag and the time to catch up
    #[arg(short, long)]
    watch: bool,
    /// The time between looks
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = values::duration)]
    interval: Duration,
    /// Print each look as a line of JSON
    #[arg(long, short_alias = 'J')]
    json: bool,
}

#[derive(serde::Serialize)]
struct Look {
    #[serde(flatten)]
    status: GroupStatus,
    #[serde(flatten)]
    rates: Option<Rates>,
}

pub(crate) async fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let mut pipeline = args.subject.load(connection)?;
    replace(&mut pipeline.listen, args.listen);
    // A sink that is down is a likely reason to be asking, and the group has a copy of its progress.
    let group = match pipeline.with_progress(pipeline.connect().await?).await {
        Err(error) if !error.is_config() => {
            tracing::warn!(
                "showing the group's copy of the progress, since the sink's cannot be read: {error}"
            );
            pipeline.connect().await?
        }
        group => group?,
    };
    let mut trend = Trend::new(pipeline.commit);
    loop {
        match group.status().await {
            Ok(mut status) => {
                if let Some(listen) = &pipeline.listen {
                    ask::owners(listen, &mut status).await;
                    group.read_failing(&mut status).await?;
                }
                let rates = trend.add(Instant::now(), &mut status);
                if !show(&Look { status, rates }, args.json, args.watch)? || !args.watch {
                    return Ok(());
                }
            }
            Err(error) if trend.has_begun() => tracing::warn!("{error}"),
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(args.interval).await;
    }
}

/// Returns whether anyone still reads stdout.
fn show(look: &Look, json: bool, watch: bool) -> anyhow::Result<bool> {
    if json {
        return print::json(look);
    } else if watch && stdout().is_terminal() {
        write!(stdout(), "\x1b[H\x1b[J")?;
    }
    print::lines(view::lines(&look.status, look.rates.as_ref()).into_iter().chain(watch.then(String::new)))
}
