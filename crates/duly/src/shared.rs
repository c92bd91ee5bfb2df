//! The engine behind its lock, shared by the driver and the workers.
//!
//! Workers take and report in groups, so the lock is taken once for many records. Whoever holds it
//! wakes the others for what it has made possible.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use duly_core::{Config, Epoch, Event, Outcome, StageId, Ticket, Time};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::Error;
use crate::chunk::{Engine, Origin, Outputs};
use crate::sink::AnySink;
use crate::telemetry::Telemetry;
use crate::transactions::Transactions;
use crate::verdict::Throttle;

pub(crate) struct Shared {
    state: Mutex<State>,
    start: Instant,
    pub(crate) config: Config,
    /// The runtime that handlers and sinks run on.
    pub(crate) runtime: Handle,
    pub(crate) dead_letters: Option<Arc<dyn AnySink>>,
    pub(crate) transactions: Option<Transactions>,
    pub(crate) throttle: Throttle,
    pub(crate) telemetry: Telemetry,
    pub(crate) driver: Arc<Notify>,
    workers: [Notify; 2],
    /// The engine's count, where workers can read it between records.
    cancellations: AtomicU64,
    /// Told whenever the driver has ended a commit or a partition.
    pub(crate) stored: Notify,
    pub(crate) ended: watch::Sender<Option<Result<(), Error>>>,
}

pub(crate) struct State {
    pub(crate) engine: Engine,
    pub(crate) origins: HashMap<Epoch, Arc<Origin>>,
    /// Why the consumer is stopping. The first cause is kept.
    pub(crate) error: Option<Error>,
    /// When the driver will next look by itself.
    pub(crate) driver_due: Time,
    /// How often finished records were forgotten before their progress was stored.
    pub(crate) unstored: u64,
}

impl State {
    pub(crate) fn finish_all(&mut self, ended: impl IntoIterator<Item = (Ticket, Outcome<Outputs>)>) {
        for (ticket, outcome) in ended {
            self.engine.finish(ticket, outcome);
        }
    }
}

impl Shared {
    pub(crate) fn new(
        group: &str,
        config: Config,
        dead_letters: Option<Arc<dyn AnySink>>,
        transactions: Option<Transactions>,
        driver: Arc<Notify>,
    ) -> Arc<Self> {
        let engine = Engine::new(config.clone());
        let state =
            State { engine, origins: HashMap::new(), error: None, driver_due: Time::ZERO, unstored: 0 };
        Arc::new(Self {
            state: Mutex::new(state),
            start: Instant::now(),
            config,
            runtime: Handle::current(),
            dead_letters,
            transactions,
            throttle: Throttle::default(),
            telemetry: Telemetry::new(group),
            driver,
            workers: Default::default(),
            cancellations: AtomicU64::new(0),
            stored: Notify::new(),
            ended: watch::Sender::new(None),
        })
    }

    pub(crate) fn now(&self) -> Time {
        Time::ZERO + self.start.elapsed()
    }

    pub(crate) fn instant(&self, time: Time) -> Instant {
        self.start + time.since(Time::ZERO)
    }

    /// Runs `change` under the lock, then wakes whoever has something to do.
    pub(crate) fn with<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let wakes = [StageId::First, StageId::Second].map(|stage| state.engine.poll_wake(stage));
        let cancellations = state.engine.cancellations();
        let cancelled = self.cancellations() != cancellations;
        if cancelled {
            self.cancellations.store(cancellations, Relaxed);
        }
        let sooner = state.engine.poll_deadline().is_some_and(|due| due < state.driver_due);
        if sooner {
            state.driver_due = Time::ZERO;
        }
        drop(state);

        for (workers, wake) in self.workers.iter().zip(wakes) {
            if cancelled {
                workers.notify_waiters();
            }
            if wake {
                workers.notify_one();
            }
        }
        if sooner {
            self.driver.notify_one();
        }
        result
    }

    /// Told when the stage may have work, or jobs may have stopped counting.
    pub(crate) fn work(&self, stage: StageId) -> &Notify {
        &self.workers[stage as usize]
    }

    #[inline]
    pub(crate) fn cancellations(&self) -> u64 {
        self.cancellations.load(Relaxed)
    }

    /// Drains for at most `drain` and stops.
    pub(crate) fn stop(&self, drain: Duration) {
        let now = self.now();
        self.with(|state| state.engine.handle(now, Event::Stop(drain)));
    }

    /// Drains and stops with this error, unless there is an earlier one.
    pub(crate) fn fail(&self, error: Error) {
        self.with(|state| state.error = state.error.take().or(Some(error)));
        self.stop(self.config.drain);
    }

    /// Waits until the consumer has stopped and left its group.
    pub(crate) async fn end(&self) -> Result<(), Error> {
        let mut ended = self.ended.subscribe();
        let result = ended.wait_for(Option::is_some).await.ok().and_then(|result| result.clone());
        result.unwrap_or(Ok(()))
    }
}
