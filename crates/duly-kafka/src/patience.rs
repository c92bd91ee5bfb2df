//! Asking again, which librdkafka leaves to its callers.

use std::time::{Duration, Instant};

use crate::{Error, ErrorKind};

/// How long a partition's leader or a group's coordinator may take to move, or to start.
pub(crate) const MOVE: Duration = Duration::from_secs(10);
/// How long a wait goes unmentioned.
const SILENCE: Duration = Duration::from_secs(2);

/// Asks until there is an answer, or `again` says no to an error and the time spent so far. It blocks.
pub fn insist<T, E>(ask: impl Fn() -> Result<T, E>, again: impl Fn(&E, Duration) -> bool) -> Result<T, E> {
    let (began, mut wait) = (Instant::now(), Duration::from_millis(20));
    loop {
        match ask() {
            Err(error) if again(&error, began.elapsed()) => std::thread::sleep(wait),
            answer => return answer,
        }
        wait = (wait * 2).min(Duration::from_secs(5));
    }
}

/// Asks again for up to `patience`, while a broker answers with an error that may pass.
pub(crate) fn within<T>(
    what: &str,
    patience: Duration,
    ask: impl Fn() -> Result<T, Error>,
) -> Result<T, Error> {
    insist(ask, |error, spent| {
        let again = error.kind() == ErrorKind::Other && spent < patience;
        if again && spent >= SILENCE {
            tracing::warn!("cannot {what} yet: {error}");
        }
        again
    })
}
