//! The pages that have Rust blocks. `crates/duly-cli/tests/cli/docs` checks this list, and all other blocks.
#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}
#[doc = include_str!("custom-sinks.md")]
mod custom_sinks {}
#[doc = include_str!("delta.md")]
mod delta {}
#[doc = include_str!("kafka-sink.md")]
mod kafka_sink {}
#[doc = include_str!("library.md")]
mod library {}
#[doc = include_str!("postgres.md")]
mod postgres {}
#[doc = include_str!("schemas.md")]
mod schemas {}
