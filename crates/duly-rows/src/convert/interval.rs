//! Lengths of time, counted as PostgreSQL counts them: months, days and microseconds, which never turn into
//! one another. jiff's spans cannot do this, since their parts all have one sign.

use std::io::Write;

use super::digits::Digits;
use super::time::{HOUR, SECOND, is_number, step};
use super::{Scalar, number};
use crate::{EpochUnit, Grain, Problem, TimeRules};

/// Numbers are read to nine places.
const ONE: i128 = 1_000_000_000;

#[derive(Clone, Copy)]
enum Unit {
    Months(i128),
    Days(i128),
    Nanos(i128),
}

const YEARS: Unit = Unit::Months(12);
const MONTHS: Unit = Unit::Months(1);
const WEEKS: Unit = Unit::Days(7);
const DAYS: Unit = Unit::Days(1);
const HOURS: Unit = Unit::Nanos(3600 * ONE);
const MINUTES: Unit = Unit::Nanos(60 * ONE);
const SECONDS: Unit = Unit::Nanos(ONE);

#[derive(Default)]
struct Interval {
    months: i32,
    days: i32,
    nanos: i128,
    /// Set if it has digits that `nanos` does not.
    finer: bool,
}

/// Writes it in ISO 8601, with a sign for each part: the one form that no setting of the server affects.
pub(super) fn write(
    scalar: Scalar<'_>,
    grain: Grain,
    rules: TimeRules,
    out: &mut Vec<u8>,
) -> Result<(), Problem> {
    let Interval { months, days, nanos, finer } = Interval::read(scalar, rules)?;
    let micros = i64::try_from(nanos / 1000).map_err(|_| Problem::OutOfRange)?;
    let kept = match grain {
        Grain::Year => (months - months % 12, 0, 0),
        Grain::Month => (months, 0, 0),
        Grain::Day => (months, days, 0),
        Grain::Hour => (months, days, micros - micros % HOUR),
        Grain::Minute => (months, days, micros - micros % (60 * SECOND)),
        Grain::Second(digits) => (months, days, micros - micros % step(digits)),
    };
    if !rules.truncate && (finer || nanos % 1000 != 0 || kept != (months, days, micros)) {
        return Err(Problem::TooPrecise);
    }
    // The server reads each number as a float, so a long time in seconds would lose its microseconds.
    let (months, days, micros) = kept;
    let (hours, rest) = (micros / HOUR, micros % HOUR);
    let (sign, rest) = (if rest < 0 { "-" } else { "" }, rest.abs());
    write!(out, "P{months}M{days}DT{hours}H{sign}{}.{:06}S", rest / SECOND, rest % SECOND)
        .map_err(|_| Problem::TooLarge)
}

impl Interval {
    fn read(scalar: Scalar<'_>, rules: TimeRules) -> Result<Self, Problem> {
        let mut sum = Self::default();
        match scalar {
            Scalar::Span(span) => sum.add_text(&span.to_string())?,
            Scalar::Text(text) if !is_number(text) => sum.add_text(text)?,
            _ => {
                let mut buffer = number::Buffer::new();
                let count = number::spelling(scalar, &mut buffer)?;
                let unit = rules.epoch.ok_or(Problem::NoEpochUnit)?;
                sum.add(
                    count,
                    if unit == EpochUnit::Days { DAYS } else { Unit::Nanos(unit.nanos()) },
                    false,
                )?;
            }
        }
        Ok(sum)
    }

    fn add_text(&mut self, text: &str) -> Result<(), Problem> {
        match split_sign(text.as_bytes()) {
            (negated, [b'P', rest @ ..]) => self.add_iso(rest, negated),
            _ => self.add_words(text.as_bytes()),
        }
    }

    /// What follows the `P` of `P1Y2M3DT4H5M-6.5S`.
    fn add_iso(&mut self, text: &[u8], negated: bool) -> Result<(), Problem> {
        let mut is_time = false;
        for part in text.split_inclusive(u8::is_ascii_uppercase) {
            let (count, unit) = match (is_time, part) {
                (false, b"T") => {
                    is_time = true;
                    continue;
                }
                (false, [count @ .., b'Y']) => (count, YEARS),
                (false, [count @ .., b'M']) => (count, MONTHS),
                (false, [count @ .., b'W']) => (count, WEEKS),
                (false, [count @ .., b'D']) => (count, DAYS),
                (true, [count @ .., b'H']) => (count, HOURS),
                (true, [count @ .., b'M']) => (count, MINUTES),
                (true, [count @ .., b'S']) => (count, SECONDS),
                _ => return Err(Problem::NotInterval),
            };
            self.add(count, unit, negated)?;
        }
        if matches!(text, b"" | b"T") { Err(Problem::NotInterval) } else { Ok(()) }
    }

