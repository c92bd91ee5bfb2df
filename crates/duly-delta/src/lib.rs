//! Kafka to Delta Lake, exactly once: data files and offsets land in one Delta commit.
//!
//! ```no_run
//! use duly::Consumer;
//! use duly_delta::Delta;
//!
//! # async fn example() -> Result<(), duly::Error> {
//! Consumer::new("localhost:9092", "lake").topic("orders").sink(Delta::new("./orders")).forward().await?;
//! # Ok(()) }
//! ```
//!
//! `write` turns records into Parquet files, `log` commits them, and `table` knows what a table's
//! definition asks of both. Delta Kernel reads the log and spells out actions, but commits nothing.

mod delta;
mod error;
mod log;
mod progress;
mod runtime;
mod storage;
mod table;
mod write;

pub use duly_rows::{Mapping, Settings, UnknownFields, Unwrap};

pub use self::delta::{Delta, Dropped};
pub use self::progress::Progress;
