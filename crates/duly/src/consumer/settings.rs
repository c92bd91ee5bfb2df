//! A consumer's settings, and the checks that refuse what cannot be kept.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use duly_core::{Commit, Config, Guarantee, OnFailure, Order, Retry, Shape, Storage};
use duly_kafka::{Partition, Properties};

use crate::{Dedupe, Error, Position};

const MIN_BUFFER: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) properties: Properties,
    pub(crate) group: String,
    pub(crate) topics: Vec<String>,
    pub(crate) guarantee: Guarantee,
    pub(crate) order: Order,
    pub(crate) concurrency: usize,
    pub(crate) commit: Option<Commit>,
    pub(crate) storage: Storage,
    /// The sink keeps the progress, and the group has only a copy.
    pub(crate) in_sink: bool,
    pub(crate) embedded: bool,
    pub(crate) check_only: bool,
    pub(crate) buffer: usize,
    pub(crate) drain: Duration,
    pub(crate) from: Position,
    pub(crate) stop_at_end: bool,
    pub(crate) retry: Option<Retry>,
    pub(crate) on_failure: Option<OnFailure>,
    pub(crate) stop_after: u64,
    pub(crate) timeout: Option<Duration>,
    pub(crate) skip: Vec<(Partition, i64)>,
    pub(crate) dedupe: Option<Dedupe>,
    pub(crate) formats: crate::readable::Formats,
    pub(crate) rate: Option<f64>,
    pub(crate) rate_per_key: Option<f64>,
}

impl Settings {
    pub(super) fn new(brokers: String, group: String) -> Self {
        let (mut properties, defaults) = (Properties::default(), Config::default());
        properties.set("bootstrap.servers", brokers);
        Self {
            properties,
            group,
            topics: Vec::new(),
            guarantee: defaults.guarantee,
            order: defaults.order,
            concurrency: crate::DEFAULT_CONCURRENCY,
            commit: None,
            storage: Storage::Apart,
            in_sink: false,
            embedded: false,
            check_only: false,
            buffer: 32 << 20,
            drain: defaults.drain,
            from: Position::Start,
            stop_at_end: false,
            retry: None,
            on_failure: None,
            stop_after: defaults.stop_after,
            timeout: None,
            skip: Vec::new(),
            dedupe: None,
            formats: Default::default(),
            rate: None,
            rate_per_key: None,
        }
    }

    /// The part of the buffer that the client's queue gets. The engine has the rest.
    pub(crate) fn prefetch(&self) -> usize {
        self.buffer / 4
    }

    pub(super) fn config(
        &self,
        first: Shape,
        second: Option<Shape>,
        dead_letters: bool,
    ) -> Result<Config, Error> {
        self.check(dead_letters).map_err(Error::config)?;
        self.properties.check().map_err(Error::kafka)?;
        let on_failure = if dead_letters { OnFailure::DeadLetter } else { OnFailure::Hold };
        Ok(Config {
            guarantee: self.guarantee,
            order: self.order,
            commit: self.commit.unwrap_or(Config::default().commit),
            storage: self.storage,
            first,
            second,
            budget: self.buffer - self.prefetch(),
            drain: self.drain,
            retry: self.retry.unwrap_or_default(),
            on_failure: self.on_failure.unwrap_or(on_failure),
            stop_after: self.stop_after,
            spacing: self.rate.map(spacing).transpose()?,
            key_spacing: self.rate_per_key.map(spacing).transpose()?,
            seed: RandomState::new().hash_one(()),
            ..Config::default()
        })
    }

    fn check(&self, dead_letters: bool) -> Result<(), &'static str> {
        let at_most_once = self.guarantee == Guarantee::AtMostOnce;
        let attempts = self.retry.map(|retry| retry.limit());
        let mistakes = [
            (self.topics.is_empty(), "no topic is set; name at least one"),
            (self.group.is_empty(), "the group's name is empty"),
            (
                self.properties.get("bootstrap.servers").is_none_or(|b| b.trim().is_empty()),
                "no broker is set",
            ),
            (
                self.properties.get("group.id").is_some_and(|id| id != self.group),
                "group.id names another group",
            ),
            (self.concurrency == 0, "concurrency must be at least 1"),
            (self.buffer < MIN_BUFFER, "buffer must be at least 64 KiB"),
            (attempts == Some(0), "attempts counts the first try, so it must be at least 1"),
            (
                self.storage == Storage::TransactionOfOffsets
                    && self.order != Order::Partition
                    && (at_most_once || self.commit == Some(Commit::Each)),
                "this sink stores only an offset, so at-most-once and a commit for each record need partition order",
            ),
            (self.stop_after == 0, "stop_after must be at least 1"),
            (self.timeout == Some(Duration::ZERO), "timeout must be above zero; leave it out for none"),
            (
                at_most_once && attempts > Some(1),
                "at-most-once never runs a record twice, so it cannot retry; remove attempts, or use at-least-once",
            ),
            (
                at_most_once && self.on_failure == Some(OnFailure::Hold),
                "at-most-once never runs a record twice, so it cannot hold one; use dead-letter, skip or stop",
            ),
            (
                self.on_failure == Some(OnFailure::DeadLetter) && !dead_letters,
                "on_failure is dead-letter, but no dead-letter topic is set",
            ),
            (
                self.rate_per_key.is_some() && self.order == Order::None,
                "a rate per key needs a key's records to queue; use key order",
            ),
        ];
        mistakes.into_iter().find(|(made, _)| *made).map_or(Ok(()), |(_, message)| Err(message))
    }
}

fn spacing(rate: f64) -> Result<Duration, Error> {
    let spacing = Duration::try_from_secs_f64(1.0 / rate).ok().filter(|_| rate.is_finite());
    spacing.ok_or_else(|| {
        Error::config(format!("a rate must be a number of records a second, and {rate:?} is not"))
    })
}
