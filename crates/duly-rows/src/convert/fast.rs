//! Shortcuts for the commonest spellings. Each gives what the general code would, or `None` to leave it to that.

use jiff::civil::{Date, Time};

/// Every power of ten that a `u128` holds.
pub(super) const POWERS: [u128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// A number of up to 18 digits with no exponent: those digits as an integer, and how many follow the point.
#[inline(always)]
pub(super) fn number(text: &[u8]) -> Option<(i64, usize)> {
    let (sign, text) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    if text.len() > 18 || matches!(text, [] | [b'.', ..] | [.., b'.'] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut value, mut places) = (0, 0);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + i64::from(byte - b'0'),
            b'.' if places == 0 => places = text.len() - index - 1,
            _ => return None,
        }
    }
    Some((sign * value, places))
}

/// The number times ten to the power of `scale`, if no digit has to be dropped.
#[inline(always)]
pub(super) fn scaled(text: &[u8], scale: i64) -> Option<i128> {
    let (value, places) = number(text)?;
    let shift = usize::try_from(scale - places as i64).ok().filter(|&shift| shift <= 18)?;
    Some(i128::from(value) * i128::from(POWERS[shift] as i64))
}

/// `2026-01-31T09:00:00Z`, with or without a fraction.
#[inline]
pub(super) fn utc(text: &[u8]) -> Option<(Date, Time)> {
    let (head, rest) = text.strip_suffix(b"Z")?.split_first_chunk::<19>()?;
    if [head[4], head[7], head[10], head[13], head[16]] != *b"--T::" {
        return None;
    }
    let nanos = match rest {
        [] => 0,
        [b'.', fraction @ ..] if (1..=9).contains(&fraction.len()) => {
            digits(fraction)? * POWERS[9 - fraction.len()] as i32
        }
        _ => return None,
    };
    let pair = |at: usize| digits(&head[at..at + 2]).map(|value| value as i8);
    let date = Date::new(digits(&head[..4])? as i16, pair(5)?, pair(8)?).ok()?;
    Some((date, Time::new(pair(11)?, pair(14)?, pair(17)?, nanos).ok()?))
}

#[inline(always)]
fn digits(text: &[u8]) -> Option<i32> {
    text.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + i32::from(byte - b'0')))
}
