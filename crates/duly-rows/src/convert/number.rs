//! Integers, decimals and floats. A string that spells a number counts as that number.

use std::fmt::Display;
use std::ops::Div;
use std::str::FromStr;

use super::digits::Digits;
use super::{Scalar, fast, typed};
use crate::Problem;

/// Room for a number's spelling.
pub(super) struct Buffer(itoa::Buffer, zmij::Buffer, String);

impl Buffer {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(itoa::Buffer::new(), zmij::Buffer::new(), String::new())
    }
}

#[inline(always)]
pub(super) fn spelling<'a>(scalar: Scalar<'a>, buffer: &'a mut Buffer) -> Result<&'a [u8], Problem> {
    match scalar {
        Scalar::Number(text) => Ok(text),
        Scalar::Text(text) => Ok(text.as_bytes()),
        _ => spell(scalar, buffer).map(str::as_bytes),
    }
}

fn spell<'a>(scalar: Scalar<'_>, Buffer(integer, float, text): &'a mut Buffer) -> Result<&'a str, Problem> {
    let special = |value: f64| match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    };
    Ok(match scalar {
        Scalar::Int(value) | Scalar::Millis(value) => integer.format(value),
        Scalar::UInt(value) => integer.format(value),
        Scalar::Time(time) => integer.format(time.count()),
        Scalar::Float32(value) if value.is_finite() => float.format_finite(value),
        Scalar::Float64(value) if value.is_finite() => float.format_finite(value),
        Scalar::Float32(value) => special(value.into()),
        Scalar::Float64(value) => special(value),
        Scalar::Decimal(bytes, scale) => {
            *text = typed::spell_decimal(bytes, scale)?;
            text
        }
        _ => return Err(Problem::WrongType),
    })
}

/// A large whole float is not the number that its shortest spelling names.
#[inline(always)]
fn exact(scalar: Scalar<'_>) -> Scalar<'_> {
    let value = match scalar {
        Scalar::Float32(value) => value.into(),
        Scalar::Float64(value) => value,
        _ => return scalar,
    };
    let is_whole = (i64::MIN as f64..-(i64::MIN as f64)).contains(&value) && value as i64 as f64 == value;
    if is_whole { Scalar::Int(value as i64) } else { scalar }
}

#[inline(always)]
fn scaled(scalar: Scalar<'_>, scale: i64) -> Result<i128, Problem> {
    if let Scalar::Decimal(bytes, given) = scalar
        && let Some(value) = typed::unscaled(bytes).filter(|_| scale == i64::from(given))
    {
        return Ok(value);
    }
    let mut buffer = Buffer::new();
    let text = spelling(exact(scalar), &mut buffer)?;
    if let Some(value) = fast::scaled(text, scale) {
        return Ok(value);
    }
    match Digits::parse(text)?.floor(scale)? {
        (value, true) => Ok(value),
        (_, false) => Err(Problem::Inexact),
    }
}

#[inline(always)]
pub(super) fn integer<T: TryFrom<i128>>(scalar: Scalar<'_>) -> Result<T, Problem> {
    let value = match scalar {
        Scalar::Int(value) => value.into(),
        _ => scaled(scalar, 0)?,
    };
    value.try_into().map_err(|_| Problem::OutOfRange)
}

pub(super) fn decimal(scalar: Scalar<'_>, precision: u8, scale: i8) -> Result<i128, Problem> {
    let value = scaled(scalar, scale.into())?;
    if value.unsigned_abs() < fast::POWERS[usize::from(precision)] {
        Ok(value)
    } else {
        Err(Problem::OutOfRange)
    }
}

pub(super) fn numeric(
    scalar: Scalar<'_>,
    bounds: Option<(u16, i16)>,
    out: &mut Vec<u8>,
) -> Result<(), Problem> {
    let mut buffer = Buffer::new();
    let digits = Digits::parse(spelling(exact(scalar), &mut buffer)?)?;
    if let Some((precision, scale)) = bounds {
        digits.check_bounds(precision.into(), scale.into())?;
    }
    digits.write_plain(out)
}

pub(super) trait Float: Copy + Display + Div<Output = Self> + FromStr + Into<f64> {
    /// Below this, every whole number is exact.
    const DENSE: f64;

    fn narrow(value: f64) -> Self;
}

impl Float for f32 {
    const DENSE: f64 = (1_u64 << Self::MANTISSA_DIGITS) as f64;

    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const DENSE: f64 = (1_u64 << Self::MANTISSA_DIGITS) as f64;

    fn narrow(value: f64) -> Self {
        value
    }
}

#[inline(always)]
pub(super) fn float<T: Float>(scalar: Scalar<'_>) -> Result<T, Problem> {
    match scalar {
        Scalar::Float32(value) => Ok(T::narrow(value.into())),
        Scalar::Float64(value) if T::narrow(value).into() == value || value.is_nan() => Ok(T::narrow(value)),
        _ => nearest(exact(scalar)),
    }
}

/// Rounds to the nearest float, as even 0.1 requires. A whole number may be an id, so it has to survive.
fn nearest<T: Float>(scalar: Scalar<'_>) -> Result<T, Problem> {
    if let Scalar::Text(name @ ("NaN" | "Infinity" | "-Infinity")) = scalar {
        return name.parse().map_err(|_| Problem::NotNumber);
    }
    let mut buffer = Buffer::new();
    let text = spelling(scalar, &mut buffer)?;
    // Both operands are exact, so the division rounds correctly. Zero is left out for the sake of its sign.
    if let Some((value, places @ ..=10)) = fast::number(text)
        && (1.0..T::DENSE).contains(&(value as f64).abs())
    {
        return Ok(T::narrow(value as f64) / T::narrow(fast::POWERS[places] as i64 as f64));
    }
    let digits = Digits::parse(text)?;
    let value: T = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(Problem::NotNumber)?;
    let size = value.into().abs();
    if size.is_infinite() || (size == 0.0 && !digits.is_zero()) {
        return Err(Problem::OutOfRange);
    }
    if size >= T::DENSE
        && let Some(whole) = digits.as_whole()
    {
        // Producers print a large float either exactly or as its shortest digits padded with zeros.
        let spellings = [format!("{value:.0}"), value.to_string()];
        if !spellings.iter().any(|spelling| spelling.trim_start_matches('-').as_bytes() == whole) {
            return Err(Problem::Inexact);
        }
    }
    Ok(value)
}
