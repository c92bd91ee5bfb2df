//! A single KRaft node that never outlives the process that started it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::port::probe;
use crate::{free_port, jvm, must};

const DEFAULTS: &[(&str, &str)] = &[
    ("process.roles", "broker,controller"),
    ("node.id", "1"),
    ("controller.listener.names", "CONTROLLER"),
    // A listener of its own keeps the node working whatever clients are told.
    ("inter.broker.listener.name", "INTERNAL"),
    ("auto.create.topics.enable", "false"),
    // Internal topics that fit one node and are quick to create.
    ("offsets.topic.replication.factor", "1"),
    ("offsets.topic.num.partitions", "2"),
    ("transaction.state.log.replication.factor", "1"),
    ("transaction.state.log.min.isr", "1"),
    ("transaction.state.log.num.partitions", "2"),
    ("share.coordinator.state.topic.replication.factor", "1"),
    ("share.coordinator.state.topic.min.isr", "1"),
    // Groups form, and notice a dead member, in seconds.
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "500"),
    ("group.consumer.min.heartbeat.interval.ms", "100"),
    ("group.consumer.heartbeat.interval.ms", "300"),
    ("group.consumer.min.session.timeout.ms", "1000"),
    ("group.consumer.session.timeout.ms", "6000"),
    // Compaction, retention and transaction timeouts act while a test waits.
    ("log.cleaner.backoff.ms", "200"),
    ("log.cleaner.dedupe.buffer.size", "8388608"),
    ("log.retention.check.interval.ms", "500"),
    ("log.initial.task.delay.ms", "500"),
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "1000"),
    // A restarted node cannot register until its earlier session has expired.
    ("broker.heartbeat.interval.ms", "300"),
    ("broker.session.timeout.ms", "4000"),
];

/// How to start a [`Kafka`].
#[derive(Debug, Default)]
pub struct KafkaBuilder {
    port: Option<u16>,
    advertised_port: Option<u16>,
    long_running: bool,
    settings: Vec<(String, String)>,
    /// Names, security protocols and ports.
    listeners: Vec<(String, String, u16)>,
}

impl KafkaBuilder {
    /// Listens for clients on this port instead of a free one.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Tells clients to connect to this loopback port: a proxy's, or one where nothing listens.
    pub fn advertise(mut self, port: u16) -> Self {
        self.advertised_port = Some(port);
        self
    }

    /// Tunes the JVM for throughput instead of a quick start.
    pub fn long_running(mut self) -> Self {
        self.long_running = true;
        self
    }

    /// Lets the node's session outlast a stall, in which its partitions would lose their leader.
    pub fn never_restarted(self) -> Self {
        self.set("broker.session.timeout.ms", "120000")
    }

    /// Adds a listener with this security protocol, beside the plain one.
    pub fn listener(mut self, name: &str, protocol: &str, port: u16) -> Self {
        self.listeners.push((name.to_owned(), protocol.to_owned(), port));
        self
    }

    /// Sets a broker property, over any default.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.to_owned(), value.to_owned()));
        self
    }

    /// Starts the node and waits until it serves clients.
    pub fn start(self) -> Result<Kafka> {
        let port = self.port.unwrap_or_else(free_port);
        probe(port).with_context(|| format!("cannot listen on port {port}"))?;
        // Before the directory exists, so that an interrupted download leaves none behind.
        jvm::project()?;
        let dir = TempDir::with_prefix("duly-kafka-")?;
        fs::write(dir.path().join("server.properties"), self.properties(port))?;
        let mut kafka = Kafka { port, long_running: self.long_running, process: None, dir };
        kafka.launch()?;
        Ok(kafka)
    }

    fn properties(&self, port: u16) -> String {
        let advertised = self.advertised_port.unwrap_or(port);
        let mut others = format!("INTERNAL://127.0.0.1:{}", free_port());
        let mut protocols = "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
        for (name, protocol, port) in &self.listeners {
            others += &format!(",{name}://127.0.0.1:{port}");
            protocols += &format!(",{name}:{protocol}");
        }
        let controller = format!("127.0.0.1:{}", free_port());
        let addresses = [
            ("listener.security.protocol.map", protocols),
            ("listeners", format!("CLIENT://127.0.0.1:{port},{others},CONTROLLER://{controller}")),
            ("advertised.listeners", format!("CLIENT://127.0.0.1:{advertised},{others}")),
            ("controller.quorum.voters", format!("1@{controller}")),
        ];
        let mut all: BTreeMap<&str, &str> = DEFAULTS.iter().copied().collect();
        all.extend(addresses.iter().map(|(key, value)| (*key, value.as_str())));
        all.extend(self.settings.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        all.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
    }
}

/// A private broker. It stops and its data goes when this is dropped, or when this process dies.
#[derive(Debug)]
pub struct Kafka {
    port: u16,
    long_running: bool,
    process: Option<Child>,
    dir: TempDir,
}

impl Kafka {
    /// Starts a broker on a free port.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts a broker with these properties over the defaults.
    #[track_caller]
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        must(settings.iter().fold(Self::builder(), |builder, (key, value)| builder.set(key, value)).start())
    }

    /// For the choices that are not broker properties.
    pub fn builder() -> KafkaBuilder {
        KafkaBuilder::default()
    }

    /// The address to bootstrap from.
    pub fn brokers(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The file that holds a partition's first records.
    pub fn first_segment(&self, topic: &str, partition: i32) -> PathBuf {
        self.dir.path().join(format!("data/{topic}-{partition}/{:020}.log", 0))
    }

    /// Ends the broker with SIGKILL and keeps its data.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // These fail only if it has ended already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Kills the broker if it runs, and starts it again on the same ports and data.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        must(self.launch());
    }

    /// Fails, with the end of the broker's log, unless the broker is running.
    pub fn check(&mut self) -> Result<()> {
        match self.process.as_mut().map(Child::try_wait).transpose()? {
            Some(None) => Ok(()),
            _ => bail!("Kafka has stopped:\n{}", self.log_tail()),
        }
    }

    fn launch(&mut self) -> Result<()> {
        let flags = if self.long_running { &["-XX:+UseParallelGC", "-Xmx1g"] } else { jvm::QUICK_START };
        let log = File::options().create(true).append(true).open(self.dir.path().join("log"))?;
        let mut process = jvm::project()?
            .command(flags, "Broker")
            .arg(self.dir.path())
            // The broker cleans up when this pipe closes, so Ctrl-C must not reach it first.
            .stdin(Stdio::piped())
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .context("cannot run java")?;
        let stdout = process.stdout.take().expect("stdout is piped");
        self.process = Some(process);
        if !BufReader::new(stdout).lines().map_while(Result::ok).any(|line| line == "ready") {
            bail!("Kafka did not start:\n{}", self.log_tail());
        }
        Ok(())
    }

    fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.dir.path().join("log")).unwrap_or_default();
        let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("\tat ")).collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        self.kill();
    }
}
