//! librdkafka's partition lists. One is built for each call, since a used list pins its partitions.

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use rdkafka_sys::{self as sys};

use crate::Error;
use crate::client::slice;
use crate::error::text;

/// A partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Partition {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's number.
    pub number: i32,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.topic, self.number)
    }
}

impl Partition {
    /// A name with a NUL becomes empty, which no broker accepts.
    pub(crate) fn c_topic(&self) -> CString {
        CString::new(&*self.topic).unwrap_or_default()
    }
}

/// A place in a partition, as a group stores it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupOffset {
    /// The next offset to read.
    pub next: i64,
    /// The leader epoch there.
    pub leader_epoch: Option<i32>,
    /// The text stored with it, which need not be UTF-8.
    pub metadata: Vec<u8>,
}

impl GroupOffset {
    /// An offset with nothing beside it.
    pub fn at(next: i64) -> Self {
        Self { next, ..Self::default() }
    }
}

pub(crate) struct List(*mut sys::rd_kafka_topic_partition_list_t);

impl List {
    pub(crate) fn new<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> Self {
        let unset = GroupOffset::at(sys::RD_KAFKA_OFFSET_INVALID.into());
        Self::with_offsets(partitions.into_iter().map(|partition| (partition, &unset)))
    }

    pub(crate) fn with_offsets<'a, 'b>(
        entries: impl IntoIterator<Item = (&'a Partition, &'b GroupOffset)>,
    ) -> Self {
        // SAFETY: the list copies the topic's name, and frees the metadata with the allocator used here.
        unsafe {
            let list = Self(sys::rd_kafka_topic_partition_list_new(8));
            for (partition, offset) in entries {
                let topic = partition.c_topic();
                let entry = sys::rd_kafka_topic_partition_list_add(list.0, topic.as_ptr(), partition.number);
                (*entry).offset = offset.next;
                if let Some(epoch) = offset.leader_epoch {
                    sys::rd_kafka_topic_partition_set_leader_epoch(entry, epoch);
                }
                if let size @ 1.. = offset.metadata.len() {
                    let copy = sys::rd_kafka_mem_malloc(std::ptr::null_mut(), size);
                    copy.cast::<u8>().copy_from_nonoverlapping(offset.metadata.as_ptr(), size);
                    ((*entry).metadata, (*entry).metadata_size) = (copy, size);
                }
            }
            list
        }
    }

    pub(crate) fn raw(&self) -> *mut sys::rd_kafka_topic_partition_list_t {
        self.0
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        // SAFETY: the list is valid.
        unsafe { entries(self.0) }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::rd_kafka_topic_partition_list_destroy(self.0) }
    }
}

pub(crate) type Entry = (Partition, Result<GroupOffset, Error>);

/// # Safety
///
/// `list` is null or valid.
pub(crate) unsafe fn entries(list: *const sys::rd_kafka_topic_partition_list_t) -> Vec<Entry> {
    // SAFETY: the caller vouches for the list, which owns all that its entries point to.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        let entry = |raw: &sys::rd_kafka_topic_partition_t| {
            let offset = GroupOffset {
                next: raw.offset,
                leader_epoch: Some(sys::rd_kafka_topic_partition_get_leader_epoch(raw)).filter(|e| *e >= 0),
                metadata: slice(raw.metadata.cast::<u8>(), raw.metadata_size).to_vec(),
            };
            let partition = Partition { topic: text(raw.topic).into(), number: raw.partition };
            (partition, Error::check(raw.err).map(|()| offset))
        };
        slice(list.elems, list.cnt as usize).iter().map(entry).collect()
    }
}
