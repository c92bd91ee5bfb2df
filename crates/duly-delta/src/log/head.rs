//! The table as of its newest commit.
//!
//! Following it takes one read for each new commit and never a listing, whose cost grows with the log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use delta_kernel::actions::LOG_TXN_SCHEMA;
use delta_kernel::arrow::array::{Array, AsArray};
use delta_kernel::arrow::datatypes::Int64Type;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::log_segment::LogSegment;
use delta_kernel::object_store::path::Path;
use delta_kernel::path::ParsedLogPath;
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::{FileMeta, Snapshot, SnapshotRef, Version};
use duly::Failure;

use super::Ledger;
use super::summary::{self, Summary};
use crate::error::is_unusable;
use crate::storage::Storage;
use crate::table::gate::refuse;

/// With more commits than this to catch up on, the table is loaded afresh.
const CATCH_UP: usize = 200;
/// How many commits of others are searched for one that reset the table.
const LOOK_BACK: usize = 1000;

pub(crate) struct Head {
    /// The table's metadata and protocol. It is replaced when they change, and its version means nothing.
    pub(crate) definition: Arc<TableConfiguration>,
    pub(crate) ledger: Ledger,
    pub(super) segment: LogSegment,
    /// A commit that took rows back after the group's last, and its operation.
    pub(super) reset: Option<(Version, String)>,
    pub(super) anchor: Anchor,
}

/// The newest file of the log. Logs are cleaned from their old end, so while it is there and unchanged,
/// the table is the same and no later version has been removed.
pub(super) struct Anchor {
    path: Path,
    e_tag: Option<String>,
}

impl Anchor {
    pub(super) fn holds(&self, storage: &Storage) -> Result<bool, Failure> {
        Ok(storage.head(&self.path)?.is_some_and(|file| file.e_tag == self.e_tag))
    }
}

/// The newest snapshot, from a listing of the log.
pub(super) fn list(storage: &Storage) -> Result<SnapshotRef, Failure> {
    let build = || Snapshot::builder_for(&storage.root).build(&storage.engine);
    // A directory's listing can miss a commit that is made meanwhile, and show the one after it.
    let retry = |_| {
        std::thread::sleep(Duration::from_millis(20));
        build()
    };
    let explain = |error| if is_unusable(&error) { refuse(storage, error) } else { error.into() };
    build().or_else(retry).or_else(retry).map_err(explain)
}

impl Head {
    /// Gives nothing if there is no table.
    pub(super) fn load(storage: &Storage, group: &str) -> Result<Option<Self>, Failure> {
        if !storage.has_log()? {
            return Ok(None);
        }
        let snapshot = list(storage)?;
        let segment = snapshot.log_segment().clone();
        let newest = segment.listed.latest_commit_file.as_ref().or(segment.listed.checkpoint_parts.first());
        let path = storage.path(newest.ok_or("the table's log is empty")?.location.location.as_str())?;
        let e_tag = storage.head(&path)?.ok_or("the table's log was cleaned while it was read")?.e_tag;
        let ledger = replay(storage, &segment, group)?;
        let reset = last_reset(storage, segment.end_version, &ledger)?;
        let definition = Arc::new(snapshot.table_configuration().clone());
        Ok(Some(Self { definition, ledger, segment, reset, anchor: Anchor { path, e_tag } }))
    }

    pub(crate) fn version(&self) -> Version {
        self.segment.end_version
    }

    /// Takes in the commits that are new. Gives nothing if the table must be loaded afresh.
    pub(super) fn follow(mut self, storage: &Storage) -> Result<Option<Self>, Failure> {
        for _ in 0..CATCH_UP {
            let Some((summary, file)) = Summary::read(storage, self.version() + 1)? else {
                return Ok(self.anchor.holds(storage)?.then_some(self));
            };
            // It may be a commit of another table by the same name.
            if summary.redefines || !self.anchor.holds(storage)? {
                break;
            }
            self.advance(storage, summary, file.size, file.e_tag)?;
        }
        Ok(None)
    }

    /// Takes in the next commit, which must not redefine the table.
    pub(super) fn advance(
        &mut self,
        storage: &Storage,
        summary: Summary,
        size: u64,
        e_tag: Option<String>,
    ) -> Result<(), Failure> {
        let version = self.version() + 1;
        if has_progress(&summary, &self.ledger)? {
            self.reset = None;
        } else if let Some(operation) = summary.reset.filter(|_| !self.ledger.entries().is_empty()) {
            self.reset = Some((version, operation));
        }
        summary.txns.iter().try_for_each(|txn| self.ledger.apply(&txn.app_id, txn.version))?;

        let url = summary::url(version);
        let file = FileMeta::new(storage.root.join(&url)?, jiff::Timestamp::now().as_millisecond(), size);
        append(&mut self.segment, ParsedLogPath::try_from(file)?.ok_or("a commit has no commit's name")?);
        self.anchor = Anchor { path: storage.path(&url)?, e_tag };
        Ok(())
    }

    /// Forgets the commits that the checkpoint of `listed` covers.
    pub(super) fn rebase(&mut self, mut listed: LogSegment) {
        if listed.end_version <= self.version() && listed.checkpoint_version > self.segment.checkpoint_version
        {
            let (commits, end) =
                (std::mem::take(&mut self.segment.listed.ascending_commit_files), listed.end_version);
            commits
                .into_iter()
                .filter(|commit| commit.version > end)
                .for_each(|commit| append(&mut listed, commit));
            self.segment = listed;
        }
    }
}

fn append(segment: &mut LogSegment, commit: ParsedLogPath) {
    segment.end_version = commit.version;
    segment.listed.max_published_version = Some(commit.version);
    segment.listed.latest_commit_file = Some(commit.clone());
    segment.listed.ascending_commit_files.push(commit);
}

fn has_progress(summary: &Summary, ledger: &Ledger) -> Result<bool, Failure> {
    summary.txns.iter().try_fold(false, |any, txn| Ok(any || ledger.parse(&txn.app_id)?.is_some()))
}

/// Delta Kernel's own look-up would read the log again for each `appId`.
fn replay(storage: &Storage, segment: &LogSegment, group: &str) -> Result<Ledger, Failure> {
    let (mut ledger, mut newest) = (Ledger::new(group), HashMap::new());
    for batch in segment.read_actions(&storage.engine, LOG_TXN_SCHEMA.clone())? {
        let batch = batch?.actions.try_into_record_batch()?;
        let txns = batch.column(0).as_struct();
        let (ids, numbers) = (txns.column(0).as_string::<i32>(), txns.column(1).as_primitive::<Int64Type>());
        for row in (0..txns.len()).filter(|row| txns.is_valid(*row) && ids.is_valid(*row)) {
            // The log is read from its newest commit back.
            newest.entry(ids.value(row).to_owned()).or_insert(numbers.value(row));
        }
    }
    newest.iter().try_for_each(|(id, number)| ledger.apply(id, *number))?;
    Ok(ledger)
}

fn last_reset(
    storage: &Storage,
    newest: Version,
    ledger: &Ledger,
) -> Result<Option<(Version, String)>, Failure> {
    for version in (0..=newest).rev().take(LOOK_BACK).take_while(|_| !ledger.entries().is_empty()) {
        match Summary::read(storage, version)? {
            Some((summary, _)) if has_progress(&summary, ledger)? => break,
            Some((Summary { reset: Some(operation), .. }, _)) => return Ok(Some((version, operation))),
            Some(_) => {}
            None => break,
        }
    }
    Ok(None)
}
