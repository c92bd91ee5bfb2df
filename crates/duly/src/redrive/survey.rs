//! Finding which dead letters are still to be sent.
//!
//! Of the dead letters of one failure, a redrive sends the first that its filter matches, and passes
//! the others. So the failure is sent once any redrive's progress covers that redrive's first match.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use super::{DeadLetter, Filter};
use crate::Record;
use crate::again::FED_FROM;
use crate::group::of_topic::GroupProgress;

/// The dead letters that share an origin and an error.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The topic that their records failed in.
    pub topic: Option<String>,
    /// The group that they failed in.
    pub group: Option<String>,
    /// The first line of the error.
    pub error: String,
    /// How many there are.
    pub count: u64,
    /// How many a redrive would send: the rest were sent, or repeat another dead letter.
    pub pending: u64,
    /// The earliest of their timestamps, in milliseconds since 1970.
    pub first: Option<i64>,
    /// The latest.
    pub last: Option<i64>,
}

/// A dead letter that a filter matches. Those of a failure sort in the order of writing, as far as
/// that is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    failure: [u64; 2],
    timestamp: i64,
    partition: i32,
    offset: i64,
    cause: u32,
}

/// The partitions and offsets of the dead letters to send, in order.
pub(super) struct Pending(Vec<(i32, i64)>);

impl Pending {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn has(&self, record: &Record) -> bool {
        self.0.binary_search(&(record.partition(), record.offset())).is_ok()
    }
}

pub(super) struct Survey<'a> {
    filter: &'a Filter,
    /// The earlier redrives, each with its matches.
    ledger: Vec<(Filter, &'a GroupProgress, Vec<Match>)>,
    hashers: [RandomState; 2],
    causes: Vec<Cause>,
    cause_numbers: BTreeMap<(Option<String>, Option<String>, String), usize>,
    /// Those of `filter`. Sorting them at the end takes less than half the memory of a map.
    matches: Vec<Match>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(filter: &'a Filter, ledger: impl Iterator<Item = (Filter, &'a GroupProgress)>) -> Self {
        let ledger = ledger.map(|(filter, done)| (filter, done, Vec::new())).collect();
        let (hashers, causes, cause_numbers, matches) = Default::default();
        Self { filter, ledger, hashers, causes, cause_numbers, matches }
    }

    pub(super) fn add(&mut self, letter: &DeadLetter) {
        let (record, failure) = (letter.record(), self.failure(letter));
        let (timestamp, partition) = (record.timestamp().unwrap_or(i64::MIN), record.partition());
        let found = Match { failure, timestamp, partition, offset: record.offset(), cause: 0 };
        for (filter, _, matches) in &mut self.ledger {
            matches.extend(filter.matches(letter).then_some(found));
        }
        if self.filter.matches(letter) {
            let cause = self.count(letter) as u32;
            self.matches.push(Match { cause, ..found });
        }
    }

    /// The same for two dead letters only if they are of one delivery of one record.
    fn failure(&self, letter: &DeadLetter) -> [u64; 2] {
        let record = letter.record();
        let origin = letter.topic.zip(letter.partition).zip(letter.offset);
        let origin = origin.ok_or((record.partition(), record.offset()));
        // The contents tell apart what was at one offset before and after a topic was re-created.
        let parts =
            (origin, &letter.group, letter.id(), record.header(FED_FROM), record.key(), record.bytes());
        self.hashers.each_ref().map(|hasher| hasher.hash_one(parts))
    }

    /// Returns the number of its cause.
    fn count(&mut self, letter: &DeadLetter) -> usize {
        let error = letter.error.lines().next().unwrap_or_default().to_owned();
        let key = (letter.topic.map(String::from), letter.group.clone(), error);
        let number = *self.cause_numbers.entry(key).or_insert_with_key(|key| {
            let (topic, group, error) = key.clone();
            self.causes.push(Cause { topic, group, error, ..Cause::default() });
            self.causes.len() - 1
        });
        let (cause, time) = (&mut self.causes[number], letter.record().timestamp());
        cause.count += 1;
        (cause.first, cause.last) = (cause.first.into_iter().chain(time).min(), cause.last.max(time));
        number
    }

    /// The causes, largest first, and the dead letters to send.
    pub(super) fn finish(mut self) -> (Vec<Cause>, Pending) {
        let mut unsent = firsts(self.matches);
        for (_, done, matches) in self.ledger {
            let mut sent = firsts(matches);
            sent.retain(|first| done.get(&first.partition).is_some_and(|done| done.covers(first.offset)));
            unsent.retain(|first| sent.binary_search_by_key(&first.failure, |sent| sent.failure).is_err());
        }
        unsent.iter().for_each(|first| self.causes[first.cause as usize].pending += 1);
        let mut causes: Vec<_> =
            self.cause_numbers.values().map(|number| std::mem::take(&mut self.causes[*number])).collect();
        causes.sort_by_key(|cause| std::cmp::Reverse(cause.count));
        let mut places: Vec<_> = unsent.into_iter().map(|first| (first.partition, first.offset)).collect();
        places.sort_unstable();
        (causes, Pending(places))
    }
}

/// The first match of each failure, in the order of the failures.
fn firsts(mut matches: Vec<Match>) -> Vec<Match> {
    matches.sort_unstable();
    matches.dedup_by_key(|found| found.failure);
    matches
}
