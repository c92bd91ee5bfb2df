//! Consuming and producing through the library.

mod commits;
mod groups;
mod handlers;
mod pressure;
mod producer;
mod records;
mod stream;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use duly::{Consumer, Counts, Error, Failure, Message, NewTopic, Producer, Record, Status};
use duly_kafka::MockCluster;
use parking_lot::Mutex;
use testbed::unique;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

const KEYS: usize = 60;

/// A new topic, and a new group to read it.
struct Topic {
    brokers: String,
    name: String,
    group: String,
    producer: Producer,
}

impl Topic {
    async fn new(partitions: u32) -> Self {
        let topic = Self::absent(testbed::brokers()).await;
        // Some records have old timestamps.
        let config = vec![("retention.ms".into(), "-1".into())];
        topic.create(NewTopic { partitions: Some(partitions), replicas: None, config }).await;
        topic
    }

    /// One partition on a cluster that takes faults.
    async fn mocked() -> (MockCluster, Self) {
        let mock = MockCluster::start().unwrap();
        let topic = Self::absent(mock.brokers()).await;
        mock.create_topic(&topic.name, 1).unwrap();
        (mock, topic)
    }

    async fn absent(brokers: String) -> Self {
        let producer = Producer::connect(&brokers).await.unwrap();
        Self { brokers, name: unique("topic"), group: unique("group"), producer }
    }

    async fn create(&self, settings: NewTopic) {
        assert!(self.producer.create_topic(&self.name, settings).await.unwrap());
    }

    async fn write(&self, messages: impl IntoIterator<Item = Message>) {
        let mut sender = self.producer.sender(&self.name).await.unwrap();
        for message in messages {
            sender.push(&message).await;
        }
        assert_eq!(sender.flush().await.first_error().map(|(_, error)| error.to_string()), None);
    }

    /// Writes each number as a value, under one of `KEYS` keys.
    async fn fill(&self, values: Range<usize>) {
        self.write(values.map(|value| message(&format!("k{}", value % KEYS), &value.to_string()))).await;
    }

    fn consumer(&self) -> Consumer {
        Consumer::new(&self.brokers, &self.group).topic(&self.name)
    }

    /// What a new group reads up to the end.
    async fn read(&self) -> Vec<Record> {
        collect(Consumer::new(&self.brokers, unique("group")).topic(&self.name)).await
    }

    /// The sum of the group's stored offsets.
    fn committed(&self) -> usize {
        let mut properties = duly_kafka::Properties::default();
        properties.set("bootstrap.servers", &self.brokers);
        let cluster = duly_kafka::Consumer::new(&properties, &self.group, 0, || ()).unwrap().cluster();
        let partitions = cluster.describe(&[&self.name]).unwrap().remove(0).unwrap().partitions;
        cluster.committed(&partitions).unwrap().values().map(|offset| offset.next as usize).sum()
    }
}

fn message(key: &str, value: &str) -> Message {
    Message::new(key, value).unwrap()
}

fn number<T>(record: &Record<T>) -> usize {
    str::from_utf8(record.bytes().unwrap()).unwrap().trim().parse().unwrap()
}

/// What handlers have noted, in order.
struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Notes<T> {
    fn new() -> Self {
        Self(Arc::default())
    }

    fn push(&self, note: T) {
        self.0.lock().push(note);
    }

    fn count(&self) -> usize {
        self.0.lock().len()
    }

    fn all(&self) -> Vec<T> {
        self.0.lock().clone()
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

async fn collect<T: duly::Decode + Clone>(consumer: Consumer) -> Vec<Record<T>> {
    let (notes, shared) = twice(Notes::new());
    let note = move |record: Record<T>| {
        shared.push(record);
        async { Ok(()) }
    };
    soon(consumer.stop_at_end().run(note)).await.unwrap();
    notes.all()
}

fn twice<T: Clone>(value: T) -> (T, T) {
    (value.clone(), value)
}

/// A consumer that runs in the background.
struct Member {
    status: Status,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<Counts, Error>>,
}

impl Member {
    fn start<F>(consumer: Consumer, handler: impl Fn(Record) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let (status, (stop, stopped)) = (consumer.status(), oneshot::channel());
        Self { status, stop, task: tokio::spawn(consumer.shutdown(stopped).run(handler)) }
    }

    async fn stop(self) -> Counts {
        drop(self.stop);
        soon(self.task).await.unwrap().unwrap()
    }
}

/// Fails the test instead of hanging.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("timed out")
}

async fn until(what: &str, mut done: impl FnMut() -> bool) {
    let poll = async {
        while !done() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(60), poll).await;
    assert!(waited.is_ok(), "timed out waiting until {what}");
}

/// Asserts that these are the values of `fill(0..count)`, once each and in the order of their keys.
#[track_caller]
fn assert_once_in_key_order(values: &[usize], count: usize) {
    let mut next = BTreeMap::from_iter((0..KEYS).map(|key| (key, key)));
    for value in values {
        assert_eq!(next.insert(value % KEYS, value + KEYS), Some(*value), "a record is lost or repeated");
    }
    assert_eq!(values.len(), count);
}
