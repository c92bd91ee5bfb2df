//! What PostgreSQL's errors mean for a record and for the open transaction.

use std::error::Error as _;
use std::sync::Arc;
use std::{fmt, io};

use duly::{Error, Failure, Kind};
use tokio_postgres::error::DbError;
use tokio_postgres::types::WrongType;

/// The most characters of the server's text to repeat, since it quotes whole rows.
const EXCERPT: usize = 300;

/// An error of the server or the connection: what [`Failure::error`] holds when a statement fails.
#[derive(Clone, Debug)]
pub struct SqlError(Arc<tokio_postgres::Error>);

impl SqlError {
    /// The server's SQLSTATE, such as `23505` for a duplicate key.
    pub fn code(&self) -> Option<&str> {
        self.0.code().map(|code| code.code())
    }

    /// The constraint that was violated.
    pub fn constraint(&self) -> Option<&str> {
        self.0.as_db_error()?.constraint()
    }

    /// The kind of failure, and whether the whole transaction has to be given up.
    pub(crate) fn judge(&self) -> (Kind, bool) {
        let Some(error) = self.0.as_db_error() else {
            return match self.0.source() {
                Some(cause) if cause.is::<WrongType>() => (Kind::Fatal, false),
                // Not of the socket: a message that cannot be encoded, such as SQL with a NUL in it.
                Some(cause)
                    if cause.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::InvalidInput) =>
                {
                    (Kind::Transient, false)
                }
                cause if self.0.is_closed() || cause.is_some_and(|cause| cause.is::<io::Error>()) => {
                    (Kind::Unavailable, true)
                }
                _ => (Kind::Transient, false),
            };
        };
        let code = error.code().code();
        match (code.get(..2).unwrap_or_default(), code) {
            // A savepoint would keep the locks that a deadlock is about. The others are of prepared
            // statements that a pooler has separated from their session.
            ("40", _) | (_, "26000" | "42P05") => (Kind::Transient, true),
            (_, "57014") => (Kind::Transient, false),
            (_, "55P03") => (Kind::Unavailable, false),
            // 25006 is a primary that has become a standby.
            ("08" | "53" | "57" | "58", _) | (_, "25006" | "25P03" | "25P04") => (Kind::Unavailable, true),
            (_, "42501") if error.routine() == Some("ExecWithCheckOptions") => (Kind::Permanent, false),
            ("21" | "22" | "23" | "27" | "44" | "54" | "P0", _) => (Kind::Permanent, false),
            ("0A" | "28" | "3B" | "3D" | "3F" | "42", _) | (_, "25P01" | "55000") => (Kind::Fatal, false),
            _ => (Kind::Transient, false),
        }
    }

    pub(crate) fn failure(self) -> Failure {
        let (kind, voids) = self.judge();
        let failure = Failure::from(self).with_kind(kind);
        if voids { failure.voids_transaction() } else { failure }
    }

    /// As a failure of duly's own statement, for which no record is to blame.
    pub(crate) fn blameless(self) -> Failure {
        let kind = match self.judge().0 {
            Kind::Permanent => Kind::Transient,
            kind => kind,
        };
        Failure::from(self).with_kind(kind).voids_transaction()
    }
}

impl From<tokio_postgres::Error> for SqlError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self(Arc::new(error))
    }
}

impl std::error::Error for SqlError {}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_db_error(), self.0.source()) {
            (Some(error), _) => describe(error, f),
            (None, Some(cause)) => write!(f, "{}: {}", self.0, one_line(&cause.to_string())),
            (None, None) => self.0.fmt(f),
        }
    }
}

fn describe(error: &DbError, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "{} (SQLSTATE {})", one_line(error.message()), error.code().code())?;
    error.detail().into_iter().try_for_each(|detail| write!(f, ": {}", one_line(detail)))
}

fn one_line(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars().take(EXCERPT) {
        if character.is_control() { line.extend(character.escape_debug()) } else { line.push(character) }
    }
    if text.chars().nth(EXCERPT).is_some() { line + "..." } else { line }
}

/// For `map_err` on duly's own statements.
pub(crate) fn blameless(error: tokio_postgres::Error) -> Failure {
    SqlError::from(error).blameless()
}

/// The set-up is wrong.
pub(crate) fn misconfigured(message: impl Into<String>) -> Failure {
    Failure::fatal(Error::config(message)).voids_transaction()
}

/// A failure that ends a start, or a look at the progress.
pub(crate) fn stop(failure: Failure) -> Error {
    let own = failure.error().downcast_ref::<Error>().cloned();
    own.unwrap_or_else(|| Error::new(format!("cannot use PostgreSQL: {failure}")))
}
