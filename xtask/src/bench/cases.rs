//! What is measured. A new case is a row here, and a workload in each driver that it names.

use Program::{Cli, Java, Kcat, Library, Plain};

const K: u64 = 1_000;
const M: u64 = 1_000_000;

/// A topic of 230-byte JSON orders in 8 partitions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Topic {
    pub(super) name: &'static str,
    pub(super) records: u64,
    /// How the loader picks among 100,000 keys.
    pub(super) keys: &'static str,
}

/// The fastest readers need this many to warm up and then run for seconds.
const LARGE: Topic = Topic { name: "duly-bench-orders", records: 32 * M, keys: "uniform" };
/// For programs that are timed from start to exit.
const MEDIUM: Topic = Topic { name: "duly-bench-medium", records: 8 * M, keys: "uniform" };
const SMALL: Topic = Topic { name: "duly-bench-small", records: M, keys: "uniform" };
const SKEWED: Topic = Topic { name: "duly-bench-skewed", records: 8 * K, keys: "zipf" };

pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) topic: Topic,
    pub(super) fixture: Fixture,
    /// The first is the one that the target is for.
    pub(super) ours: &'static [Side],
    /// The side to compare with, and how many times its speed ours should have.
    pub(super) against: Option<(Side, f64)>,
    /// The most resident memory that ours should take.
    pub(super) peak_mib: Option<f64>,
}

/// What each run gets afresh. Arguments name it as `{fixture}`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fixture {
    None,
    /// An empty topic.
    Output,
    /// A topic that gets 10,000 records a second. The result is then a latency.
    Live,
    /// The URL of a database whose table `orders` has this constraint.
    Table(&'static str),
    /// The URL of an HTTP server.
    Server,
    /// An empty directory.
    Directory,
}

#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) name: &'static str,
    pub(super) program: Program,
    /// Split at spaces. A driver takes `WORKLOAD WARM_UP MEASURED [NAME=VALUE]...`, with counts that
    /// let it warm up and then run for seconds whatever its speed.
    pub(super) args: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Program {
    /// Our driver, with the library's `mimalloc` feature.
    Library,
    /// The same without it.
    Plain,
    /// A class of a directory in `bench/java`. Each has its own pom, since peers need different clients.
    Java(&'static str, &'static str),
    /// The `duly` binary. It and kcat are timed from start to exit.
    Cli,
    Kcat,
}

const PARALLEL: Program = Java("parallel-consumer", "ParallelConsumerDriver");
const SPRING: Program = Java("spring", "SpringDriver");
const JDBC: Program = Java("clients", "JdbcDriver");
const KCAT: Side = side(
    "kcat",
    Kcat,
    "-C -q -e -b {brokers} -t {topic} -X check.crcs=true -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2000000",
);
const KEY_10MS: &str = "key-10ms 1000000 3000000 concurrency=16384 buffer_mib=128";
const PARTITION_EMPTY: &str = "partition-empty 16000000 12000000";

const fn side(name: &'static str, program: Program, args: &'static str) -> Side {
    Side { name, program, args }
}

const fn case(name: &'static str, topic: Topic, ours: &'static [Side]) -> Case {
    Case { name, topic, fixture: Fixture::None, ours, against: None, peak_mib: None }
}

impl Case {
    const fn against(self, times: f64, other: Side) -> Self {
        Self { against: Some((other, times)), ..self }
    }

    const fn within(self, mib: f64) -> Self {
        Self { peak_mib: Some(mib), ..self }
    }

    const fn with(self, fixture: Fixture) -> Self {
        Self { fixture, ..self }
    }
}

const fn library(args: &'static str) -> [Side; 2] {
    [side("duly", Library, args), side("duly without mimalloc", Plain, args)]
}

const fn one(program: Program, args: &'static str) -> [Side; 1] {
    [side("duly", program, args)]
}

const INSERT: &str = "insert 200000 780000 url={fixture}";
const UPSERT: &str = "upsert 200000 780000 url={fixture}";
const JDBC_INSERT: Side = side("JDBC loop", JDBC, INSERT);

