//! Dates and times. A unit or a zone is never assumed, and precision is never dropped unasked.

use std::io::Write;

use jiff::civil::{self, Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::{SignedDuration, tz::Offset};

use super::digits::Digits;
use super::{Clock, Scalar, fast, number, typed};
use crate::source::Function;
use crate::{EpochUnit, Problem, TimeRules};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;
const EPOCH: Date = civil::date(1970, 1, 1);
/// The years 1 to 9999, which every destination can hold.
const RANGE: std::ops::Range<i64> = -719_162 * DAY..2_932_897 * DAY;

struct Moment {
    /// Since 1970 and rounded down; in UTC if there is an offset.
    micros: i64,
    /// Whether `micros` is all there is to it.
    exact: bool,
    offset: Option<Offset>,
}

impl Moment {
    fn read(scalar: Scalar<'_>, rules: TimeRules) -> Result<Self, Problem> {
        let utc = |micros| Self { micros, exact: true, offset: Some(Offset::UTC) };
        let moment = match scalar {
            Scalar::Millis(millis) => utc(millis.saturating_mul(1000)),
            Scalar::Date(date) => utc(midnight(date)),
            Scalar::Time(time) if time.clock == Clock::OfDay => return Err(Problem::WrongType),
            Scalar::Time(time) => Self::typed(time),
            Scalar::Int(count) if let Some(unit) = rules.epoch => {
                Self::typed(typed::Time::new(count, unit, Clock::Instant))
            }
            Scalar::Text(text) if rules.epoch.is_none() || !is_number(text) => Self::parse(text)?,
            _ => Self::count(scalar, rules)?,
        };
        if RANGE.contains(&moment.micros) { Ok(moment) } else { Err(Problem::OutOfRange) }
    }

    fn typed(time: typed::Time) -> Self {
        let micros = time.seconds.saturating_mul(SECOND).saturating_add((time.nanos / 1000).into());
        let offset = (time.clock == Clock::Instant).then_some(Offset::UTC);
        Self { micros, exact: time.nanos.is_multiple_of(1000), offset }
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        if let Some((date, time)) = fast::utc(text.as_bytes()) {
            return Ok(Self::at(date, time, Some(Offset::UTC)));
        }
        let unreadable = || if is_number(text) { Problem::NoEpochUnit } else { Problem::NotTime };
        let pieces = Pieces::parse(text).map_err(|_| unreadable())?;
        let time = pieces.time().unwrap_or(Time::midnight());
        let offset = pieces.to_numeric_offset();
        let signed_year = text.starts_with(['+', '-']);
        let only_zone_name = offset.is_none() && pieces.time_zone_annotation().is_some();
        if signed_year || only_zone_name || is_leap_second(time, text, 12) {
            return Err(unreadable());
        }
        Ok(Self::at(pieces.date(), time, offset))
    }

    fn at(date: Date, time: Time, offset: Option<Offset>) -> Self {
        let clock = Self::of_day(time);
        let shift = offset.map_or(0, |offset| i64::from(offset.seconds()) * SECOND);
        Self { micros: midnight(date) + clock.micros - shift, offset, ..clock }
    }

    fn of_day(time: Time) -> Self {
        let seconds =
            i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
        let nanos = i64::from(time.subsec_nanosecond());
        Self { micros: seconds * SECOND + nanos / 1000, exact: nanos % 1000 == 0, offset: None }
    }

    fn count(scalar: Scalar<'_>, rules: TimeRules) -> Result<Self, Problem> {
        let mut buffer = number::Buffer::new();
        let digits = Digits::parse(number::spelling(scalar, &mut buffer)?)?;
        let (micros, exact) = match rules.epoch.ok_or(Problem::NoEpochUnit)? {
            EpochUnit::Days => (number::integer::<i128>(scalar)?.saturating_mul(DAY.into()), true),
            EpochUnit::Seconds => digits.floor(6)?,
            EpochUnit::Milliseconds => digits.floor(3)?,
            EpochUnit::Microseconds => digits.floor(0)?,
            EpochUnit::Nanoseconds => digits.floor(-3)?,
        };
        Ok(Self {
            micros: micros.try_into().map_err(|_| Problem::OutOfRange)?,
            exact,
            offset: Some(Offset::UTC),
        })
    }

    /// Checks that a column with no zone can take it.
    fn unzoned(self, rules: TimeRules) -> Result<Self, Problem> {
        let shifted = self.offset.is_some_and(|offset| offset != Offset::UTC);
        if shifted && rules.zone.is_none() { Err(Problem::OffsetLost) } else { Ok(self) }
    }

    /// The microseconds, as a multiple of `step`.
    fn in_steps(self, step: i64, rules: TimeRules) -> Result<i64, Problem> {
        let rest = if step == 1 { 0 } else { self.micros.rem_euclid(step) };
        if rules.truncate || (self.exact && rest == 0) {
            Ok(self.micros - rest)
        } else {
            Err(Problem::TooPrecise)
        }
    }
}

pub(super) fn timestamp(
    scalar: Scalar<'_>,
    zoned: bool,
    digits: u8,
    rules: TimeRules,
) -> Result<i64, Problem> {
    let moment = Moment::read(scalar, rules)?;
    if zoned && moment.offset.is_none() && rules.zone.is_none() {
        return Err(Problem::NoZone);
    }
    if zoned { moment } else { moment.unzoned(rules)? }.in_steps(step(digits), rules)
}

pub(super) fn date(scalar: Scalar<'_>, rules: TimeRules) -> Result<i32, Problem> {
    Ok((Moment::read(scalar, rules)?.unzoned(rules)?.in_steps(DAY, rules)? / DAY) as i32)
}

pub(super) fn of_day(scalar: Scalar<'_>, digits: u8, rules: TimeRules) -> Result<i64, Problem> {
    let moment = match scalar {
        Scalar::Text(text) if !is_number(text) => {
            // jiff would also take a date or an offset, and drop it.
            let bare = text.bytes().all(|byte| byte.is_ascii_digit() || b":.,".contains(&byte));
            let time = text.parse().ok().filter(|&time| bare && !is_leap_second(time, text, 4));
            Moment::of_day(time.ok_or(Problem::NotTime)?)
        }
        Scalar::Time(time) if time.clock == Clock::OfDay => Moment::typed(time),
        Scalar::Time(_) => return Err(Problem::WrongType),
        _ => Moment::count(scalar, rules)?,
    };
    if (0..DAY).contains(&moment.micros) {
        moment.in_steps(step(digits), rules)
    } else {
        Err(Problem::OutOfRange)
    }
}

/// Writes a time of day and its offset. The destination checks the offset's range.
pub(super) fn write_zoned(
    scalar: Scalar<'_>,
    digits: u8,
    rules: TimeRules,
    out: &mut Vec<u8>,
) -> Result<(), Problem> {
    let (clock, offset) = match scalar {
        Scalar::Text(text) if let Some(at @ 1..) = text.find(['+', '-', 'Z', 'z']) => {
            (Scalar::Text(text[..at].trim_ascii_end()), &text[at..])
        }
        _ => (scalar, ""),
    };
    let micros = of_day(clock, digits, rules)?;
    let offset = match offset.as_bytes() {
        [] if rules.zone.is_none() => return Err(Problem::NoZone),
        [] | [b'Z' | b'z'] => "+00",
        [b'+' | b'-', b'0'..=b'9', rest @ ..] if rest.iter().all(|byte| b"0123456789:".contains(byte)) => {
            offset
        }
        _ => return Err(Problem::NotTime),
    };
    let time = Time::midnight().wrapping_add(SignedDuration::from_micros(micros));
    write!(out, "{time}{offset}").map_err(|_| Problem::TooLarge)
}

/// A time with no zone is taken as written, since no part of it has to be moved.
pub(super) fn apply(
    function: Function,
    scalar: Scalar<'_>,
    rules: TimeRules,
) -> Result<Scalar<'static>, Problem> {
    let micros = Moment::read(scalar, rules)?.micros;
    let days = SignedDuration::from_hours(micros.div_euclid(DAY) * 24);
    let date = || EPOCH.checked_add(days).map_err(|_| Problem::OutOfRange);
    Ok(match function {
        Function::Date => Scalar::Date(date()?),
        Function::Year => Scalar::Int(date()?.year().into()),
        Function::Month => Scalar::Int(date()?.month().into()),
        Function::Hour => Scalar::Int(micros.rem_euclid(DAY) / HOUR),
    })
}

fn midnight(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() * SECOND
}

pub(super) fn step(digits: u8) -> i64 {
    10_i64.pow(6 - u32::from(digits))
}

pub(super) fn is_number(text: &str) -> bool {
    Digits::parse(text.as_bytes()).is_ok()
}

/// jiff reads second 60 as 59, which is another time. The seconds follow `digits_before` digits.
fn is_leap_second(time: Time, text: &str, digits_before: usize) -> bool {
    time.second() == 59 && text.bytes().filter(u8::is_ascii_digit).nth(digits_before) == Some(b'6')
}
