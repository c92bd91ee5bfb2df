//! Stopping at the end that was readable at the start.

use std::collections::HashMap;
use std::time::Duration;

use duly_core::Time;
use duly_kafka::Partition;

use super::Owned;
use crate::Error;
use crate::shared::Shared;

pub(super) const INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Ending {
    /// The ends that the group's stored progress had not reached when it was last read.
    unreached: HashMap<Partition, i64>,
    next_look: Time,
}

impl Ending {
    pub(super) fn new(unreached: HashMap<Partition, i64>) -> Self {
        Self { unreached, next_look: Time::ZERO }
    }

    /// The result to stop with, once there is one.
    pub(super) fn look(&mut self, now: Time, shared: &Shared, owned: &Owned) -> Option<Result<(), Error>> {
        if now < self.next_look {
            return None;
        }
        self.next_look = now + INTERVAL;
        shared.with(|state| {
            let (mut held, mut elsewhere, mut unstored) = (None, false, false);
            for (partition, end) in self.unreached.iter().filter(|_| !state.engine.is_stopping()) {
                match owned.epoch(&partition.topic, partition.number).and_then(|e| state.engine.state(e)) {
                    None => elsewhere = true,
                    Some(own) if own.committed >= Some(*end) => {}
                    Some(own) if own.next >= *end => unstored = true,
                    // Unless it waits for a held record and can read no further, it can still move.
                    Some(own) => {
                        held = Some((partition, own.stuck_at.filter(|_| own.full || own.read >= *end)?))
                    }
                }
            }
            if unstored && held.is_none() {
                state.engine.flush();
                return None;
            }
            match held {
                Some((partition, offset)) => Some(Err(self::held(&format!("{partition}:{offset}")))),
                None => (!elsewhere && !state.engine.is_stopping()).then_some(Ok(())),
            }
        })
    }
}

/// The error for an end that `record` keeps from being reached.
pub(crate) fn held(record: &str) -> Error {
    Error::new(format!(
        "{record} is held, so the end cannot be reached; fix the cause, set a dead-letter topic, or pass it \
         with --skip {record}"
    ))
}