    /// `1 year 2 mons -3 days +04:05:06.5` or `1h30m`.
    fn add_words(&mut self, mut rest: &[u8]) -> Result<(), Problem> {
        loop {
            let count = take(&mut rest, |byte| b"0123456789+-.:".contains(&byte));
            match &take(&mut rest, |byte| byte.is_ascii_alphabetic() || byte == b',').to_ascii_lowercase()[..]
            {
                [] => self.add_clock(count)?,
                [word @ .., b','] | word => self.add(count, unit(word)?, false)?,
            }
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    fn add_clock(&mut self, text: &[u8]) -> Result<(), Problem> {
        let (negative, text) = split_sign(text);
        let (hours, minutes, seconds) = match text.splitn(3, |byte| *byte == b':').collect::<Vec<_>>()[..] {
            [hours, minutes] => (hours, minutes, &b"00"[..]),
            [hours, minutes, seconds] => (hours, minutes, seconds),
            _ => return Err(Problem::NotInterval),
        };
        let is_clock = hours.iter().all(u8::is_ascii_digit)
            && matches!(minutes, [b'0'..=b'5', b'0'..=b'9'])
            && matches!(seconds, [b'0'..=b'5', b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9', b'.', ..]);
        is_clock.then_some(()).ok_or(Problem::NotInterval)?;
        let parts = [(hours, HOURS), (minutes, MINUTES), (seconds, SECONDS)];
        parts.into_iter().try_for_each(|(count, unit)| self.add(count, unit, negative))
    }

    fn add(&mut self, count: &[u8], unit: Unit, negated: bool) -> Result<(), Problem> {
        let (negative, mut count) = split_sign(count);
        while let [b'0', rest @ ..] = count
            && rest.first().is_some_and(u8::is_ascii_digit)
        {
            count = rest;
        }
        let digits = Digits::parse(count).ok().filter(|_| count[0] != b'-').ok_or(Problem::NotInterval)?;
        let (billionths, exact) = digits.floor(9)?;
        let (Unit::Months(size) | Unit::Days(size) | Unit::Nanos(size)) = unit;
        let size = if negative == negated { size } else { -size };
        let billionths = billionths.checked_mul(size).ok_or(Problem::OutOfRange)?;
        let (whole, exact) = (billionths / ONE, exact && billionths % ONE == 0);
        let total = match unit {
            Unit::Nanos(_) => {
                self.nanos = self.nanos.checked_add(whole).ok_or(Problem::OutOfRange)?;
                self.finer |= !exact;
                return Ok(());
            }
            _ if !exact => return Err(Problem::NotInterval),
            Unit::Months(_) => &mut self.months,
            Unit::Days(_) => &mut self.days,
        };
        *total = (whole + i128::from(*total)).try_into().map_err(|_| Problem::OutOfRange)?;
        Ok(())
    }
}

fn unit(word: &[u8]) -> Result<Unit, Problem> {
    Ok(match word.strip_suffix(b"s").filter(|stem| stem.len() > 1).unwrap_or(word) {
        b"year" | b"yr" | b"y" => YEARS,
        b"month" | b"mon" => MONTHS,
        b"week" | b"w" => WEEKS,
        b"day" | b"d" => DAYS,
        b"hour" | b"hr" | b"h" => HOURS,
        b"minute" | b"min" | b"m" => MINUTES,
        b"second" | b"sec" | b"s" => SECONDS,
        b"millisecond" | b"msec" | b"ms" => Unit::Nanos(1_000_000),
        b"microsecond" | b"usec" | b"us" => Unit::Nanos(1000),
        _ => return Err(Problem::NotInterval),
    })
}

/// Whether it starts with a minus, and what follows any sign.
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Takes the run of such bytes at the front, and the spaces after it.
fn take<'a>(rest: &mut &'a [u8], is_such: impl Fn(u8) -> bool) -> &'a [u8] {
    let (run, after) = rest.split_at(rest.iter().take_while(|byte| is_such(**byte)).count());
    *rest = after.trim_ascii_start();
    run
}
