//! Keys and values for those who read text.

use std::borrow::Cow;

#[cfg(feature = "schemas")]
pub(crate) use duly_rows::Formats;

use crate::{Failure, Output, Record};

/// Without the `schemas` feature, there are none.
#[cfg(not(feature = "schemas"))]
#[derive(Clone, Debug, Default)]
pub(crate) struct Formats {}

/// A key and a value as JSON if the consumer has schemas for them, and otherwise as they are.
#[derive(Clone, Debug)]
pub struct Readable<'a> {
    /// The key. One that does not decode stays as it is.
    pub key: Option<Cow<'a, [u8]>>,
    /// The value.
    pub value: Option<Cow<'a, [u8]>>,
    /// Whether the key and the value have been through their schemas.
    pub(crate) decoded: [bool; 2],
}

impl<'a> Readable<'a> {
    #[inline]
    pub(crate) fn raw(key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self { key: key.map(Cow::from), value: value.map(Cow::from), decoded: [false; 2] }
    }

    /// Whether a header names a schema that no longer applies.
    pub(crate) fn is_stale(&self, header: &[u8]) -> bool {
        matches!((header, self.decoded), (b"__key_schema_id", [true, _]) | (b"__value_schema_id", [_, true]))
    }
}

impl<T> Record<T> {
    /// Its key and value, decoded.
    #[inline]
    pub fn readable(&self) -> Result<Readable<'_>, Failure> {
        let readable = Readable::raw(self.key(), self.bytes());
        #[cfg(feature = "schemas")]
        if !self.formats().is_none() {
            return readable.decode(&Output::forwarded(self.raw()));
        }
        Ok(readable)
    }
}

impl Output {
    /// Its key and value, decoded.
    #[inline]
    pub fn readable(&self) -> Result<Readable<'_>, Failure> {
        let readable = Readable::raw(self.key(), self.value());
        #[cfg(feature = "schemas")]
        if !self.source().formats().is_none() {
            return readable.decode(self);
        }
        Ok(readable)
    }
}
