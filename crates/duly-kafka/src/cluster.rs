//! Questions to the cluster about brokers and offsets.

use std::collections::HashMap;
use std::net::{TcpStream, ToSocketAddrs};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rdkafka_sys::{self as sys};

use crate::client::{Client, millis, slice};
use crate::error::{HELD_OFFSETS, text};
use crate::list::List;
use crate::patience::{MOVE, within};
use crate::{Error, ErrorKind, GroupOffset, Partition};

/// How long one question may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(10);
/// How long connections may keep failing before the address is taken to be wrong.
const PATIENCE: Duration = Duration::from_secs(3);

/// A place in a log that the broker looks up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The earliest offset that it still has.
    Start,
    /// The offset after the last record that may be read.
    End,
    /// The first record stamped at or after these milliseconds since 1970, or else the end.
    Time(i64),
}

/// Look-ups and administration. Every method blocks. A question times out after ten seconds, and some are
/// asked again while a leader or a coordinator moves.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Client>);

struct Metadata {
    brokers: Vec<(String, u16)>,
    /// The broker that answered, or else the first.
    live: Option<i32>,
    topics: Vec<String>,
}

impl Cluster {
    /// Checks that a broker answers, and that an address which the cluster advertises can be reached.
    pub fn connect(&self) -> Result<(), Error> {
        let (start, brokers) = (Instant::now(), &self.0.brokers);
        let mut wait = Duration::from_secs(1);
        let metadata = loop {
            let error = match self.metadata(false, wait) {
                Ok(metadata) => break metadata,
                Err(error) => error,
            };
            let failure = self.0.hooks.last_failure.lock().clone();
            if let Some(cause) =
                failure.as_ref().and_then(|why| crate::security::explain(why, &self.0.hooks, brokers))
            {
                return Err(Error::new(ErrorKind::Denied, cause));
            } else if start.elapsed() >= if failure.is_some() { PATIENCE } else { TIMEOUT } {
                if let Some(failure) = failure.as_ref().filter(|_| self.0.hooks.bootstrapped.load(Relaxed)) {
                    return Err(self.misadvertised(failure));
                }
                let reason = failure.unwrap_or_else(|| error.to_string());
                let fix = match reason.contains("Disconnected") {
                    true => {
                        "check the port, and that security.protocol is its own: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"
                    }
                    false => "check the address, that Kafka is running there, and its security settings",
                };
                let message = format!("no Kafka broker answers at {brokers} ({reason}); {fix}");
                return Err(Error::new(ErrorKind::Unreachable, message));
            }
            // A link that is only slow needs longer for one round trip.
            wait = if failure.is_some() { Duration::from_secs(1) } else { wait * 2 };
        };
        if any_reachable(&metadata.brokers) {
            self.0.hooks.checked.store(true, Relaxed);
            return Ok(());
        }
        let advertised: Vec<_> =
            metadata.brokers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        Err(self.misadvertised(&advertised.join(", ")))
    }

    fn misadvertised(&self, detail: &str) -> Error {
        let message = format!(
            "the broker at {} advertises an address that cannot be reached from here ({detail}); set its \
             advertised.listeners to one that can",
            self.0.brokers
        );
        Error::new(ErrorKind::Unreachable, message)
    }

    /// The cluster's id, once [`connect`](Self::connect) has succeeded. Old brokers have none.
    pub fn id(&self) -> String {
        // SAFETY: the handle is valid, and the result is null or a string that is ours to free.
        unsafe {
            let raw = sys::rd_kafka_clusterid(self.0.raw(), millis(PATIENCE));
            let id = text(raw);
            sys::rd_kafka_mem_free(self.0.raw(), raw.cast());
            id
        }
    }

    /// The names of all topics.
    pub fn topic_names(&self) -> Result<Vec<String>, Error> {
        Ok(self.metadata(true, TIMEOUT)?.topics)
    }

    pub(crate) fn live_broker(&self) -> Result<Option<i32>, Error> {
        Ok(self.metadata(false, TIMEOUT)?.live)
    }

