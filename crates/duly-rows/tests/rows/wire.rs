//! Binary values, put together from the formats' specifications.

use duly_rows::{Decoder, Formats, Problem, Record, Schema, Settings, Type};
use serde_json::{Value, json};

use crate::support::{decoder, row_of};

pub(crate) fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

/// Avro's `int` and `long`.
pub(crate) fn long(value: i64) -> Vec<u8> {
    varint((value << 1 ^ value >> 63) as u64)
}

/// Avro's `bytes` and `string`.
pub(crate) fn string(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

/// A Protobuf field that is a varint.
pub(crate) fn number(field: u64, value: i64) -> Vec<u8> {
    [varint(field << 3), varint(value as u64)].concat()
}

/// A Protobuf field that has a length.
pub(crate) fn sized(field: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.as_ref().len() as u64), bytes.as_ref()].concat()
}

pub(crate) fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, kind)| json!({ "name": name, "type": kind })).collect();
    json!({ "type": "record", "name": name, "fields": fields })
}

/// A topic whose values have one schema.
pub(crate) struct Topic(pub(crate) Formats);

impl Topic {
    pub(crate) fn avro(schema: &Value) -> Self {
        Self::of(Schema::avro(&schema.to_string()).unwrap())
    }

    pub(crate) fn protobuf(text: &str) -> Self {
        Self::of(Schema::protobuf(&format!("syntax = 'proto3'; {text}"), None).unwrap())
    }

    pub(crate) fn of(schema: Schema) -> Self {
        Self(Formats { value: Some(schema.into()), ..Formats::default() })
    }

    pub(crate) fn record<'a>(&'a self, value: &'a [u8]) -> Record<'a> {
        Record { formats: &self.0, ..Record::new(value) }
    }

    pub(crate) fn row(&self, decoder: &mut Decoder, value: &[u8]) -> Result<Value, Problem> {
        row_of(decoder, &self.record(value)).map_err(|error| error.problem())
    }

    /// What a column `a` makes of the value.
    pub(crate) fn cell(&self, kind: Type, value: &[u8]) -> Result<Value, Problem> {
        self.row(&mut decoder(&[("a", kind)], json!({})), value).map(|row| row[0].clone())
    }

    pub(crate) fn json(&self, value: &[u8]) -> Result<String, Problem> {
        let json = self.record(value).value_json().map_err(|error| error.problem())?;
        Ok(String::from_utf8(json.unwrap().into()).unwrap())
    }

    /// Each of the schema's columns, as its name and type.
    pub(crate) fn columns(&self) -> Vec<String> {
        let columns = self.record(b"").columns(&Settings::default()).unwrap().unwrap();
        columns.iter().map(|column| format!("{} {}", column.name, column.kind)).collect()
    }

    /// Checks that the value fills its schema's columns, and that its JSON fills them in the same way.
    #[track_caller]
    pub(crate) fn assert_json(&self, value: &[u8], expected: &str) {
        assert_eq!(self.json(value).as_deref(), Ok(expected));
        let columns = self.record(value).columns(&Settings::default()).unwrap().unwrap();
        let [mut binary, mut text] = [(); 2].map(|()| Decoder::new(&columns, &Settings::default()).unwrap());
        binary.push(&self.record(value)).unwrap();
        text.push(&Record::new(expected.as_bytes())).unwrap();
        assert_eq!(binary.rows(), text.rows());
    }
}
