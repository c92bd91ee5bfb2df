//! Reading records in bulk.
//!
//! Every partition's queue is forwarded to one private queue. A batch read of the consumer's own
//! queue would swallow rebalance events, and errors there do not name their partition.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys, rd_kafka_message_t as Message};

use crate::client::{Client, Queue, Wake, set_property, slice};
use crate::error::text;
use crate::fetch_size::FetchSize;
use crate::{Batch, BatchBuilder, Error, Header, Partition, RecordRef};

const READ_RECORDS: usize = 512;
/// A batch ends once it is this large, so that a record that is kept pins little.
const BATCH_BYTES: usize = 256 << 10;

/// Something from one partition.
#[derive(Debug)]
pub enum Read {
    /// Records. Some may have been read before.
    Records(Batch),
    /// The partition has nothing more to read below this offset.
    End(i64),
    /// Fetching at this offset failed.
    Error(i64, Error),
}

pub(crate) struct Reader {
    queue: Queue,
    fetch_size: FetchSize,
    client: Arc<Client>,
}

impl Reader {
    pub(crate) fn new(client: &Arc<Client>, wake: Wake, fetch_size: FetchSize) -> Self {
        let queue = Queue::new(client).waking(wake);
        let reader = Self { queue, fetch_size, client: client.clone() };
        reader.limit_fetches(reader.fetch_size.size());
        reader
    }

    /// Needed before every assign, since a revoke undoes it.
    pub(crate) fn follow(&self, partition: &Partition) {
        // SAFETY: the handles are valid, and the reference to the partition's queue is released.
        unsafe {
            let topic = partition.c_topic();
            let queue =
                sys::rd_kafka_queue_get_partition(self.client.raw(), topic.as_ptr(), partition.number);
            if !queue.is_null() {
                sys::rd_kafka_queue_forward(queue, self.queue.raw());
                sys::rd_kafka_queue_destroy(queue);
            }
        }
    }

    /// Returns whether more may be queued.
    pub(crate) fn read(&mut self, mut each: impl FnMut(&str, i32, Read)) -> bool {
        let mut messages = [ptr::null_mut::<Message>(); READ_RECORDS];
        // SAFETY: the array has the stated size, and `&mut self` keeps batch reads from overlapping.
        let count = unsafe {
            sys::rd_kafka_consume_batch_queue(self.queue.raw(), 0, messages.as_mut_ptr(), READ_RECORDS)
        };
        let mut rest = &messages[..count.max(0) as usize];
        let (mut records, mut bytes) = (0, 0);
        while let Some(&first) = rest.first() {
            // SAFETY: the messages are valid until they are destroyed, which is their last use.
            unsafe {
                let (read, taken) = take(rest);
                if let Read::Records(batch) = &read {
                    (records, bytes) = (records + taken, bytes + batch.bytes());
                }
                if !(*first).rkt.is_null() {
                    let topic = CStr::from_ptr(sys::rd_kafka_topic_name((*first).rkt));
                    each(&topic.to_string_lossy(), (*first).partition, read);
                }
                rest[..taken].iter().for_each(|message| sys::rd_kafka_message_destroy(*message));
                rest = &rest[taken..];
            }
        }
        // SAFETY: the queue is valid.
        let queued = unsafe { sys::rd_kafka_queue_length(self.queue.raw()) };
        if let Some(size) = self.fetch_size.observe(&self.client.hooks.wire, records, bytes, queued) {
            self.limit_fetches(size);
        }
        queued > 0
    }

    fn limit_fetches(&self, size: usize) {
        // SAFETY: librdkafka has no call for this. It reads this one aligned integer anew for each
        // fetch request (rdkafka_fetcher.c), where the old and the new value are both valid, and
        // nothing else writes to the configuration of a running instance.
        let result = unsafe {
            set_property(
                sys::rd_kafka_conf(self.client.raw()).cast_mut(),
                "fetch.max.bytes",
                &size.to_string(),
            )
        };
        if let Err(error) = result {
            tracing::debug!("the fetch size stays as it is: {error}");
        }
    }
}

/// Converts the first message, or as many as belong in one batch with it. Returns how many.
///
/// # Safety
///
/// There is at least one message, and all are valid.
unsafe fn take(messages: &[*mut Message]) -> (Read, usize) {
    // SAFETY: the caller vouches for the messages.
    unsafe {
        let first = *messages[0];
        match first.err {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => {}
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => return (Read::End(first.offset), 1),
            code => {
                let error = Error::with_text(code, text(sys::rd_kafka_message_errstr(messages[0])));
                return (Read::Error(first.offset, error), 1);
            }
        }
        let epoch = sys::rd_kafka_message_leader_epoch(messages[0]);
        let (mut count, mut bytes, mut last) = (0, 0, -1);
        for &raw in messages {
            let message = &*raw;
            let same = (message.err, message.rkt, message.partition)
                == (first.err, first.rkt, first.partition)
                && sys::rd_kafka_message_leader_epoch(raw) == epoch;
            if count > 0 && (!same || message.offset <= last || bytes >= BATCH_BYTES) {
                break;
            }
            prefetch(message);
            (count, bytes, last) = (count + 1, bytes + message.key_len + message.len, message.offset);
        }
        let mut batch = BatchBuilder::new(count, bytes);
        for &raw in &messages[..count] {
            let message = &*raw;
            let record = RecordRef {
                key: field(message.key, message.key_len),
                value: field(message.payload, message.len),
                timestamp: Some(sys::rd_kafka_message_timestamp(raw, ptr::null_mut())),
                headers: headers(raw, epoch >= 0),
            };
            batch.push(message.offset, record);
        }
        (Read::Records(batch.finish(Some(epoch).filter(|epoch| *epoch >= 0))), count)
    }
}

/// Another core has just written the value, so asking for its start early saves a wait per record.
#[inline]
fn prefetch(message: &Message) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..message.len.min(512) + 64).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch reads nothing, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(message.payload.cast::<i8>().wrapping_add(at)) };
    }
    let _ = message;
}

/// # Safety
///
/// `pointer` is null, or points to `length` bytes that outlive `'a`.
unsafe fn field<'a>(pointer: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!pointer.is_null()).then(|| unsafe { slice(pointer.cast(), length) })
}

/// librdkafka gives names as C strings, so one ends at its first NUL.
///
/// # Safety
///
/// `message` is valid for `'a`. `is_v2` is true only if it has a leader epoch, which older record
/// formats lack.
unsafe fn headers<'a>(message: *mut Message, is_v2: bool) -> impl Iterator<Item = Header<'a>> {
    let mut headers = ptr::null_mut();
    // SAFETY: the caller vouches for the message, which owns its headers. A value that is not empty
    // points into the one buffer of its batch, where format 2 puts the count of headers right after it.
    let count = unsafe {
        let (value, length) = ((*message).payload.cast::<u8>(), (*message).len);
        // librdkafka allocates three times to find that there are none, a tenth of a record's cost.
        if !(is_v2 && length > 0 && *value.add(length) == 0) {
            sys::rd_kafka_message_headers(message, &mut headers);
        }
        if headers.is_null() { 0 } else { sys::rd_kafka_header_cnt(headers) }
    };
    (0..count).map(move |index| {
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the index is in range, so all three are set.
        unsafe {
            sys::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size);
            (CStr::from_ptr(name).to_bytes(), field(value, size))
        }
    })
}
