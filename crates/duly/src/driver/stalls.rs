//! Says in the log when a partition has stopped moving, and when a destination is back.
//!
//! The driver polls the client whatever the handlers do, so Kafka never notices one that hangs.

use std::collections::HashMap;
use std::time::Duration;

use duly_core::{Epoch, StageId, Time};

use super::Owned;
use crate::shared::Shared;

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Stalls {
    /// Each partition's lowest unfinished offset, and since when.
    waiting: HashMap<Epoch, (i64, Time)>,
    paused: bool,
    next_look: Time,
    next_warning: Time,
}

impl Stalls {
    pub(super) fn look(&mut self, now: Time, shared: &Shared, owned: &Owned) {
        shared.telemetry.meter.arm(now);
        if now < self.next_look {
            return;
        }
        self.next_look = now + INTERVAL;
        shared.throttle.summarise(now, false);
        let before = std::mem::take(&mut self.waiting);
        let paused = shared.with(|state| {
            for (epoch, own) in
                owned.origins.keys().filter_map(|epoch| Some((*epoch, state.engine.state(*epoch)?)))
            {
                let known = before.get(&epoch).copied().filter(|(next, _)| *next == own.next);
                self.waiting.extend((own.next < own.read).then(|| (epoch, known.unwrap_or((own.next, now)))));
            }
            state.engine.is_paused(StageId::First) || state.engine.is_paused(StageId::Second)
        });
        if std::mem::replace(&mut self.paused, paused) && !paused {
            tracing::info!("the destination is available again");
        }
        let stalled = self.waiting.iter().filter(|(_, (_, since))| now.since(*since) >= PATIENCE);
        shared.report(now, stalled.map(|(epoch, _)| *epoch).collect());
        let oldest = self.waiting.iter().min_by_key(|(_, (_, since))| *since);
        if let Some((epoch, (offset, since))) = oldest.filter(|_| now >= self.next_warning)
            && now.since(*since) >= PATIENCE
        {
            self.next_warning = now + PATIENCE;
            let (partition, seconds) = (owned.partition(*epoch), now.since(*since).as_secs());
            let cause = if paused { "; the destination is unavailable" } else { "" };
            tracing::warn!("{partition}:{offset} has been unfinished for {seconds} s{cause}");
        }
    }
}
