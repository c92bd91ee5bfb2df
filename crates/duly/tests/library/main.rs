//! The library against real Kafka, which `cargo xtask test` starts, and against faults of a mock.
#![allow(clippy::unwrap_used)]

mod consume;
mod dedupe;
mod exactly_once;
mod failures;
mod schemas;
