//! Claiming partitions in a transactional sink, and deciding where each goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use duly_core::Kind;
use duly_kafka::{GroupOffset, Partition};

use super::lookup::Lookup;
use super::{Start, copies};
use crate::Error;
use crate::error::unblock;
use crate::shared::Shared;
use crate::sink::{Claim, Stored};
use crate::worker::guarded;

/// The part of a topic's id that every sink can store.
const ID_BITS: u128 = i64::MAX as u128;

/// Whether the progress is of another topic than the one with this id.
pub(crate) fn is_of_another(stored: &Stored, topic_id: u128) -> bool {
    stored.topic_id != 0 && topic_id != 0 && (stored.topic_id ^ topic_id) & ID_BITS != 0
}

pub(crate) fn of(partition: &Partition) -> Claim {
    Claim { topic: partition.topic.to_string(), partition: partition.number }
}

/// Aborts the open transaction if it is `void`. If this is cut short, the next call does it again.
pub(super) async fn abort(shared: &Shared, void: &AtomicBool) {
    if let Some(transactions) = shared.transactions.as_ref().filter(|_| void.load(SeqCst)) {
        let _no_writes = transactions.gate.write().await;
        transactions.sink.abort().await;
        void.store(false, SeqCst);
    }
}

pub(super) async fn claim(
    shared: &Shared,
    lookup: Arc<Lookup>,
    partitions: Vec<Partition>,
) -> Result<Vec<Start>, Error> {
    let Some(transactions) = shared.transactions.as_ref().filter(|_| !partitions.is_empty()) else {
        return Ok(Vec::new());
    };
    let claims: Vec<_> = partitions.iter().map(of).collect();
    let mut wait = Duration::from_millis(100);
    let stored = loop {
        match guarded(transactions.sink.claim(&claims), None).await {
            Ok(stored) if stored.len() == claims.len() => break stored,
            Ok(_) => return Err(Error::new("the sink did not answer for each partition that was claimed")),
            Err(failure) if matches!(failure.kind(), Kind::Fatal | Kind::Permanent) => {
                return Err(Error::new(format!("cannot claim partitions in the sink: {failure}")));
            }
            Err(failure) => {
                tracing::warn!("cannot claim partitions in the sink yet; waiting for it: {failure}")
            }
        }
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(Duration::from_secs(5));
    };
    // The group is read after the claim, which settles a transaction that held the group's offsets.
    let loading = lookup.clone();
    let starts = unblock(move || loading.load(&partitions)).await?;
    let in_sink = transactions.in_sink;
    let merge = |(start, stored)| if in_sink { merge(start, stored, &lookup.group) } else { Ok(start) };
    let starts = starts.into_iter().zip(stored).map(merge).collect::<Result<Vec<_>, _>>()?;
    lookup.announce(&starts);
    Ok(starts)
}

/// The sink's progress is the truth. Where it has none, the group's is taken over.
fn merge(start: Start, stored: Option<Stored>, group: &str) -> Result<Start, Error> {
    let partition = &start.partition;
    let remedy = format!("say where to go on with `duly seek`, or use a group other than {group}");
    match stored {
        Some(stored) if is_of_another(&stored, start.topic_id) => Err(Error::new(format!(
            "the sink's progress for {partition} is of another topic by that name, since re-created or in \
                 another cluster; {remedy}"
        ))),
        Some(Stored { next, text, .. }) => {
            let offset = GroupOffset { next, leader_epoch: None, metadata: text.into() };
            Ok(Start { offset, stored: true, fresh: false, ..start })
        }
        None if copies::decode(&start.offset).is_some() => Err(Error::new(format!(
            "the sink has no progress for {partition}, but the group has loaded a table up to offset {}: this \
             is another table, or it was replaced or restored without its progress; {remedy}",
            start.offset.next
        ))),
        None => Ok(Start { stored: false, ..start }),
    }
}
