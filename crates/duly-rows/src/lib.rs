//! Kafka records to typed columns, for duly's table sinks.
//!
//! A value converts when nothing is lost. Otherwise its record fails, and leaves no trace in the rows.
//!
//! ```
//! use duly_rows::{Column, Decoder, Record, Settings, Type, Values};
//!
//! let columns = [Column::new("id", Type::Int64).not_null(), Column::new("note", Type::TEXT)];
//! let mut decoder = Decoder::new(&columns, &Settings::default())?;
//!
//! decoder.push(&Record::new(br#"{"id": "12"}"#))?;
//! let error = decoder.push(&Record::new(br#"{"note": "x", "id": 1.9}"#)).unwrap_err();
//! assert_eq!(error.to_string(), "column `id` (int64) cannot take 1.9: digits would be lost");
//!
//! let rows = decoder.take();
//! assert_eq!(rows.columns[0].values, Values::Int64(vec![12]));
//! assert!(rows.columns[1].is_missing(0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A record's [`Formats`] say where its schemas are, and the same decoder then takes Avro and Protobuf.
//!
//! `format` finds a payload's `schema`. Then `json` or `binary` walks it along the routes of a `plan`, and hands
//! each scalar to `convert`, which holds every rule about what fits a column.

// The large functions that the recursive ones call are inlined only in optimised builds. Elsewhere each copy
// keeps its own locals, and `MAX_DEPTH` levels of them would overflow a thread's stack.

mod binary;
mod bits;
mod column;
mod convert;
mod debezium;
mod decoder;
mod error;
mod fill;
mod format;
mod json;
mod names;
mod plan;
mod reader;
mod record;
mod route;
mod sample;
mod schema;
mod settings;
mod slot;
mod source;
mod unknown;
mod vector;

pub use bits::Bits;
pub use column::{Column, Grain, Type};
pub use decoder::{Decoder, Pushed};
pub use error::{Error, Problem, SetupError};
pub use format::{Access, Formats, Registry, protobuf_payload};
pub use record::{HeaderLookup, Record};
pub use sample::Sample;
pub use schema::Schema;
pub use settings::{EpochUnit, Mapping, Scale, Settings, TimeRules, UnknownFields, Unwrap, Zone};
pub use source::Source;
pub use vector::{Rows, Strings, Values, Vector};

/// How many objects and arrays may enclose one another, in a record or in a column's type. MongoDB and
/// Protobuf's own libraries stop at 100.
pub const MAX_DEPTH: usize = 128;

/// Under `unwrap`, a column of this name takes the event's operation: `c`, `r`, `u` or `d`.
pub const OPERATION: &str = "__op";
