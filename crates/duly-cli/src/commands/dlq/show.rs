use duly::{DeadLetter, Position, Record};

use super::Letters;
use crate::connection::Connection;
use crate::pipeline::Pipeline;
use crate::print::{self, Layout};

/// Print dead letters, each with its origin and error
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly dlq show orders.dlq --error 'timed out' -n 5")]
pub(crate) struct Args {
    #[command(flatten)]
    letters: Letters,
    /// Exit after this many
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    layout: Layout,
}

pub(super) async fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let (stdout, filter) = (args.layout.stdout()?, args.letters.filter());
    let pipeline = Pipeline::load(None, connection)?;
    let reader = pipeline.kafka.reader(&args.letters.topic).formats(pipeline.schema.formats()?);
    let mut reading = reader.until(Position::End).open().await?;
    let (mut left, mut wanted) = (args.count.unwrap_or(usize::MAX), true);
    while left > 0
        && wanted
        && let Some(mut records) = reading.next().await?
    {
        records.retain(|record| filter.matches(&DeadLetter::of(record)));
        records.truncate(left);
        left -= records.len();
        wanted = match &stdout {
            Some(stdout) => print::records(stdout, records).await?,
            None => print::lines(records.iter().flat_map(describe))?,
        };
    }
    Ok(())
}

fn describe(record: &Record) -> Vec<String> {
    let letter = DeadLetter::of(record);
    let number = |number: Option<i64>| number.map_or("?".into(), |number| number.to_string());
    let (partition, offset) = (number(letter.partition.map(i64::from)), number(letter.offset));
    let readable = record.readable().ok();
    let (key, value) =
        readable.as_ref().map_or((record.key(), record.bytes()), |r| (r.key.as_deref(), r.value.as_deref()));
    let fields = [
        ("origin", letter.topic.map(|topic| format!("{topic}:{partition}:{offset}"))),
        ("group", letter.group.clone()),
        ("writer", letter.writer().map(String::from)),
        ("error", letter.writer().map(|_| letter.error.clone())),
        ("key", key.map(text)),
        ("value", Some(value.map_or("(null)".into(), text))),
    ];
    let fields = fields.into_iter().filter_map(|(name, value)| Some(format!("  {name:7}{}", value?)));
    let head = format!("{record}  {}", print::time(record.timestamp()));
    [head].into_iter().chain(fields).chain([String::new()]).collect()
}

/// With bytes that are not UTF-8 as escapes.
fn text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
