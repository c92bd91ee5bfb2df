//! Checkpoints, and removing the log that the table no longer wants kept. No commit depends on either.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use delta_kernel::log_segment::LogSegment;
use delta_kernel::path::ParsedLogPath;
use delta_kernel::table_properties::TableProperties;
use delta_kernel::{Engine, Version};
use duly::Failure;

use super::head::{self, Head};
use crate::runtime::{Task, join, spawn};
use crate::storage::Storage;

const INTERVAL: u64 = 100;
const RETENTION: Duration = Duration::from_hours(30 * 24);
/// How long cleaning may delay a start. The next checkpoint removes the rest.
const START_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Upkeep {
    /// It gives a fresh listing, of the table with that id.
    task: Option<Task<(LogSegment, String)>>,
    /// After a failure.
    not_before: Version,
}

impl Upkeep {
    /// Starts what is due after a commit of ours, and takes in what has ended.
    pub(super) fn after_commit(&mut self, storage: &Arc<Storage>, head: &mut Head) {
        if self.task.as_ref().is_some_and(Task::is_finished) {
            self.finish(storage, head);
        }
        // Of several writers, the one whose version is round has the turn. The others only look for its
        // checkpoint, and step in if there is none.
        let interval = interval(head);
        let has_turn = head.version().is_multiple_of(interval);
        if self.task.is_none() && head.version() >= self.not_before && (has_turn || is_overdue(head)) {
            self.start(storage, if has_turn { 0 } else { interval }, Duration::MAX);
        }
    }

    /// Makes up for runs that ended before their checkpoint did, or before the cleaning that follows it.
    pub(super) fn catch_up(&mut self, storage: &Arc<Storage>, head: &mut Head) {
        // Cleaning could remove the only sign that the progress is ahead of the rows.
        if head.reset.is_some() {
            return;
        }
        if is_overdue(head) {
            self.start(storage, 0, START_DELAY);
            self.finish(storage, head);
        } else if head.segment.checkpoint_version.is_some() {
            clean(storage, head.definition.table_properties(), START_DELAY);
        }
    }

    /// Writes a checkpoint if more than `commits` follow the last, and then cleans for up to `patience`.
    fn start(&mut self, storage: &Arc<Storage>, commits: u64, patience: Duration) {
        let storage = storage.clone();
        self.task = Some(spawn(move || {
            let mut snapshot = head::list(&storage)?;
            if since_checkpoint(snapshot.log_segment()) > commits {
                snapshot = snapshot.checkpoint(&storage.engine, None)?.1;
                clean(&storage, snapshot.table_properties(), patience);
            }
            Ok((snapshot.log_segment().clone(), snapshot.table_configuration().metadata().id().into()))
        }));
    }

    fn finish(&mut self, storage: &Storage, head: &mut Head) {
        match self.task.take().map(join) {
            Some(Ok((listed, id))) if id == head.definition.metadata().id() => head.rebase(listed),
            Some(Err(failure)) => {
                tracing::warn!("cannot checkpoint table {storage}, so it opens more slowly: {failure}");
                self.not_before = head.version() + interval(head);
            }
            _ => {}
        }
    }
}

fn interval(head: &Head) -> u64 {
    head.definition.table_properties().checkpoint_interval.map_or(INTERVAL, NonZero::get)
}

fn is_overdue(head: &Head) -> bool {
    since_checkpoint(&head.segment) >= interval(head).saturating_mul(2)
}

fn since_checkpoint(segment: &LogSegment) -> u64 {
    segment.end_version - segment.checkpoint_version.unwrap_or(0)
}

fn clean(storage: &Storage, properties: &TableProperties, patience: Duration) {
    let retention = properties.log_retention_duration.unwrap_or(RETENTION);
    if properties.enable_expired_log_cleanup != Some(false)
        && let Err(failure) = remove_expired(storage, retention, patience)
    {
        tracing::warn!("cannot remove the expired log of table {storage}: {failure}");
    }
}

/// Removes, oldest first, all before the newest checkpoint that has outlived the retention.
fn remove_expired(storage: &Storage, retention: Duration, patience: Duration) -> Result<(), Failure> {
    let (start, retention) = (Instant::now(), retention.as_millis().try_into().unwrap_or(i64::MAX));
    let cutoff = jiff::Timestamp::now().as_millisecond().saturating_sub(retention);
    let log = storage.root.join("_delta_log/")?;
    let mut expired = Vec::<ParsedLogPath>::new();
    for file in storage.engine.storage_handler().list_from(&log)? {
        let Some(file) = ParsedLogPath::try_from(file?)? else { continue };
        if file.location.last_modified > cutoff {
            break;
        }
        // One in several parts may be incomplete.
        if file.filename.ends_with(".checkpoint.parquet") {
            for old in expired.extract_if(.., |old| old.version < file.version) {
                if start.elapsed() > patience {
                    return Ok(());
                }
                storage.delete(&storage.path(old.location.location.as_str())?)?;
            }
        }
        if !file.is_unknown() && log.join(&file.filename)? == file.location.location {
            expired.push(file);
        }
    }
    Ok(())
}
