//! What a source has to ask the cluster. These calls block, so they run on threads of their own.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use duly_kafka::{Cluster, ErrorKind, GroupOffset, Mark, Partition, TopicInfo};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::stamp::Stamps;
use super::{News, Start};
use crate::{Error, Position};

pub(super) enum Answer {
    Loaded(Vec<Start>),
    /// The topics that the subscription matches now.
    Topics(Vec<String>),
    News(News),
}

pub(super) struct Lookup {
    pub(super) cluster: Cluster,
    pub(super) group: String,
    pub(super) from: Position,
    /// Deduplication reads the log again, which the in-process cluster is never asked to.
    pub(super) reads_back: bool,
    pub(super) stamps: Stamps,
    /// Whether records may be handled again without breaking the guarantee.
    pub(super) may_repeat: bool,
    /// Each topic as it was when first seen.
    pub(super) topics: Mutex<HashMap<String, TopicInfo>>,
    /// The partitions that there were at the start.
    pub(super) original: BTreeSet<Partition>,
    pub(super) answers: mpsc::Sender<Answer>,
    pub(super) driver: Arc<Notify>,
    pub(super) closed: AtomicBool,
}

impl Lookup {
    pub(super) fn spawn(self: &Arc<Self>, ask: impl FnOnce(&Self) -> Option<Answer> + Send + 'static) {
        let this = self.clone();
        std::thread::spawn(move || ask(&this).map(|answer| this.answer(answer)));
    }

    pub(super) fn answer(&self, answer: Answer) {
        let _ = self.answers.send(answer);
        self.driver.notify_one();
    }

    /// Finds where each partition starts, trying for as long as the cluster is away.
    pub(super) fn load(&self, partitions: &[Partition]) -> Result<Vec<Start>, Error> {
        let what = format!("load the progress of group {}", self.group);
        self.insist(&what, Duration::MAX, || self.try_load(partitions))?
    }

    /// Asks again after an error that may pass, for as long as `patience`.
    pub(super) fn insist<T>(
        &self,
        what: &str,
        patience: Duration,
        ask: impl Fn() -> Result<T, duly_kafka::Error>,
    ) -> Result<T, Error> {
        let again = |error: &duly_kafka::Error, spent| {
            let slow = spent >= Duration::from_secs(5);
            // The rebalance that follows a topic's deletion has to wait for an answer to this one.
            let hopeless =
                error.kind() == ErrorKind::Denied || (slow && error.kind() == ErrorKind::UnknownTopic);
            let again = !hopeless && spent < patience && !self.closed.load(Relaxed);
            if again && slow {
                tracing::warn!("cannot {what} yet: {error}");
            }
            again
        };
        duly_kafka::insist(ask, again).map_err(Error::during(what))
    }

    /// The outer error may pass, and the inner one will not.
    fn try_load(&self, partitions: &[Partition]) -> Result<Result<Vec<Start>, Error>, duly_kafka::Error> {
        let names: BTreeSet<_> = partitions.iter().map(|partition| &*partition.topic).collect();
        let (names, mut ids) = (Vec::from_iter(names), HashMap::new());
        for (name, info) in names.iter().zip(self.cluster.describe(&names)?) {
            let info = info?;
            if let Err(error) = self.check_id(name, &info) {
                return Ok(Err(error));
            }
            ids.insert(*name, info.id);
        }
        let mut earliest = HashMap::new();
        if self.reads_back {
            for name in names {
                if self
                    .cluster
                    .topic_config(name)?
                    .get("cleanup.policy")
                    .is_some_and(|policy| policy.contains("compact"))
                {
                    return Ok(Err(Error::config(format!(
                        "topic {name} is compacted, so its log cannot show which ids were seen; leave out deduplication"
                    ))));
                }
            }
            earliest = self.cluster.offsets(partitions, Mark::Start)?;
        }
        let (mut stored, strays) = self.committed(partitions)?;
        for partition in &strays {
            let news =
                format!("the progress of {partition} was made for a topic that has been deleted since");
            if !self.may_repeat {
                return Ok(Err(Error::new(format!(
                    "{news}; {}",
                    self.remedy(&format!("-t {}", partition.topic), "start")
                ))));
            }
            tracing::warn!("{news}, so it does not count");
        }
        // `from` is about records that were there already. A partition added since is read whole.
        let fresh = partitions.iter().filter(|partition| !stored.contains_key(partition)).cloned();
        let (old, new): (Vec<_>, Vec<_>) = fresh.partition(|partition| self.original.contains(partition));
        let mut starts = self.from.resolve(&self.cluster, &old)?;
        starts.extend(Position::Start.resolve(&self.cluster, &new)?);

        let start = |partition: &Partition| {
            let (offset, fresh) = (stored.remove(partition), || GroupOffset::at(starts[partition]));
            let topic_id = ids[&*partition.topic];
            Start {
                partition: partition.clone(),
                topic_id,
                stored: offset.is_some(),
                fresh: offset.is_none(),
                earliest: earliest.get(partition).copied(),
                offset: offset.unwrap_or_else(fresh),
            }
        };
        Ok(Ok(partitions.iter().map(start).collect()))
    }

