//! Copies a sink's progress to the group, so that lag monitors work. No guarantee rests on it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use duly_core::{CommitResult, Progress};
use duly_kafka::{GroupOffset, Partition};

/// How the metadata of a copy begins. If records are failing, `;` and the progress's own text follow.
const COPY: &str = "duly1;copy";
const RETRY_WAIT: Duration = Duration::from_millis(100);

const NOTES_ROOM: usize = 256;

/// The copy of a sink's progress. It has the notes, for `status`, and never what is finished above.
pub(crate) fn of(stored: &GroupOffset) -> GroupOffset {
    let mut bare = Progress::at(stored.next);
    Progress::decode(stored.next, &stored.metadata).notes().iter().for_each(|note| bare.note(*note));
    let text =
        if bare.notes().is_empty() { COPY.into() } else { format!("{COPY};{}", bare.encode(NOTES_ROOM)) };
    GroupOffset { metadata: text.into(), ..GroupOffset::at(stored.next) }
}

/// What a group's offset says, if it is a copy.
pub(crate) fn decode(offset: &GroupOffset) -> Option<Progress> {
    let rest = offset.metadata.strip_prefix(COPY.as_bytes())?;
    Some(Progress::decode(offset.next, rest.get(1..).unwrap_or_default()))
}

#[derive(Default)]
pub(super) struct Copies {
    unsent: BTreeMap<Partition, GroupOffset>,
    /// One commit is in flight at a time, since commits can overtake each other.
    sent: Vec<(Partition, GroupOffset)>,
    not_before: Option<Instant>,
}

impl Copies {
    pub(super) fn add(&mut self, partition: &Partition, stored: &GroupOffset) {
        self.unsent.insert(partition.clone(), of(stored));
    }

    pub(super) fn is_done(&self) -> bool {
        self.unsent.is_empty() && self.sent.is_empty()
    }

    /// The next commit to make, of the partitions that are still `owned`.
    pub(super) fn next(
        &mut self,
        owned: impl Fn(&Partition) -> bool,
    ) -> Option<Vec<(Partition, GroupOffset)>> {
        if !self.sent.is_empty() || self.not_before.is_some_and(|time| Instant::now() < time) {
            return None;
        }
        self.sent =
            std::mem::take(&mut self.unsent).into_iter().filter(|(partition, _)| owned(partition)).collect();
        (!self.sent.is_empty()).then(|| self.sent.clone())
    }

    pub(super) fn answered(&mut self, results: &[CommitResult]) {
        for ((partition, copy), _) in
            self.sent.drain(..).zip(results).filter(|(_, r)| **r != CommitResult::Stored)
        {
            self.unsent.entry(partition).or_insert(copy);
            self.not_before = Some(Instant::now() + RETRY_WAIT);
        }
    }
}
