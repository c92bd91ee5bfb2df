//! The two forms of the finished offsets. Runs are short when those are few or far apart. Rice codes are
//! near the least that can describe any choice of unfinished records, so they decide how many may start.

use std::cmp::Reverse;
use std::iter::repeat_n;

use crate::{Offset, Progress};

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
/// The most low bits that a Rice code has.
const MAX_WIDTH: u32 = 62;
/// Room that [`fits`] leaves for everything but the finished offsets.
const HEAD: u64 = 48;

/// Whether any way of finishing some of `open` records, which lie within `span` offsets of which
/// all others are finished, can be described in `room` characters.
#[inline]
pub(crate) fn fits(open: u64, span: u64, room: usize) -> bool {
    let room = (room as u64 - room as u64 / 32).saturating_sub(HEAD);
    // Finishing a record saves its code, and adds at most one bit to another.
    let bits = |width: u32| open * u64::from(width + 1) + ((span - open) >> width);
    open <= 1 || span < room * 6 || bits(((span - open) / open).max(1).ilog2()) < room * 6
}

/// The form that reaches further in `room` characters, or else the shorter.
pub(super) fn encode(progress: &Progress, room: usize) -> String {
    let Some(longest) = progress.finished.iter().map(|range| range.end - range.start).max() else {
        return String::new();
    };
    let (runs, reach) = runs(progress, room);
    let budget = room.saturating_sub(2).min(1 << 30) as Offset * 6;
    let measure = |width: u32| {
        let (mut end, mut bits) = (progress.next, 0);
        for code in codes(progress, width, budget) {
            (end, bits) = (code.end, bits + code.bits);
        }
        (end, Reverse(2 + (bits as usize).div_ceil(6)), Reverse(width))
    };
    match (0..=longest.ilog2()).map(measure).max() {
        Some((end, length, Reverse(width))) if (end, length) > (reach, Reverse(runs.len())) => {
            rice(codes(progress, width, budget), width)
        }
        _ => runs,
    }
}

/// As many ranges as fit, each as a gap and a length, and the offset that they reach.
fn runs(progress: &Progress, room: usize) -> (String, Offset) {
    let (mut text, mut reach) = (String::from("r"), progress.next);
    for range in &progress.finished {
        let before = text.len();
        push_number(&mut text, range.start - reach);
        push_number(&mut text, range.end - range.start);
        if text.len() > room {
            text.truncate(if reach == progress.next { 0 } else { before });
            break;
        }
        reach = range.end;
    }
    (text, reach)
}

fn push_number(text: &mut String, mut number: Offset) {
    while number >= 32 {
        text.push(DIGITS[32 + (number % 32) as usize].into());
        number /= 32;
    }
    text.push(DIGITS[number as usize].into());
}

/// One finished range, as the codes of `zeros` empty ranges and then that of its own length.
struct Code {
    zeros: Offset,
    length: Offset,
    end: Offset,
    bits: Offset,
}

/// The ranges that fit in `budget` bits. The last may be cut short.
fn codes(progress: &Progress, width: u32, mut budget: Offset) -> impl Iterator<Item = Code> {
    let mut reach = progress.next;
    progress.finished.iter().map_while(move |range| {
        let fixed =
            (range.start - reach).checked_mul(Offset::from(width) + 1).filter(|bits| *bits <= budget)?;
        let most = (budget - fixed + 1).checked_mul(1 << width).map_or(Offset::MAX, |above| above - 1);
        let length = most.min(range.end - range.start);
        let (zeros, bits) = (range.start - reach - 1, fixed + (length >> width));
        (reach, budget) = (range.start + length, budget - bits);
        (length > 0).then_some(Code { zeros, length, end: reach, bits })
    })
}

