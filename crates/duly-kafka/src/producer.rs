//! An idempotent producer, with a thread of its own for delivery reports.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rdkafka_sys::rd_kafka_msg_status_t::RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
use rdkafka_sys::rd_kafka_vtype_t::*;
use rdkafka_sys::{self as sys, rd_kafka_vu_s__bindgen_ty_1 as Value};

use crate::client::{Client, Queue, RawEvent, c_string};
use crate::{Cluster, Error, ErrorKind, Header, Properties, RecordRef};

/// What became of a send.
#[derive(Clone, Debug)]
pub enum Delivery {
    /// The broker has the record.
    Written {
        /// Its partition.
        partition: i32,
        /// Its offset, unless the broker only said that it had the record already.
        offset: Option<i64>,
    },
    /// The broker does not have it.
    Failed(Error),
    /// The broker may or may not have it.
    Unknown(Error),
}

/// Receives deliveries, on the producer's thread.
pub trait Report: Send + Sync {
    /// The send that was given `token` has ended.
    fn report(&self, token: usize, delivery: Delivery);
}

/// Who hears of a record, with what token, and the record's bytes.
type Opaque = (Arc<dyn Report>, usize, usize);

const BUFFER_PROPERTY: &str = "queue.buffering.max.kbytes";
/// What librdkafka spends on a record, and on a header, beside its bytes.
const RECORD_OVERHEAD: usize = 256;
const HEADER_OVERHEAD: usize = 48;

/// The bytes that wait for their reports. librdkafka's own limit leaves out keys and headers, and
/// refuses for good a record that is larger than the limit.
struct Buffer {
    used: AtomicUsize,
    limit: usize,
}

impl Buffer {
    /// Any record fits an empty buffer.
    fn reserve(&self, bytes: usize) -> Result<(), Error> {
        let grow = |used| (used == 0 || used + bytes <= self.limit).then_some(used + bytes);
        let full = |_| Error::new(ErrorKind::QueueFull, "the producer's buffer is full");
        self.used.try_update(SeqCst, SeqCst, grow).map(drop).map_err(full)
    }

    fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, SeqCst);
    }
}

/// Sends records. Dropping it gives up on those that have not been delivered.
pub struct Producer {
    stop: Arc<AtomicBool>,
    queue: Arc<Queue>,
    buffer: Arc<Buffer>,
    pub(crate) client: Arc<Client>,
}

/// A topic to send to.
pub struct Topic {
    raw: NonNull<sys::rd_kafka_topic_t>,
    buffer: Arc<Buffer>,
    client: Arc<Client>,
}

// SAFETY: a topic handle may be used from any number of threads.
unsafe impl Send for Topic {}
// SAFETY: as above.
unsafe impl Sync for Topic {}

impl Producer {
    /// A producer that calls `on_room` whenever deliveries have freed some of its buffer.
    pub fn new(
        properties: &Properties,
        transactional_id: Option<&str>,
        on_room: impl Fn() + Send + 'static,
    ) -> Result<Self, Error> {
        let mut all = properties.for_producer()?;
        if let Some(id) = transactional_id {
            all.set("transactional.id", id);
        }
        let kbytes = all.get(BUFFER_PROPERTY).and_then(|kbytes| kbytes.trim().parse::<u32>().ok());
        let invalid = || Error::new(ErrorKind::Config, format!("{BUFFER_PROPERTY} must be a whole number"));
        let limit = (kbytes.ok_or_else(invalid)? as usize).saturating_mul(1024);
        let buffer = Arc::new(Buffer { used: AtomicUsize::new(0), limit });
        all.set(BUFFER_PROPERTY, i32::MAX.to_string());
        let client = Client::new(sys::rd_kafka_type_t::RD_KAFKA_PRODUCER, &all)?;
        // SAFETY: it returns a new reference to the main queue.
        let queue = Arc::new(unsafe { Queue::of(&client, sys::rd_kafka_queue_get_main) });
        let producer = Self {
            stop: Arc::default(),
            queue: queue.clone(),
            buffer: buffer.clone(),
            client: client.clone(),
        };
        let stop = producer.stop.clone();
        let serve = move || {
            while !stop.load(SeqCst) || pending(&client) > 0 {
                let Some(event) = queue.poll(Duration::from_secs(1)) else { continue };
                if event.kind() == sys::RD_KAFKA_EVENT_DR {
                    report(event, &buffer);
                    on_room();
                } else if !stop.load(SeqCst)
                    && let Some(error) = client.error_of(&event)
                {
                    // Whoever it concerns hears of it from a send or a commit.
                    tracing::debug!("the producer reports: {error}");
                }
            }
        };
        let spawned = std::thread::Builder::new().name("duly-producer".into()).spawn(serve);
        spawned.map(|_| producer).map_err(|error| Error::new(ErrorKind::Fatal, error.to_string()))
    }

    /// Look-ups over the same connections.
    pub fn cluster(&self) -> Cluster {
        Cluster(self.client.clone())
    }

