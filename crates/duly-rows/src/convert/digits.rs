//! Exact arithmetic on a number as it was written.

use std::iter::repeat_n;

use crate::Problem;

/// Bounds how much longer than its spelling a number can be when written out.
const MAX_EXPONENT: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) struct Digits<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Digits<'a> {
    /// Reads JSON's notation, which has no leading zeros: `"007"` is a code that a number would not keep.
    #[inline]
    pub(super) fn parse(text: &'a [u8]) -> Result<Self, Problem> {
        let unsigned = text.strip_prefix(b"-");
        let (whole, rest) = split_digits(unsigned.unwrap_or(text))?;
        let (fraction, rest) = rest.strip_prefix(b".").map_or(Ok((&[][..], rest)), split_digits)?;
        let exponent = match rest {
            _ if whole.len() > 1 && whole[0] == b'0' => return Err(Problem::NotNumber),
            [] => 0,
            [b'e' | b'E', b'-', digits @ ..] => -exponent(digits)?,
            [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => exponent(digits)?,
            _ => return Err(Problem::NotNumber),
        };
        Ok(Self { negative: unsigned.is_some(), whole, fraction, exponent })
    }

    /// The number times ten to the power of `scale`, rounded down, and whether that is exact.
    pub(super) fn floor(self, scale: i64) -> Result<(i128, bool), Problem> {
        let shift = self.exponent + scale - self.fraction.len() as i64;
        let (magnitude, exact) = self.shifted(shift).ok_or(Problem::OutOfRange)?;
        Ok((if self.negative { -magnitude - i128::from(!exact) } else { magnitude }, exact))
    }

    fn shifted(self, shift: i64) -> Option<(i128, bool)> {
        let kept = (self.len() as i64 + shift.min(0)).max(0) as usize;
        let push = |value: i128, digit: u8| value.checked_mul(10)?.checked_add((digit - b'0').into());
        let mut value = self.digits().take(kept).try_fold(0, push)?;
        if value != 0 && shift > 0 {
            value = value.checked_mul(10_i128.checked_pow(shift.try_into().ok()?)?)?;
        }
        Some((value, self.digits().skip(kept).all(|digit| digit == b'0')))
    }

    pub(super) fn is_zero(self) -> bool {
        self.digits().all(|digit| digit == b'0')
    }

    /// The digits of a whole number that is written out in full.
    pub(super) fn as_whole(self) -> Option<&'a [u8]> {
        (self.exponent == 0 && self.fraction.iter().all(|&digit| digit == b'0')).then_some(self.whole)
    }

    /// Checks that the number is one of a `numeric(precision, scale)`.
    pub(super) fn check_bounds(self, precision: i64, scale: i64) -> Result<(), Problem> {
        let Some(leading) = self.digits().position(|digit| digit != b'0') else { return Ok(()) };
        let trailing = self.digits().rev().take_while(|&digit| digit == b'0').count();
        if (self.len() - trailing) as i64 - self.point() > scale {
            Err(Problem::Inexact)
        } else if self.point() - leading as i64 > precision - scale {
            Err(Problem::OutOfRange)
        } else {
            Ok(())
        }
    }

    /// Writes the number with no exponent. Trailing zeros stay, since they say how precise it is.
    pub(super) fn write_plain(self, out: &mut Vec<u8>) -> Result<(), Problem> {
        if self.exponent.abs() > MAX_EXPONENT {
            return Err(Problem::OutOfRange);
        }
        if self.negative && !self.is_zero() {
            out.push(b'-');
        }
        let before = self.point().max(0) as usize;
        let start = out.len();
        out.extend(
            self.digits().chain(repeat_n(b'0', before)).take(before).skip_while(|&digit| digit == b'0'),
        );
        if out.len() == start {
            out.push(b'0');
        }
        if before < self.len() {
            out.push(b'.');
            out.extend(repeat_n(b'0', (-self.point()).max(0) as usize).chain(self.digits().skip(before)));
        }
        Ok(())
    }

    /// How many of the digits come before the point, once the exponent has moved it.
    fn point(self) -> i64 {
        self.whole.len() as i64 + self.exponent
    }

    fn len(self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    fn digits(self) -> impl DoubleEndedIterator<Item = u8> {
        self.whole.iter().chain(self.fraction).copied()
    }
}

#[inline]
fn split_digits(text: &[u8]) -> Result<(&[u8], &[u8]), Problem> {
    match text.iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err(Problem::NotNumber),
        count => Ok(text.split_at(count)),
    }
}

/// Stops growing far beyond any record's length, where the outcome no longer depends on it.
fn exponent(text: &[u8]) -> Result<i64, Problem> {
    match split_digits(text)? {
        (digits, []) => {
            Ok(digits.iter().fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(1 << 48)))
        }
        _ => Err(Problem::NotNumber),
    }
}
