//! Records in one allocation of our own.
//!
//! Copying a record out of librdkafka costs less than a tenth of reading it. In return no record
//! pins a fetch response or the client, and the memory held is known exactly.

use std::ops::Range;

use bytes::Bytes;

/// The length of a null key or value.
const NULL: u32 = u32::MAX;

/// A header's name, which need not be UTF-8, and its value.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// The parts of a record.
#[derive(Clone, Debug, Default)]
pub struct RecordRef<'a, H> {
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value. A tombstone has none.
    pub value: Option<&'a [u8]>,
    /// Milliseconds since 1970.
    pub timestamp: Option<i64>,
    /// Its headers, in order.
    pub headers: H,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    offset: i64,
    timestamp: i64,
    start: u32,
    key: u32,
    value: u32,
    headers: u32,
}

impl Entry {
    #[inline]
    fn key(&self) -> Option<Range<usize>> {
        (self.key != NULL).then(|| self.start as usize..self.start as usize + self.key as usize)
    }

    #[inline]
    fn value(&self) -> Option<Range<usize>> {
        let start = self.key().map_or(self.start as usize, |key| key.end);
        (self.value != NULL).then(|| start..start + self.value as usize)
    }

    #[inline]
    fn headers(&self) -> Range<usize> {
        let start = self.value().or(self.key()).map_or(self.start as usize, |before| before.end);
        start..start + self.headers as usize
    }
}

/// Some records of one partition, in offset order.
#[derive(Debug)]
pub struct Batch {
    entries: Vec<Entry>,
    data: Bytes,
    bytes: usize,
    leader_epoch: Option<i32>,
}

impl Batch {
    /// The number of records.
    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The leader epoch that all of its records share.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.leader_epoch
    }

    /// A record's offset.
    #[inline]
    pub fn offset(&self, index: usize) -> i64 {
        self.entries[index].offset
    }

    /// A record's timestamp.
    #[inline]
    pub fn timestamp(&self, index: usize) -> Option<i64> {
        Some(self.entries[index].timestamp).filter(|timestamp| *timestamp != -1)
    }

    /// A record's key.
    #[inline]
    pub fn key(&self, index: usize) -> Option<&[u8]> {
        self.entries[index].key().map(|range| &self.data[range])
    }

    /// A record's value.
    #[inline]
    pub fn value(&self, index: usize) -> Option<&[u8]> {
        self.entries[index].value().map(|range| &self.data[range])
    }

    /// A record's value, sharing the batch's memory.
    #[inline]
    pub fn shared_value(&self, index: usize) -> Option<Bytes> {
        self.entries[index].value().map(|range| self.data.slice(range))
    }

    /// A record's headers.
    #[inline]
    pub fn headers(&self, index: usize) -> Headers<'_> {
        Headers(&self.data[self.entries[index].headers()])
    }

    /// All parts of a record.
    #[inline]
    pub fn record(&self, index: usize) -> RecordRef<'_, Headers<'_>> {
        let (key, value) = (self.key(index), self.value(index));
        RecordRef { key, value, timestamp: self.timestamp(index), headers: self.headers(index) }
    }

    /// A copy with only these records.
    pub fn select(&self, indexes: &[usize]) -> Self {
        let size = |index: &usize| self.entries[*index].headers().end - self.entries[*index].start as usize;
        let mut builder = BatchBuilder::new(indexes.len(), indexes.iter().map(size).sum());
        indexes.iter().for_each(|index| builder.push(self.offset(*index), self.record(*index)));
        builder.finish(self.leader_epoch)
    }
}

/// Makes a [`Batch`] of less than 4 GiB.
#[derive(Debug, Default)]
pub struct BatchBuilder {
    entries: Vec<Entry>,
    data: Vec<u8>,
}

impl BatchBuilder {
    /// A builder with room for this many records, and bytes of keys and values.
    pub fn new(count: usize, bytes: usize) -> Self {
        Self { entries: Vec::with_capacity(count), data: Vec::with_capacity(bytes) }
    }

    /// Adds a record.
    #[inline]
    pub fn push<'a>(&mut self, offset: i64, record: RecordRef<'_, impl IntoIterator<Item = Header<'a>>>) {
        let start = self.data.len() as u32;
        let (key, value) = (self.append(record.key), self.append(record.value));
        let headers_start = self.data.len();
        for field in record.headers.into_iter().flat_map(|(name, value)| [Some(name), value]) {
            self.data.extend(field.map_or(NULL, |field| field.len() as u32).to_ne_bytes());
            self.append(field);
        }
        let (headers, timestamp) = ((self.data.len() - headers_start) as u32, record.timestamp.unwrap_or(-1));
        self.entries.push(Entry { offset, timestamp, start, key, value, headers });
    }

    #[inline]
    fn append(&mut self, field: Option<&[u8]>) -> u32 {
        self.data.extend_from_slice(field.unwrap_or_default());
        field.map_or(NULL, |field| field.len() as u32)
    }

    /// The batch.
    pub fn finish(mut self, leader_epoch: Option<i32>) -> Batch {
        self.data.shrink_to_fit();
        let bytes = self.data.capacity() + self.entries.capacity() * size_of::<Entry>();
        Batch { entries: self.entries, data: self.data.into(), bytes, leader_epoch }
    }
}

/// A record's headers, in order.
#[derive(Clone, Debug, Default)]
pub struct Headers<'a>(&'a [u8]);

impl<'a> Headers<'a> {
    fn field(&mut self) -> Option<Option<&'a [u8]>> {
        let (length, rest) = self.0.split_first_chunk()?;
        let length = Some(u32::from_ne_bytes(*length)).filter(|length| *length != NULL);
        let (field, rest) = rest.split_at(length.unwrap_or(0) as usize);
        self.0 = rest;
        Some(length.map(|_| field))
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        Some((self.field()??, self.field()?))
    }
}
