//! Questions and requests about topics and groups.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka_sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
use rdkafka_sys::{self as sys};

use crate::client::{Queue, RawEvent, c_string, millis, slice};
use crate::cluster::TIMEOUT;
use crate::error::{ErrorText, text};
use crate::list::List;
use crate::patience::{MOVE, within};
use crate::{Cluster, Error, ErrorKind, GroupOffset, Partition};

/// What the cluster knows of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    /// It differs between a topic and one created later under the same name. Brokers before 2.8 say 0.
    pub id: u128,
    /// Its partitions.
    pub partitions: Vec<Partition>,
    /// Their replicas, in the same order.
    pub replicas: Vec<Replicas>,
}

/// The copies of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replicas {
    /// How many there should be.
    pub all: usize,
    /// How many are in sync.
    pub in_sync: usize,
    /// One of them leads.
    pub led: bool,
}

/// A topic to create. What is not given is the broker's default.
#[derive(Clone, Debug, Default)]
pub struct NewTopic {
    /// The number of partitions.
    pub partitions: Option<u32>,
    /// The replication factor.
    pub replicas: Option<u16>,
    /// Topic settings, such as `retention.ms`.
    pub config: Vec<(String, String)>,
}

impl Cluster {
    /// Describes topics, in the order given.
    pub fn describe(&self, topics: &[&str]) -> Result<Vec<Result<TopicInfo, Error>>, Error> {
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let names =
            topics.iter().map(|name| c_string("a topic's name", name)).collect::<Result<Vec<_>, _>>()?;
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the request copies the collection, and the event owns the results until they are copied.
        unsafe {
            // Any broker knows. By default the controller is asked, and the in-process cluster has none.
            let event = self.request(self.live_broker()?, |options, queue| {
                let collection =
                    sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), names.len());
                sys::rd_kafka_DescribeTopics(self.0.raw(), collection, options, queue);
                sys::rd_kafka_TopicCollection_destroy(collection);
            })?;
            let mut found = HashMap::new();
            for &topic in items(|count| sys::rd_kafka_DescribeTopics_result_topics(event.raw(), count)) {
                found.insert(text(sys::rd_kafka_TopicDescription_name(topic)), topic_info(topic));
            }
            let missing = || Err(Error::new(ErrorKind::Other, "the broker did not describe the topic"));
            Ok(topics.iter().map(|name| found.get(*name).cloned().unwrap_or_else(missing)).collect())
        }
    }

    /// Creates a topic.
    pub fn create_topic(&self, name: &str, topic: &NewTopic) -> Result<(), Error> {
        let name = c_string("a topic's name", name)?;
        let setting =
            |(key, value): &(String, String)| Ok((c_string("a setting", key)?, c_string(key, value)?));
        let config = topic.config.iter().map(setting).collect::<Result<Vec<_>, Error>>()?;
        let partitions = topic.partitions.map_or(-1, |count| count.try_into().unwrap_or(i32::MAX));
        let (replicas, mut error) = (topic.replicas.map_or(-1, i32::from), ErrorText::new());
        // SAFETY: the request copies the new topic, and the event owns the results until they are copied.
        unsafe {
            let mut raw = sys::rd_kafka_NewTopic_new(
                name.as_ptr(),
                partitions,
                replicas,
                error.as_mut_ptr(),
                ErrorText::SIZE,
            );
            if raw.is_null() {
                return Err(error.error(ErrorKind::Config));
            }
            for (key, value) in &config {
                sys::rd_kafka_NewTopic_set_config(raw, key.as_ptr(), value.as_ptr());
            }
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_CreateTopics(self.0.raw(), &mut raw, 1, options, queue);
                sys::rd_kafka_NewTopic_destroy(raw);
            })?;
            for &result in items(|count| sys::rd_kafka_CreateTopics_result_topics(event.raw(), count)) {
                let code = sys::rd_kafka_topic_result_error(result);
                let message = text(sys::rd_kafka_topic_result_error_string(result));
                Error::check(code).map_err(|_| Error::with_text(code, message))?;
            }
        }
        Ok(())
    }

    /// A topic's settings, defaults included.
    pub fn topic_config(&self, name: &str) -> Result<HashMap<String, String>, Error> {
        self.config(sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, name)
    }

    /// One broker's settings, defaults included.
    pub fn broker_config(&self) -> Result<HashMap<String, String>, Error> {
        let broker =
            self.live_broker()?.ok_or_else(|| Error::new(ErrorKind::Unreachable, "no broker is known"))?;
        self.config(sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_BROKER, &broker.to_string())
    }

    /// The offset after each partition's last record, open transactions included.
    pub fn log_ends(&self, partitions: &[Partition]) -> Result<HashMap<Partition, i64>, Error> {
        let latest = GroupOffset::at(sys::RD_KAFKA_OFFSET_END.into());
        let list = List::with_offsets(partitions.iter().map(|partition| (partition, &latest)));
        // SAFETY: the request copies the list, and the event owns the results until they are copied.
        within("look up offsets", MOVE, || unsafe {
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_ListOffsets(self.0.raw(), list.raw(), options, queue)
            })?;
            let end = |info: &*const _| {
                let entry = &*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(*info);
                let partition = Partition { topic: text(entry.topic).into(), number: entry.partition };
                Error::check(entry.err).map(|()| (partition, entry.offset))
            };
            items(|count| sys::rd_kafka_ListOffsets_result_infos(event.raw(), count))
                .iter()
                .map(end)
                .collect()
        })
    }

    fn config(
        &self,
        kind: sys::rd_kafka_ResourceType_t,
        name: &str,
    ) -> Result<HashMap<String, String>, Error> {
        let name = c_string("a topic's name", name)?;
        let mut config = HashMap::new();
        // SAFETY: the request copies the resource, and the event owns the results until they are copied.
        unsafe {
            let mut raw = sys::rd_kafka_ConfigResource_new(kind, name.as_ptr());
            if raw.is_null() {
                return Err(Error::new(ErrorKind::Config, "a topic's name is empty"));
            }
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_DescribeConfigs(self.0.raw(), &mut raw, 1, options, queue);
                sys::rd_kafka_ConfigResource_destroy(raw);
            })?;
            for &topic in items(|count| sys::rd_kafka_DescribeConfigs_result_resources(event.raw(), count)) {
                Error::check(sys::rd_kafka_ConfigResource_error(topic)).map_err(|error| {
                    match error.kind() {
                        ErrorKind::Denied => Error::new(
                            ErrorKind::Denied,
                            format!("the ACL DESCRIBE_CONFIGS on {} is missing", name.to_string_lossy()),
                        ),
                        _ => error,
                    }
                })?;
                for &entry in items(|count| sys::rd_kafka_ConfigResource_configs(topic, count)) {
                    let value = text(sys::rd_kafka_ConfigEntry_value(entry));
                    config.insert(text(sys::rd_kafka_ConfigEntry_name(entry)), value);
                }
            }
        }
        Ok(config)
    }

    /// Lets `send` start a request, and waits for its result.
    pub(crate) fn request(
        &self,
        broker: Option<i32>,
        send: impl FnOnce(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
    ) -> Result<RawEvent, Error> {
        let (queue, mut error) = (Queue::new(&self.0), ErrorText::new());
        // SAFETY: the request copies the options before they are destroyed.
        unsafe {
            let options = sys::rd_kafka_AdminOptions_new(self.0.raw(), RD_KAFKA_ADMIN_OP_ANY);
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options,
                millis(TIMEOUT),
                error.as_mut_ptr(),
                ErrorText::SIZE,
            );
            if let Some(broker) = broker {
                sys::rd_kafka_AdminOptions_set_broker(options, broker, error.as_mut_ptr(), ErrorText::SIZE);
            }
            send(options, queue.raw());
            sys::rd_kafka_AdminOptions_destroy(options);
        }
        let event = queue.poll(TIMEOUT + Duration::from_secs(1));
        let event =
            event.ok_or_else(|| Error::new(ErrorKind::Unreachable, "the broker did not answer in time"))?;
        event.result().map(|()| event)
    }
}

