//! Carries news from the source to the engine, and actions back. It decides nothing about records.

mod breaks;
mod ending;
mod stalls;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Action, Assignment, Epoch, Event, Order, Progress, Time};
use duly_kafka::{GroupOffset, Partition, Read};

use self::breaks::Breaks;
use self::ending::Ending;
pub(crate) use self::ending::held;
use self::stalls::Stalls;
use crate::Error;
use crate::chunk::{Chunk, Origin};
use crate::consumer::Settings;
use crate::dedupe::Filter;
use crate::shared::Shared;
use crate::source::{News, Source, Start};

/// The longest sleep, since the client's wake-up can be missed.
const HEARTBEAT: Duration = Duration::from_millis(100);

pub(crate) struct Driver {
    shared: Arc<Shared>,
    source: Box<dyn Source>,
    group: Arc<str>,
    formats: crate::readable::Formats,
    skip: Vec<(Partition, i64)>,
    owned: Owned,
    dedupe: Option<Filter>,
    events: Vec<Event<Chunk>>,
    ending: Option<Ending>,
    breaks: Breaks,
    stalls: Stalls,
    stopped: bool,
}

/// The partitions that are assigned, by name and by epoch.
#[derive(Default)]
struct Owned {
    epochs: HashMap<Arc<str>, HashMap<i32, Epoch>>,
    origins: HashMap<Epoch, Arc<Origin>>,
}

impl Owned {
    fn epoch(&self, topic: &str, number: i32) -> Option<Epoch> {
        self.epochs.get(topic)?.get(&number).copied()
    }

    fn partition(&self, epoch: Epoch) -> &Partition {
        &self.origins[&epoch].partition
    }

    fn insert(&mut self, epoch: Epoch, origin: Arc<Origin>) {
        self.epochs.entry(origin.partition.topic.clone()).or_default().insert(origin.partition.number, epoch);
        self.origins.insert(epoch, origin);
    }

    fn remove(&mut self, epoch: Epoch) -> Option<Partition> {
        let partition = self.origins.remove(&epoch)?.partition.clone();
        self.epochs.get_mut(&partition.topic)?.remove(&partition.number);
        Some(partition)
    }
}

impl Driver {
    pub(crate) fn new(shared: Arc<Shared>, source: Box<dyn Source>, settings: &Settings) -> Self {
        Self {
            shared,
            source,
            group: settings.group.as_str().into(),
            formats: settings.formats.clone(),
            skip: settings.skip.clone(),
            owned: Owned::default(),
            dedupe: settings.dedupe.clone().map(Filter::new),
            events: Vec::new(),
            ending: None,
            breaks: Breaks::default(),
            stalls: Stalls::default(),
            stopped: false,
        }
    }

