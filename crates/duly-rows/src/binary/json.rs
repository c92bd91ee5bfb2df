//! A value as JSON text, spelled so that it would fill the same columns in the same way.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Done, Value, Wire};
use crate::Problem;
use crate::convert::{self, Scalar};
use crate::schema::Node;

/// Names and labels come from the schema, so a small record can stand for any amount of text.
const MAX_BYTES: usize = 256 << 20;

pub(crate) fn write<'a>(wire: &mut impl Wire<'a>, node: &'a Node, out: &mut Vec<u8>) -> Done {
    let value = wire.read(node)?;
    write_rest(wire, value, out)
}

pub(super) fn write_rest<'a>(wire: &mut impl Wire<'a>, value: Value<'a>, out: &mut Vec<u8>) -> Done {
    let start = out.len() + 1;
    let comma = |out: &mut Vec<u8>| out.extend((out.len() > start).then_some(b','));
    match value {
        _ if start > MAX_BYTES => return Err(Problem::TooMany.into()),
        Value::Null => out.extend_from_slice(b"null"),
        Value::Scalar(value) => scalar(value, out)?,
        Value::Struct(of) => {
            out.push(b'{');
            wire.fields(of, |wire, index, node| {
                comma(out);
                string(&of.fields[index].name, out)?;
                out.push(b':');
                write(wire, node, out)
            })?;
            out.push(b'}');
        }
        Value::List(item) => {
            out.push(b'[');
            wire.items(item, |wire| {
                comma(out);
                write(wire, item, out)
            })?;
            out.push(b']');
        }
        Value::Map(key, value) => {
            out.push(b'{');
            wire.entries(key, |wire, key| {
                comma(out);
                if let Scalar::Text(key) = key { string(key, out) } else { quoted(key, out) }?;
                out.push(b':');
                write(wire, value, out)
            })?;
            out.push(b'}');
        }
    }
    Ok(())
}

pub(crate) fn scalar(scalar: Scalar<'_>, out: &mut Vec<u8>) -> Result<(), Problem> {
    match scalar {
        Scalar::Text(text) => string(text, out),
        Scalar::Bytes(bytes) => {
            write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes)).map_err(|_| Problem::TooLarge)
        }
        // In a string, a line break is escaped. So these are spaces, and would end the line of output.
        Scalar::Json(json) => {
            out.extend(json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
            Ok(())
        }
        Scalar::Float32(value) if !value.is_finite() => quoted(scalar, out),
        Scalar::Float64(value) if !value.is_finite() => quoted(scalar, out),
        Scalar::Date(_) | Scalar::Time(_) | Scalar::Span(_) | Scalar::Uuid(_) => quoted(scalar, out),
        _ => convert::write_text(scalar, out),
    }
}

/// For a scalar whose text needs no escapes.
fn quoted(scalar: Scalar<'_>, out: &mut Vec<u8>) -> Result<(), Problem> {
    out.push(b'"');
    convert::write_text(scalar, out)?;
    out.push(b'"');
    Ok(())
}

fn string(text: &str, out: &mut Vec<u8>) -> Result<(), Problem> {
    serde_json::to_writer(out, text).map_err(|_| Problem::TooLarge)
}