/// # Safety
///
/// `get` returns an array that outlives `'a`, and writes its length.
pub(crate) unsafe fn items<'a, T>(get: impl FnOnce(*mut usize) -> *mut *const T) -> &'a [*const T] {
    let mut count = 0;
    let items = get(&raw mut count);
    // SAFETY: the caller vouches for it.
    unsafe { slice(items, count) }
}

/// # Safety
///
/// `topic` is valid.
unsafe fn topic_info(topic: *const sys::rd_kafka_TopicDescription_t) -> Result<TopicInfo, Error> {
    // SAFETY: the caller vouches for the description, which owns all that is read here.
    unsafe {
        Error::check_borrowed(sys::rd_kafka_TopicDescription_error(topic))?;
        let id = sys::rd_kafka_TopicDescription_topic_id(topic);
        let high = sys::rd_kafka_Uuid_most_significant_bits(id) as u64;
        let low = sys::rd_kafka_Uuid_least_significant_bits(id) as u64;
        let name: std::sync::Arc<str> = text(sys::rd_kafka_TopicDescription_name(topic)).into();
        let mut parts = items(|count| sys::rd_kafka_TopicDescription_partitions(topic, count)).to_vec();
        parts.sort_unstable_by_key(|part| sys::rd_kafka_TopicPartitionInfo_partition(*part));
        let replicas = parts.iter().map(|&part| Replicas {
            all: items(|count| sys::rd_kafka_TopicPartitionInfo_replicas(part, count)).len(),
            in_sync: items(|count| sys::rd_kafka_TopicPartitionInfo_isr(part, count)).len(),
            led: !sys::rd_kafka_TopicPartitionInfo_leader(part).is_null(),
        });
        let partitions =
            (0..parts.len() as i32).map(|number| Partition { topic: name.clone(), number }).collect();
        Ok(TopicInfo {
            id: u128::from(high) << 64 | u128::from(low),
            partitions,
            replicas: replicas.collect(),
        })
    }
}
