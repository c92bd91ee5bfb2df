//! Columns that are stored as byte strings, and UUIDs.

use std::io::Write;

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{Scalar, interval, literal, number, time};
use crate::vector::push_offset;
use crate::{Problem, Strings, TimeRules, Type};

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
static BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, ANY_PADDING);
static BASE64_URL: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, ANY_PADDING);

#[inline(always)]
pub(super) fn append(
    kind: &Type,
    rules: TimeRules,
    scalar: Scalar<'_>,
    strings: &mut Strings,
) -> Result<(), Problem> {
    let Strings { offsets, data } = strings;
    let start = data.len();
    match (kind, scalar) {
        (Type::Text { .. }, Scalar::Text(text)) => data.extend_from_slice(text.as_bytes()),
        (Type::Numeric { bounds }, _) => number::numeric(scalar, *bounds, data)?,
        (Type::Bytes, Scalar::Bytes(bytes)) | (Type::Json, Scalar::Json(bytes)) => {
            data.extend_from_slice(bytes)
        }
        (Type::Bytes, Scalar::Uuid(bytes)) => data.extend_from_slice(bytes),
        (Type::Bytes, Scalar::Text(text)) => {
            let engine = if text.contains(['-', '_']) { &BASE64_URL } else { &BASE64 };
            engine.decode_vec(text, data).map_err(|_| Problem::NotBase64)?;
        }
        (Type::Bytes | Type::Json, _) => return Err(Problem::WrongType),
        (&Type::ZonedTime { digits }, _) => time::write_zoned(scalar, digits, rules, data)?,
        (&Type::Interval(grain), _) => interval::write(scalar, grain, rules, data)?,
        _ => write_text(scalar, data)?,
    }
    let text = &data[start..];
    match *kind {
        Type::Text { max_chars: Some(max) } if exceeds(text, max as usize) => Err(Problem::TooLong),
        Type::ShortText { max_bytes } if text.len() > max_bytes.into() => Err(Problem::TooLong),
        Type::Literal(ref parts) if !literal::is_exact(parts, text) => Err(Problem::BadPart),
        _ => push_offset(offsets, data.len()),
    }
}

pub(crate) fn write_text(scalar: Scalar<'_>, out: &mut Vec<u8>) -> Result<(), Problem> {
    match scalar {
        Scalar::Text(text) => out.extend_from_slice(text.as_bytes()),
        Scalar::Number(text) | Scalar::Json(text) => out.extend_from_slice(text),
        Scalar::Bytes(bytes) => {
            out.extend_from_slice(str::from_utf8(bytes).map_err(|_| Problem::NotUtf8)?.as_bytes());
        }
        Scalar::Millis(millis) => {
            let instant = jiff::Timestamp::from_millisecond(millis).map_err(|_| Problem::OutOfRange)?;
            write!(out, "{instant:.3}").map_err(|_| Problem::TooLarge)?;
        }
        Scalar::Int(_) | Scalar::UInt(_) | Scalar::Float32(_) | Scalar::Float64(_) | Scalar::Decimal(..) => {
            out.extend_from_slice(number::spelling(scalar, &mut number::Buffer::new())?);
        }
        Scalar::Bool(_) | Scalar::Date(_) | Scalar::Time(_) | Scalar::Span(_) | Scalar::Uuid(_) => {
            write!(out, "{scalar}").map_err(|_| Problem::TooLarge)?;
        }
    }
    Ok(())
}

fn exceeds(utf8: &[u8], max_chars: usize) -> bool {
    let starts_char = |byte: &&u8| **byte & 0b1100_0000 != 0b1000_0000;
    utf8.len() > max_chars && utf8.iter().filter(starts_char).count() > max_chars
}

pub(super) fn uuid(scalar: Scalar<'_>) -> Result<[u8; 16], Problem> {
    match scalar {
        Scalar::Text(text) => {
            uuid::Uuid::try_parse(text).map(uuid::Uuid::into_bytes).map_err(|_| Problem::NotUuid)
        }
        Scalar::Uuid(bytes) => Ok(*bytes),
        Scalar::Bytes(bytes) => bytes.try_into().map_err(|_| Problem::NotUuid),
        _ => Err(Problem::WrongType),
    }
}