    fn metadata(&self, all_topics: bool, timeout: Duration) -> Result<Metadata, Error> {
        let mut raw = ptr::null();
        // SAFETY: on success `raw` is valid and ours, and it is copied before it is destroyed.
        unsafe {
            let (client, all) = (self.0.raw(), all_topics.into());
            Error::check(sys::rd_kafka_metadata(client, all, ptr::null_mut(), &mut raw, millis(timeout)))?;
            let brokers = slice((*raw).brokers, (*raw).broker_cnt as usize);
            let topics = slice((*raw).topics, (*raw).topic_cnt as usize);
            let ids = || brokers.iter().map(|broker| broker.id);
            let metadata = Metadata {
                live: ids().find(|id| *id == (*raw).orig_broker_id).or(ids().next()),
                brokers: brokers.iter().map(|broker| (text(broker.host), broker.port as u16)).collect(),
                topics: topics.iter().map(|topic| text(topic.topic)).collect(),
            };
            sys::rd_kafka_metadata_destroy(raw);
            Ok(metadata)
        }
    }

    /// What the consumer's group has stored, for those of the partitions that have something.
    pub fn committed(&self, partitions: &[Partition]) -> Result<HashMap<Partition, GroupOffset>, Error> {
        let found = self.ask(List::new(partitions), sys::rd_kafka_committed);
        let mut found = found.map_err(|error| self.pending_offsets(&error).unwrap_or(error))?;
        found.retain(|_, offset| offset.next >= 0);
        Ok(found)
    }

    /// librdkafka waits in silence for offsets that are in an open transaction, and then times out.
    fn pending_offsets(&self, error: &Error) -> Option<Error> {
        let group = self.0.group.as_deref().filter(|_| error.kind() == ErrorKind::Unreachable)?;
        // This question does not wait for them.
        self.group_offsets(group).ok()?;
        Some(Error::new(ErrorKind::Unreachable, HELD_OFFSETS))
    }

    /// The offset of `mark` in each partition.
    pub fn offsets(&self, partitions: &[Partition], mark: Mark) -> Result<HashMap<Partition, i64>, Error> {
        let query = GroupOffset::at(match mark {
            Mark::Start => sys::RD_KAFKA_OFFSET_BEGINNING.into(),
            Mark::End => sys::RD_KAFKA_OFFSET_END.into(),
            Mark::Time(time) => time.max(0),
        });
        // The end is read first, so a record that arrives between the two questions is not passed.
        let ends =
            if let Mark::Time(_) = mark { self.offsets(partitions, Mark::End)? } else { HashMap::new() };
        let list = || List::with_offsets(partitions.iter().map(|partition| (partition, &query)));
        let found = within("look up offsets", MOVE, || self.ask(list(), sys::rd_kafka_offsets_for_times))?;
        let offset = |partition: &Partition| {
            let offset = found.get(partition).map(|offset| offset.next).filter(|offset| *offset >= 0);
            let missing =
                || Error::new(ErrorKind::Other, format!("the leader of {partition} gave no offset"));
            Ok((partition.clone(), offset.or(ends.get(partition).copied()).ok_or_else(missing)?))
        };
        partitions.iter().map(offset).collect()
    }

    fn ask(
        &self,
        list: List,
        fill: unsafe extern "C" fn(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_topic_partition_list_t,
            i32,
        ) -> sys::rd_kafka_resp_err_t,
    ) -> Result<HashMap<Partition, GroupOffset>, Error> {
        if !list.entries().is_empty() {
            // SAFETY: the handles are valid, and both callers pass a function that fills the list.
            Error::check(unsafe { fill(self.0.raw(), list.raw(), millis(TIMEOUT)) })?;
        }
        list.entries().into_iter().map(|(partition, offset)| Ok((partition, offset?))).collect()
    }
}

fn any_reachable(brokers: &[(String, u16)]) -> bool {
    let (sender, reached) = mpsc::channel();
    for broker in brokers {
        let (sender, broker) = (sender.clone(), broker.clone());
        // A name lookup has no timeout of its own.
        std::thread::spawn(move || {
            let mut addresses = broker.to_socket_addrs().into_iter().flatten();
            if addresses.any(|address| TcpStream::connect_timeout(&address, PATIENCE).is_ok()) {
                let _ = sender.send(());
            }
        });
    }
    drop(sender);
    brokers.is_empty() || reached.recv_timeout(PATIENCE * 2).is_ok()
}
