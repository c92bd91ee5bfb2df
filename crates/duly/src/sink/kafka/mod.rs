//! The Kafka sink.

mod session;
mod suspects;
mod target;

use std::sync::Arc;
use std::time::Duration;

use duly_kafka::Properties;
use tokio::sync::Mutex;

use self::session::Session;
use self::target::Target;
use super::{Claim, Context, Output, Plan, Sink, Stored, Transaction, Transactional};
use crate::consumer::Stand;
use crate::producer::ProducerBuilder;
use crate::{Classify, Error, Failure, Producer};

/// Writes to a topic of the cluster that the consumer reads, keeping key, headers, timestamp and the
/// order of each key. While the cluster is away it waits, and no record fails for that.
///
/// Under [`ExactlyOnce`](crate::ExactlyOnce), outputs, dead letters and progress go in one transaction.
pub struct Kafka {
    topic: String,
    brokers: Option<String>,
    properties: Properties,
    /// The time between commits, which a transaction must be able to last.
    pub(crate) interval: Duration,
    /// The topic, and then the dead-letter topic if that is written in the same transaction.
    targets: Vec<Target>,
    writer: Option<Writer>,
}

enum Writer {
    Plain(Producer),
    Transactional(Mutex<Session>),
    Testing(Arc<dyn Stand>, bool),
}

/// Writes to a topic of another cluster, which no transaction can span.
pub struct RemoteKafka(Kafka);

impl Kafka {
    /// A sink for this topic, reached with the consumer's properties.
    pub fn topic(topic: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            brokers: None,
            properties: Properties::default(),
            interval: Duration::ZERO,
            targets: Vec::new(),
            writer: None,
        }
    }

    /// A sink for a topic of another cluster. None of the consumer's properties, such as its
    /// credentials, is used.
    pub fn remote(brokers: impl Into<String>, topic: impl Into<String>) -> RemoteKafka {
        RemoteKafka(Self { brokers: Some(brokers.into()), ..Self::topic(topic) })
    }

    /// Sets a librdkafka property of its producer.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.set(name, value);
        self
    }

    fn producer_properties(&self, context: &Context) -> Properties {
        let mut properties = match &self.brokers {
            Some(brokers) => Producer::builder(brokers).0,
            None => context.properties.clone(),
        };
        self.properties.iter().for_each(|(name, value)| properties.set(name, value));
        properties.tokens = self.properties.tokens.clone().or(properties.tokens);
        // After a timeout, later records of the same key could land without the one that timed out.
        properties.set("delivery.timeout.ms", "0");
        properties.set_default("linger.ms", "1");
        properties
    }

    fn session(&self) -> Result<&Mutex<Session>, Failure> {
        match &self.writer {
            Some(Writer::Transactional(session)) => Ok(session),
            _ => Err(Failure::fatal("the sink has no transaction")),
        }
    }

    async fn send(&self, producer: &Producer, outputs: &[Output], voids: bool) -> Result<(), Failure> {
        let target = |output: &Output| usize::from(self.targets.len() > 1 && output.is_dead_letter());
        let mut start = 0;
        for part in outputs.chunk_by(|a, b| target(a) == target(b)) {
            let index = target(&part[0]);
            self.targets[index].send(producer, part, start, voids).await.map_err(|failure| match failure
                .kind()
            {
                crate::Kind::Permanent if index == 1 => crate::dead_letter::unwritable(&failure),
                _ => failure,
            })?;
            start += part.len();
        }
        Ok(())
    }
}

impl Sink for Kafka {
    fn plan(&self) -> Plan {
        Plan::batches(8192)
    }

    fn check(&self, context: &Context) -> Result<(), Error> {
        let source = context.properties.get("bootstrap.servers");
        let mut topics = [&self.topic].into_iter().chain(&context.dead_letter_topic);
        if self.brokers.as_deref().is_none_or(|own| Some(own) == source)
            && let Some(topic) = topics.find(|topic| context.subscription.includes(topic))
        {
            return Err(Error::config(format!(
                "topic {topic} is both read and written, so its records would go round for ever; write to another"
            )));
        }
        crate::topics::check_name(&self.topic, "")
    }

    async fn open(&mut self, context: &Context) -> Result<(), Error> {
        self.check(context)?;
        let topics: Vec<_> = [&self.topic].into_iter().chain(&context.dead_letter_topic).cloned().collect();
        if let Some(stand) = &context.stand {
            self.targets = topics.into_iter().map(Target::assumed).collect();
            self.writer = Some(Writer::Testing(stand.clone(), context.transactional));
            return Ok(());
        }
        let mut properties = self.producer_properties(context);
        let producer = ProducerBuilder(properties.clone()).connect().await?;
        for topic in topics {
            self.targets.push(Target::open(&producer, topic).await?);
        }
        let smallest = self.targets.iter().filter_map(Target::small_limit).min();
        smallest.inspect(|limit| properties.set("batch.size", limit.to_string()));
        self.writer = Some(match smallest {
            _ if context.transactional => {
                Writer::Transactional(Session::open(properties, context, self.interval).await?.into())
            }
            Some(_) => Writer::Plain(ProducerBuilder(properties).connect().await?),
            None => Writer::Plain(producer),
        });
        Ok(())
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        match self.writer.as_ref().ok_or("the sink is not open").fatal()? {
            Writer::Plain(producer) => self.send(producer, outputs, false).await,
            Writer::Transactional(session) => {
                let producer = session.lock().await.begin().await.map_err(Failure::voids_transaction)?;
                // Even a send that is refused locally does, since the commit would succeed without it.
                self.send(&producer, outputs, true).await.map_err(Failure::voids_transaction)
            }
            Writer::Testing(stand, staged) => {
                for output in outputs {
                    let target =
                        self.targets.last().filter(|_| output.is_dead_letter()).unwrap_or(&self.targets[0]);
                    stand.write(&target.topic, output, *staged);
                }
                Ok(())
            }
        }
    }
}

impl Transactional for Kafka {
    /// The group fences earlier owners and has the progress.
    async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        self.session()?.lock().await.settle().await?;
        Ok(vec![None; partitions.len()])
    }

    async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        for target in &self.targets {
            target.confirm().await?;
        }
        self.session()?.lock().await.commit(commit).await
    }

    async fn abort(&self) {
        self.targets.iter().for_each(|target| drop(target.forget()));
        if let Ok(session) = self.session() {
            session.lock().await.abort().await;
        }
    }
}

impl RemoteKafka {
    /// Sets a librdkafka property of its producer.
    pub fn property(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Self(self.0.property(name, value))
    }

    /// Sets all of these, such as those of the other cluster's file.
    pub fn properties(mut self, properties: &crate::Properties) -> Self {
        properties.overlay(&mut self.0.properties);
        self
    }
}

impl Sink for RemoteKafka {
    fn plan(&self) -> Plan {
        self.0.plan()
    }

    fn check(&self, context: &Context) -> Result<(), Error> {
        self.0.check(context)
    }

    async fn open(&mut self, context: &Context) -> Result<(), Error> {
        self.0.open(context).await
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        self.0.write(outputs).await
    }
}