fn rice(codes: impl Iterator<Item = Code>, width: u32) -> String {
    let mut bits = Vec::new();
    for Code { zeros, length, .. } in codes {
        bits.extend(repeat_n(0, zeros as usize * (width as usize + 1)));
        bits.extend(repeat_n(1, (length >> width) as usize).chain([0]));
        bits.extend((0..width).map(|bit| (length >> bit & 1) as u8));
    }
    let values = bits.chunks(6).map(|six| six.iter().rfold(0, |value, bit| value << 1 | bit));
    let digits = std::iter::once(width as u8).chain(values).map(|value| DIGITS[usize::from(value)]);
    std::iter::once(b'c').chain(digits).map(char::from).collect()
}

/// Adds the ranges that `text` describes.
pub(super) fn parse(progress: &mut Progress, text: &str) -> Option<()> {
    let Some((form, digits)) = text.as_bytes().split_first() else { return Some(()) };
    let value = |digit| DIGITS.iter().position(|known| known == digit).map(|value| value as Offset);
    match (form, &digits.iter().map(value).collect::<Option<Vec<_>>>()?[..]) {
        (b'r', values) => parse_runs(progress, values),
        (b'c', [width, values @ ..]) if *width <= MAX_WIDTH.into() => parse_rice(progress, *width, values),
        _ => None,
    }
}

fn parse_runs(progress: &mut Progress, values: &[Offset]) -> Option<()> {
    let number = |digits: &[Offset]| {
        let fold = |sum: Offset, digit: &Offset| sum.checked_mul(32)?.checked_add(digit % 32);
        digits.last().filter(|last| **last < 32).and(digits.iter().rev().try_fold(0, fold))
    };
    let mut numbers = values.split_inclusive(|value| *value < 32).map(number);
    let mut reach = progress.next;
    while let Some(gap) = numbers.next() {
        let start = reach.checked_add(gap?)?;
        reach = start.checked_add(numbers.next()??)?;
        progress.push(start..reach);
    }
    Some(())
}

fn parse_rice(progress: &mut Progress, width: Offset, values: &[Offset]) -> Option<()> {
    let mut bits = (0..values.len() * 6).map(|bit| values[bit / 6] >> (bit % 6) & 1);
    let mut unfinished = progress.next;
    // The zeros that fill the last digit are empty ranges, or a part of one.
    let filling = bits.clone().rev().take_while(|bit| *bit == 0).count();
    while bits.len() > filling {
        let high = (bits.position(|bit| bit == 0)? as Offset).checked_mul(1 << width)?;
        let length = (0..width).try_fold(high, |length, at| Some(length | bits.next()? << at))?;
        let start = unfinished.checked_add(1)?;
        unfinished = start.checked_add(length)?;
        progress.push(start..unfinished);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_finishes_of_the_records_that_fit_is_described_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (room, step) = (rng.choice([52, 70, 300, 4000]).unwrap(), 1 << rng.u32(0..40));
            let (mut open, even) = (vec![rng.i64(0..1 << 62)], rng.bool());
            loop {
                let offset = open[open.len() - 1] + if even { step } else { rng.i64(1..=step) };
                if !fits(open.len() as u64 + 1, (offset - open[0]) as u64 + 1, room) {
                    break;
                }
                open.push(offset);
            }
            let (end, share) = (open[open.len() - 1] + 1, rng.choice([0.1, 0.5, 0.9, 1.0]).unwrap());
            open.retain(|_| rng.f64() < share);
            let mut progress = Progress::at(0);
            let starts = std::iter::once(0).chain(open.iter().map(|offset| offset + 1));
            starts.zip(open.iter().chain([&end])).for_each(|(start, end)| progress.push(start..*end));
            assert_eq!(Progress::decode(progress.next, progress.encode(room).as_bytes()), progress);
        }
    }

    #[test]
    fn the_usual_room_has_the_documented_size() {
        assert!(fits(22_000, 22_000, 4000) && fits(3_000, 100_000, 4000) && fits(1_000, 1_000_000_000, 4000));
        assert!(!fits(23_000, 23_000, 4000));
    }
}
