//! Confluent's framing: byte 0 and an id, or byte 1 and a GUID, and then for Protobuf which message it is.
//! These bytes come before the payload, or are a header's value.

use std::fmt;

use crate::binary::Input;
use crate::schema::{Format, Node, Schema};
use crate::{Error, MAX_DEPTH, Problem};

/// The headers that may hold the framing of a key and of a value.
pub(super) const SCHEMA_HEADERS: [&str; 2] = ["__key_schema_id", "__value_schema_id"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Number(u32),
    Guid([u8; 16]),
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(bytes) => uuid::Uuid::from_bytes(*bytes).fmt(f),
        }
    }
}

pub(super) struct Framing<'a> {
    pub(super) id: Id,
    pub(super) rest: &'a [u8],
}

impl<'a> Framing<'a> {
    #[inline]
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (id, rest) = match bytes {
            [0, rest @ ..] => {
                rest.split_first_chunk().map(|(id, rest)| (Id::Number(u32::from_be_bytes(*id)), rest))?
            }
            [1, rest @ ..] => rest.split_first_chunk().map(|(id, rest)| (Id::Guid(*id), rest))?,
            _ => return None,
        };
        Some(Self { id, rest })
    }

    /// The type that the payload has in `schema`.
    #[inline]
    pub(super) fn root<'s>(&mut self, schema: &'s Schema) -> Result<&'s Node, Error> {
        if schema.format != Format::Protobuf {
            return Ok(&schema.root);
        }
        let mut path = [0; MAX_DEPTH];
        let message = self.indexes(&mut path).and_then(|path| schema.messages.get(path));
        message.ok_or_else(|| {
            Error::new(
                Problem::Malformed,
                format!("its framing names no single message of schema {}", self.id),
            )
        })
    }

    /// Reads the path to a message. No path means the first.
    #[inline]
    fn indexes<'p>(&mut self, path: &'p mut [i64; MAX_DEPTH]) -> Option<&'p [i64]> {
        let mut input = Input(self.rest);
        let count = input.zigzag().ok()? as usize;
        for index in path.get_mut(..count)? {
            *index = input.zigzag().ok()?;
        }
        self.rest = input.0;
        Some(&path[..count.max(1)])
    }
}

/// A Protobuf message without its framing, if it has any. No message starts with the byte 0 or 1.
pub fn protobuf_payload(bytes: &[u8]) -> &[u8] {
    let payload = |mut framing| Framing::indexes(&mut framing, &mut [0; MAX_DEPTH]).map(|_| framing.rest);
    Framing::parse(bytes).and_then(payload).unwrap_or(bytes)
}

/// A framed JSON object needs no registry to be read. Other bytes stay as they are.
#[inline]
pub(super) fn json_payload(bytes: &[u8]) -> &[u8] {
    let is_object = |rest: &&[u8]| rest.starts_with(b"{") && crate::json::check(rest).is_ok();
    Framing::parse(bytes).map(|framing| framing.rest).filter(is_object).unwrap_or(bytes)
}
