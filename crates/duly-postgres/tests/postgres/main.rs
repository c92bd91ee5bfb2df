//! The sink and the handler against real Kafka and PostgreSQL, read back by `psql`.
#![allow(clippy::unwrap_used)]

mod connecting;
mod debezium;
mod fuzz;
mod handler;
mod modes;
mod progress;
mod rejects;
mod support;
mod tables;
mod types;