    /// Runs until the engine has stopped, and then announces the result.
    pub(crate) async fn run(mut self) {
        let shared = self.shared.clone();
        let mut reading = true;
        while !self.stopped {
            while let Some(news) = self.source.poll() {
                self.hear(news);
            }
            let more = !reading || self.read();
            let now = shared.now();
            let (actions, due) = shared.with(|state| {
                let engine = &mut state.engine;
                self.events.drain(..).chain([Event::Tick]).for_each(|event| engine.handle(now, event));
                let actions: Vec<_> = std::iter::from_fn(|| engine.poll_action()).collect();
                engine.count_duplicates(self.dedupe.as_mut().map_or(0, Filter::take_dropped));
                reading = engine.wants_records();
                let latest = now + self.ending.as_ref().map_or(HEARTBEAT, |_| ending::INTERVAL);
                state.driver_due = engine.poll_deadline().map_or(latest, |due| due.min(latest));
                (actions, state.driver_due)
            });
            let busy = !actions.is_empty() || (more && reading) || due <= now;
            self.perform(actions);
            self.look(now);
            if busy {
                tokio::task::coop::consume_budget().await;
            } else {
                let _ = tokio::time::timeout_at(shared.instant(due), shared.driver.notified()).await;
            }
        }
        shared.throttle.summarise(shared.now(), true);
        shared.report(shared.now(), Default::default());
        let closed = self.source.close();
        let error = shared.with(|state| state.error.clone());
        shared.ended.send_replace(Some(error.map_or(closed, Err)));
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Granted(_) => {}
            News::Assigned(starts) => {
                self.shared.telemetry.set_joined(true);
                starts.into_iter().for_each(|start| self.assign(start));
            }
            News::Revoke { partitions, lost } => {
                let epochs = partitions.iter().filter_map(|p| self.owned.epoch(&p.topic, p.number)).collect();
                self.events.push(Event::Revoke { epochs, lost });
                self.shared.telemetry.set_joined(!lost);
            }
            News::Committed(results) => {
                self.shared.telemetry.meter.set_committing(false);
                let now = self.shared.now();
                self.shared.with(|state| state.engine.handle(now, Event::Committed(results)));
                self.shared.stored.notify_waiters();
            }
            News::Unreached(ends) => self.ending = Some(Ending::new(ends)),
            News::Unreadable(partition, error) => {
                if let Some(epoch) = self.owned.epoch(&partition.topic, partition.number) {
                    tracing::warn!(
                        "{partition} cannot be read any further; stopping after the records in hand"
                    );
                    self.breaks.out_of_range(epoch, error);
                } else {
                    self.shared.fail(error);
                }
            }
            News::Failed(error) => self.shared.fail(error),
            News::Void(error) => {
                self.shared.fail(error);
                self.events.push(Event::Abandon);
            }
        }
    }

    fn assign(&mut self, start: Start) {
        let Start { partition, topic_id, offset, stored, .. } = start.clone();
        let assignment = Assignment {
            progress: Progress::decode(offset.next, &offset.metadata),
            leader_epoch: offset.leader_epoch,
            stored,
            skip: self
                .skip
                .iter()
                .filter(|(known, _)| *known == partition)
                .map(|(_, offset)| *offset)
                .collect(),
        };
        for offset in assignment.skip.iter().filter(|offset| !assignment.progress.covers(**offset)) {
            tracing::warn!("{partition}:{offset} will be skipped, as asked");
        }
        tracing::debug!("{partition} is assigned at offset {}", offset.next);
        let origin = Origin::new(partition, topic_id, self.group.clone(), self.formats.clone());
        let epoch = self.shared.with(|state| {
            let epoch = state.engine.assign(assignment);
            state.origins.insert(epoch, origin.clone());
            epoch
        });
        self.dedupe.iter_mut().for_each(|dedupe| dedupe.assign(epoch, &start));
        self.owned.insert(epoch, origin);
    }

    /// Returns whether there is more.
    fn read(&mut self) -> bool {
        let config = &self.shared.config;
        let hash_keys = config.order == Order::Key || config.key_spacing.is_some();
        let (mut filtered, mut broken) = (Ok(()), Vec::new());
        let result = self.source.read(&mut |topic, number, read| {
            // The client goes on behind a bad batch, which would pass its records unseen.
            let epoch = self.owned.epoch(topic, number).filter(|epoch| !self.breaks.has(*epoch));
            let Some(epoch) = epoch.filter(|_| filtered.is_ok()) else { return };
            match read {
                Read::Records(batch) => {
                    let chunk = Chunk::new(self.owned.origins[&epoch].clone(), batch, hash_keys);
                    match &mut self.dedupe {
                        Some(dedupe) => filtered = dedupe.pass(epoch, chunk, &mut self.events),
                        None => self.events.push(Event::Records(epoch, chunk)),
                    }
                }
                Read::End(next) => self.events.push(Event::End(epoch, next)),
                Read::Error(offset, error) => {
                    self.breaks.bad_batch(epoch, self.owned.partition(epoch), offset, &error);
                    broken.push(epoch);
                }
            }
        });
        let paused = broken.into_iter().try_for_each(|epoch| self.source.pause(self.owned.partition(epoch)));
        filtered.and(paused).and(result).unwrap_or_else(|error| {
            self.shared.fail(error);
            false
        })
    }

    fn perform(&mut self, actions: Vec<Action>) {
        let offset = |position: duly_core::Position, metadata: String| GroupOffset {
            next: position.next,
            leader_epoch: position.leader_epoch,
            metadata: metadata.into(),
        };
        for action in actions {
            let result = match action {
                Action::Commit(stores) => {
                    let entry = |mut store: duly_core::Store| {
                        self.dedupe.iter_mut().for_each(|dedupe| dedupe.annotate(&mut store));
                        (self.owned.partition(store.epoch).clone(), offset(store.position, store.metadata))
                    };
                    self.shared.telemetry.meter.set_committing(true);
                    self.source.commit(stores.into_iter().map(entry).collect());
                    Ok(())
                }
                Action::Pause(epoch) => self.source.pause(self.owned.partition(epoch)),
                Action::Resume(epoch, position) => self.breaks.resume(epoch).and_then(|()| {
                    self.source.resume(self.owned.partition(epoch), &offset(position, String::new()))
                }),
                Action::Closed { epoch, stored } => self.forget(epoch, stored),
                Action::Rewind => self.source.rewind(self.shared.with(|state| state.engine.is_stopping())),
                Action::Release => self.source.release(),
                Action::Stopped => {
                    self.stopped = true;
                    Ok(())
                }
            };
            result.unwrap_or_else(|error| self.shared.fail(error));
        }
    }

    fn forget(&mut self, epoch: Epoch, stored: bool) -> Result<(), Error> {
        self.dedupe.iter_mut().for_each(|dedupe| dedupe.forget(epoch));
        let stopping = self.shared.with(|state| {
            state.origins.remove(&epoch);
            state.unstored += u64::from(!stored);
            state.engine.is_stopping()
        });
        let Some(partition) = self.owned.remove(epoch).filter(|_| !stored) else { return Ok(()) };
        let transactional = self.shared.transactions.is_some();
        let what = if transactional { "its last records are handled again" } else { "records may repeat" };
        let text = format!("the last progress of {partition} could not be stored, so {what}");
        if stopping {
            return Err(Error::new(text));
        } else if !transactional {
            tracing::warn!("{text}");
        }
        Ok(())
    }

    /// Looks at where the partitions stand, for `stop_at_end` and for the log.
    fn look(&mut self, now: Time) {
        // A flush may have ended with nothing to commit.
        self.shared.stored.notify_waiters();
        self.stalls.look(now, &self.shared, &self.owned);
        if let Some(error) = self.breaks.look(&self.shared) {
            self.shared.fail(error);
        }
        match self.ending.as_mut().and_then(|ending| ending.look(now, &self.shared, &self.owned)) {
            Some(Ok(())) => self.shared.stop(self.shared.config.drain),
            Some(Err(error)) => self.shared.fail(error),
            None => {}
        }
    }
}
