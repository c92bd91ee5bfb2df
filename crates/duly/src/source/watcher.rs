//! A thread that notices what no event tells: topics that come, go or are replaced, and how far the
//! group's other members have come.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use duly_kafka::{Mark, Partition};

use super::News;
use super::lookup::{Answer, Lookup};
use crate::Error;
use crate::topics::Subscription;

const STEP: Duration = Duration::from_millis(100);
const ID_INTERVAL: Duration = Duration::from_secs(2);
/// A broker that is starting may not know a topic yet, so one look is not enough.
const LOOKS_UNTIL_GONE: u32 = 3;

pub(super) struct Watcher {
    pub(super) subscription: Subscription,
    pub(super) topics: Vec<String>,
    pub(super) pattern_interval: Duration,
    pub(super) unreached: HashMap<Partition, i64>,
}

impl Watcher {
    pub(super) fn run(mut self, lookup: &Lookup) -> Option<Answer> {
        let (mut checked, mut matched, mut missing) = (Instant::now(), Instant::now(), 0);
        loop {
            std::thread::sleep(STEP);
            if lookup.closed.load(Relaxed) {
                return None;
            }
            if drop_reached(lookup, &mut self.unreached).unwrap_or(false) {
                lookup.answer(Answer::News(News::Unreached(self.unreached.clone())));
            }
            if checked.elapsed() >= ID_INTERVAL {
                let gone = match lookup.check_ids() {
                    Ok(gone) => gone.into_iter().find(|name| self.is_needed(name)),
                    Err(error) => return Some(Answer::News(News::Void(error))),
                };
                (checked, missing) = (Instant::now(), if gone.is_some() { missing + 1 } else { 0 });
                if let Some(name) = gone.filter(|_| missing >= LOOKS_UNTIL_GONE) {
                    let error =
                        Error::new(format!("topic {name} was deleted; create it again, or stop reading it"));
                    return Some(Answer::News(News::Void(error)));
                }
            }
            if self.subscription.has_patterns() && matched.elapsed() >= self.pattern_interval {
                matched = Instant::now();
                self.rematch(lookup);
            }
        }
    }

    /// A topic that only matched a pattern may go, unless its end is waited for.
    fn is_needed(&self, topic: &String) -> bool {
        self.subscription.names.contains(topic)
            || self.unreached.keys().any(|partition| *partition.topic == *topic)
    }

    fn rematch(&mut self, lookup: &Lookup) {
        if let Ok(topics) = self.subscription.resolve(&lookup.cluster)
            && topics != self.topics
        {
            self.topics.clone_from(&topics);
            lookup.answer(Answer::Topics(topics));
        }
    }
}

/// The readable end of each partition that has records to read or has yet to be given a start. Unless
/// the group is `trusted` with the progress, what it has stored is no proof of having read them.
pub(super) fn ends(lookup: &Lookup, trusted: bool) -> Result<HashMap<Partition, i64>, duly_kafka::Error> {
    let partitions: Vec<_> = lookup.original.iter().cloned().collect();
    // In this order, progress beyond the end means that the log is not the one it was stored for.
    let (stored, _) = lookup.committed(&partitions)?;
    let mut ends = lookup.cluster.offsets(&partitions, Mark::End)?;
    let starts = lookup.cluster.offsets(&partitions, Mark::Start)?;
    for (partition, end) in &ends {
        if let Some(stored) = stored.get(partition).filter(|stored| stored.next > *end) {
            lookup.answer(Answer::News(lookup.out_of_range(partition, stored.next)));
        }
    }
    // An empty partition is read to its end, but `from` must be stored before records arrive.
    let pinned = lookup.from == crate::Position::Start;
    ends.retain(|partition, end| match stored.get(partition).filter(|_| trusted) {
        Some(stored) => stored.next < *end,
        None => starts[partition] < *end || !pinned,
    });
    Ok(ends)
}

/// Returns whether any was reached.
fn drop_reached(lookup: &Lookup, ends: &mut HashMap<Partition, i64>) -> Result<bool, duly_kafka::Error> {
    let before = ends.len();
    let (stored, _) = lookup.committed(&ends.keys().cloned().collect::<Vec<_>>())?;
    ends.retain(|partition, end| stored.get(partition).is_none_or(|stored| stored.next < *end));
    Ok(ends.len() < before)
}
