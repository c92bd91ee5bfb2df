//! Which format a key or value is in, and which schema it was written with.

mod client;
mod framing;
mod registry;

use std::borrow::Cow;
use std::sync::Arc;

pub use self::client::Access;
pub use self::framing::protobuf_payload;
use self::framing::{Framing, SCHEMA_HEADERS};
pub use self::registry::Registry;
use crate::binary::{Done, Value, Wire, json, skip};
use crate::schema::{Format, Node, Schema};
use crate::{Error, Problem, Record};

/// Where the schemas of keys and values come from. With none, they are JSON or plain bytes.
#[derive(Clone, Debug, Default)]
pub struct Formats {
    /// Resolves the ids in Confluent's framing.
    pub registry: Option<Registry>,
    /// The schema of values that have no id in a header. Avro must then have no prefix.
    pub value: Option<Arc<Schema>>,
    /// The same for keys.
    pub key: Option<Arc<Schema>>,
}

impl Formats {
    /// No registry and no schema.
    pub const NONE: &'static Self = &Self { registry: None, value: None, key: None };

    /// Whether there is no registry and no schema.
    pub fn is_none(&self) -> bool {
        self.registry.is_none() && self.value.is_none() && self.key.is_none()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Key,
    Value,
}

/// A key or value without its framing.
#[derive(Clone, Copy)]
pub(crate) struct Body<'a> {
    pub(crate) bytes: &'a [u8],
    /// The schema, and the type in it that `bytes` have.
    pub(crate) schema: Option<(&'a Schema, &'a Node)>,
    /// Set if only this field of a binary struct is meant.
    pub(crate) field: Option<&'static str>,
}

impl<'a> Body<'a> {
    pub(crate) fn plain(bytes: &'a [u8]) -> Self {
        Self { bytes, schema: None, field: None }
    }

    /// `bytes` are that part of the record.
    #[inline]
    pub(crate) fn of(record: &Record<'a>, part: Part, bytes: &'a [u8]) -> Result<Self, Error> {
        let Formats { registry, value, key } = record.formats;
        let local = if part == Part::Key { key } else { value }.as_deref();
        if registry.is_none() && local.is_none() {
            return Ok(Self::plain(framing::json_payload(bytes)));
        }
        let header = (record.header)(SCHEMA_HEADERS[part as usize]).flatten();
        let framing = match (header, local) {
            (Some(header), _) => Some(Framing::parse(header).ok_or(Problem::BadHeader)?),
            // Avro may start with any bytes, so a prefix cannot be told from the first fields.
            (None, Some(schema)) if schema.format == Format::Avro => None,
            (None, _) => Framing::parse(bytes),
        };
        let Some(mut framing) = framing else {
            return Ok(Self { schema: local.map(|schema| (schema, &schema.root)), ..Self::plain(bytes) });
        };
        let schema = match (registry, local) {
            (Some(registry), _) if header.is_some() || local.is_none() => registry.get(framing.id)?,
            (_, Some(schema)) => schema,
            (_, None) => return Ok(Self::plain(bytes)),
        };
        let root = framing.root(schema)?;
        let bytes = if header.is_some() { bytes } else { framing.rest };
        Ok(Self { bytes, schema: Some((schema, root)), field: None })
    }

    /// The schema, unless the bytes are JSON.
    #[inline]
    pub(crate) fn binary(&self) -> Option<(&'a Schema, &'a Node)> {
        self.schema.filter(|(schema, _)| schema.format != Format::Json)
    }
}

/// Evaluates `$read` with `$wire` at the `$node` that a binary `$body` means, and checks all of its bytes.
/// Gives the number of a Protobuf field that the schema lacks, if there is one.
macro_rules! walk {
    ($body:expr, $table:expr, |$wire:ident, $node:ident| $read:expr) => {{
        use $crate::binary::{Avro, Protobuf};
        match $body.binary() {
            Some((schema, root)) if schema.format == $crate::schema::Format::Avro => {
                $body.walk(Avro::new(schema, $body.bytes), root, |$wire, $node| $read)
            }
            Some((schema, root)) => {
                $body.walk(Protobuf::new(schema, $body.bytes, $table), root, |$wire, $node| $read)
            }
            None => Ok(None),
        }
    }};
}
pub(crate) use walk;

impl<'a> Body<'a> {
    #[inline]
    pub(crate) fn walk<W: Wire<'a>>(
        &self,
        mut wire: W,
        root: &'a Node,
        mut read: impl FnMut(&mut W, &'a Node) -> Done,
    ) -> Result<Option<u32>, Error> {
        match self.field {
            None => read(&mut wire, root)?,
            Some(name) => {
                let Value::Struct(of) = wire.read(root)? else { return Err(Problem::NoFields.into()) };
                wire.fields(of, |wire, index, node| match of.fields[index].name == name {
                    true => read(wire, node),
                    false => skip(wire, node),
                })?;
            }
        }
        wire.finish()
    }

    /// As JSON text, if it is binary.
    pub(crate) fn to_json(self) -> Result<Cow<'a, [u8]>, Error> {
        if self.binary().is_none() {
            return Ok(self.bytes.into());
        }
        let mut out = Vec::with_capacity(self.bytes.len() * 3);
        walk!(self, &mut Vec::new(), |wire, node| json::write(wire, node, &mut out))?;
        Ok(out.into())
    }
}
