//! The one set of rules for what fits a column, whatever the record's format: nothing may be lost or guessed.

mod digits;
mod fast;
mod interval;
mod literal;
mod number;
mod text;
mod time;
mod typed;

use std::fmt;

pub(crate) use self::text::write_text;
pub(crate) use self::typed::{Clock, Span, Time};
use crate::error::Excerpt;
use crate::slot::Slot;
use crate::source::Function;
use crate::{Error, Problem, TimeRules, Type, Values, Vector};

/// A value that is neither null nor taken apart any further.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar<'a> {
    Bool(bool),
    Int(i64),
    /// A number in JSON's notation. It stays text because a float would lose digits.
    Number(&'a [u8]),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Valid JSON text.
    Json(&'a [u8]),
    /// An instant, counted from 1970.
    Millis(i64),
    Date(jiff::civil::Date),
    UInt(u64),
    Float32(f32),
    Float64(f64),
    /// An integer in two's complement, the highest byte first, and how many of its digits follow the point.
    Decimal(&'a [u8], i32),
    Time(Time),
    Span(Span),
    Uuid(&'a [u8; 16]),
}

/// Appends a scalar, or a function of it. After an error the vector must be truncated.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn push(
    slot: &Slot,
    function: Option<Function>,
    scalar: Scalar<'_>,
    vector: &mut Vector,
) -> Result<(), Error> {
    let refused = move |problem| Error::refused(slot, scalar, problem);
    let part = match function {
        None => scalar,
        Some(function) => time::apply(function, scalar, slot.time).map_err(refused)?,
    };
    append(&slot.kind, slot.time, part, vector).map_err(refused)
}

#[inline(always)]
fn append(kind: &Type, rules: TimeRules, scalar: Scalar<'_>, vector: &mut Vector) -> Result<(), Problem> {
    match (kind, &mut vector.values) {
        (_, Values::Strings(strings)) => text::append(kind, rules, scalar, strings)?,
        (Type::Date, Values::Int32(values)) => values.push(time::date(scalar, rules)?),
        (&Type::Time { digits }, Values::Int64(values)) => values.push(time::of_day(scalar, digits, rules)?),
        (&Type::Timestamp { zoned, digits }, Values::Int64(values)) => {
            values.push(time::timestamp(scalar, zoned, digits, rules)?);
        }
        (&Type::Decimal { precision, scale }, Values::Decimal(values)) => {
            values.push(number::decimal(scalar, precision, scale)?);
        }
        (_, Values::Bool(bits)) => match scalar {
            Scalar::Bool(true) | Scalar::Text("true") => {}
            Scalar::Bool(false) | Scalar::Text("false") => bits.clear(vector.len),
            _ => return Err(Problem::WrongType),
        },
        (_, Values::Int8(values)) => values.push(number::integer(scalar)?),
        (_, Values::Int16(values)) => values.push(number::integer(scalar)?),
        (_, Values::Int32(values)) => values.push(number::integer(scalar)?),
        (_, Values::Int64(values)) => values.push(number::integer(scalar)?),
        (_, Values::Float32(values)) => values.push(number::float(scalar)?),
        (_, Values::Float64(values)) => values.push(number::float(scalar)?),
        (_, Values::Uuid(values)) => values.push(text::uuid(scalar)?),
        _ => return Err(Problem::WrongType),
    }
    vector.len += 1;
    Ok(())
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) | Self::Millis(value) => value.fmt(f),
            Self::Number(bytes) | Self::Bytes(bytes) | Self::Json(bytes) => Excerpt(bytes).fmt(f),
            Self::Text(text) => write!(f, "\"{}\"", Excerpt(text.as_bytes())),
            Self::Date(date) => date.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Span(span) => span.fmt(f),
            Self::Uuid(bytes) => uuid::Uuid::from_bytes_ref(bytes).fmt(f),
            Self::UInt(_) | Self::Float32(_) | Self::Float64(_) | Self::Decimal(..) => {
                Excerpt(number::spelling(*self, &mut number::Buffer::new()).unwrap_or(b"a huge number"))
                    .fmt(f)
            }
        }
    }
}
