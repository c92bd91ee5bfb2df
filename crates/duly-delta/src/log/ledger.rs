//! A group's progress, as `txn` actions: `duly:1:GROUP:TOPIC:PARTITION:FIELD` has one number each.

use std::collections::BTreeMap;

use duly::Failure;
use duly::sink::{Claim, Stored};
use serde_json::json;

use crate::error::misconfigured;

const FORMAT: &str = "1";
/// The last second of the year 9999. Under `delta.setTransactionRetentionDuration`, a checkpoint drops
/// actions whose `lastUpdated` is old, and Spark's also those that have none.
const NEVER_OLD: i64 = 253_402_300_799_000;
const UNSET: i64 = -1;

/// One partition's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Random, and set by each claim.
    owner: i64,
    next: i64,
    /// The low 63 bits of the topic's id.
    topic: i64,
    /// The first offset of the deduplication window.
    window: i64,
}

impl Entry {
    const EMPTY: Self = Self { owner: UNSET, next: UNSET, topic: UNSET, window: UNSET };

    fn fields(&mut self) -> [(&'static str, &mut i64); 4] {
        let Self { owner, next, topic, window } = self;
        [("owner", owner), ("next", next), ("topic", topic), ("window", window)]
    }

    pub(crate) fn with_new_owner(self) -> Self {
        // Not `fastrand`, whose seed two processes can share.
        Self { owner: (uuid::Uuid::new_v4().as_u64_pair().0 >> 1) as i64, ..self }
    }

    pub(crate) fn with_progress(self, stored: &Stored) -> Self {
        let topic = stored.topic_id as i64 & i64::MAX;
        Self { next: stored.next, topic, window: stored.window().unwrap_or(UNSET), ..self }
    }

    pub(crate) fn progress(&self) -> Option<Stored> {
        let (topic_id, window) = (self.topic.try_into().unwrap_or(0), Some(self.window).filter(|w| *w >= 0));
        (self.next >= 0).then(|| Stored::of_offsets(self.next, window, topic_id))
    }
}

pub(crate) struct Ledger {
    group: String,
    entries: BTreeMap<Claim, Entry>,
}

impl Ledger {
    pub(super) fn new(group: &str) -> Self {
        Self { group: group.into(), entries: BTreeMap::new() }
    }

    pub(crate) fn entries(&self) -> &BTreeMap<Claim, Entry> {
        &self.entries
    }

    pub(crate) fn entry(&self, claim: &Claim) -> Entry {
        self.entries.get(claim).copied().unwrap_or(Entry::EMPTY)
    }

    /// The partition and the field that an `appId` names, if it is this group's.
    pub(super) fn parse<'a>(&self, app_id: &'a str) -> Result<Option<(Claim, &'a str)>, Failure> {
        let Some((format, rest)) = app_id.strip_prefix("duly:").and_then(|rest| rest.split_once(':')) else {
            return Ok(None);
        };
        let Some(rest) = rest.strip_prefix(&self.group).and_then(|rest| rest.strip_prefix(':')) else {
            return Ok(None);
        };
        if format != FORMAT {
            return Err(misconfigured(format!(
                "the table's progress has format {:.20}, and this duly reads {FORMAT}; upgrade duly",
                format.escape_debug().to_string()
            )));
        }
        // A topic's name has no colon, so more parts than these belong to a group with a longer name.
        let [topic, partition, field] = rest.split(':').collect::<Vec<_>>()[..] else { return Ok(None) };
        Ok(partition.parse().ok().map(|partition| (Claim { topic: topic.into(), partition }, field)))
    }

    /// Takes in an action that is newer than any before it.
    pub(super) fn apply(&mut self, app_id: &str, number: i64) -> Result<(), Failure> {
        if let Some((claim, name)) = self.parse(app_id)? {
            let fields = self.entries.entry(claim).or_insert(Entry::EMPTY).fields();
            fields.into_iter().filter(|(known, _)| *known == name).for_each(|(_, field)| *field = number);
        }
        Ok(())
    }

    /// Adds the actions that store `entries` to a commit.
    pub(crate) fn write(&self, entries: &[(Claim, Entry)], commit: &mut Vec<u8>) {
        for (claim @ Claim { topic, partition }, new) in entries {
            let (mut new, mut old) = (*new, self.entry(claim));
            for ((name, new), _) in new.fields().into_iter().zip(old.fields()).filter(|(new, old)| new != old)
            {
                let id = format!("duly:{FORMAT}:{}:{topic}:{partition}:{name}", self.group);
                let action = json!({ "txn": { "appId": id, "version": new, "lastUpdated": NEVER_OLD } });
                commit.extend(format!("{action}\n").bytes());
            }
        }
    }
}
