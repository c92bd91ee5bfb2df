//! Long-lived processes as a handler.
//!
//! When one breaks, nobody knows which of its records did it. Each then runs again alone, and only a
//! record that breaks a process which has seen no other is blamed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use duly::{Error, Failure, Kind, Outbox, Record};
use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::Program;
use super::answer::Answer;
use super::process::{Breach, Process};

/// How long a worker that has never answered is watched, to see if it ends with no record at all.
/// Between these, it is three times as long as the last one lived.
const MIN_START_WAIT: Duration = Duration::from_secs(2);
const MAX_START_WAIT: Duration = Duration::from_secs(60);
const MAX_SUSPECTS: usize = 10_000;

pub(crate) struct Workers {
    program: Arc<Program>,
    timeout: Option<Duration>,
    slots: Vec<Arc<Slot>>,
    tickets: AtomicU64,
    /// A worker has shown that it can start.
    proven: AtomicBool,
    /// Why none can, once that is known.
    hopeless: OnceLock<String>,
    /// Records that have been blamed. Their retries run alone at once, to spare the others.
    suspects: Mutex<HashSet<String>>,
    runs_once: bool,
}

#[derive(Default)]
struct Slot {
    process: Mutex<Option<Arc<Process>>>,
    /// Written by a record that runs alone.
    company: RwLock<()>,
}

impl Workers {
    /// With `runs_once`, a record is never given to a second process.
    pub(crate) fn new(
        program: Program,
        count: usize,
        timeout: Option<Duration>,
        runs_once: bool,
    ) -> Result<Self, Error> {
        if !(1..=1024).contains(&count) {
            return Err(Error::config("workers must be from 1 to 1024"));
        } else if timeout == Some(Duration::ZERO) {
            return Err(Error::config("timeout must be above zero; leave it out for none"));
        }
        let (program, slots) = (program.into(), (0..count).map(|_| Arc::default()).collect());
        Ok(Self {
            program,
            timeout,
            slots,
            tickets: 1.into(),
            proven: false.into(),
            hopeless: OnceLock::new(),
            suspects: Mutex::default(),
            runs_once,
        })
    }

    pub(crate) async fn handle(self: Arc<Self>, record: Record, outbox: Outbox) -> Result<(), Failure> {
        let readable = record.readable()?;
        // Each record holds its slot, so the count of references is the load.
        let slot =
            self.slots.iter().min_by_key(|slot| Arc::strong_count(slot)).ok_or("there is no worker")?.clone();
        if record.attempt() == 1 || !self.suspects.lock().remove(&record.id()) {
            let company = slot.company.read().await;
            match self
                .process(&slot)?
                .ask(self.tickets.fetch_add(1, Relaxed), &record, readable.clone())
                .await
            {
                Ok(answer) => return self.accept(answer, &outbox),
                Err(breach) if self.runs_once => {
                    drop(company);
                    let _alone = slot.company.write().await;
                    return Err(self.blame(&slot, &record, breach).await);
                }
                Err(_) => {}
            }
        }
        let _alone = slot.company.write().await;
        loop {
            let process = self.process(&slot)?;
            let is_first = process.asked() == 0;
            match process.ask(self.tickets.fetch_add(1, Relaxed), &record, readable.clone()).await {
                Ok(answer) => return self.accept(answer, &outbox),
                Err(breach) if is_first => return Err(self.blame(&slot, &record, breach).await),
                Err(_) => {}
            }
        }
    }

    pub(crate) async fn close(&self) {
        let processes = self.slots.iter().filter_map(|slot| slot.process.lock().take());
        let closing: tokio::task::JoinSet<_> =
            processes.map(|process| async move { process.close().await }).collect();
        closing.join_all().await;
    }

    fn process(&self, slot: &Slot) -> Result<Arc<Process>, Failure> {
        if let Some(cause) = self.hopeless.get() {
            return Err(fails_to_start(cause));
        }
        let mut known = slot.process.lock();
        match known.as_ref() {
            Some(process) if !process.has_ended() => Ok(process.clone()),
            _ => Ok(known.insert(Process::start(&self.program, self.timeout)?).clone()),
        }
    }

    fn accept(&self, answer: Answer, outbox: &Outbox) -> Result<(), Failure> {
        self.proven.store(true, Relaxed);
        answer.result()?.into_iter().try_for_each(|message| outbox.push(message))
    }

    /// The caller is alone in the slot, so that no record reaches the process that is watched.
    async fn blame(&self, slot: &Slot, record: &Record, breach: Breach) -> Failure {
        if breach.kind != Kind::Unavailable && !self.proven.load(Relaxed) {
            let idle = match self.process(slot) {
                Ok(idle) => idle,
                Err(failure) => return failure,
            };
            let wait = (breach.age * 3).clamp(MIN_START_WAIT, MAX_START_WAIT);
            match tokio::time::timeout(wait, idle.ended()).await {
                Ok(own) if idle.asked() == 0 => {
                    return fails_to_start(self.hopeless.get_or_init(|| own.text));
                }
                _ => self.proven.store(true, Relaxed),
            }
        }
        let mut suspects = self.suspects.lock();
        // Those that were given up on never come back to be removed.
        if suspects.len() >= MAX_SUSPECTS {
            suspects.clear();
        }
        suspects.insert(record.id());
        Failure::from(breach.text).with_kind(breach.kind)
    }
}

fn fails_to_start(cause: &str) -> Failure {
    Failure::fatal(format!("the worker fails as it starts: {cause}"))
}
