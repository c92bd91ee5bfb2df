//! PostgreSQL's text for ranges, rows and arrays: `[1,5)`, `(1,"a b")`, `{1,2}`. The server checks the syntax,
//! but would round and cut the parts without a word.

use std::mem::take;

use super::{Scalar, append};
use crate::{TimeRules, Type, Vector};

/// What stands for no value, or for one that has no digits.
const WORDS: [&str; 6] = ["", "null", "empty", "infinity", "-infinity", "nan"];

/// Whether a column of each part's type would take that part. The text goes on as it is, so no rule of the
/// column can help it.
pub(super) fn is_exact(kinds: &[Type], text: &[u8]) -> bool {
    parts(text).zip(kinds.iter().cycle()).all(|(part, kind)| {
        let part = String::from_utf8_lossy(&part);
        let part = if kind.is_text() { &part } else { part.trim_ascii() };
        WORDS.iter().any(|word| word.eq_ignore_ascii_case(part))
            || append(kind, TimeRules::default(), Scalar::Text(part), &mut Vector::new(kind)).is_ok()
    })
}

/// What is between the commas, less quotes, escapes and the brackets outside quotes.
fn parts(mut rest: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let (mut part, mut quoted) = (Vec::new(), false);
    std::iter::from_fn(move || {
        while let Some(&byte) = rest.split_off_first() {
            match byte {
                b'\\' => part.extend(rest.split_off_first()),
                b'"' if quoted && rest.starts_with(b"\"") => part.extend(rest.split_off_first()),
                b'"' => quoted = !quoted,
                b',' if !quoted => return Some(take(&mut part)),
                b'(' | b')' | b'[' | b']' | b'{' | b'}' if !quoted => {}
                _ => part.push(byte),
            }
        }
        (!part.is_empty()).then(|| take(&mut part))
    })
}
