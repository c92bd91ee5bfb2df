//! The input: one record, borrowed from whoever read it.

use std::borrow::Cow;

use crate::debezium::{Embedded, Event};
use crate::format::{Body, Part};
use crate::{Column, Error, Formats, Settings};

/// Finds the last header with a name: `None` if there is none, `Some(None)` if its value is null.
pub type HeaderLookup<'a> = &'a dyn Fn(&str) -> Option<Option<&'a [u8]>>;

/// A Kafka record.
///
/// Whatever reads one whose schema has yet to be fetched blocks until the registry answers, for ten seconds
/// at most. On tokio's multi-threaded runtime, that holds up no other task.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The value, or `None` for a tombstone.
    pub value: Option<&'a [u8]>,
    /// The key.
    pub key: Option<&'a [u8]>,
    /// Called only for headers that a column is mapped to, or that may name a schema.
    pub header: HeaderLookup<'a>,
    /// The topic's name.
    pub topic: &'a str,
    /// The partition's number.
    pub partition: i32,
    /// The record's offset.
    pub offset: i64,
    /// Milliseconds since 1970.
    pub timestamp: Option<i64>,
    /// Where the schemas of its key and value are.
    pub formats: &'a Formats,
}

impl<'a> Record<'a> {
    /// A record with only a value, and no schemas.
    pub fn new(value: &'a [u8]) -> Self {
        Self {
            value: Some(value),
            key: None,
            header: &|_| None,
            topic: "",
            partition: 0,
            offset: 0,
            timestamp: None,
            formats: Formats::NONE,
        }
    }

    /// The value without its framing, and as JSON if it is Avro or Protobuf.
    pub fn value_json(&self) -> Result<Option<Cow<'a, [u8]>>, Error> {
        self.value.map(|bytes| Body::of(self, Part::Value, bytes)?.to_json()).transpose()
    }

    /// The key, as [`value_json`](Self::value_json) gives the value.
    pub fn key_json(&self) -> Result<Option<Cow<'a, [u8]>>, Error> {
        self.key.map(|bytes| Body::of(self, Part::Key, bytes)?.to_json()).transpose()
    }

    /// The JSON whose fields match columns: the value, or under `unwrap` the row inside it.
    pub fn row_json(&self, settings: &Settings) -> Result<Option<Cow<'a, [u8]>>, Error> {
        let (Some(bytes), Some(_)) = (self.value, settings.unwrap) else { return self.value_json() };
        let mut embedded = Embedded::default();
        let event = Event::read(embedded.unwrap(Body::of(self, Part::Value, bytes)?)?, &mut Vec::new())?;
        let row = event.and_then(|event| event.row).map(Body::to_json).transpose()?;
        Ok(row.map(|json| json.into_owned().into()))
    }

    /// The columns that the value's schema describes, or nothing if it has none: to create a table, or to add
    /// the columns that [`Decoder::new_unknown_fields`](crate::Decoder::new_unknown_fields) shows to be missing.
    ///
    /// All are nullable, since a later schema may drop any field. Under `unwrap` they are the row's, and
    /// [`OPERATION`](crate::OPERATION) unless `settings` map the operation to another column.
    pub fn columns(&self, settings: &Settings) -> Result<Option<Vec<Column>>, Error> {
        let Some(bytes) = self.value else { return Ok(None) };
        let (mut body, mut embedded) = (Body::of(self, Part::Value, bytes)?, Embedded::default());
        if settings.unwrap.is_some() {
            body = embedded.unwrap(body)?;
        }
        Ok(body.schema.and_then(|(schema, root)| schema.columns_of(root, settings)))
    }
}
