use std::path::PathBuf;
use std::time::Duration;

use anyhow::bail;
use duly::{Commit, Embedded, Envelope, Error, Failure, OnFailure, Order, Output, Position, Sink};

use crate::connection::Connection;
use crate::input::{self, Format, Input};
use crate::listen;
use crate::pipeline::{DestinationFlags, Pipeline, replace, replace_all};
use crate::progress::Progress;
use crate::signal::Signals;
use crate::values::{self, Coordinates, Guarantee};

/// Consume topics in a group, to stdout, a command or a sink
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly run -t orders -g order_group -e\n  \
    duly run -t orders -g billing --order key --dead-letter orders.dlq -- ./charge.sh")]
pub(crate) struct Args {
    /// A pipeline file, which the flags override
    file: Option<PathBuf>,
    /// A topic, or a regular expression that starts with ^
    #[arg(short, long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// The consumer group
    #[arg(short, long, short_alias = 'G')]
    group: Option<String>,
    /// at-most-once, at-least-once or exactly-once [default: exactly-once into a table, else at-least-once]
    #[arg(long, value_parser = values::guarantee)]
    guarantee: Option<Guarantee>,
    /// Which records wait for each other: partition, key or none [default: partition]
    #[arg(long, value_parser = values::order)]
    order: Option<Order>,
    /// The most records in the handler at once [default: 64]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// How often progress is stored [default: 100ms; 10s for Delta Lake]
    #[arg(long, value_name = "each|DURATION", value_parser = values::commit)]
    commit: Option<Commit>,
    /// Where a partition with no progress starts: start, end, 1234, -10, -2h or a time [default: start]
    #[arg(long, short_alias = 'o', value_name = "POS", allow_hyphen_values = true, value_parser = values::position)]
    from: Option<Position>,
    /// Exit once the group has reached the end that was readable at the start
    #[arg(short = 'e', long)]
    stop_at_end: bool,
    /// The most memory for records [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    buffer: Option<usize>,
    /// How long running records get to end on a stop or a rebalance [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    drain: Option<Duration>,
    /// The most records to start a second
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// The most records to start a second for each key
    #[arg(long, value_name = "N")]
    rate_per_key: Option<f64>,
    /// Drop a record whose id was seen within the window: key, header.NAME, value.a.b or key.a.b
    #[arg(long, value_name = "FIELD")]
    dedupe: Option<String>,
    /// How far back ids are remembered, by the records' timestamps [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    dedupe_window: Option<Duration>,
    /// The most memory for those ids [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    dedupe_memory: Option<usize>,
    /// Serve /metrics, /ping, /ready and /status, as on 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Run on an in-process cluster filled with this file's lines (- for stdin), then exit
    #[arg(long, value_name = "INPUT")]
    embedded: Option<PathBuf>,
    /// With --embedded: what comes before this on a line is the key
    #[arg(short = 'K', long, value_name = "DELIMITER", requires = "embedded")]
    key_delimiter: Option<String>,
    #[command(flatten)]
    failures: Failures,
    #[command(flatten)]
    sink: DestinationFlags,
    #[command(flatten)]
    handler: Handler,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Failures")]
struct Failures {
    /// Tries of a record, the first included [default: 10]
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// The first wait between tries, which then doubles [default: 100ms]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    backoff: Option<Duration>,
    /// The longest wait between tries [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_backoff: Option<Duration>,
    /// How long the handler, or else an HTTP request, may take [default: no limit; 30s for HTTP]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
    /// The topic for records that are bad or out of attempts
    #[arg(long, value_name = "TOPIC")]
    dead_letter: Option<String>,
    /// Stop after this many dead letters in a row [default: 1000]
    #[arg(long, value_name = "N")]
    stop_after: Option<u64>,
    /// hold, dead-letter, skip or stop [default: dead-letter if there is a topic, else hold]
    #[arg(long, value_name = "WHAT", value_parser = values::on_failure)]
    on_failure: Option<OnFailure>,
    /// Pass this record without running it
    #[arg(long, value_name = "TOPIC:PARTITION:OFFSET", value_parser = values::coordinates)]
    skip: Vec<Coordinates>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Handler")]
struct Handler {
    /// Keep COMMAND running, and exchange JSON lines with it
    #[arg(long)]
    worker: bool,
    /// How many of it to run; implies --worker [default: 1]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Run for each record, without a shell: the value is its stdin, and what it prints goes to the
    /// sink. Exit 0 finishes the record, 65 is permanent, 69 unavailable, 78 fatal, all else transient
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    /// Puts the flags over `pipeline`.
    fn apply(self, pipeline: &mut Pipeline) -> Result<(), Error> {
        let Self { failures, sink, handler, .. } = self;
        replace_all(&mut pipeline.topics, self.topics);
        replace(&mut pipeline.group, self.group);
        replace(&mut pipeline.guarantee, self.guarantee);
        replace(&mut pipeline.order, self.order);
        replace(&mut pipeline.concurrency, self.concurrency);
        replace(&mut pipeline.commit, self.commit);
        replace(&mut pipeline.from, self.from);
        pipeline.stop_at_end |= self.stop_at_end;
        replace(&mut pipeline.buffer, self.buffer);
        replace(&mut pipeline.drain, self.drain);
        replace(&mut pipeline.dedupe.id, self.dedupe);
        replace(&mut pipeline.dedupe.window, self.dedupe_window);
        replace(&mut pipeline.dedupe.memory, self.dedupe_memory);
        replace(&mut pipeline.listen, self.listen);
        replace(&mut pipeline.rate, self.rate);
        replace(&mut pipeline.rate_per_key, self.rate_per_key);

        replace(&mut pipeline.retry.attempts, failures.attempts);
        replace(&mut pipeline.retry.backoff, failures.backoff);
        replace(&mut pipeline.retry.max_backoff, failures.max_backoff);
        replace(&mut pipeline.dead_letter.topic, failures.dead_letter);
        replace(&mut pipeline.dead_letter.stop_after, failures.stop_after);
        replace(&mut pipeline.on_failure, failures.on_failure);
        pipeline.skip.extend(failures.skip);

        replace_all(&mut pipeline.handler.command, handler.command);
        pipeline.handler.worker |= handler.worker;
        replace(&mut pipeline.handler.workers, handler.workers);
        let has_handler = !pipeline.handler.command.is_empty();
        replace(
            if has_handler { &mut pipeline.handler.timeout } else { &mut pipeline.sink.timeout },
            failures.timeout,
        );

        sink.apply(&mut pipeline.sink)
    }
}

pub(crate) async fn execute(args: Args, connection: &Connection, signals: &Signals) -> anyhow::Result<()> {
    let format = Format::keyed(args.key_delimiter.as_deref())?;
    let input = args.embedded.as_deref().map(|path| input::open(path, format)).transpose()?;
    let mut pipeline = Pipeline::load(args.file.as_deref(), connection)?;
    args.apply(&mut pipeline)?;
    match input {
        Some(input) => embedded(&pipeline, input, signals).await,
        None => consume(&pipeline, signals).await,
    }
}

async fn consume(pipeline: &Pipeline, signals: &Signals) -> anyhow::Result<()> {
    let consumer = pipeline.consumer()?.shutdown(signals.first());
    let status = consumer.status();
    pipeline
        .listen
        .iter()
        .try_for_each(|address| listen::start(address, pipeline.named_group()?, status.clone()))?;
    let run = pipeline.run(consumer);
    let Some(progress) = Progress::bar("records", pipeline.prints()).filter(|_| pipeline.stop_at_end) else {
        return Ok(run.await.map(drop)?);
    };
    let counts = || {
        let done = status.counts().finished;
        (done, Some(done + status.partitions().iter().map(|own| own.lag).sum::<u64>()))
    };
    Ok(progress.follow(counts, run).await.map(drop)?)
}

/// Runs the pipeline on an in-process cluster, which none of its Kafka properties apply to.
async fn embedded(pipeline: &Pipeline, mut input: Input, signals: &Signals) -> anyhow::Result<()> {
    pipeline.check_embedded()?;
    let topic =
        pipeline.topics.first().filter(|topic| !topic.starts_with('^')).map_or("input", String::as_str);
    let group = pipeline.group().unwrap_or("embedded");
    let (mut cluster, mut consumer) = Embedded::start(topic, group).await?;
    if pipeline.dead_letter.topic.is_some() {
        consumer = consumer.dead_letter_sink(PrintDeadLetters);
    }
    pipeline.listen.iter().try_for_each(|address| listen::start(address, group, consumer.status()))?;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let mut run = std::pin::pin!(pipeline.run(pipeline.configure(consumer).shutdown(stopped)));
    let feed = async {
        while let Some(messages) = input.recv().await {
            // What came before a bad line is still handled.
            let Ok(messages) = &messages else {
                return cluster.finish().await.map_err(Into::into).and(messages.map(drop));
            };
            for message in messages {
                cluster.push(message).await?;
            }
        }
        Ok(cluster.finish().await?)
    };
    let (fed, ran) = tokio::select! {
        ran = &mut run => (Ok(()), Some(ran)),
        fed = feed => (fed, None),
        () = signals.first() => (Ok(()), None),
    };
    drop(stop);
    let counts = match ran {
        Some(ran) => ran?,
        None => run.await?,
    };
    fed?;
    if counts.dead_letters > 0 {
        bail!("{} of {} records were dead-lettered", counts.dead_letters, counts.finished);
    }
    Ok(())
}

struct PrintDeadLetters;

impl Sink for PrintDeadLetters {
    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        for output in outputs {
            tracing::warn!("dead letter: {}", serde_json::to_string(&Envelope::of_output(output))?);
        }
        Ok(())
    }
}
