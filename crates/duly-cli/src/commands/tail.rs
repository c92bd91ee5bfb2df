use duly::{Position, Reader, Stdout};

use crate::connection::Connection;
use crate::print::{self, Layout};
use crate::signal::Signals;
use crate::values;

/// Print a topic's records, without joining a group or committing anything
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly tail orders --from -10 -e\n  \
    duly tail orders -p 0 --from -2h --until -1h -f '%o %k %s\\n'")]
pub(crate) struct Args {
    /// The topic
    topic: String,
    /// Only this partition; may be repeated
    #[arg(short, long = "partition", value_name = "PARTITION", value_delimiter = ',')]
    partitions: Vec<i32>,
    /// Where to start in each partition: start, end, 1234, -10, -2h or a time
    #[arg(long, short_alias = 'o', value_name = "POS", default_value = "start")]
    #[arg(allow_hyphen_values = true, value_parser = values::position)]
    from: Position,
    /// Exit on reaching this position, whose record is not printed
    #[arg(long, value_name = "POS", allow_hyphen_values = true, value_parser = values::position)]
    until: Option<Position>,
    /// Exit after this many records
    #[arg(short = 'n', long, short_alias = 'c', value_name = "N")]
    count: Option<usize>,
    /// Exit at the end that was readable at the start
    #[arg(short = 'e', long)]
    stop_at_end: bool,
    #[command(flatten)]
    layout: Layout,
}

pub(crate) async fn execute(args: Args, connection: &Connection, signals: &Signals) -> anyhow::Result<()> {
    if args.until.is_some_and(|until| values::is_after(args.from, until) == Some(true)) {
        return Err(duly::Error::config(values::REVERSED).into());
    }
    let stdout = args.layout.stdout()?.unwrap_or_else(|| Stdout::values().lenient());
    let pipeline = crate::pipeline::Pipeline::load(None, connection)?;
    let reader = pipeline.kafka.reader(&args.topic).formats(pipeline.schema.formats()?).from(args.from);
    let reader = args.partitions.into_iter().fold(reader, Reader::partition);
    let reader =
        args.until.or(args.stop_at_end.then_some(Position::End)).into_iter().fold(reader, Reader::until);
    let Some(reading) = signals.unless_first(reader.open()).await else { return Ok(()) };
    let (mut reading, mut left) = (reading?, args.count.unwrap_or(usize::MAX));
    while left > 0
        && let Some(mut records) = signals.unless_first(reading.next()).await.transpose()?.flatten()
    {
        records.truncate(left);
        left -= records.len();
        if !print::records(&stdout, records).await? {
            break;
        }
    }
    Ok(())
}
