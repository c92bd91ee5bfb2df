//! librdkafka's in-process cluster.
//!
//! It keeps only the last 5 MiB of a partition, ignores transactions, cannot look up times and
//! serves few admin requests. It is for demonstrations and for injecting faults.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use rdkafka_sys::{self as sys};

use crate::client::{Client, c_string, millis};
use crate::error::text;
use crate::{Error, ErrorKind, Properties};

/// The requests that faults can be aimed at.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Sending records.
    Produce = 0,
    /// Reading records.
    Fetch = 1,
    /// Storing a group's offsets.
    OffsetCommit = 8,
    /// Loading a group's offsets.
    OffsetFetch = 9,
}

/// One broker on a loopback port.
pub struct MockCluster {
    raw: NonNull<sys::rd_kafka_mock_cluster_t>,
    _client: Arc<Client>,
}

// SAFETY: every call is passed to the cluster's own thread.
unsafe impl Send for MockCluster {}
// SAFETY: as above.
unsafe impl Sync for MockCluster {}

impl MockCluster {
    /// Starts it.
    pub fn start() -> Result<Self, Error> {
        let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, &Properties::default())?;
        // SAFETY: the handle is valid, and outlives the cluster.
        let raw = NonNull::new(unsafe { sys::rd_kafka_mock_cluster_new(client.raw(), 1) });
        let raw = raw.ok_or_else(|| Error::new(ErrorKind::Fatal, "the in-process cluster did not start"))?;
        // SAFETY: the cluster is valid.
        unsafe { sys::rd_kafka_mock_group_initial_rebalance_delay_ms(raw.as_ptr(), 0) };
        Ok(Self { raw, _client: client })
    }

    /// Its address.
    pub fn brokers(&self) -> String {
        // SAFETY: the cluster is valid, and owns the text.
        unsafe { text(sys::rd_kafka_mock_cluster_bootstraps(self.raw.as_ptr())) }
    }

    /// Creates a topic.
    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<(), Error> {
        let name = c_string("a topic's name", name)?;
        // SAFETY: the cluster and the name are valid.
        Error::check(unsafe {
            sys::rd_kafka_mock_topic_create(self.raw.as_ptr(), name.as_ptr(), partitions, 1)
        })
    }

    /// Answers the next requests of a kind with these Kafka error codes. Unknown codes are left out.
    pub fn fail_next(&self, request: Request, codes: &[i32]) {
        let known = codes.iter().filter_map(|code| sys::rd_kafka_resp_err_t::try_from(*code).ok());
        let (codes, raw): (Vec<_>, _) = (known.collect(), self.raw.as_ptr());
        // SAFETY: the cluster is valid, and copies the codes.
        unsafe {
            sys::rd_kafka_mock_push_request_errors_array(raw, request as i16, codes.len(), codes.as_ptr())
        }
    }

    /// Delays every answer.
    pub fn set_delay(&self, delay: Duration) -> Result<(), Error> {
        // SAFETY: the cluster is valid.
        Error::check(unsafe { sys::rd_kafka_mock_broker_set_rtt(self.raw.as_ptr(), 1, millis(delay)) })
    }

    /// Makes the broker accept connections, or drop and refuse them.
    pub fn set_up(&self, up: bool) -> Result<(), Error> {
        let set = if up { sys::rd_kafka_mock_broker_set_up } else { sys::rd_kafka_mock_broker_set_down };
        // SAFETY: the cluster is valid.
        Error::check(unsafe { set(self.raw.as_ptr(), 1) })
    }
}

impl Drop for MockCluster {
    fn drop(&mut self) {
        // SAFETY: it is ours, and goes before its client, or librdkafka aborts.
        unsafe { sys::rd_kafka_mock_cluster_destroy(self.raw.as_ptr()) }
    }
}
