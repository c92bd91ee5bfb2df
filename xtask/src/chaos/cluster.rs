//! Three brokers behind relays, and a controller of their own so that two of them can be down.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use testbed::{Kafka, KafkaBuilder, Relay, free_port};

const SETTINGS: &[(&str, &str)] = &[
    ("cluster.id", "ZHVseS1jaGFvcy1ydW4wMQ"),
    ("default.replication.factor", "3"),
    ("min.insync.replicas", "2"),
    ("offsets.topic.replication.factor", "3"),
    ("offsets.topic.num.partitions", "3"),
    ("transaction.state.log.replication.factor", "3"),
    ("transaction.state.log.min.isr", "2"),
    ("replica.lag.time.max.ms", "5000"),
    // So that every broker leads again, and is worth killing.
    ("leader.imbalance.check.interval.seconds", "5"),
];

pub(super) struct Cluster {
    /// By id, from 1. One that is down or starting is with a thread in `returning`.
    nodes: [Option<Kafka>; 3],
    returning: Vec<(usize, JoinHandle<Kafka>)>,
    pub(super) relays: Vec<Relay>,
    /// The steward, an admin client in Java, ends when its stdin closes.
    questions: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _controller: Kafka,
}

impl Cluster {
    pub(super) fn start() -> Result<Self> {
        let quorum = format!("127.0.0.1:{}", free_port());
        let node = |id: usize, role: &str, listeners: &str, advertised: &str| {
            let builder =
                SETTINGS.iter().fold(Kafka::builder(), |builder, (key, value)| builder.set(key, value));
            builder
                .set("node.id", &id.to_string())
                .set("process.roles", role)
                .set("controller.quorum.voters", &format!("0@{quorum}"))
                .set("listeners", listeners)
                .set("advertised.listeners", advertised)
        };
        let listener = format!("CONTROLLER://{quorum}");
        let controller = node(0, "controller", &listener, &listener).start()?;
        let (mut relays, mut starting) = (Vec::new(), Vec::new());
        for id in 1..=3 {
            let (port, internal) = (free_port(), format!("INTERNAL://127.0.0.1:{}", free_port()));
            let (relay, listeners) =
                (Relay::to(port)?, |port| format!("CLIENT://127.0.0.1:{port},{internal}"));
            let builder = node(id, "broker", &listeners(port), &listeners(relay.port()));
            starting.push(thread::spawn(move || KafkaBuilder::start(builder)));
            relays.push(relay);
        }
        let mut nodes = [None, None, None];
        for (node, started) in nodes.iter_mut().zip(starting) {
            *node = Some(started.join().map_err(|_| anyhow!("a broker did not start"))??);
        }
        let mut steward = testbed::java("Steward");
        steward.arg(addresses(&relays)).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut steward = steward.spawn()?;
        let (questions, answers) =
            steward.stdin.take().zip(steward.stdout.take()).context("both are piped")?;
        thread::spawn(move || steward.wait());
        let answers = BufReader::new(answers).lines();
        Ok(Self { nodes, returning: Vec::new(), relays, questions, answers, _controller: controller })
    }

    pub(super) fn brokers(&self) -> String {
        addresses(&self.relays)
    }

    /// Gives the steward one of the commands in `Steward.java`.
    pub(super) fn ask(&mut self, question: &str) -> Result<i64> {
        writeln!(self.questions, "{question}")?;
        let answer = self.answers.next().context("the steward has gone")??;
        answer.parse().with_context(|| format!("{question}: {answer}"))
    }

    /// Creates a topic, however slow the cluster is to say so.
    pub(super) fn insist(&mut self, question: &str) -> Result<()> {
        let mut answer = || match self.ask(question) {
            Err(error) if !error.to_string().contains("TopicExists") => Err(error),
            _ => Ok(()),
        };
        (0..20).fold(answer(), |last, _| last.or_else(|_| answer()))
    }

    /// Kills a broker, which starts again after a while.
    pub(super) fn kill(&mut self, id: usize, down: Duration) {
        let index = (id + 2) % 3;
        let Some(mut node) = self.nodes[index].take() else { return };
        node.kill();
        let restart = move || {
            thread::sleep(down);
            node.restart();
            node
        };
        self.returning.push((index, thread::spawn(restart)));
    }

    /// Whether every broker is up. With `wait`, it waits for that.
    pub(super) fn is_whole(&mut self, wait: bool) -> Result<bool> {
        for (index, thread) in self.returning.extract_if(.., |(_, thread)| wait || thread.is_finished()) {
            self.nodes[index] = Some(thread.join().map_err(|_| anyhow!("a broker did not come back"))?);
        }
        Ok(self.returning.is_empty())
    }
}

fn addresses(relays: &[Relay]) -> String {
    relays.iter().map(|relay| format!("127.0.0.1:{}", relay.port())).collect::<Vec<_>>().join(",")
}
