//! Picking a pipeline's sink, and running it.

use duly::{Consumer, Counts, Error, ExactlyOnce, Kafka, Position, Sink, Stdout, Transactional};

use super::{Pipeline, Target, With};
use crate::connection::BROKERS;
use crate::values::Guarantee;

#[cfg(any(feature = "delta", feature = "postgres"))]
fn report_dropped(tombstones: u64, fields: u64) {
    for (count, what) in [(tombstones, "tombstones"), (fields, "fields with no column")] {
        if count > 0 {
            tracing::info!("{what} dropped: {count}");
        }
    }
}

impl Pipeline {
    /// Whether its sink is a table, which keeps the progress.
    pub(crate) fn loads_table(&self) -> bool {
        matches!(self.sink.target(), Target::Postgres(_) | Target::Delta(_))
    }

    /// The topic that it writes to, if that is on the cluster that it reads.
    pub(crate) fn output_topic(&self) -> Option<&str> {
        match self.sink.target() {
            Target::Kafka(topic) if !self.sink.kafka.0.contains_key(BROKERS) => Some(topic),
            _ => None,
        }
    }

    /// Refuses what the in-process cluster cannot honour.
    pub(crate) fn check_embedded(&self) -> Result<(), Error> {
        if self.from.is_some_and(|from| from != Position::Start) {
            Err(Error::config("--embedded reads all of its input; leave out --from"))
        } else if self.output_topic().is_some() {
            Err(Error::config("--embedded keeps nothing, so its own topics are no sink; use --to stdout"))
        } else {
            self.kafka.0.iter().try_for_each(|(name, value)| duly::Properties::check(name, value))
        }
    }

    /// Gives `consumer` the pipeline's sink and handler, and runs it.
    pub(crate) async fn run(&self, consumer: Consumer) -> Result<Counts, Error> {
        let sink = &self.sink;
        sink.check()?;
        match sink.target() {
            Target::Stdout => {
                let stdout = match &sink.format {
                    Some(format) => Stdout::template(format.parse()?),
                    None if sink.json => Stdout::json(),
                    None => Stdout::values(),
                };
                self.run_into(consumer.sink(stdout)).await
            }
            #[cfg(feature = "http")]
            Target::Http(url) => {
                use duly::Http;
                let http =
                    sink.headers.iter().fold(Http::post(url), |http, (name, value)| http.header(name, value));
                self.run_into(consumer.sink(http.with(sink.timeout, Http::timeout))).await
            }
            Target::Kafka(topic) => {
                let properties = sink.kafka.0.iter();
                if let Some(brokers) = sink.kafka.0.get(BROKERS) {
                    let remote = properties.fold(Kafka::remote(brokers, topic), |kafka, (name, value)| {
                        kafka.property(name, value)
                    });
                    self.run_into(consumer.sink(remote)).await
                } else {
                    let kafka = properties
                        .fold(Kafka::topic(topic), |kafka, (name, value)| kafka.property(name, value));
                    self.run_transactional(consumer.sink(kafka)).await
                }
            }
            #[cfg(feature = "postgres")]
            Target::Postgres(url) => {
                let table = sink.postgres(url)?;
                let dropped = table.dropped();
                let result = self.run_transactional(consumer.sink(table)).await;
                report_dropped(dropped.tombstones(), dropped.fields());
                result
            }
            #[cfg(feature = "delta")]
            Target::Delta(location) => {
                let table = sink.delta(location)?;
                let dropped = table.dropped();
                let result = self.run_transactional(consumer.sink(table)).await;
                report_dropped(dropped.tombstones(), dropped.fields());
                result
            }
            other => Err(other.missing()),
        }
    }

    async fn run_into<S: Sink>(&self, consumer: Consumer<S>) -> Result<Counts, Error> {
        if self.guarantee == Some(Guarantee::ExactlyOnce) {
            return Err(Error::config(
                "exactly-once needs a sink that commits progress with its output; use --to postgres://…, \
                 delta:PATH or kafka:TOPIC on the same cluster, or at-least-once with the record's id as an idempotency key",
            ));
        }
        self.run_handler(consumer).await
    }

    async fn run_transactional<S: Transactional>(&self, consumer: Consumer<S>) -> Result<Counts, Error> {
        let exactly_once = (self.guarantee == Some(Guarantee::ExactlyOnce)).then_some(ExactlyOnce);
        self.run_handler(consumer.with(exactly_once, Consumer::guarantee)).await
    }
}
