//! Commands, workers and sinks that fail, on real Kafka.

mod commands;
mod examples;
mod fixture;
#[cfg(feature = "http")]
mod http;
mod kafka_sink;
mod limits;
mod scenarios;
mod workers;
