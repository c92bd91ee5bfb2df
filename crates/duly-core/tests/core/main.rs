//! The tests of the state machine: its stored format, named scenarios and a seeded simulation.

// The helpers here are test code too, though clippy does not count them as such.
#![allow(clippy::unwrap_used)]

mod dedupe;
mod encoding;
mod fetch;
mod scenarios;
mod sim;

use std::time::Duration;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
