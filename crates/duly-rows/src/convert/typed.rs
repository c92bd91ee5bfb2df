//! Scalars that only a schema can describe, and their text.

use std::fmt::{self, Write};

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use num_bigint::BigInt;

use crate::{EpochUnit, Problem};

const SECOND: i128 = 1_000_000_000;
/// Spelling a decimal takes time in the square of its length. This is about 2,400 digits.
const MAX_DECIMAL_BYTES: usize = 1000;

/// What a [`Time`] counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    /// 1970 in UTC.
    Instant,
    /// 1970 in no particular zone.
    Local,
    /// Midnight.
    OfDay,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Time {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
    /// What it was counted in. Days make it a date.
    pub(crate) unit: EpochUnit,
    pub(crate) clock: Clock,
}

impl EpochUnit {
    pub(crate) fn nanos(self) -> i128 {
        match self {
            Self::Days => 86_400 * SECOND,
            Self::Seconds => SECOND,
            Self::Milliseconds => 1_000_000,
            Self::Microseconds => 1000,
            Self::Nanoseconds => 1,
        }
    }
}

impl Time {
    #[inline(always)]
    pub(crate) fn new(count: i64, unit: EpochUnit, clock: Clock) -> Self {
        let split = |per_second: i64| {
            (
                count.div_euclid(per_second),
                (count.rem_euclid(per_second) * (SECOND as i64 / per_second)) as u32,
            )
        };
        let (seconds, nanos) = match unit {
            EpochUnit::Days => (count.saturating_mul(86_400), 0),
            EpochUnit::Seconds => (count, 0),
            EpochUnit::Milliseconds => split(1000),
            EpochUnit::Microseconds => split(1_000_000),
            EpochUnit::Nanoseconds => split(1_000_000_000),
        };
        Self { seconds, nanos, unit, clock }
    }

    /// The number that it was given as.
    pub(super) fn count(self) -> i128 {
        (i128::from(self.seconds) * SECOND + i128::from(self.nanos)) / self.unit.nanos()
    }
}

/// ISO 8601, or the count where the calendar has no such time.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
        match (EPOCH.checked_add(SignedDuration::new(self.seconds, self.nanos as i32)), self.clock) {
            (Ok(time), _) if self.unit == EpochUnit::Days => time.date().fmt(f),
            (Ok(time), Clock::OfDay) if time.date() == EPOCH.date() => time.time().fmt(f),
            (Ok(time), Clock::Local) => time.fmt(f),
            (Ok(time), Clock::Instant) => write!(f, "{time}Z"),
            _ => self.count().fmt(f),
        }
    }
}

/// A length of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) months: u32,
    pub(crate) days: u32,
    /// These two have the same sign.
    pub(crate) seconds: i64,
    pub(crate) nanos: i32,
}

impl Span {
    pub(crate) fn of_nanos(nanos: i128) -> Result<Self, Problem> {
        let seconds = (nanos / SECOND).try_into().map_err(|_| Problem::OutOfRange)?;
        Ok(Self { months: 0, days: 0, seconds, nanos: (nanos % SECOND) as i32 })
    }
}

/// ISO 8601, with the sign where PostgreSQL and Java read it.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('P')?;
        for (count, unit) in
            [(self.months, 'M'), (self.days, 'D')].into_iter().filter(|(count, _)| *count > 0)
        {
            write!(f, "{count}{unit}")?;
        }
        let sign = if self.seconds < 0 || self.nanos < 0 { "-" } else { "" };
        let fraction = format!(".{:09}", self.nanos.unsigned_abs());
        write!(
            f,
            "T{sign}{}{}S",
            self.seconds.unsigned_abs(),
            fraction.trim_end_matches('0').trim_end_matches('.')
        )
    }
}

/// The integer that these bytes are in two's complement, if it fits.
#[inline]
pub(super) fn unscaled(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(bytes.first().is_some_and(|byte| *byte >= 0x80));
    (bytes.len() <= 16).then(|| bytes.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte)))
}

/// A decimal in JSON's notation.
pub(super) fn spell_decimal(bytes: &[u8], scale: i32) -> Result<String, Problem> {
    let text = match unscaled(bytes) {
        Some(value) => value.to_string(),
        None if bytes.len() <= MAX_DECIMAL_BYTES => BigInt::from_signed_bytes_be(bytes).to_string(),
        None => return Err(Problem::OutOfRange),
    };
    let (sign, digits) = text.split_at(text.starts_with('-').into());
    Ok(match usize::try_from(scale) {
        Ok(0) => text,
        Ok(scale @ ..=1000) => {
            let digits = format!("{digits:0>0$}", scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{text}e{}", -i64::from(scale)),
    })
}
