//! duly takes records from Kafka to a handler and a destination, and keeps the guarantee that you
//! picked through crashes, rebalances, bad records and outages.
//!
//! Start at [`Consumer`]. A handler gets a [`Record`], and returns `Ok` or a [`Failure`]. A [`Sink`]
//! takes what it makes. [`Producer`] writes to Kafka.
//!
//! The library logs through `tracing` and counts through `metrics`. It installs no signal handler,
//! logger or recorder, and no allocator unless its `mimalloc` feature is on.

mod again;
mod chunk;
mod codec;
mod consumer;
mod dead_letter;
mod dedupe;
mod driver;
mod embedded;
mod envelope;
mod error;
mod failure;
mod group;
mod message;
mod position;
mod producer;
mod properties;
mod readable;
mod reader;
mod record;
mod redrive;
mod replay;
#[cfg(feature = "schemas")]
pub mod schemas;
mod shared;
pub mod sink;
mod source;
mod status;
mod stream;
mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
mod topics;
mod trace;
mod transactions;
mod verdict;
mod worker;

pub use bytes::Bytes;
pub use duly_core::Guarantee::{AtLeastOnce, AtMostOnce};
pub use duly_core::{Commit, Counts, Guarantee, Kind, OnFailure, Order, Retry};
pub use duly_kafka::NewTopic;

pub use self::codec::{Decode, Encode, Json};
pub use self::consumer::{Batched, Consumer, Singly};
pub use self::dedupe::Dedupe;
pub use self::embedded::Embedded;
pub use self::envelope::Envelope;
pub use self::error::Error;
pub use self::failure::{BoxError, Classify, Failure};
pub use self::group::{Finding, Group, GroupStatus, Level, Move, Oldest, Owner, Seek, Standing, Verdict};
pub use self::message::Message;
pub use self::position::Position;
pub use self::producer::{Producer, ProducerBuilder, SendError, Sender, Tally, Written};
pub use self::properties::{Properties, Token};
pub use self::readable::Readable;
pub use self::reader::{Reader, Reading, Span};
pub use self::record::Record;
pub use self::redrive::{Cause, DeadLetter, Filter, Redrive};
pub use self::replay::Replay;
#[cfg(feature = "http")]
pub use self::sink::Http;
pub use self::sink::{ExactlyOnce, Kafka, Outbox, Output, Sink, Stdout, Transactional};
pub use self::status::{Failing, PartitionStatus, Status};
pub use self::stream::{Deliveries, Delivery};

/// How many records run at once, unless [`Consumer::concurrency`] says otherwise.
pub const DEFAULT_CONCURRENCY: usize = 64;
