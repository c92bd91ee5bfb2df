//! Membership of a consumer group.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys};

use crate::client::{Client, Queue, c_string};
use crate::fetch_size::FetchSize;
use crate::list::{List, entries};
use crate::reader::Reader;
use crate::{Cluster, Error, GroupOffset, Partition, Properties, Read};

/// News from the group.
#[derive(Debug)]
pub enum Event {
    /// These partitions are ours. Answer with [`Consumer::assign`], now or later, even if there are none.
    Assign(Vec<Partition>),
    /// These partitions are to go. Answer with [`Consumer::unassign`], now or later.
    Revoke {
        /// The partitions.
        partitions: Vec<Partition>,
        /// They may have another owner already. This is a hint: it can be false even so.
        lost: bool,
    },
    /// The result of [`Consumer::commit`], for each partition.
    Committed(Vec<(Partition, Result<(), Error>)>),
    /// Something went wrong, other than a connection.
    Error(Error),
}

/// A member of a consumer group. No method waits for a broker but [`close`](Self::close).
///
/// While an assign or a revoke is unanswered, no partition delivers.
pub struct Consumer {
    reader: Reader,
    events: Queue,
    pub(crate) client: Arc<Client>,
}

impl Consumer {
    /// A consumer that prefetches about `queue_bytes`, and calls `wake` when there is something new
    /// to poll or read. A wake-up can be missed, so poll on a timer too.
    pub fn new(
        properties: &Properties,
        group: &str,
        queue_bytes: usize,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let mut all = properties.for_consumer(queue_bytes)?;
        all.set("group.id", group);
        let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_CONSUMER, &all)?;
        // SAFETY: the instance is a consumer, and with a group it has a consumer queue.
        let events = unsafe {
            Error::check(sys::rd_kafka_poll_set_consumer(client.raw()))?;
            Queue::of(&client, sys::rd_kafka_queue_get_consumer)
        };
        let wake = Arc::new(wake);
        let ceiling = properties.get("fetch.max.bytes").and_then(|bytes| bytes.parse().ok());
        let fetch_size = FetchSize::new(queue_bytes / 2, ceiling);
        Ok(Self {
            reader: Reader::new(&client, wake.clone(), fetch_size),
            events: events.waking(wake),
            client,
        })
    }

    /// Look-ups over the same connections.
    pub fn cluster(&self) -> Cluster {
        Cluster(self.client.clone())
    }

    /// Joins the group. A name that starts with `^` is a pattern.
    pub fn subscribe(&self, topics: &[String]) -> Result<(), Error> {
        let any = |topic: &String| {
            c_string("a topic's name", topic).map(|_| Partition { topic: topic.as_str().into(), number: -1 })
        };
        let list = List::new(&topics.iter().map(any).collect::<Result<Vec<_>, _>>()?);
        // SAFETY: the handles are valid.
        Error::check(unsafe { sys::rd_kafka_subscribe(self.client.raw(), list.raw()) })
    }

    /// The next event. Calling it keeps the member alive in the group.
    pub fn poll(&mut self) -> Option<Event> {
        self.poll_for(Duration::ZERO)
    }

    fn poll_for(&self, timeout: Duration) -> Option<Event> {
        loop {
            let event = self.events.poll(timeout)?;
            // SAFETY: the event is valid, and has a list or null.
            let list = || unsafe { entries(sys::rd_kafka_event_topic_partition_list(event.raw())) };
            let partitions = || list().into_iter().map(|(partition, _)| partition).collect();
            match (event.kind(), event.code()) {
                (sys::RD_KAFKA_EVENT_REBALANCE, Code::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) => {
                    return Some(Event::Assign(partitions()));
                }
                (sys::RD_KAFKA_EVENT_REBALANCE, _) => {
                    // SAFETY: the handle is valid.
                    let lost = unsafe { sys::rd_kafka_assignment_lost(self.client.raw()) } != 0;
                    return Some(Event::Revoke { partitions: partitions(), lost });
                }
                (sys::RD_KAFKA_EVENT_OFFSET_COMMIT, _) => {
                    // An error of the whole request is not always copied to the partitions.
                    let results =
                        list().into_iter().map(|(partition, own)| (partition, own.and(event.result())));
                    return Some(Event::Committed(results.collect()));
                }
                (sys::RD_KAFKA_EVENT_ERROR, _) => {
                    if let Some(error) = self.client.error_of(&event) {
                        return Some(Event::Error(error));
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether librdkafka has rejoined the group without waiting for a revoke's answer, as it does when a
    /// topic changes just then. The partitions may have another owner, and it will never rebalance again.
    pub fn has_rejoined_early(&self) -> bool {
        self.client.hooks.rejoined_early.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Passes on what has been fetched, with its topic and partition. Returns whether there is more.
    pub fn read(&mut self, each: impl FnMut(&str, i32, Read)) -> bool {
        self.reader.read(each)
    }

    /// Starts reading these partitions at these offsets.
    pub fn assign(&mut self, starts: &[(Partition, GroupOffset)]) -> Result<(), Error> {
        // A pause outlives its assignment.
        self.take_on(starts, sys::rd_kafka_resume_partitions)
    }

    /// Takes on these partitions without reading them, until [`resume`](Self::resume) says from where.
    pub fn assign_paused(&mut self, partitions: &[Partition]) -> Result<(), Error> {
        // Never "the end": librdkafka repeats that look-up if a seek overtakes it, and jumps there later.
        let starts: Vec<_> =
            partitions.iter().map(|partition| (partition.clone(), GroupOffset::at(0))).collect();
        self.take_on(&starts, sys::rd_kafka_pause_partitions)
    }

    fn take_on(
        &mut self,
        starts: &[(Partition, GroupOffset)],
        pause_or_resume: unsafe extern "C" fn(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_topic_partition_list_t,
        ) -> Code,
    ) -> Result<(), Error> {
        starts.iter().for_each(|(partition, _)| self.reader.follow(partition));
        let list = List::with_offsets(starts.iter().map(|(partition, offset)| (partition, offset)));
        // SAFETY: the handles are valid.
        unsafe {
            pause_or_resume(self.client.raw(), List::new(starts.iter().map(|s| &s.0)).raw());
            if self.is_incremental() {
                Error::check_owned(sys::rd_kafka_incremental_assign(self.client.raw(), list.raw()))
            } else {
                Error::check(sys::rd_kafka_assign(self.client.raw(), list.raw()))
            }
        }
    }

    /// Lets these partitions go.
    pub fn unassign(&mut self, partitions: &[Partition]) -> Result<(), Error> {
        // SAFETY: the handles are valid.
        unsafe {
            if self.is_incremental() {
                let list = List::new(partitions);
                Error::check_owned(sys::rd_kafka_incremental_unassign(self.client.raw(), list.raw()))
            } else {
                Error::check(sys::rd_kafka_assign(self.client.raw(), ptr::null()))
            }
        }
    }

    fn is_incremental(&self) -> bool {
        // SAFETY: the handle is valid, and the answer is null or a static string.
        unsafe {
            let protocol = sys::rd_kafka_rebalance_protocol(self.client.raw());
            !protocol.is_null() && CStr::from_ptr(protocol) == c"COOPERATIVE"
        }
    }

    /// Stops fetching a partition, and throws away what was fetched.
    pub fn pause(&mut self, partition: &Partition) -> Result<(), Error> {
        // SAFETY: the handles are valid.
        Error::check(unsafe {
            sys::rd_kafka_pause_partitions(self.client.raw(), List::new([partition]).raw())
        })
    }

    /// Fetches a partition again, from `offset`. Nothing fetched before is delivered.
    pub fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        // Where it stands may be out of range, and one fetch from there would stop it for good.
        self.seek(partition, offset)?;
        // A resume that a rebalance's own pause overtakes is dropped without a word, so it is said twice.
        for _ in 0..2 {
            // SAFETY: the handles are valid.
            Error::check(unsafe {
                sys::rd_kafka_resume_partitions(self.client.raw(), List::new([partition]).raw())
            })?;
        }
        // Only a seek wakes the fetcher.
        self.seek(partition, offset)
    }

    /// A rebalance's own pause can overtake a seek too, which then fails.
    fn seek(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        self.seek_once(partition, offset).or_else(|_| self.seek_once(partition, offset))
    }

    fn seek_once(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        let list = List::with_offsets([(partition, offset)]);
        // SAFETY: the handles are valid. Only librdkafka's own thread has to answer.
        unsafe { Error::check_owned(sys::rd_kafka_seek_partitions(self.client.raw(), list.raw(), -1))? };
        list.entries().into_iter().try_for_each(|(_, result)| result.map(drop))
    }

    /// Starts a commit, which [`Event::Committed`] answers. Ownership is not checked.
    pub fn commit(&mut self, offsets: &[(Partition, GroupOffset)]) -> Result<(), Error> {
        let list = List::with_offsets(offsets.iter().map(|(partition, offset)| (partition, offset)));
        // SAFETY: the handles are valid.
        Error::check(unsafe {
            sys::rd_kafka_commit_queue(
                self.client.raw(),
                list.raw(),
                self.events.raw(),
                None,
                ptr::null_mut(),
            )
        })
    }

    /// Leaves the group, waiting at most `timeout`. Every earlier assign and revoke must be answered.
    pub fn close(mut self, timeout: Duration) {
        let start = Instant::now();
        // SAFETY: the handles are valid.
        let started = unsafe { sys::rd_kafka_consumer_close_queue(self.client.raw(), self.events.raw()) };
        // SAFETY: the error is ours.
        let mut result = unsafe { Error::check_owned(started) };
        // SAFETY: the handle is valid.
        let closed = |client: &Client| unsafe { sys::rd_kafka_consumer_closed(client.raw()) } != 0;
        while result.is_ok() && !closed(&self.client) && start.elapsed() < timeout {
            result = match self.poll_for(Duration::from_millis(2)) {
                Some(Event::Assign(_)) => self.assign(&[]),
                Some(Event::Revoke { partitions, .. }) => self.unassign(&partitions).or(Ok(())),
                _ => Ok(()),
            };
        }
        if let Err(error) = result {
            tracing::debug!("could not leave the group: {error}");
        }
    }
}
