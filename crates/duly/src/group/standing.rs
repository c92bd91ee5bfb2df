//! Where a group stands in each partition, and why.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use duly_core::{Note, Progress, StageId};
use duly_kafka::Partition;
use serde::{Deserialize, Serialize};

use super::peek::Glimpse;
use super::{Group, Place, Survey};
use crate::position::unix_millis;
use crate::{Error, Failing};

/// Where a group stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupStatus {
    /// The group.
    pub group: String,
    /// How many members it has.
    pub members: usize,
    /// The sum of the partitions' lag.
    pub lag: u64,
    /// The largest of the partitions' lag in time.
    pub lag_seconds: Option<f64>,
    /// Its partitions, in order.
    pub partitions: Vec<Standing>,
}

/// Where a group stands in one partition.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The member that reads it.
    pub owner: Option<Owner>,
    /// The stored offset, if there is one.
    pub committed: Option<i64>,
    /// The log's first offset.
    pub start: i64,
    /// The offset after the log's last record.
    pub end: i64,
    /// The offsets from the stored one, or else the start, to the end. Zero if none holds a record.
    pub lag: u64,
    /// How many of those are finished, behind a record that is not.
    pub finished_ahead: u64,
    /// The age of the oldest unfinished record, unless it could not be read.
    pub lag_seconds: Option<f64>,
    /// What that comes to.
    pub verdict: Verdict,
    /// The oldest unfinished record, or the failing one.
    pub oldest: Option<Oldest>,
    /// The lowest record that has failed and waits.
    pub failing: Option<Failing>,
    /// The first offset of a producer's open transaction. Nothing from there on can be read until it ends.
    pub open_transaction: Option<i64>,
}

/// A member of a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Owner {
    /// The name that the broker gave it.
    pub id: String,
    /// Its `group.instance.id`, or else its `client.id`.
    pub name: String,
    /// The address that it connects from.
    pub host: String,
}

/// A record that is not finished.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Oldest {
    /// Its offset.
    pub offset: i64,
    /// Its key.
    #[serde(serialize_with = "crate::envelope::serialize_bytes")]
    pub key: Option<Bytes>,
    /// Its timestamp, in milliseconds since 1970.
    pub timestamp: Option<i64>,
}

/// How a partition is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every record is finished.
    CaughtUp,
    /// Its owner has records left, and no failure is known.
    Behind,
    /// It is behind, and its progress has not moved for long. One look cannot tell.
    Stalled,
    /// A record has failed, and progress cannot pass it.
    Stuck,
    /// All that is readable is finished, and a producer's open transaction hides the rest.
    OpenTransaction,
    /// It has records left, and partitions are changing hands.
    Rebalancing,
    /// It has records left, and no member reads it.
    NoOwner,
    /// The progress is not in the log, or the sink's is of another topic or gone. It needs a seek.
    OutOfRange,
}

impl Group {
    /// Looks at every partition. It reads one record from each that lags, and changes nothing.
    pub async fn status(&self) -> Result<GroupStatus, Error> {
        self.status_of(&self.survey(Vec::new()).await?).await
    }

    /// Reads each failing record that is not yet its partition's `oldest`. An owner knows of a failure before
    /// its progress tells, so call this after adding what owners say.
    pub async fn read_failing(&self, status: &mut GroupStatus) -> Result<(), Error> {
        let place = |standing: &Standing| Partition {
            topic: standing.topic.as_str().into(),
            number: standing.partition,
        };
        let unread = |standing: &Standing| {
            let offset = standing.failing.as_ref()?.offset;
            (standing.oldest.as_ref()?.offset != offset).then(|| (place(standing), offset))
        };
        let wanted = status.partitions.iter().filter_map(unread).collect();
        let mut glimpses = self.ask(|inner| Ok(inner.peek.at(wanted))).await?;
        for standing in &mut status.partitions {
            standing.oldest =
                glimpses.remove(&place(standing)).and_then(Glimpse::record).or(standing.oldest.take());
        }
        Ok(())
    }

    pub(super) async fn status_of(&self, Survey { info, places, .. }: &Survey) -> Result<GroupStatus, Error> {
        let lagging = places.iter().filter(|place| place.oldest() < place.readable);
        let wanted = lagging.map(|place| (place.partition.clone(), place.oldest())).collect();
        let mut glimpses = self.ask(|inner| Ok(inner.peek.at(wanted))).await?;
        let owners: HashMap<&Partition, _> = info
            .members
            .iter()
            .flat_map(|member| member.partitions.iter().map(move |p| (p, member)))
            .collect();
        let standing = |place: &Place| {
            let owner = owners.get(&place.partition).map(|member| Owner {
                id: member.id.clone(),
                name: member.name.clone(),
                host: member.host.clone(),
            });
            place.standing(owner, info.rebalancing, glimpses.remove(&place.partition))
        };
        let partitions: Vec<_> = places.iter().map(standing).collect();
        Ok(GroupStatus {
            group: self.name().into(),
            members: info.members.len(),
            lag: partitions.iter().map(|partition| partition.lag).sum(),
            lag_seconds: partitions.iter().filter_map(|partition| partition.lag_seconds).reduce(f64::max),
            partitions,
        })
    }
}

impl Place {
    fn next(&self) -> i64 {
        self.progress.as_ref().map_or(self.start, Progress::next).clamp(self.start, self.end)
    }

    fn note(&self) -> Option<&Note> {
        self.progress.as_ref()?.notes().iter().find(|note| note.offset >= self.start)
    }

    fn oldest(&self) -> i64 {
        self.note().map_or(self.next(), |note| note.offset)
    }

    fn standing(&self, owner: Option<Owner>, rebalancing: bool, glimpse: Option<Glimpse>) -> Standing {
        let (committed, next) = (self.progress.as_ref().map(Progress::next), self.next());
        let exhausted = next >= self.readable || matches!(glimpse, Some(Glimpse::Nothing));
        let open_transaction = (self.readable < self.end).then_some(self.readable);
        let failing = self.note().map(|note| Failing {
            offset: note.offset,
            attempts: note.attempts,
            kind: note.kind,
            in_sink: note.stage == StageId::Second,
            error: None,
        });
        let verdict = match () {
            () if self.astray || committed.is_some_and(|committed| committed != next) => Verdict::OutOfRange,
            () if exhausted && open_transaction.is_some() => Verdict::OpenTransaction,
            () if exhausted => Verdict::CaughtUp,
            () if failing.is_some() => Verdict::Stuck,
            () if owner.is_some() => Verdict::Behind,
            () if rebalancing => Verdict::Rebalancing,
            () => Verdict::NoOwner,
        };
        let oldest = glimpse.and_then(Glimpse::record);
        let lag = if exhausted && open_transaction.is_none() { 0 } else { self.end.abs_diff(next) };
        let finished = self.progress.iter().flat_map(Progress::finished);
        Standing {
            topic: self.partition.topic.to_string(),
            partition: self.partition.number,
            owner,
            committed,
            start: self.start,
            end: self.end,
            lag,
            finished_ahead: finished.map(|range| range.end.abs_diff(range.start)).sum::<u64>().min(lag),
            lag_seconds: match &oldest {
                Some(oldest) => oldest.timestamp.map(|timestamp| age(timestamp).as_secs_f64()),
                None => (lag == 0).then_some(0.0),
            },
            verdict,
            oldest,
            failing,
            open_transaction,
        }
    }
}

/// The time since these milliseconds since 1970.
pub(crate) fn age(timestamp: i64) -> Duration {
    Duration::from_millis(unix_millis(SystemTime::now()).saturating_sub(timestamp).try_into().unwrap_or(0))
}
