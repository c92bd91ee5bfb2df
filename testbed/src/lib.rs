//! Real servers on loopback, and other projects' clients to check duly against.
//!
//! What tests call panics on failure, with the reason. [`setup`] serves `cargo xtask` and returns errors.

mod admin;
mod consumer;
mod daemon;
mod dead_letters;
mod delta_rs;
pub mod fuzz;
mod jvm;
mod kafka;
mod minio;
mod port;
mod postgres;
mod producer;
mod proxy;
mod reader;
mod registry;
mod relay;
pub mod setup;
mod spark;

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

pub use admin::{create_topic, delete_records, delete_topic, group_lag};
pub use consumer::{Consumed, JavaConsumer};
pub use dead_letters::dead_letter_writers;
pub use delta_rs::delta_rs;
pub use jvm::java;
pub use kafka::{Kafka, KafkaBuilder};
pub use minio::Minio;
pub use port::free_port;
pub use postgres::{Database, PgBouncer, Postgres};
pub use producer::{JavaProducer, Message, Position};
pub use proxy::{Proxy, Request, Side, Trap};
pub use reader::{read_committed, read_partitions};
pub use registry::{SchemaRegistry, confluent_python};
pub use relay::Relay;
pub use spark::spark;

/// The environment variable in which `cargo xtask test` passes the shared broker's address.
pub const BROKERS_VARIABLE: &str = "DULY_TEST_BROKERS";

/// The address of the broker that all tests share. A test that disturbs a broker starts its own [`Kafka`].
#[track_caller]
pub fn brokers() -> String {
    match std::env::var(BROKERS_VARIABLE) {
        Ok(brokers) => brokers,
        Err(_) => panic!(
            "this test needs Kafka: run `cargo xtask test`, \
             or leave `cargo xtask kafka` running and set {BROKERS_VARIABLE} to its address"
        ),
    }
}

/// A name for a topic or group that no other test, and no earlier run on the same broker, has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:012x}", fastrand::u64(..1 << 48))
}

/// The number in this environment variable, by which a test is made longer or given another seed.
#[track_caller]
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().expect(name))
}

/// How long `work` keeps this thread running. Unlike the time on the clock, it is the same on a busy machine.
pub fn cpu_time(work: impl FnOnce()) -> Duration {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    work();
    (clock_gettime(ClockId::ThreadCPUTime) - start).try_into().expect("the clock only goes forward")
}

/// A number that Linux reports of a live process, such as `Threads`. Memory is in KiB.
pub fn process_status(pid: u32, name: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once(&format!("\n{name}:"))?.1.split_whitespace().next()?.parse().ok()
}

/// Polls until `done`, and panics naming `what` after a minute, which is long enough for a busy machine.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(Duration::from_millis(25));
    }
}

/// Turns a failure of the testbed into a failure of the calling test.
#[track_caller]
fn must<T>(result: anyhow::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
