//! A topic of numbered orders, with topics for outputs and dead letters.

use std::ops::Range;

use duly::{Consumer, Counts, Error, ExactlyOnce, Kafka, Message, NewTopic, Producer};
use testbed::{Proxy, Request, Side, brokers, read_committed, unique, wait_until};

pub(super) const KEYS: u32 = 10;

pub(super) struct Scene {
    pub(super) group: String,
    input: String,
    pub(super) output: String,
    dead: String,
    producer: Producer,
}

impl Scene {
    /// The output topic gets these settings.
    pub(super) async fn new(settings: &[(&str, &str)]) -> Self {
        let producer = Producer::connect(brokers()).await.unwrap();
        let [group, input, output, dead] = ["billing", "orders", "invoices", "dead"].map(unique);
        for (topic, settings) in [(&input, &[][..]), (&output, settings), (&dead, &[])] {
            let config = settings.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            producer
                .create_topic(topic, NewTopic { partitions: Some(2), replicas: None, config })
                .await
                .unwrap();
        }
        Self { group, input, output, dead, producer }
    }

    pub(super) async fn feed(&self, orders: Range<u32>) {
        let mut sender = self.producer.sender(&self.input).await.unwrap();
        for order in orders {
            sender.push(&Message::new((order % KEYS).to_string(), order.to_string()).unwrap()).await;
        }
        assert!(sender.flush().await.first_error().is_none());
    }

    /// A consumer of the orders, with no sink.
    pub(super) fn bare(&self, brokers: String) -> Consumer {
        Consumer::new(brokers, &self.group).topic(&self.input)
    }

    /// An exactly-once consumer with dead letters.
    pub(super) fn consumer(&self, brokers: String) -> Consumer<Kafka> {
        self.bare(brokers).sink(Kafka::topic(&self.output)).guarantee(ExactlyOnce).dead_letter(&self.dead)
    }

    /// The outputs and the dead letters that Java's consumer sees.
    pub(super) fn committed(&self) -> [Vec<String>; 2] {
        read_committed(&brokers(), [&self.output, &self.dead])
    }

    /// Lets `run` commit `finished` of the orders below 100. Then it gets those below 200, and is cut
    /// off from the broker for good as it commits some of them.
    pub(super) async fn crash<F>(&self, finished: u64, run: impl FnOnce(Consumer<Kafka>) -> F)
    where
        F: Future<Output = Result<Counts, Error>> + Send + 'static,
    {
        let proxy = Proxy::kafka(&brokers());
        self.feed(0..100).await;
        let consumer = self.consumer(proxy.address());
        let status = consumer.status();
        let running = tokio::spawn(run(consumer));
        wait_until("the first orders finish", || status.counts().finished >= finished);
        // Reading waits for the open transaction.
        self.committed();

        let mut commit = proxy.trap(Request::END_TXN, Side::Request);
        self.feed(100..200).await;
        commit.wait();
        while status.counts().finished == finished {
            // That one had only the notes of a record that waits.
            std::mem::replace(&mut commit, proxy.trap(Request::END_TXN, Side::Request)).release();
            commit.wait();
        }
        drop((proxy, commit));
        running.abort();
        assert!(running.await.unwrap_err().is_cancelled());
    }
}

pub(super) fn sorted(values: &[String]) -> Vec<u32> {
    let mut numbers: Vec<_> = values.iter().map(|value| value.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}
