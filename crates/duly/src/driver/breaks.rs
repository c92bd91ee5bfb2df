//! Partitions that cannot be read any further.
//!
//! The consumer stops for one only when the records before the break are finished, since the remedy
//! moves the group past them.

use std::collections::HashMap;

use duly_core::Epoch;
use duly_kafka::Partition;

use crate::Error;
use crate::shared::Shared;

#[derive(Default)]
pub(super) struct Breaks(HashMap<Epoch, Break>);

struct Break {
    error: Error,
    /// The client can go back to records before the break.
    rereadable: bool,
}

impl Breaks {
    pub(super) fn has(&self, epoch: Epoch) -> bool {
        self.0.contains_key(&epoch)
    }

    pub(super) fn bad_batch(
        &mut self,
        epoch: Epoch,
        partition: &Partition,
        offset: i64,
        cause: &duly_kafka::Error,
    ) {
        let error = Error::new(format!(
            "the batch at {partition}:{offset} cannot be read: {cause}; if a restart fails here too, repair \
             the broker's log or move the group past the batch"
        ));
        self.0.insert(epoch, Break { error, rereadable: true });
    }

    pub(super) fn out_of_range(&mut self, epoch: Epoch, error: Error) {
        self.0.insert(epoch, Break { error, rereadable: false });
    }

    /// The engine asks again for records that it had no room for. A bad batch will be met anew.
    pub(super) fn resume(&mut self, epoch: Epoch) -> Result<(), Error> {
        if self.0.get(&epoch).is_some_and(|known| known.rereadable) {
            self.0.remove(&epoch);
        }
        self.0.get(&epoch).map_or(Ok(()), |known| Err(known.error.clone()))
    }

    /// The error to stop with, once nothing before its break can move.
    pub(super) fn look(&mut self, shared: &Shared) -> Option<Error> {
        let mut due = None;
        self.0.retain(|epoch, known| {
            let Some(own) = shared.with(|state| state.engine.state(*epoch)) else { return false };
            let reached = (own.next >= own.read && !own.full) || own.stuck_at.is_some();
            if reached {
                due = Some(known.error.clone());
            }
            !reached
        });
        due
    }
}
