//! The settings of a pipeline, and the consumer that they describe.

#[cfg(feature = "delta")]
mod delta;
mod destination;
mod file;
mod open_files;
#[cfg(feature = "postgres")]
mod postgres;
mod progress;
pub(crate) mod read;
mod schema;
mod sink;
mod variables;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use duly::{Commit, Consumer, Counts, Error, OnFailure, Order, Position, Sink};
use serde::Deserialize;

pub(crate) use self::destination::{Destination, DestinationFlags, Target};
pub(crate) use self::schema::SchemaFlags;
pub(crate) use self::variables::UNSET;
use crate::connection::{Connection, Properties};
use crate::handler::{Command, Program, Workers};
use crate::values::{Coordinates, Guarantee};

/// What is not set is the library's default.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pipeline {
    #[serde(deserialize_with = "read::list")]
    pub(crate) topics: Vec<String>,
    #[serde(deserialize_with = "read::text")]
    pub(crate) group: Option<String>,
    #[serde(deserialize_with = "read::guarantee")]
    pub(crate) guarantee: Option<Guarantee>,
    #[serde(deserialize_with = "read::order")]
    pub(crate) order: Option<Order>,
    #[serde(deserialize_with = "read::number")]
    pub(crate) concurrency: Option<usize>,
    #[serde(deserialize_with = "read::commit")]
    pub(crate) commit: Option<Commit>,
    #[serde(deserialize_with = "read::position")]
    pub(crate) from: Option<Position>,
    #[serde(deserialize_with = "read::truth")]
    pub(crate) stop_at_end: bool,
    #[serde(deserialize_with = "read::bytes")]
    pub(crate) buffer: Option<usize>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) drain: Option<Duration>,
    #[serde(deserialize_with = "read::number")]
    pub(crate) rate: Option<f64>,
    #[serde(deserialize_with = "read::number")]
    pub(crate) rate_per_key: Option<f64>,
    pub(crate) retry: Retry,
    pub(crate) dead_letter: DeadLetter,
    #[serde(deserialize_with = "read::on_failure")]
    pub(crate) on_failure: Option<OnFailure>,
    #[serde(deserialize_with = "read::coordinates")]
    pub(crate) skip: Vec<Coordinates>,
    pub(crate) dedupe: Dedupe,
    pub(crate) handler: Handler,
    #[serde(deserialize_with = "read::text")]
    pub(crate) listen: Option<String>,
    pub(crate) kafka: Properties,
    pub(crate) schema: schema::Schemas,
    pub(crate) sink: Destination,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retry {
    #[serde(deserialize_with = "read::number")]
    pub(crate) attempts: Option<u32>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) backoff: Option<Duration>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) max_backoff: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DeadLetter {
    pub(crate) topic: Option<String>,
    #[serde(deserialize_with = "read::number")]
    pub(crate) stop_after: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dedupe {
    pub(crate) id: Option<String>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) window: Option<Duration>,
    #[serde(deserialize_with = "read::bytes")]
    pub(crate) memory: Option<usize>,
}

impl Dedupe {
    pub(crate) fn window(&self) -> Duration {
        self.window.unwrap_or(Duration::from_secs(3600))
    }

