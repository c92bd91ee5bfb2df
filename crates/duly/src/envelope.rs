//! A record as one line of JSON, with nothing lost.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Message, Output, Readable, Record};

/// A record in the form that `--json` and workers use. Null stays `null`, and bytes that are not
/// UTF-8 are `{"base64":"…"}`.
#[derive(Debug, Serialize)]
pub struct Envelope<'a> {
    id: String,
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    key: Option<Text<'a>>,
    value: Option<Text<'a>>,
    headers: Vec<(Text<'a>, Option<Text<'a>>)>,
}

impl<'a> Envelope<'a> {
    /// The envelope of a record.
    pub fn of<T>(record: &'a Record<T>) -> Self {
        Self {
            id: record.id(),
            topic: record.topic(),
            partition: record.partition(),
            offset: record.offset(),
            timestamp: record.timestamp(),
            key: record.key().map(text),
            value: record.bytes().map(text),
            headers: record.headers().map(|(name, value)| (text(name), value.map(text))).collect(),
        }
    }

    /// The envelope of an output, with the coordinates of the record that it came from.
    pub fn of_output(output: &'a Output) -> Self {
        let source = Self::of(output.source());
        let Some(message) = output.message() else { return source };
        let parts = message.parts();
        Self {
            id: output.id(),
            timestamp: parts.timestamp.or(source.timestamp),
            key: parts.key.map(text),
            value: parts.value.map(text),
            headers: output.headers().map(|(name, value)| (text(name), value.map(text))).collect(),
            ..source
        }
    }

    /// The same envelope with this key and value, and without the headers that named their schemas.
    pub fn with(mut self, readable: Readable<'a>) -> Self {
        self.headers.retain(|(name, _)| !readable.is_stale(&name.0));
        Self { key: readable.key.map(Text), value: readable.value.map(Text), ..self }
    }
}

#[derive(Debug)]
struct Text<'a>(Cow<'a, [u8]>);

fn text(bytes: &[u8]) -> Text<'_> {
    Text(bytes.into())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Binary<'a> {
    #[serde(borrow)]
    base64: Cow<'a, str>,
}

/// Writes bytes as an envelope does.
pub(crate) fn serialize_bytes<S: Serializer>(
    bytes: &Option<Bytes>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    bytes.as_deref().map(text).serialize(serializer)
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => Binary { base64: BASE64_STANDARD.encode(&self.0).into() }.serialize(serializer),
        }
    }
}

/// An envelope as input. Every field is optional, and an unknown one is refused: it would be lost.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an envelope such as {\"key\":\"k\",\"value\":\"v\"}")]
struct Input {
    key: Option<Field>,
    value: Option<Field>,
    headers: Option<Vec<(Field, Option<Field>)>>,
    timestamp: Option<i64>,
    // These tell where a record was, and no more.
    #[serde(rename = "id")]
    _id: Option<String>,
    #[serde(rename = "topic")]
    _topic: Option<String>,
    #[serde(rename = "partition")]
    _partition: Option<i32>,
    #[serde(rename = "offset")]
    _offset: Option<i64>,
    #[serde(rename = "attempt")]
    _attempt: Option<u32>,
    #[serde(rename = "ticket")]
    _ticket: Option<u64>,
}

/// A string is its text, `{"base64":…}` its bytes, and any other JSON is that JSON.
struct Field(Bytes);

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let json = raw.get();
        Ok(Self(if json.starts_with('"') {
            serde_json::from_str::<String>(json).map_err(Error::custom)?.into()
        } else if let (true, Ok(Binary { base64 })) = (json.starts_with('{'), serde_json::from_str(json)) {
            BASE64_STANDARD
                .decode(&*base64)
                .map_err(|error| Error::custom(format!("bad base64: {error}")))?
                .into()
        } else {
            String::from(Box::<str>::from(raw)).into()
        }))
    }
}

/// Reads an envelope, from `serde_json` only.
impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let input = Input::deserialize(deserializer)?;
        let bytes = |field: Option<Field>| field.map(|field| field.0);
        let headers =
            input.headers.into_iter().flatten().map(|(name, value)| (name.0, bytes(value))).collect();
        Ok(Self { key: bytes(input.key), value: bytes(input.value), headers, timestamp: input.timestamp })
    }
}
