//! Debezium's change events: an envelope with `op`, and the row `before` and `after`.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::binary::{Entry, Value, Wire, skip_rest};
use crate::convert::Scalar;
use crate::error::Excerpt;
use crate::format::{Body, walk};
use crate::schema::Schema;
use crate::{Error, Problem, json};

/// Stands for a large value that an update did not change, and so did not log.
pub(crate) const PLACEHOLDER: &str = "__debezium_unavailable_value";
/// The version 3 UUID of those bytes.
const PLACEHOLDER_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
const MAX_SCHEMAS: usize = 64;

/// Whether `json` starts with the placeholder: as text, bytes, a map, or an array of any type that has one.
pub(crate) fn is_placeholder(json: &[u8]) -> bool {
    static SPELLINGS: LazyLock<[String; 8]> = LazyLock::new(|| {
        let (text, bytes) =
            (format!("{PLACEHOLDER:?}"), format!("{:?}", BASE64_STANDARD.encode(PLACEHOLDER)));
        let (map, numbers) =
            (format!("{{{text}:{text}}}"), format!("{:?}", PLACEHOLDER.as_bytes()).replace(' ', ""));
        let [texts, blobs, uuids] =
            [&text, &bytes, &format!("{PLACEHOLDER_UUID:?}")].map(|item| format!("[{item}]"));
        [format!("{map:?}"), text, bytes, map, numbers, texts, blobs, uuids]
    });
    SPELLINGS.iter().any(|spelling| {
        let (mut rest, mut in_string) = (json, false);
        spelling.bytes().all(|expected| {
            rest = if in_string { rest } else { rest.trim_ascii_start() };
            in_string ^= expected == b'"';
            rest.split_off_first() == Some(&expected)
        })
    })
}

/// The schemas that JSON records have brought with them, each with its text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Embedded(Vec<(Vec<u8>, std::sync::Arc<Schema>)>);

impl Embedded {
    /// Takes the payload out of `{"schema": …, "payload": …}`. Anything else stays as it is.
    pub(crate) fn unwrap<'a>(&'a mut self, body: Body<'a>) -> Result<Body<'a>, Error> {
        if body.schema.is_some() {
            return Ok(body);
        }
        let (index, payload) = match self.recognise(body.bytes) {
            Some(known) => known,
            None => match json::split(body.bytes, ["schema", "payload"]) {
                Ok(([Some(b"null"), Some(payload)], 0)) => return Ok(Body::plain(payload)),
                Ok(([Some(text @ [b'{', ..]), Some(payload)], 0)) => (self.learn(text)?, payload),
                _ => return Ok(body),
            },
        };
        let schema = &self.0[index].1;
        Ok(Body { schema: Some((schema, &schema.root)), ..Body::plain(payload) })
    }

    /// Most of a record is its schema, and comparing that costs a fraction of parsing it.
    fn recognise<'a>(&self, bytes: &'a [u8]) -> Option<(usize, &'a [u8])> {
        let rest = bytes.strip_prefix(br#"{"schema":"#)?.strip_suffix(b"}")?;
        let index = self.0.iter().position(|(text, _)| rest.starts_with(text))?;
        let payload = rest[self.0[index].0.len()..].strip_prefix(br#","payload":"#)?;
        Some((index, payload))
    }

    fn learn(&mut self, text: &[u8]) -> Result<usize, Error> {
        if let Some(index) = self.0.iter().position(|(known, _)| known == text) {
            return Ok(index);
        } else if self.0.len() == MAX_SCHEMAS {
            self.0.clear();
        }
        let schema = Schema::connect(text).map_err(|reason| Error::new(Problem::BadSchema, reason))?;
        self.0.push((text.into(), schema.into()));
        Ok(self.0.len() - 1)
    }
}

pub(crate) struct Event<'a> {
    pub(crate) envelope: Body<'a>,
    pub(crate) deletes: bool,
    /// Whether the row may hold placeholders.
    pub(crate) partial: bool,
    /// The row after the change, or before a delete if the source logged that.
    pub(crate) row: Option<Body<'a>>,
}

impl<'a> Event<'a> {
    /// Nothing for a null envelope, which is how some converters write a tombstone.
    pub(crate) fn read(envelope: Body<'a>, table: &mut Vec<Entry>) -> Result<Option<Self>, Error> {
        let (mut operation, mut rows) = (None, [None, None]);
        let names = ["before", "after"];
        if envelope.binary().is_some() {
            walk!(envelope, table, |wire, node| {
                let Value::Struct(of) = wire.read(node)? else { return Err(Problem::NotEvent.into()) };
                wire.fields(of, |wire, index, node| {
                    let (name, value) = (of.fields[index].name.as_str(), wire.read(node)?);
                    match (value, names.iter().position(|row| *row == name)) {
                        (Value::Scalar(Scalar::Text(text)), _) if name == "op" => {
                            operation = Some(text.as_bytes())
                        }
                        (Value::Struct(_), Some(row)) => {
                            rows[row] = Some(Body { field: Some(names[row]), ..envelope })
                        }
                        _ => {}
                    }
                    skip_rest(wire, value)
                })
            })?;
        } else if envelope.bytes.trim_ascii() == b"null" {
            return Ok(None);
        } else {
            let ([op, before, after], _) = json::split(envelope.bytes, ["op", names[0], names[1]])?;
            operation = op.and_then(|op| op.strip_prefix(b"\"")?.strip_suffix(b"\""));
            rows = [(before, names[0]), (after, names[1])].map(|(bytes, name)| {
                let schema =
                    envelope.schema.and_then(|(schema, root)| Some((schema, schema.field(root, name)?)));
                Some(Body { schema, ..Body::plain(bytes.filter(|bytes| *bytes != b"null")?) })
            });
        }
        let (deletes, row) = match (operation, rows) {
            (Some(b"c" | b"r" | b"u"), [_, after @ Some(_)]) => (false, after),
            (Some(b"d"), [before, _]) => (true, before),
            (None | Some(b"c" | b"r" | b"u"), _) => return Err(Problem::NotEvent.into()),
            (Some(other), _) => {
                return Err(Error::new(
                    Problem::Operation,
                    format!("op \"{}\": {}", Excerpt(other), Problem::Operation),
                ));
            }
        };
        Ok(Some(Self { envelope, deletes, partial: matches!(operation, Some(b"u" | b"d")), row }))
    }
}