    fn build(&self) -> Result<Option<duly::Dedupe>, Error> {
        let Some(id) = &self.id else {
            let stray = self.window.is_some() || self.memory.is_some();
            return if stray {
                Err(Error::config("deduplication needs an id, as in --dedupe value.order_id"))
            } else {
                Ok(None)
            };
        };
        let dedupe = duly::Dedupe::field(id, self.window())?;
        Ok(Some(dedupe.with(self.memory, duly::Dedupe::memory)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Handler {
    #[serde(deserialize_with = "read::list")]
    pub(crate) command: Vec<String>,
    #[serde(deserialize_with = "read::truth")]
    pub(crate) worker: bool,
    #[serde(deserialize_with = "read::number")]
    pub(crate) workers: Option<usize>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) timeout: Option<Duration>,
}

/// Applies a builder's method if there is a value for it.
trait With: Sized {
    fn with<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<B> With for B {}

/// Puts a flag, if it is given, over a setting.
pub(crate) fn replace<T>(setting: &mut Option<T>, flag: Option<T>) {
    *setting = flag.or(setting.take());
}

/// Puts a repeated flag, if it is given, over a list.
pub(crate) fn replace_all<T>(setting: &mut Vec<T>, flags: Vec<T>) {
    if !flags.is_empty() {
        *setting = flags;
    }
}

impl Pipeline {
    /// Reads the pipeline file, if there is one, under the flags that every command has.
    pub(crate) fn load(path: Option<&Path>, connection: &Connection) -> Result<Self, Error> {
        Self::load_with(path, connection, false)
    }

    /// As `load`. If it is `lenient`, a variable that is not set gets a stand-in.
    pub(crate) fn load_with(
        path: Option<&Path>,
        connection: &Connection,
        lenient: bool,
    ) -> Result<Self, Error> {
        let mut pipeline: Self = file::read(path, &connection.sets, lenient)?;
        connection.apply(&mut pipeline.kafka)?;
        connection.schemas.clone().apply(&mut pipeline.schema);
        Ok(pipeline)
    }

    pub(crate) fn group(&self) -> Option<&str> {
        self.group.as_ref().or(self.kafka.0.get("group.id")).map(String::as_str)
    }

    /// Whether its records go to stdout.
    pub(crate) fn prints(&self) -> bool {
        matches!(self.sink.target(), Target::Stdout)
    }

    /// For commands that deliver old records after newer ones.
    pub(crate) fn warn_of_overwriting(&self) {
        #[cfg(feature = "postgres")]
        if self.sink.mode == Some(duly_postgres::Mode::Upsert) && self.sink.version.is_none() {
            tracing::warn!(
                "the sink upserts, so an old record could overwrite a newer row of its key; name a column \
                 with sink.version to keep the newer"
            );
        }
    }

    /// For commands that deliver records which a table has already.
    pub(crate) fn warn_of_repeats(&self) {
        #[cfg(feature = "postgres")]
        if matches!(self.sink.target(), Target::Postgres(_))
            && self.sink.mode.is_none_or(|mode| mode == duly_postgres::Mode::Insert)
        {
            tracing::warn!(
                "the sink inserts, so a repeated record adds a second row or fails on a unique key; delete those \
                 rows first, or set sink.mode to ignore or upsert"
            );
        }
        if matches!(self.sink.target(), Target::Delta(_)) {
            tracing::warn!(
                "the sink appends, so a repeated record adds a second row; delete those rows first"
            );
        }
    }

    pub(crate) fn named_group(&self) -> Result<&str, Error> {
        self.group()
            .filter(|group| !group.is_empty())
            .ok_or_else(|| Error::config("no group is set; name one with -g GROUP"))
    }

    /// A member of `group` that knows only what to read, where, and from where.
    pub(crate) fn member(&self, group: &str) -> Consumer {
        let mut consumer = Consumer::new(self.kafka.brokers(), group);
        for (name, value) in self.kafka.0.iter().filter(|(name, _)| *name != "group.id") {
            consumer = consumer.property(name, value);
        }
        let topics =
            self.topics.iter().flat_map(|topic| topic.split(|c| c == ',' && !topic.starts_with('^')));
        topics.map(str::trim).fold(consumer, Consumer::topic).with(self.from, Consumer::from)
    }

    /// A consumer of the pipeline's topics on its cluster.
    pub(crate) fn consumer(&self) -> Result<Consumer, Error> {
        if self.topics.is_empty() {
            return Err(Error::config("no topic is set; name one with -t TOPIC"));
        }
        Ok(self
            .configure(self.member(self.named_group()?))
            .with(self.stop_at_end.then_some(()), |consumer, ()| consumer.stop_at_end())
            .with(self.dead_letter.topic.as_ref(), Consumer::dead_letter))
    }

    /// Applies the settings that do not depend on where the records come from.
    pub(crate) fn configure(&self, consumer: Consumer) -> Consumer {
        let Retry { attempts, backoff, max_backoff } = self.retry;
        let retry =
            attempts.map(duly::Retry::attempts).or(backoff.or(max_backoff).map(|_| duly::Retry::default()));
        let retry = retry.map(|retry| {
            retry.with(backoff, duly::Retry::backoff).with(max_backoff, duly::Retry::max_backoff)
        });
        let skip = |consumer: Consumer, (topic, partition, offset): &Coordinates| {
            consumer.skip(topic, *partition, *offset)
        };
        (self.skip.iter().fold(consumer, skip))
            .with(self.guarantee.filter(|guarantee| *guarantee == Guarantee::AtMostOnce), |consumer, _| {
                consumer.guarantee(duly::AtMostOnce)
            })
            .with(self.order, Consumer::order)
            .with(self.concurrency, Consumer::concurrency)
            .with(self.commit, Consumer::commit)
            .with(self.buffer, Consumer::buffer)
            .with(self.drain, Consumer::drain)
            .with(self.rate, Consumer::rate)
            .with(self.rate_per_key, Consumer::rate_per_key)
            .with(retry, Consumer::retry)
            .with(self.on_failure, Consumer::on_failure)
            .with(self.dead_letter.stop_after, Consumer::stop_after)
    }

    /// Runs `consumer` with the pipeline's handler, if it has one.
    async fn run_handler<S: Sink>(&self, consumer: Consumer<S>) -> Result<Counts, Error> {
        let consumer = consumer.formats(self.schema.formats()?).with(self.dedupe.build()?, Consumer::dedupe);
        let Handler { command, worker, workers, timeout } = &self.handler;
        let workers = workers.or(worker.then_some(1));
        let each = open_files::COMMAND * u64::from(!command.is_empty() && workers.is_none())
            + open_files::REQUEST * u64::from(matches!(self.sink.target(), Target::Http(_)));
        open_files::reserve(self.concurrency.unwrap_or(duly::DEFAULT_CONCURRENCY), each)?;
        if command.is_empty() && workers.is_none() {
            return consumer.forward().await;
        }
        let program = Program::find(command)?;
        if let Some(count) = workers {
            let runs_once = self.guarantee == Some(Guarantee::AtMostOnce);
            let workers = Arc::new(Workers::new(program, count, *timeout, runs_once)?);
            let shared = workers.clone();
            let result = consumer.run(move |record, outbox| shared.clone().handle(record, outbox)).await;
            workers.close().await;
            result
        } else {
            let command = Arc::new(Command(program));
            let consumer = consumer.with(*timeout, Consumer::timeout);
            consumer.run(move |record, outbox| command.clone().handle(record, outbox)).await
        }
    }
}
