use std::any::Any;
use std::fmt;
use std::time::Duration;

use duly_core::{Fault, Kind};

/// How much of a failure's text a dead letter and the status keep.
pub(crate) const KEPT_BYTES: usize = 1024;

/// The start of `text`.
pub(crate) fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a handler or a sink did not succeed. Any error converts into a transient one, so a bare `?`
/// retries; [`Classify`] picks another [`Kind`].
pub struct Failure(Box<Inner>);

struct Inner {
    error: BoxError,
    fault: Fault,
    culprit: Option<usize>,
    voids: bool,
}

impl Failure {
    /// It may pass. The record is retried until its attempts run out.
    pub fn transient(error: impl Into<BoxError>) -> Self {
        Self::from(error)
    }

    /// This record is bad, and no retry will help.
    pub fn permanent(error: impl Into<BoxError>) -> Self {
        Self::from(error).with_kind(Kind::Permanent)
    }

    /// The destination is down. duly pauses and probes, and spends no attempts.
    pub fn unavailable(error: impl Into<BoxError>) -> Self {
        Self::from(error).with_kind(Kind::Unavailable)
    }

    /// The set-up is wrong. The consumer stops.
    pub fn fatal(error: impl Into<BoxError>) -> Self {
        Self::from(error).with_kind(Kind::Fatal)
    }

    /// The same failure as another kind.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.0.fault.kind = kind;
        self
    }

    /// Waits this long before the next try, in place of the backoff.
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.0.fault.delay = Some(delay);
        self
    }

    /// Says that an outage is not the record's doing even if other records succeed, so it never spends attempts.
    pub fn blameless(mut self) -> Self {
        self.0.fault.blameless = true;
        self
    }

    /// Names the culprit in a batch: all before `index` succeeded, and none after it was touched.
    /// Without this, duly finds the culprit by running ever smaller parts of the batch again.
    pub fn at(mut self, index: usize) -> Self {
        self.0.culprit = Some(index);
        self
    }

    /// Says that the sink's open transaction is lost, with all that was written into it. duly aborts
    /// it, and goes on from the stored progress.
    pub fn voids_transaction(mut self) -> Self {
        self.0.voids = true;
        self
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.0.fault.kind
    }

    /// The error inside.
    pub fn error(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.0.error
    }

    pub(crate) fn fault(&self) -> Fault {
        self.0.fault
    }

    pub(crate) fn voids(&self) -> bool {
        self.0.voids
    }

    /// The same failure in other words.
    pub(crate) fn restated(&self, text: String) -> Self {
        Self(Box::new(Inner { error: text.into(), ..*self.0 }))
    }

    pub(crate) fn culprit(&self) -> Option<usize> {
        self.0.culprit
    }

    pub(crate) fn take_culprit(&mut self) -> Option<usize> {
        self.0.culprit.take()
    }

    pub(crate) fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::transient(format!("panicked: {text}"))
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let fault = Fault { kind: Kind::Transient, delay: None, blameless: false };
        Self(Box::new(Inner { error: error.into(), fault, culprit: None, voids: false }))
    }
}

/// The error, followed by its causes.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.0.error.to_string();
        for cause in std::iter::successors(self.0.error.source(), |cause| cause.source()).take(16) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        f.write_str(&text)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

/// Says what kind of [`Failure`] an error is: `card.parse().permanent()?`.
pub trait Classify<T>: Sized {
    /// Makes the error a failure of this kind.
    fn classify(self, kind: Kind) -> Result<T, Failure>;

    /// This record is bad, and no retry will help.
    fn permanent(self) -> Result<T, Failure> {
        self.classify(Kind::Permanent)
    }

    /// The destination is down, and no record is at fault.
    fn unavailable(self) -> Result<T, Failure> {
        self.classify(Kind::Unavailable)
    }

    /// The set-up is wrong.
    fn fatal(self) -> Result<T, Failure> {
        self.classify(Kind::Fatal)
    }
}

impl<T, E: Into<Failure>> Classify<T> for Result<T, E> {
    fn classify(self, kind: Kind) -> Result<T, Failure> {
        self.map_err(|error| error.into().with_kind(kind))
    }
}
