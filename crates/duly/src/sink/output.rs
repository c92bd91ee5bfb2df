use duly_kafka::{Header, RecordRef};

use crate::chunk::Outputs;
use crate::message::is_own_header;
use crate::{Message, Record};

/// One thing for a sink to write: a record that is forwarded, or a message that a handler made of it.
#[derive(Clone, Debug)]
pub struct Output {
    source: Record,
    made: Option<(Outputs, usize)>,
}

impl Output {
    #[inline]
    pub(crate) fn forwarded(source: Record) -> Self {
        Self { source, made: None }
    }

    pub(crate) fn made(source: Record, outputs: Outputs) -> impl Iterator<Item = Self> {
        let count = outputs.len();
        let parts = std::iter::repeat_n((source, outputs), count).enumerate();
        parts.map(|(index, (source, outputs))| Self { source, made: Some((outputs, index)) })
    }

    /// The record that it came from.
    pub fn source(&self) -> &Record {
        &self.source
    }

    /// Its place among that record's outputs, from 0.
    pub fn index(&self) -> usize {
        self.made.as_ref().map_or(0, |(_, index)| *index)
    }

    /// Splits a write's outputs into those of each record.
    pub fn by_record(outputs: &[Self]) -> impl Iterator<Item = &[Self]> {
        outputs.chunk_by(|_, next| next.index() > 0)
    }

    /// How many of a write's outputs are of its first record.
    pub fn first_record_len(outputs: &[Self]) -> usize {
        Self::by_record(outputs).next().map_or(0, <[Self]>::len)
    }

    /// An idempotency key: the record's [`id`](Record::id), and after the first output its index.
    pub fn id(&self) -> String {
        match self.index() {
            0 => self.source.id(),
            index => format!("{}.{index}", self.source.id()),
        }
    }

    /// The key.
    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        self.message().map_or_else(|| self.source.key(), |message| message.key.as_deref())
    }

    /// The value. A tombstone has none.
    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.message().map_or_else(|| self.source.bytes(), |message| message.value.as_deref())
    }

    /// The timestamp in milliseconds since 1970, if the record or the message has one.
    pub fn timestamp(&self) -> Option<i64> {
        self.message().map_or_else(|| self.source.timestamp(), |message| message.timestamp)
    }

    /// The headers in order. A forwarded record's `duly.*` headers are left out, and a message with no
    /// `traceparent` gets its record's trace context.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> + Clone {
        let made = self.message().into_iter().flat_map(|message| message.parts().headers);
        let source = if self.made.is_none() { self.source.parts().headers } else { Default::default() };
        let untraced = self
            .message()
            .is_some_and(|message| message.headers.iter().all(|(name, _)| name != "traceparent"));
        let trace = untraced.then(|| self.source.trace()).into_iter().flatten();
        let trace = trace.map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        made.chain(trace).chain(source.filter(|(name, _)| !is_own_header(name)))
    }

    /// Its trace context, as [`Record::trace`] gives a record's.
    pub fn trace(&self) -> impl Iterator<Item = (&'static str, &str)> + Clone {
        crate::trace::of(self.headers())
    }

    /// No other message has one of duly's own headers.
    pub(crate) fn is_dead_letter(&self) -> bool {
        self.message().and_then(|message| message.headers.last()).is_some_and(|(name, _)| is_own_header(name))
    }

    #[inline]
    pub(crate) fn message(&self) -> Option<&Message> {
        self.made.as_ref().map(|(outputs, index)| &outputs[*index])
    }

    pub(crate) fn parts(&self) -> RecordRef<'_, impl Iterator<Item = Header<'_>>> {
        RecordRef {
            key: self.key(),
            value: self.value(),
            timestamp: self.timestamp(),
            headers: self.headers(),
        }
    }
}
