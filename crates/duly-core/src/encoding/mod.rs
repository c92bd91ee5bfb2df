//! The stored form of [`Progress`]: `duly1;NEXT;FINISHED;NOTES[;WINDOW][@LOG]`, as docs/formats.md describes it.

use std::fmt::Write;
use std::ops::Range;

use crate::{Kind, Note, Offset, Progress, StageId};

const VERSION: &str = "duly1";
const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
/// A note's code, by stage.
const KINDS: [(Kind, [&str; 2]); 4] = [
    (Kind::Transient, ["t", "T"]),
    (Kind::Permanent, ["p", "P"]),
    (Kind::Unavailable, ["u", "U"]),
    (Kind::Fatal, ["f", "F"]),
];

/// The most notes that are stored.
pub(crate) const NOTES: usize = 8;

/// Room that [`fits`] leaves for everything but the finished offsets.
const HEAD: u64 = 48;

/// Whether any way of finishing some of `open` records, which lie within `span` offsets of which
/// all others are finished, can be described in `room` characters.
pub(crate) fn fits(open: u64, span: u64, room: usize) -> bool {
    let room = (room as u64 - room as u64 / 32).saturating_sub(HEAD);
    // Each open record adds at most one digit of gap and one length. Lengths cost the most when equal.
    let runs = || open * (11 + u64::from((span / open + 1).ilog2())) / 5;
    open <= 1 || span / 6 < room || runs() < room
}

impl Progress {
    /// The text to store, in at most `room` characters.
    ///
    /// If all of it does not fit, notes go first and then the highest finished offsets, so the text
    /// never claims more than is true.
    pub fn encode(&self, room: usize) -> String {
        let mut text = format!("{VERSION};{};", self.next);
        let Some(left) = room.checked_sub(text.len() + 1) else { return String::new() };
        text += &self.encode_finished(left);
        text.push(';');
        for (index, note) in self.notes.iter().enumerate() {
            let codes = KINDS.iter().find(|(kind, _)| *kind == note.kind);
            let kind = codes.map_or("t", |(_, codes)| codes[note.stage as usize]);
            let (before, comma) = (text.len(), if index == 0 { "" } else { "," });
            let _ = write!(text, "{comma}{}.{}.{kind}", note.offset - self.next, note.attempts);
            if text.len() > room {
                text.truncate(before);
                break;
            }
        }
        text
    }

    /// Reads the text stored beside the offset `next`. Text that is foreign, damaged or was written
    /// for another offset means that nothing above `next` is finished.
    pub fn decode(next: Offset, text: &[u8]) -> Self {
        str::from_utf8(text).ok().and_then(|text| parse(next, text)).unwrap_or_else(|| Self::at(next))
    }

    /// The text stored for the offset `next`, with the first offset of its deduplication window added.
    pub fn with_window(next: Offset, text: &str, first: Offset) -> String {
        if text.is_empty() { format!("{VERSION};{next};;;{first}") } else { format!("{text};{first}") }
    }

    /// What [`with_window`](Self::with_window) added to the text stored beside the offset `next`.
    pub fn first_of_window(next: Offset, text: &[u8]) -> Option<Offset> {
        let text = str::from_utf8(text).ok().filter(|text| parse(next, text).is_some())?;
        text.split(['@', ';']).nth(4)?.parse().ok().filter(|first| (0..=next).contains(first))
    }

    /// The text with the name of the log that it was made for, if it is progress for the offset `next`.
    pub fn with_log(next: Offset, text: &[u8], log: &str) -> Option<String> {
        let text =
            str::from_utf8(text).ok().filter(|text| text.starts_with(&format!("{VERSION};{next};")))?;
        Some(format!("{text}@{log}"))
    }

    /// What [`with_log`](Self::with_log) added to the text stored beside the offset `next`.
    pub fn log(next: Offset, text: &[u8]) -> Option<&str> {
        let text = str::from_utf8(text).ok().filter(|text| parse(next, text).is_some())?;
        Some(text.split_once('@')?.1)
    }

    fn encode_finished(&self, room: usize) -> String {
        let Some(last) = self.finished.last().filter(|_| room > 1) else { return String::new() };
        let (runs, reach) = runs(self.next, &self.finished, room);
        let bits_end = last.end.min(self.next.saturating_add((room.min(1 << 30) as Offset - 1) * 6));
        let bits_len = 1 + (bits_end - self.next + 5) as usize / 6;
        if bits_end > reach || (bits_end == reach && bits_len < runs.len()) {
            bits(self.next..bits_end, &self.finished)
        } else {
            runs
        }
    }
}

/// As many ranges as fit, each as a gap and a length, and the offset that they reach.
fn runs(next: Offset, finished: &[Range<Offset>], room: usize) -> (String, Offset) {
    let (mut text, mut reach) = (String::from("r"), next);
    for range in finished {
        let before = text.len();
        push_number(&mut text, range.start - reach);
        push_number(&mut text, range.end - range.start);
        if text.len() > room {
            text.truncate(before);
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

fn bits(span: Range<Offset>, finished: &[Range<Offset>]) -> String {
    let mut values = vec![0; (span.end - span.start + 5) as usize / 6];
    for offset in finished.iter().flat_map(|range| range.start..range.end.min(span.end)) {
        let bit = (offset - span.start) as usize;
        values[bit / 6] |= 1 << (bit % 6);
    }
    std::iter::once('b').chain(values.into_iter().map(|value: usize| DIGITS[value].into())).collect()
}

fn parse(next: Offset, text: &str) -> Option<Progress> {
    let fields: Vec<_> = text.split('@').next()?.split(';').collect();
    let ([VERSION, named, finished, notes] | [VERSION, named, finished, notes, _]) = fields[..] else {
        return None;
    };
    if next < 0
        || named.parse() != Ok(next)
        || fields.get(4).is_some_and(|first| first.parse::<u64>().is_err())
    {
        return None;
    }
    let mut progress = Progress::at(next);
    if let Some((form, digits)) = finished.as_bytes().split_first() {
        let value = |digit| DIGITS.iter().position(|known| known == digit).map(|value| value as Offset);
        let values = digits.iter().map(value).collect::<Option<Vec<_>>>()?;
        match form {
            b'r' => parse_runs(&mut progress, &values)?,
            b'b' => parse_bits(&mut progress, &values)?,
            _ => return None,
        }
    }
    for note in notes.split_terminator(',') {
        let fields: Vec<_> = note.split('.').collect();
        let [above, attempts, code] = fields[..] else { return None };
        let offset = next.checked_add_unsigned(above.parse().ok()?)?;
        let &(kind, [first, _]) = KINDS.iter().find(|(_, codes)| codes.contains(&code))?;
        let stage = if code == first { StageId::First } else { StageId::Second };
        progress.note(Note { offset, attempts: attempts.parse().ok()?, kind, stage });
    }
    (progress.next == next).then_some(progress)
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

fn parse_bits(progress: &mut Progress, values: &[Offset]) -> Option<()> {
    let next = progress.next;
    for bit in (0..values.len() * 6).filter(|bit| values[bit / 6] >> (bit % 6) & 1 == 1) {
        let end = next.checked_add(bit as Offset + 1)?;
        progress.push(end - 1..end);
    }
    Some(())
}
