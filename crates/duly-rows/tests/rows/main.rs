//! The decoder, through its public API.

#![allow(clippy::unwrap_used)]

mod avro;
mod debezium;
mod fuzz;
mod hostile;
mod keys;
mod limits;
mod mapping;
mod matching;
mod nested;
mod properties;
mod protobuf;
mod scalars;
mod support;
mod times;
mod wire;
