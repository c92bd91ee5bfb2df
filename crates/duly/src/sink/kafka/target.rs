//! Sending to one topic so that a record which it refuses can be named.
//!
//! A broker refuses whole batches, and takes the ones behind them. So a record that it may refuse is
//! sent alone, once all before it are confirmed. No other is ever blamed: the client may give every
//! record of a batch the error of the one that was invalid.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant, SystemTime};

use duly_kafka::{Delivery, ErrorKind};
use parking_lot::Mutex;

use super::suspects::Suspects;
use crate::error::unblock;
use crate::message::size;
use crate::position::unix_millis;
use crate::{Classify, Error, Failure, Kind, Output, Producer, Sender, Tally};

/// The most that goes in one batch, which is also just under a broker's default limit.
const BATCH_BYTES: usize = 1_000_000;
/// What a batch adds to its records, with some to spare for compression that does not shrink it.
const BATCH_OVERHEAD: usize = 512;
/// How long parts go one at a time after a failure: enough for a rewind to come back to its records.
const CAUTION: Duration = Duration::from_secs(60);

pub(super) struct Target {
    pub(super) topic: String,
    /// Only the broker can tell whether a larger record compresses to fit.
    batch_bytes: usize,
    compacted: bool,
    /// How far a timestamp may be from the present, in milliseconds.
    skew: RangeInclusive<i64>,
    suspects: Mutex<Suspects>,
    /// In a transaction, the last part that was sent. Its results are awaited behind the next part or
    /// before the commit, so that the producer never runs dry.
    unconfirmed: Mutex<Option<Sender>>,
    /// When a part last failed. Parts that overlap share batches, so their failures name no suspects.
    failed_at: Mutex<Option<Instant>>,
}

impl Target {
    /// A topic with a broker's default settings.
    pub(super) fn assumed(topic: String) -> Self {
        Self {
            topic,
            batch_bytes: BATCH_BYTES,
            compacted: false,
            skew: i64::MIN..=i64::MAX,
            suspects: Mutex::default(),
            unconfirmed: Mutex::default(),
            failed_at: Mutex::default(),
        }
    }

    /// Fails if the topic does not exist. Without the right to read its settings, defaults are assumed.
    pub(super) async fn open(producer: &Producer, topic: String) -> Result<Self, Error> {
        producer.sender(&topic).await?;
        let (cluster, name) = (producer.cluster(), topic.clone());
        let config = unblock(move || Ok(cluster.topic_config(&name).unwrap_or_default())).await?;
        let limit = config.get("max.message.bytes").and_then(|limit| limit.parse::<usize>().ok());
        let checks_time = config.get("message.timestamp.type").is_some_and(|kind| kind == "CreateTime");
        let most = |side: &str| {
            let millis = config.get(&format!("message.timestamp.{side}.max.ms")).filter(|_| checks_time);
            millis.and_then(|millis| millis.parse().ok()).unwrap_or(i64::MAX)
        };
        Ok(Self {
            batch_bytes: limit.unwrap_or(usize::MAX).saturating_sub(BATCH_OVERHEAD).clamp(1, BATCH_BYTES),
            compacted: config.get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
            skew: -most("before")..=most("after"),
            ..Self::assumed(topic)
        })
    }

    /// The size that batches must keep to, if it is below the usual.
    pub(super) fn small_limit(&self) -> Option<usize> {
        Some(self.batch_bytes).filter(|bytes| *bytes < BATCH_BYTES)
    }

    /// Sends `outputs`, which begin at index `base` of the write. If a failure `voids` a transaction,
    /// its culprit is named even though those before it are not confirmed.
    pub(super) async fn send(
        &self,
        producer: &Producer,
        outputs: &[Output],
        base: usize,
        voids: bool,
    ) -> Result<(), Failure> {
        let now = unix_millis(SystemTime::now());
        let doubtful = |output: &Output| {
            size(output.parts()) > self.batch_bytes
                || (self.compacted && output.key().is_none())
                || output.timestamp().is_some_and(|time| !self.skew.contains(&time.saturating_sub(now)))
        };
        let mut start = 0;
        while start < outputs.len() {
            let rest = &outputs[start..];
            let sound = rest.iter().take_while(|output| !doubtful(output)).count();
            let part = &rest[..self.suspects.lock().fitting(&rest[..sound]).max(1)];
            let is_calm = self.failed_at.lock().is_none_or(|at| at.elapsed() >= CAUTION);
            let may_overlap = voids && is_calm && part.len() > 1 && self.suspects.lock().is_empty();
            if !may_overlap {
                self.confirm().await?;
            }
            let mut sender = producer.sender(&self.topic).await.unavailable()?;
            for output in part {
                sender.push_parts(|| output.parts()).await;
            }
            if may_overlap {
                self.confirm().await?;
                *self.unconfirmed.lock() = Some(sender);
                start += part.len();
                continue;
            }
            let Tally { first, invalid, .. } = sender.flush().await;
            match (first.and_then(error), invalid.and_then(error)) {
                (None, _) => self.suspects.lock().clear(part),
                (Some(error), _) if part.len() == 1 => {
                    return Err(self.failure(&error, voids).at(base + start));
                }
                (_, Some(invalid)) if voids => {
                    self.suspects.lock().narrow(part);
                    return Err(self.failure(&invalid, voids).with_kind(Kind::Unavailable));
                }
                (Some(error), _) => return Err(self.failure(&error, voids)),
            }
            start += part.len();
        }
        Ok(())
    }

    /// Waits for the part that is unconfirmed. No record that is being written now is to blame for it.
    pub(super) async fn confirm(&self) -> Result<(), Failure> {
        let Some(mut sender) = self.forget() else { return Ok(()) };
        let Some(error) = sender.flush().await.first.and_then(error) else { return Ok(()) };
        Err(self.failure(&error, true).with_kind(Kind::Unavailable))
    }

    /// Stops waiting for the part that is unconfirmed.
    pub(super) fn forget(&self) -> Option<Sender> {
        self.unconfirmed.lock().take()
    }

    fn failure(&self, error: &duly_kafka::Error, transactional: bool) -> Failure {
        *self.failed_at.lock() = Some(Instant::now());
        let message = format!("topic {} did not take it: {error}", self.topic);
        match error.kind() {
            ErrorKind::TooLarge | ErrorKind::QueueFull => {
                Failure::permanent(format!("{message}; raise the topic's max.message.bytes"))
            }
            ErrorKind::Invalid | ErrorKind::Corrupt => Failure::permanent(message),
            // A transaction that timed out looks like this, and the next one gets a new producer.
            ErrorKind::Fatal if transactional => Failure::unavailable(message),
            ErrorKind::Denied | ErrorKind::UnknownTopic | ErrorKind::Fatal => Failure::fatal(message),
            _ => Failure::unavailable(message),
        }
    }
}

fn error((_, delivery): (usize, Delivery)) -> Option<duly_kafka::Error> {
    match delivery {
        Delivery::Failed(error) | Delivery::Unknown(error) => Some(error),
        Delivery::Written { .. } => None,
    }
}
