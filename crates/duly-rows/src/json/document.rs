//! A whole value, key or header. These are bytes, and need to be JSON only where a column calls for it.

use std::mem::take;

use super::cursor::Cursor;
use crate::convert::{self, Scalar};
use crate::error::Excerpt;
use crate::reader::Reader;
use crate::route::{Route, Target};
use crate::{Error, Problem, Type};

/// What a text column makes of bytes that are a JSON string.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quotes {
    Keep,
    /// For keys: JSON serializers quote them, and they have to equal the same id in a value.
    Strip,
}

impl Reader<'_> {
    pub(crate) fn header(&mut self, target: Target, header: Option<&[u8]>) -> Result<(), Error> {
        let Some(bytes) = header else {
            let (slot, vector) = self.column(target);
            return slot.push_null(vector);
        };
        self.whole(target, bytes, Quotes::Keep)
    }

    /// A bytes column takes `raw`, which is `bytes` with any framing.
    pub(crate) fn document(
        &mut self,
        route: &mut Route,
        bytes: &[u8],
        raw: &[u8],
        quotes: Quotes,
        report: bool,
    ) -> Result<(), Error> {
        for target in &route.targets {
            self.whole(
                *target,
                if self.slots[target.column].kind == Type::Bytes { raw } else { bytes },
                quotes,
            )?;
        }
        if route.children.is_empty() {
            Ok(())
        } else if is_object(bytes) {
            self.parse(bytes, |reader, cursor| reader.object(cursor, route, report))
        } else if route.targets.is_empty() {
            Err(refused(route, bytes, not_object(bytes)))
        } else {
            Ok(())
        }
    }

    pub(crate) fn whole(&mut self, target: Target, bytes: &[u8], quotes: Quotes) -> Result<(), Error> {
        self.matched = true;
        let slot = &self.slots[target.column];
        let verbatim = slot.kind.is_text() && target.function.is_none();
        let trimmed = without_bom(bytes).trim_ascii();
        let scalar = if slot.kind == Type::Bytes {
            Scalar::Bytes(bytes)
        } else if slot.kind == Type::Json
            || slot.kind.is_nested()
            || ((quotes == Quotes::Strip || !verbatim) && is_string(trimmed))
        {
            let read = self.parse(bytes, |reader, cursor| reader.target(cursor, target));
            return read.map_err(|error| error.within(slot));
        } else {
            let text = str::from_utf8(if verbatim { bytes } else { trimmed });
            Scalar::Text(text.map_err(|_| Error::refused(slot, Excerpt(bytes), Problem::NotUtf8))?)
        };
        convert::push(slot, target.function, scalar, &mut self.rows.columns[target.column])
    }

    /// Runs `read` on a document, which must end where `read` does.
    fn parse(
        &mut self,
        bytes: &[u8],
        read: impl FnOnce(&mut Self, &mut Cursor<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut cursor = Cursor::new(without_bom(bytes), take(&mut self.typed.scratch.tape));
        let result = cursor.peek().and_then(|_| read(self, &mut cursor)).and_then(|()| cursor.finish());
        self.typed.scratch.tape = cursor.into_tape();
        result
    }
}

/// Checks that the bytes are one JSON value.
pub(crate) fn check(bytes: &[u8]) -> Result<(), Error> {
    let mut cursor = Cursor::new(bytes, Vec::new());
    cursor.skip().and_then(|_| cursor.finish())
}

type Texts<'a, const N: usize> = [Option<&'a [u8]>; N];

/// The text of each of these fields of an object, and how many others it has.
pub(crate) fn split<'a, const N: usize>(
    bytes: &'a [u8],
    names: [&str; N],
) -> Result<(Texts<'a, N>, usize), Error> {
    if !is_object(bytes) {
        return Err(Error::new(not_object(bytes), format!("{}: {}", not_object(bytes), Excerpt(bytes))));
    }
    let (mut cursor, mut texts, mut others) = (Cursor::new(without_bom(bytes), Vec::new()), [None; N], 0);
    cursor.peek()?;
    let mut next = cursor.first_key()?;
    while let Some(name) = next {
        let (index, text) = (names.iter().position(|wanted| *wanted == name), cursor.skip()?);
        match index {
            Some(index) if texts[index].is_some() => {
                return Err(Error::in_field(names[index], Problem::Repeated));
            }
            Some(index) => texts[index] = Some(text),
            None => others += 1,
        }
        next = cursor.next_key()?;
    }
    cursor.finish().map(|()| (texts, others))
}

fn not_object(bytes: &[u8]) -> Problem {
    if matches!(bytes, [0, 0, _, _, _, _, ..]) { Problem::NoRegistry } else { Problem::NotObject }
}

#[cold]
pub(crate) fn refused(route: &Route, bytes: &[u8], problem: Problem) -> Error {
    let shown = if bytes.is_empty() { b"it is empty" } else { bytes };
    Error::new(problem, format!("`{}`: {problem}: {}", route.path, Excerpt(shown)))
}

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

pub(crate) fn is_object(bytes: &[u8]) -> bool {
    without_bom(bytes).trim_ascii_start().starts_with(b"{")
}

fn is_string(bytes: &[u8]) -> bool {
    let mut jiter = jiter::Jiter::new(bytes);
    bytes.starts_with(b"\"") && jiter.next_skip().is_ok() && jiter.finish().is_ok()
}