    /// What the group has stored, and the partitions where that was meant for an earlier topic.
    pub(super) fn committed(
        &self,
        partitions: &[Partition],
    ) -> Result<(HashMap<Partition, GroupOffset>, Vec<Partition>), duly_kafka::Error> {
        let mut stored = self.cluster.committed(partitions)?;
        let strays =
            stored.extract_if(|partition, offset| self.stamps.is_stray(offset, self.id_of(partition)));
        let strays = strays.map(|(partition, _)| partition).collect();
        Ok((stored, strays))
    }

    /// Marks offsets that are about to be stored in the group.
    pub(super) fn stamp(&self, offsets: &mut [(Partition, GroupOffset)]) {
        offsets.iter_mut().for_each(|(partition, offset)| self.stamps.add(offset, self.id_of(partition)));
    }

    fn id_of(&self, partition: &Partition) -> u128 {
        self.topics.lock().get(&*partition.topic).map_or(0, |info| info.id)
    }

    /// Says which partitions start afresh.
    pub(super) fn announce(&self, starts: &[Start]) {
        let group = &self.group;
        let places: BTreeSet<_> = starts
            .iter()
            .filter(|start| start.fresh)
            .map(|start| (&start.partition, start.offset.next))
            .collect();
        let shown: Vec<_> =
            places.iter().take(4).map(|(partition, next)| format!("{partition}:{next}")).collect();
        match places.len() - shown.len() {
            _ if places.is_empty() => {}
            0 => tracing::info!("group {group} has no progress yet, and starts at {}", shown.join(" ")),
            more => tracing::info!(
                "group {group} has no progress yet, and starts at {} and {more} more",
                shown.join(" ")
            ),
        }
        if places.len() < starts.len() && self.from != Position::Start {
            tracing::info!("group {group} goes on from its progress; `from` applies only where it has none");
        }
    }

    /// Fails if the topic is not the one that was first seen under its name.
    pub(super) fn check_id(&self, name: &str, info: &TopicInfo) -> Result<(), Error> {
        let first = self.topics.lock().entry(name.into()).or_insert_with(|| info.clone()).id;
        if first == info.id || first == 0 || info.id == 0 {
            return Ok(());
        }
        Err(Error::new(format!(
            "topic {name} was deleted and created again, so the offsets in hand mean nothing in it; {}",
            self.remedy(&format!("-t {name}"), "start")
        )))
    }

    /// Checks the id of every topic seen so far. Returns the names of those that are gone.
    pub(super) fn check_ids(&self) -> Result<Vec<String>, Error> {
        let names: Vec<_> = self.topics.lock().keys().cloned().collect();
        let found = self.cluster.describe(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let mut gone = Vec::new();
        for (name, info) in names.into_iter().zip(found.unwrap_or_default()) {
            match info {
                Ok(info) => self.check_id(&name, &info)?,
                Err(error) if error.kind() == ErrorKind::UnknownTopic => gone.push(name),
                Err(_) => {}
            }
        }
        Ok(gone)
    }

    /// Explains why `offset` cannot be read.
    pub(super) fn out_of_range(&self, partition: &Partition, offset: i64) -> News {
        if let Err(error) = self.check_ids() {
            return News::Void(error);
        }
        let flags = format!("-t {} -p {}", partition.topic, partition.number);
        let start = self.cluster.offsets(std::slice::from_ref(partition), Mark::Start);
        News::Failed(Error::new(match start.ok().and_then(|starts| starts.get(partition).copied()) {
            Some(start) if offset < start => format!(
                "{partition} now starts at offset {start}: records {offset} to {} were removed before group {} \
                 read them, by retention or by hand; to accept the loss, {}",
                start - 1,
                self.group,
                self.remedy(&flags, "start"),
            ),
            _ => format!(
                "group {} is at offset {offset} of {partition}, which the log does not have: it was truncated \
                 or replaced; {}",
                self.group,
                self.remedy(&flags, "end"),
            ),
        }))
    }

    /// `flags` name the topic, or one partition of it.
    fn remedy(&self, flags: &str, to: &str) -> String {
        format!("say where to go on, as with `duly seek -g {} {flags} --offset {to}`", self.group)
    }
}