pub(super) const CASES: &[Case] = &[
    case("key-10ms", LARGE, &library(KEY_10MS))
        .against(15.0, side("Parallel Consumer", PARALLEL, "key-10ms 400000 250000 threads=1000")),
    case("key-empty", LARGE, &library("key-empty 3000000 12000000"))
        .against(20.0, side("Parallel Consumer", PARALLEL, "key-empty 800000 600000 threads=16"))
        .within(100.0),
    case("partition-empty", LARGE, &library(PARTITION_EMPTY))
        .against(1.0, side("Spring record listener", SPRING, PARTITION_EMPTY))
        .within(100.0),
    case("partition-json", LARGE, &library("partition-json 6000000 5000000"))
        .against(1.3, side("Spring batch + Jackson", SPRING, "partition-json 6000000 5000000"))
        .within(100.0),
    case("stalled", LARGE, &library("stalled 0 0")).within(100.0),
    case("zipf", SKEWED, &one(Library, "zipf 0 8000 concurrency=1024"))
        .against(1.0 / 1.15, side("the hottest key alone", Library, "hottest-key 0 8000")),
    case("latency", SMALL, &one(Library, "latency 60000 60000"))
        .with(Fixture::Live)
        .against(1.0, side("Java poll loop", Java("clients", "PollDriver"), "latency 60000 60000")),
    case("retry", LARGE, &one(Library, "retry 1000000 3000000 concurrency=16384 buffer_mib=128"))
        .against(0.9, side("duly with no failures", Library, KEY_10MS)),
    case("dedupe", LARGE, &one(Library, "partition-empty 10000000 8000000 dedupe=value.order_id"))
        .against(0.7, side("duly with no deduplication", Library, PARTITION_EMPTY)),
    case("run", MEDIUM, &one(Cli, "run -e -b {brokers} -t {topic} -g {group}")).against(2.0, KCAT).within(100.0),
    case("tail", MEDIUM, &one(Cli, "tail -e -b {brokers} {topic}")).against(2.0, KCAT).within(100.0),
    case("produce", MEDIUM, &one(Cli, "produce -b {brokers} -K | {fixture} {lines}")).with(Fixture::Output).against(
        1.0,
        side("kcat", Kcat, "-P -b {brokers} -K | -t {fixture} -z lz4 -X enable.idempotence=true -l {lines}"),
    ),
    case(
        "worker",
        SMALL,
        &one(Cli, "run -e -b {brokers} -t {topic} -g {group} --order key --concurrency 1024 --worker -- python3 bench/python/worker.py"),
    )
    .against(0.8, side("the worker alone", Library, "worker-alone 100000 800000")),
    case("http", LARGE, &one(Library, "http 20000 200000 url={fixture}"))
        .with(Fixture::Server)
        .against(0.8, side("the server alone", Library, "server-alone 20000 200000 url={fixture}")),
    case("kafka", LARGE, &one(Library, "kafka 2000000 5000000 output={fixture}"))
        .with(Fixture::Output)
        .against(1.5, side("Kafka Streams", Java("clients", "StreamsDriver"), "kafka 4000000 3000000 output={fixture}"))
        .within(256.0),
    case("postgres", SMALL, &one(Library, INSERT)).with(Fixture::Table("")).against(3.0, JDBC_INSERT).within(256.0),
    case("postgres-key", SMALL, &one(Library, INSERT))
        .with(Fixture::Table(", PRIMARY KEY (order_id)"))
        .against(2.0, JDBC_INSERT)
        .within(256.0),
    case(
        "postgres-upsert",
        SMALL,
        &one(Library, UPSERT),
    )
    .with(Fixture::Table(", PRIMARY KEY (order_id)"))
    .against(1.5, side("JDBC loop", JDBC, UPSERT))
    .within(256.0),
    case("delta", MEDIUM, &one(Cli, "run -e -b {brokers} -t {topic} -g {group} --to delta:{fixture}"))
        .with(Fixture::Directory)
        .against(5.0, side("Spark", Java("spark", "SparkDriver"), "delta 1000000 3000000 directory={fixture}"))
        .within(256.0),
];
