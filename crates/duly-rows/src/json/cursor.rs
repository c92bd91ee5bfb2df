//! jiter, with a limit on nesting and this crate's errors. What is skipped is checked like what is read.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::Key;
use crate::convert::Scalar;
use crate::error::Excerpt;
use crate::{Error, MAX_DEPTH, Problem};

pub(super) struct Cursor<'j> {
    jiter: Jiter<'j>,
    text: &'j [u8],
    /// Where in the text jiter's input starts.
    base: usize,
    depth: usize,
}

impl<'j> Cursor<'j> {
    pub(super) fn new(text: &'j [u8], tape: Vec<u8>) -> Self {
        Self { jiter: Jiter::with_tape(text, tape), text, base: 0, depth: 0 }
    }

    pub(super) fn into_tape(self) -> Vec<u8> {
        self.jiter.into_tape()
    }

    /// Moves to the start of the next value.
    #[inline]
    pub(super) fn peek(&mut self) -> Result<Peek, Error> {
        self.jiter.peek().map_err(|error| syntax(self.text, self.base, &error))
    }

    pub(super) fn position(&self) -> usize {
        self.base + self.jiter.current_index()
    }

    pub(super) fn rest(&self) -> &'j [u8] {
        &self.text[self.position()..]
    }

    pub(super) fn since(&self, start: usize) -> &'j [u8] {
        &self.text[start..self.position()]
    }

    /// Reads the value that was peeked at, unless it is null. An object or array stays JSON text.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn scalar(&mut self, peek: Peek) -> Result<Scalar<'_>, Error> {
        let (text, base) = (self.text, self.base);
        match peek {
            Peek::String => self.jiter.known_str().map(Scalar::Text),
            Peek::True | Peek::False => self.jiter.known_bool(peek).map(Scalar::Bool),
            Peek::Object | Peek::Array => return self.skip().map(Scalar::Json),
            _ => self.jiter.known_number_bytes(peek).map(Scalar::Number),
        }
        .map_err(|error| syntax(text, base, &error))
    }

    /// Enters the object that was peeked at.
    #[inline]
    pub(super) fn first_key(&mut self) -> Result<Option<&str>, Error> {
        self.enter()?;
        step(self.jiter.known_object(), &mut self.depth, self.text, self.base)
    }

    #[inline]
    pub(super) fn next_key(&mut self) -> Result<Option<&str>, Error> {
        step(self.jiter.next_key(), &mut self.depth, self.text, self.base)
    }

    /// Passes the next key if it is spelled exactly so. Comparing costs a fraction of parsing a string.
    #[inline(always)]
    pub(super) fn take_key(&mut self, key: &Key) -> bool {
        let ([b',', b' ', rest @ ..] | [b',', rest @ ..]) = &self.text[self.position()..] else {
            return false;
        };
        let Some(rest) = key.strip_from(rest) else { return false };
        self.seek(self.text.len() - rest.len());
        true
    }

    /// Moves to another position at the same depth. jiter cannot, but starting a new one is free.
    #[inline(always)]
    pub(super) fn seek(&mut self, position: usize) {
        let tape = std::mem::replace(&mut self.jiter, Jiter::new(&[])).into_tape();
        (self.jiter, self.base) = (Jiter::with_tape(&self.text[position..], tape), position);
    }

    /// Enters the array that was peeked at, and says whether it has an item.
    pub(super) fn first_item(&mut self) -> Result<bool, Error> {
        self.enter()?;
        Ok(step(self.jiter.known_array(), &mut self.depth, self.text, self.base)?.is_some())
    }

    pub(super) fn next_item(&mut self) -> Result<bool, Error> {
        Ok(step(self.jiter.array_step(), &mut self.depth, self.text, self.base)?.is_some())
    }

    /// Passes over a value and returns its text. jiter's own skip checks neither UTF-8 nor our depth.
    pub(super) fn skip(&mut self) -> Result<&'j [u8], Error> {
        let peek = self.peek()?;
        let start = self.position();
        match peek {
            Peek::Null => self.jiter.known_null().map_err(|error| syntax(self.text, self.base, &error))?,
            Peek::Object => {
                let mut more = self.first_key()?.is_some();
                while more {
                    self.skip()?;
                    more = self.next_key()?.is_some();
                }
            }
            Peek::Array => {
                let mut more = self.first_item()?;
                while more {
                    self.skip()?;
                    more = self.next_item()?;
                }
            }
            _ => _ = self.scalar(peek)?,
        }
        Ok(self.since(start))
    }

    pub(super) fn finish(&mut self) -> Result<(), Error> {
        self.jiter.finish().map_err(|error| syntax(self.text, self.base, &error))
    }

    #[inline]
    fn enter(&mut self) -> Result<(), Error> {
        if self.depth == MAX_DEPTH {
            let problem = Problem::TooDeep;
            return Err(Error::new(problem, format!("{problem} at byte {}", self.position())));
        }
        self.depth += 1;
        Ok(())
    }
}

/// Leaves an object or array when it has nothing more.
#[inline]
fn step<T>(
    next: Result<Option<T>, JiterError>,
    depth: &mut usize,
    text: &[u8],
    base: usize,
) -> Result<Option<T>, Error> {
    let next = next.map_err(|error| syntax(text, base, &error))?;
    if next.is_none() {
        *depth -= 1;
    }
    Ok(next)
}

#[cold]
fn syntax(text: &[u8], base: usize, error: &JiterError) -> Error {
    let (error_type, index) = (&error.error_type, base + error.index);
    if *error_type == JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange) {
        let message = format!("a number has more than 4300 digits before its point, at byte {index}");
        return Error::new(Problem::OutOfRange, message);
    }
    let near = Excerpt(&text[text.len().min(index).saturating_sub(30)..]);
    Error::new(Problem::Syntax, format!("{}: {error_type} at byte {index}, near {near}", Problem::Syntax))
}
