use bytes::Bytes;
use duly_kafka::{Header, RecordRef};

use crate::{Encode, Failure};

/// A record to be written: by a [`Producer`](crate::Producer), or by a handler to its sink.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// The key, which picks the partition.
    pub key: Option<Bytes>,
    /// The value. Without one it is a tombstone.
    pub value: Option<Bytes>,
    /// Names and values, in order.
    pub headers: Vec<(Bytes, Option<Bytes>)>,
    /// Milliseconds since 1970. The default is the time of sending.
    pub timestamp: Option<i64>,
}

impl Message {
    /// A message with this key and value. `()` is null.
    pub fn new(key: impl Encode, value: impl Encode) -> Result<Self, Failure> {
        Ok(Self { key: key.encode()?, value: value.encode()?, ..Self::default() })
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<Bytes>, value: impl Into<Bytes>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    /// A message with copies of this key and these headers, and no timestamp.
    pub(crate) fn copied<'a>(
        key: Option<&[u8]>,
        value: Option<Bytes>,
        headers: impl Iterator<Item = Header<'a>>,
    ) -> Self {
        let copy = Bytes::copy_from_slice;
        let headers = headers.map(|(name, value)| (copy(name), value.map(copy))).collect();
        Self { key: key.map(copy), value, headers, timestamp: None }
    }

    pub(crate) fn parts(&self) -> RecordRef<'_, impl Iterator<Item = Header<'_>> + Clone> {
        let headers = self.headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
        RecordRef {
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            timestamp: self.timestamp,
            headers,
        }
    }

    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.headers[..]) + size(self.parts())
    }
}

/// At least the bytes that a record takes in a batch, uncompressed.
pub(crate) fn size<'a>(record: RecordRef<'_, impl Iterator<Item = Header<'a>>>) -> usize {
    let length = |field: Option<&[u8]>| field.map_or(0, <[u8]>::len) + 5;
    let headers: usize = record.headers.map(|(name, value)| length(Some(name)) + length(value)).sum();
    length(record.key) + length(record.value) + headers + 26
}

/// Whether a header is one of duly's own, which describe one hop and are not passed on.
pub(crate) fn is_own_header(name: &[u8]) -> bool {
    name.starts_with(b"duly.")
}
