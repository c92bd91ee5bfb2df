//! Why a record or a set-up was refused. Whatever a message quotes from a record is capped and on one line.

use std::fmt;

use crate::MAX_DEPTH;
use crate::slot::Slot;

/// The most bytes of a record that a message quotes.
pub(crate) const EXCERPT_BYTES: usize = 80;

/// The columns and the settings do not go together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);

impl SetupError {
    pub(crate) fn column(name: &str, reason: impl fmt::Display) -> Self {
        Self(format!("column `{name}`: {reason}"))
    }
}

/// What is wrong with a record. Each variant's text is also its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Problem {
    #[error("not valid JSON")]
    Syntax,
    #[error("not valid UTF-8")]
    NotUtf8,
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("not a JSON object")]
    NotObject,
    #[error("the record is a tombstone")]
    Tombstone,
    #[error("no field matches a column")]
    NoMatch,
    #[error("no column takes it, and `unknown_fields` is \"refuse\"")]
    UnknownField,
    #[error("given more than once")]
    Repeated,
    #[error("a key is given more than once")]
    RepeatedKey,
    #[error("missing, and it has no default and cannot be null")]
    Missing,
    #[error("it cannot be null")]
    Null,
    #[error("wrong type")]
    WrongType,
    #[error("not a number")]
    NotNumber,
    #[error("out of range")]
    OutOfRange,
    #[error("digits would be lost")]
    Inexact,
    #[error("too long")]
    TooLong,
    #[error("not base64")]
    NotBase64,
    #[error("not a UUID")]
    NotUuid,
    #[error("not a valid ISO 8601 date or time")]
    NotTime,
    #[error("not a length of time such as \"P1DT2H\" or \"1 day 02:00:00\", with whole days and months")]
    NotInterval,
    #[error("a part of it would be rounded or cut, lacks its zone, or is not in a standard form")]
    BadPart,
    #[error("a number needs a unit; set the column's `epoch` to \"days\", \"s\", \"ms\", \"us\" or \"ns\"")]
    NoEpochUnit,
    #[error("it has no zone; if it is in UTC, set the column's `zone` to \"UTC\"")]
    NoZone,
    #[error("its offset would be lost; to store the time in UTC, set the column's `zone` to \"UTC\"")]
    OffsetLost,
    #[error("it is more precise than the column; to drop the rest, set the column's `truncate` to true")]
    TooPrecise,
    #[error("the column would exceed 2 GiB in one batch")]
    TooLarge,
    #[error("it does not match its schema")]
    Malformed,
    #[error("it stands for far more values than its size allows")]
    TooMany,
    #[error("it has no fields")]
    NoFields,
    #[error("the header that names its schema is not valid")]
    BadHeader,
    #[error("it names a schema, but no registry is set")]
    NoRegistry,
    #[error("the registry does not have its schema")]
    UnknownSchema,
    #[error("its schema cannot be used")]
    BadSchema,
    /// An outage, and no fault of the record.
    #[error("the registry is down")]
    RegistryDown,
    /// The set-up is wrong, and no fault of the record.
    #[error("the registry turns us away")]
    RegistryRefused,
    #[error("not a Debezium change event, which has `op`, and `after` unless it is a delete")]
    NotEvent,
    #[error("only the operations c, r, u and d are applied")]
    Operation,
    #[error(
        "it may be base64; set the column's `scale` to the source's, or to \"text\" if it is spelled out"
    )]
    NoScale,
}

/// A record does not fit the table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

// Boxed so that the results on the usual path fit a register.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    problem: Problem,
    column: Option<String>,
    message: String,
}

impl Error {
    /// What is wrong.
    pub fn problem(&self) -> Problem {
        self.0.problem
    }

    /// The column at fault, if one is. Inside nested types it reads like `items[].sku`.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    #[cold]
    pub(crate) fn new(problem: Problem, message: String) -> Self {
        Self(Box::new(Details { problem, column: None, message }))
    }

    /// A problem with a field that is no single column's.
    #[cold]
    pub(crate) fn in_field(path: &str, problem: Problem) -> Self {
        Self::new(problem, format!("`{path}`: {problem}"))
    }

    #[cold]
    pub(crate) fn in_column(slot: &Slot, problem: Problem) -> Self {
        Self::new(problem, problem.to_string()).within(slot)
    }

    #[cold]
    pub(crate) fn refused(slot: &Slot, value: impl fmt::Display, problem: Problem) -> Self {
        let message = format!("column `{}` ({}) cannot take {value}: {problem}", slot.name, slot.kind);
        Self(Box::new(Details { problem, column: Some(slot.name.clone()), message }))
    }

    /// Names the column that was being read, unless a more exact one is named already.
    #[cold]
    pub(crate) fn within(mut self, slot: &Slot) -> Self {
        if self.0.column.is_none() {
            self.0.message = format!("column `{}` ({}): {}", slot.name, slot.kind, self.0.message);
            self.0.column = Some(slot.name.clone());
        }
        self
    }
}

impl From<Problem> for Error {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self::new(problem, problem.to_string())
    }
}

/// The start of somebody else's message.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().take(300).map(|char| if char.is_control() { ' ' } else { char }).collect()
}

/// Shows the start of some bytes from a record.
pub(crate) struct Excerpt<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.len().min(EXCERPT_BYTES)];
        for chunk in shown.utf8_chunks() {
            for piece in chunk.valid().split_inclusive(char::is_control) {
                let plain = piece.trim_end_matches(char::is_control);
                f.write_str(plain)?;
                if plain.len() < piece.len() {
                    write!(f, "{}", piece[plain.len()..].escape_debug())?;
                }
            }
            chunk.invalid().iter().try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        if shown.len() < self.0.len() { f.write_str("...") } else { Ok(()) }
    }
}