    /// A handle to a topic. Whether it exists is not checked.
    pub fn topic(&self, name: &str) -> Result<Topic, Error> {
        let c_name = c_string("a topic's name", name)?;
        // SAFETY: the handle and the name are valid.
        let raw = unsafe { sys::rd_kafka_topic_new(self.client.raw(), c_name.as_ptr(), ptr::null_mut()) };
        let invalid = || Error::new(ErrorKind::Config, format!("{name:?} is not a topic's name"));
        let raw = NonNull::new(raw).ok_or_else(invalid)?;
        Ok(Topic { raw, buffer: self.buffer.clone(), client: self.client.clone() })
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        let all =
            sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT | sys::RD_KAFKA_PURGE_F_NON_BLOCKING;
        // SAFETY: the handles are valid. Purged records still get their reports.
        unsafe {
            sys::rd_kafka_purge(self.client.raw(), all);
            sys::rd_kafka_queue_yield(self.queue.raw());
        }
    }
}

impl Topic {
    /// Queues a copy of a record. Unless this fails, `report` hears of it exactly once, with `token`.
    pub fn send<'a>(
        &self,
        partition: Option<i32>,
        record: RecordRef<'_, impl IntoIterator<Item = Header<'a>>>,
        report: Arc<dyn Report>,
        token: usize,
    ) -> Result<(), Error> {
        let length = |field: Option<&[u8]>| field.map_or(0, <[u8]>::len);
        let (record_headers, mut bytes) =
            (Vec::from_iter(record.headers), length(record.key) + length(record.value) + RECORD_OVERHEAD);
        record_headers
            .iter()
            .for_each(|(name, value)| bytes += name.len() + length(*value) + HEADER_OVERHEAD);
        self.buffer.reserve(bytes)?;
        let opaque = Box::into_raw(Box::<Opaque>::new((report, token, bytes)));
        let headers = headers(record_headers);
        let arguments = [
            (RD_KAFKA_VTYPE_RKT, Value { rkt: self.raw.as_ptr() }),
            (RD_KAFKA_VTYPE_PARTITION, Value { i32_: partition.unwrap_or(-1) }),
            (RD_KAFKA_VTYPE_MSGFLAGS, Value { i: sys::RD_KAFKA_MSG_F_COPY }),
            (RD_KAFKA_VTYPE_KEY, memory(record.key)),
            (RD_KAFKA_VTYPE_VALUE, memory(record.value)),
            (RD_KAFKA_VTYPE_TIMESTAMP, Value { i64_: record.timestamp.unwrap_or(0) }),
            (RD_KAFKA_VTYPE_OPAQUE, Value { ptr: opaque.cast() }),
            (RD_KAFKA_VTYPE_HEADERS, Value { headers }),
        ]
        .map(|(vtype, u)| sys::rd_kafka_vu_t { vtype, u });
        // SAFETY: key and value are copied. On success librdkafka owns the headers, and hands the
        // opaque back in the report; on failure both are still ours.
        let error = unsafe {
            let sent = sys::rd_kafka_produceva(self.client.raw(), arguments.as_ptr(), arguments.len());
            let Err(error) = Error::check_owned(sent) else { return Ok(()) };
            drop(Box::from_raw(opaque));
            if !headers.is_null() {
                sys::rd_kafka_headers_destroy(headers);
            }
            error
        };
        self.buffer.release(bytes);
        Err(if error.kind() == ErrorKind::Fatal { self.client.fatal_error() } else { error })
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { sys::rd_kafka_topic_destroy(self.raw.as_ptr()) }
    }
}

fn pending(client: &Client) -> i32 {
    // SAFETY: the handle is valid.
    unsafe { sys::rd_kafka_outq_len(client.raw()) }
}

fn memory(bytes: Option<&[u8]>) -> Value {
    let ptr = bytes.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast::<c_void>();
    Value { mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 { ptr, size: bytes.map_or(0, <[u8]>::len) } }
}

/// A new list with copies of the headers, or null if there are none.
fn headers<'a>(headers: impl IntoIterator<Item = Header<'a>>) -> *mut sys::rd_kafka_headers_t {
    let mut list: *mut sys::rd_kafka_headers_t = ptr::null_mut();
    for (name, value) in headers {
        let (data, size) = value.map_or((ptr::null(), 0), |value| (value.as_ptr(), value.len() as isize));
        // SAFETY: both slices are valid for their lengths.
        unsafe {
            if list.is_null() {
                list = sys::rd_kafka_headers_new(8);
            }
            sys::rd_kafka_header_add(list, name.as_ptr().cast(), name.len() as isize, data.cast(), size);
        }
    }
    list
}

fn report(event: RawEvent, buffer: &Buffer) {
    let mut freed = 0;
    // SAFETY: the event owns its messages, and each comes once with the opaque that `send` made.
    unsafe {
        while let Some(message) = sys::rd_kafka_event_message_next(event.raw()).as_ref() {
            let (report, token, bytes) = *Box::from_raw(message._private.cast::<Opaque>());
            freed += bytes;
            let delivery = match Error::check(message.err) {
                Ok(()) => {
                    let offset = Some(message.offset).filter(|offset| *offset >= 0);
                    Delivery::Written { partition: message.partition, offset }
                }
                Err(error) if sys::rd_kafka_message_status(message) == RD_KAFKA_MSG_STATUS_NOT_PERSISTED => {
                    Delivery::Failed(error)
                }
                Err(error) => Delivery::Unknown(error),
            };
            report.report(token, delivery);
        }
    }
    buffer.release(freed);
}
