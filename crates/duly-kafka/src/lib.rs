//! The Kafka client inside duly: a safe layer over librdkafka, and the only crate with `unsafe`.
//!
//! Nothing that librdkafka owns leaves this crate. Records and partition lists are copied into plain
//! values at once, because a message or list that is kept makes closing the client hang.
#![allow(unsafe_code)]

mod admin;
#[cfg(feature = "mimalloc")]
mod allocator;
mod batch;
mod client;
mod cluster;
mod consumer;
mod error;
mod fetch_size;
mod group;
mod heartbeat;
mod list;
mod mock;
mod patience;
mod producer;
mod properties;
mod reader;
mod security;
mod transaction;

pub use admin::{NewTopic, Replicas, TopicInfo};
pub use batch::{Batch, BatchBuilder, Header, Headers, RecordRef};
pub use client::features;
pub use cluster::{Cluster, Mark};
pub use consumer::{Consumer, Event};
pub use error::{Error, ErrorKind};
pub use group::{GroupInfo, Member};
pub use list::{GroupOffset, Partition};
pub use mock::{MockCluster, Request};
pub use patience::insist;
pub use producer::{Delivery, Producer, Report, Topic};
pub use properties::Properties;
pub use reader::Read;
pub use security::{Token, TokenSource};
pub use transaction::Membership;
