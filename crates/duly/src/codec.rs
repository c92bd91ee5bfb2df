//! Values from bytes and back.

use std::ops::{Deref, DerefMut};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Classify, Failure, Record};

/// A type that a record's value can be read as.
pub trait Decode: Sized + Send + 'static {
    /// Guarding against a panic costs as much as the cheapest decoders do.
    #[doc(hidden)]
    const MAY_PANIC: bool = true;

    /// Reads the value. An error is a permanent failure, unless it is unavailable or fatal.
    fn decode(record: &Record) -> Result<Self, Failure>;
}

/// A type that can be written as a key or a value.
pub trait Encode {
    /// The bytes, or `None` for null.
    fn encode(self) -> Result<Option<Bytes>, Failure>;
}

/// A value that is JSON in Kafka, with or without a registry's framing. It derefs to `T`.
///
/// What `T` reads of it may be nested 127 levels deep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

pub(crate) fn present<T>(value: Option<T>) -> Result<T, Failure> {
    value.ok_or_else(|| {
        Failure::permanent("the value is null (a tombstone); take a Record<Option<_>> to allow it")
    })
}

fn text(bytes: &[u8]) -> Result<&str, Failure> {
    str::from_utf8(bytes).map_err(|error| format!("the value is not UTF-8: {error}").into())
}

/// `expected` ends the sentence "the value is not …".
pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8], expected: &str) -> Result<T, Failure> {
    serde_json::from_str(text(json)?.trim_start_matches('\u{feff}')).map_err(|error| {
        match error.to_string() {
            cause if cause.starts_with("recursion limit") => {
                "the value is nested over the limit of 127 levels".into()
            }
            cause => format!("the value is not {expected}: {cause}").into(),
        }
    })
}

impl Decode for () {
    const MAY_PANIC: bool = false;

    #[inline]
    fn decode(_: &Record) -> Result<Self, Failure> {
        Ok(())
    }
}

impl Decode for Bytes {
    const MAY_PANIC: bool = false;

    #[inline]
    fn decode(record: &Record) -> Result<Self, Failure> {
        present(record.shared_bytes())
    }
}

impl Decode for Vec<u8> {
    fn decode(record: &Record) -> Result<Self, Failure> {
        present(record.bytes()).map(Self::from)
    }
}

impl Decode for String {
    fn decode(record: &Record) -> Result<Self, Failure> {
        text(present(record.bytes())?).map(Self::from)
    }
}

impl<T: DeserializeOwned + Send + 'static> Decode for Json<T> {
    fn decode(record: &Record) -> Result<Self, Failure> {
        // JSON never starts like a registry's framing.
        let json = match present(record.bytes())? {
            [0, _, _, _, _, json @ ..] => json,
            [1, rest @ ..] if rest.len() > 16 => &rest[16..],
            json => json,
        };
        from_json(json, "the expected JSON").map(Self)
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(record: &Record) -> Result<Self, Failure> {
        record.bytes().map(|_| T::decode(record)).transpose()
    }
}

macro_rules! encode_bytes {
    ($($type:ty => $convert:expr),*) => {$(
        impl Encode for $type {
            fn encode(self) -> Result<Option<Bytes>, Failure> {
                Ok(Some($convert(self)))
            }
        }
    )*};
}

encode_bytes! {
    Bytes => Bytes::from,
    Vec<u8> => Bytes::from,
    String => Bytes::from,
    &Bytes => Bytes::clone,
    &[u8] => Bytes::copy_from_slice,
    &str => |text: &str| Bytes::copy_from_slice(text.as_bytes()),
    &String => |text: &String| Bytes::copy_from_slice(text.as_bytes())
}

/// Null.
impl Encode for () {
    fn encode(self) -> Result<Option<Bytes>, Failure> {
        Ok(None)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(self) -> Result<Option<Bytes>, Failure> {
        self.map_or(Ok(None), T::encode)
    }
}

impl<T: Serialize> Encode for Json<T> {
    fn encode(self) -> Result<Option<Bytes>, Failure> {
        serde_json::to_vec(&self.0).permanent()?.encode()
    }
}

impl<T> Deref for Json<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Json<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
