use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use duly_core::Kind;
use duly_kafka::{Headers, RecordRef};

use crate::again::{self, Pass};
use crate::chunk::{Chunk, Job};
use crate::{Decode, Failure};

/// A record from Kafka, with its value decoded as `T`. `Record<()>` decodes nothing.
///
/// It shares up to 256 KiB of memory with its neighbours, so copy what you keep for long.
#[derive(Clone)]
pub struct Record<T = ()> {
    chunk: Chunk,
    index: u32,
    attempt: u32,
    value: T,
}

impl Record {
    #[inline]
    pub(crate) fn new(chunk: Chunk, index: u32, attempt: u32) -> Self {
        Self { chunk, index, attempt, value: () }
    }

    /// Becomes another record of the same chunk, with no reference counted.
    pub(crate) fn move_to(&mut self, index: usize) {
        self.index = index as u32;
    }

    #[inline]
    pub(crate) fn of(job: Job) -> Self {
        Self::new(job.batch, job.index, job.attempt)
    }

    pub(crate) fn all(chunk: Chunk) -> impl Iterator<Item = Self> {
        (0..chunk.batch().count() as u32).map(move |index| Self::new(chunk.clone(), index, 1))
    }

    #[inline(always)]
    pub(crate) fn decoded<T: Decode>(self) -> Result<Record<T>, Failure> {
        // The same bytes would fail in the same way again.
        let bad = |failure: Failure| match failure.kind() {
            Kind::Transient => failure.with_kind(Kind::Permanent),
            _ => failure,
        };
        let value = match T::MAY_PANIC {
            true => catch_unwind(AssertUnwindSafe(|| T::decode(&self))).map_err(Failure::of_panic),
            false => Ok(T::decode(&self)),
        };
        let value = value.flatten().map_err(bad)?;
        Ok(Record { chunk: self.chunk, index: self.index, attempt: self.attempt, value })
    }
}

impl<T> Record<T> {
    /// The decoded value.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The decoded value, by value.
    pub fn into_value(self) -> T {
        self.value
    }

    /// The value as it is in Kafka. A tombstone has none.
    #[inline]
    pub fn bytes(&self) -> Option<&[u8]> {
        self.chunk.batch().value(self.index as usize)
    }

    /// Decodes the value as another type, for topics of different types.
    pub fn decode<U: Decode>(&self) -> Result<U, Failure> {
        self.raw().decoded().map(Record::into_value)
    }

    /// The key.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.chunk.batch().key(self.index as usize)
    }

    /// The headers in order, as names and values. A name need not be UTF-8, and may repeat.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> + Clone {
        self.chunk.batch().headers(self.index as usize).skip((self.chunk.pass() != Pass::First).into())
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers().filter(|(known, _)| *known == name.as_bytes()).last()?.1
    }

    /// Its W3C trace context, as `traceparent` and perhaps `tracestate` with their values. It is empty
    /// unless the record has a `traceparent` header of printable ASCII.
    pub fn trace(&self) -> impl Iterator<Item = (&'static str, &str)> + Clone {
        crate::trace::of(self.headers())
    }

    /// The timestamp, in milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        self.chunk.batch().timestamp(self.index as usize)
    }

    /// The topic.
    pub fn topic(&self) -> &str {
        self.first_place().map_or(&self.chunk.origin().partition.topic, |(topic, ..)| topic)
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.first_place().map_or(self.chunk.origin().partition.number, |(_, partition, _)| partition)
    }

    /// The offset.
    pub fn offset(&self) -> i64 {
        self.first_place().map_or(self.chunk.batch().offset(self.index as usize), |(.., offset)| offset)
    }

    /// Where it failed, if it is fed from a dead letter.
    #[inline]
    fn first_place(&self) -> Option<(&str, i32, i64)> {
        let redriven = self.chunk.pass() == Pass::Redrive;
        redriven.then(|| again::first_place(self.chunk.batch(), self.index as usize))?
    }

    /// Whether it is delivered again on purpose, by a redrive or a replay, and so is no duplicate.
    pub(crate) fn is_sent_again(&self) -> bool {
        self.chunk.pass() != Pass::First || self.carried_id().is_some()
    }

    /// Which try this is, from 1. Tries that a crash or a rebalance cut short are not counted.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// An opaque idempotency key. It is the same across redeliveries and redrives, and differs
    /// between a topic and one created later under the same name.
    pub fn id(&self) -> String {
        if let Some(id) = self.carried_id() {
            return id.into();
        }
        let (mut partition, mut offset) = (itoa::Buffer::new(), itoa::Buffer::new());
        let topic = self.chunk.origin().topic_id.as_deref().unwrap_or_else(|| self.topic());
        [topic, "-", partition.format(self.partition()), "-", offset.format(self.offset())].concat()
    }

    /// The id that a redriven record brings. To any other group it is a new record.
    pub(crate) fn carried_id(&self) -> Option<&str> {
        let id =
            self.header("duly.id").filter(|_| self.header("duly.group") == Some(self.group().as_bytes()))?;
        // It goes into HTTP headers and environment variables.
        str::from_utf8(id)
            .ok()
            .filter(|id| (1..=512).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_graphic()))
    }

    pub(crate) fn group(&self) -> &str {
        &self.chunk.origin().group
    }

    #[cfg(feature = "schemas")]
    #[inline]
    pub(crate) fn formats(&self) -> &crate::readable::Formats {
        &self.chunk.origin().formats
    }

    pub(crate) fn raw(&self) -> Record {
        Record::new(self.chunk.clone(), self.index, self.attempt)
    }

    #[inline]
    pub(crate) fn shared_bytes(&self) -> Option<Bytes> {
        self.chunk.batch().shared_value(self.index as usize)
    }

    #[inline]
    pub(crate) fn parts(&self) -> RecordRef<'_, Headers<'_>> {
        let mut parts = self.chunk.batch().record(self.index as usize);
        parts.headers.by_ref().take(self.chunk.pass() as usize).for_each(drop);
        parts
    }
}

/// `TOPIC:PARTITION:OFFSET`, where it was read: for a record fed from a dead letter, that letter's place.
impl<T> fmt::Display for Record<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.chunk.origin().partition, self.chunk.batch().offset(self.index as usize))
    }
}

impl<T: fmt::Debug> fmt::Debug for Record<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Record").field(&format_args!("{self}")).field(&self.value).finish()
    }
}
