//! JSON scalars that stand for something else: Kafka Connect's times, decimals and JSON in a string.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::split;
use crate::convert::{self, Scalar};
use crate::schema::Meaning;
use crate::slot::Slot;
use crate::source::Function;
use crate::{Error, Problem, Type, Vector, binary};

pub(super) fn push(
    slot: &Slot,
    function: Option<Function>,
    scalar: Scalar<'_>,
    vector: &mut Vector,
) -> Result<(), Error> {
    let (mut bytes, mut json) = (Vec::new(), Vec::new());
    let refused = |problem| Error::refused(slot, scalar, problem);
    let mut meant = interpret(slot.meaning, scalar, &mut bytes).map_err(refused)?;
    if slot.kind == Type::Json {
        binary::json::scalar(meant, &mut json).map_err(refused)?;
        meant = Scalar::Json(&json);
    }
    convert::push(slot, function, meant, vector)
}

fn interpret<'a>(
    meaning: Meaning,
    scalar: Scalar<'a>,
    bytes: &'a mut Vec<u8>,
) -> Result<Scalar<'a>, Problem> {
    let (base64, scale) = match (meaning, scalar) {
        (Meaning::Time(..) | Meaning::Span(_), Scalar::Number(text)) => {
            return meaning.apply(Scalar::Int(integer(text).ok_or(Problem::Inexact)?));
        }
        (Meaning::Decimal { scale, .. }, Scalar::Text(text)) => (text.as_bytes(), scale),
        (Meaning::Decimal { .. } | Meaning::Unscaled, Scalar::Json(object)) => {
            let Ok(([Some(scale), Some([b'"', value @ .., b'"'])], 0)) = split(object, ["scale", "value"])
            else {
                return Err(Problem::NotNumber);
            };
            (value, integer(scale).ok_or(Problem::NotNumber)?)
        }
        // "1234" is a number, and also the base64 of another.
        (Meaning::Unscaled, Scalar::Text(text))
            if text != "Infinity" && BASE64_STANDARD.decode(text).is_ok() =>
        {
            return Err(Problem::NoScale);
        }
        _ => return meaning.apply(scalar),
    };
    match BASE64_STANDARD.decode_vec(base64, bytes) {
        Ok(()) if !bytes.is_empty() => Ok(Scalar::Decimal(bytes, scale)),
        _ => Err(Problem::NotBase64),
    }
}

fn integer<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
