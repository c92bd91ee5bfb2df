//! The `duly` binary against real servers. `cargo xtask test` starts them.
#![allow(clippy::unwrap_used)]

mod conformance;
mod consume;
mod delta;
mod dlq;
mod docs;
mod endpoint;
mod failures;
mod operations;
mod postgres;
mod schemas;
mod support;
