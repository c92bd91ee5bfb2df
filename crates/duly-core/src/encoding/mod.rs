//! The stored form of [`Progress`]: `duly1;NEXT;FINISHED;NOTES[;WINDOW][@LOG]`, as docs/formats.md describes it.

mod finished;

use std::fmt::Write;

pub(crate) use self::finished::fits;
use crate::{Kind, Note, Offset, Progress, StageId};

const VERSION: &str = "duly1";
/// A note's code, by stage.
const KINDS: [(Kind, [&str; 2]); 4] = [
    (Kind::Transient, ["t", "T"]),
    (Kind::Permanent, ["p", "P"]),
    (Kind::Unavailable, ["u", "U"]),
    (Kind::Fatal, ["f", "F"]),
];

/// The most notes that are stored.
pub(crate) const NOTES: usize = 8;

impl Progress {
    /// The text to store, in at most `room` characters.
    ///
    /// If all of it does not fit, notes go first and then the highest finished offsets, so the text
    /// never claims more than is true.
    pub fn encode(&self, room: usize) -> String {
        let mut text = format!("{VERSION};{};", self.next);
        let Some(left) = room.checked_sub(text.len() + 1) else { return String::new() };
        text += &finished::encode(self, left);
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
    finished::parse(&mut progress, finished)?;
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
