//! The open transaction: outputs become files, which no reader sees until a commit names them.
//!
//! Files are never deleted, since a commit that seems to have failed may name them. `VACUUM` removes
//! those that none does.

mod arrays;
mod buffer;
mod decode;
mod file;
mod files;

use std::collections::HashSet;
use std::sync::Arc;

use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::object_store::ObjectStoreExt;
use delta_kernel::transaction::UpdateTableOperation;
use duly::sink::{Claim, Stored};
use duly::{Failure, Output};
use futures_util::{TryStreamExt, stream};
use tokio::sync::Mutex;

use self::decode::{Decoders, Halt, Slice};
use self::files::{Files, Sealed};
use crate::delta::{Dropped, Options};
use crate::log::Draft;
use crate::progress::Owner;
use crate::runtime::wait;
use crate::storage::Storage;
use crate::table::{Layout, grow};

/// A transaction with this many files is committed, which bounds the memory of its commit.
const MAX_FILES: usize = 2000;
const MAX_NAMES: usize = 1000;

pub(crate) struct Writer {
    owner: Arc<Mutex<Owner>>,
    storage: Arc<Storage>,
    options: Options,
    dropped: Arc<Dropped>,
    /// Fields that have been reported as dropped.
    reported: HashSet<String>,
    /// None while the table waits for columns.
    decoders: Option<Decoders>,
    open: Transaction,
}

#[derive(Default)]
struct Transaction {
    /// The table's definition has been looked up since it began.
    checked: bool,
    files: Option<Files>,
    /// Files for earlier definitions.
    sealed: Vec<Sealed>,
    size: usize,
}

impl Writer {
    /// Checks the table, if there is one yet.
    pub(crate) fn open(
        owner: Arc<Mutex<Owner>>,
        options: Options,
        dropped: Arc<Dropped>,
    ) -> Result<Self, Failure> {
        let storage = owner.blocking_lock().log.storage.clone();
        let (reported, open) = (HashSet::new(), Transaction::default());
        let mut writer = Self { owner, storage, options, dropped, reported, decoders: None, open };
        if writer.owner.blocking_lock().log.find()?.is_some() {
            writer.check_table()?;
            writer.owner.blocking_lock().log.tidy();
        } else {
            writer.owner.blocking_lock().log.check_vacant()?;
        }
        writer.abort();
        Ok(writer)
    }

    pub(crate) fn is_full(&self) -> bool {
        let Transaction { files, sealed, size, .. } = &self.open;
        let count =
            files.as_ref().map_or(0, Files::count) + sealed.iter().map(|s| s.paths.len()).sum::<usize>();
        *size >= self.options.commit_size || count >= MAX_FILES
    }

    pub(crate) fn write(&mut self, outputs: &Arc<[Output]>) -> Result<(), Failure> {
        let mut done = 0;
        self.write_from(outputs, &mut done).map_err(|failure| failure.at(done))
    }

    fn write_from(&mut self, outputs: &Arc<[Output]>, done: &mut usize) -> Result<(), Failure> {
        let mut grown_for = None;
        while *done < outputs.len() {
            if !self.open.checked {
                self.check_table()?;
            }
            match self.decode(outputs, done)? {
                None => {}
                Some(Halt::Failed(failure)) => return Err(failure),
                Some(Halt::NewField) if grown_for == Some(*done) => {
                    return Err("another writer changed the table's columns at the same time".into());
                }
                Some(Halt::NewField) => {
                    (grown_for, self.open.checked) = (Some(*done), false);
                    grow::grow(&mut self.owner.blocking_lock().log, &self.options, &outputs[*done..])?;
                }
            }
        }
        Ok(())
    }

    /// Writes for the table as it is now.
    fn check_table(&mut self) -> Result<(), Failure> {
        let mut owner = self.owner.blocking_lock();
        let head = owner.log.head()?;
        if self.decoders.as_ref().is_none_or(|decoders| !decoders.layout.is_of(head)) {
            let layout = Layout::new(&self.storage, head, &self.options)?;
            drop(owner);
            self.open.seal().map_err(Failure::voids_transaction)?;
            self.decoders = layout.map(|layout| Decoders::new(layout, &self.options.rows));
        }
        self.open.checked = true;
        Ok(())
    }

    /// Adds outputs to the transaction, up to a record that halts it.
    fn decode(&mut self, outputs: &Arc<[Output]>, done: &mut usize) -> Result<Option<Halt>, Failure> {
        let Some(decoders) = &mut self.decoders else {
            let record = &outputs[*done..][..Output::first_record_len(&outputs[*done..])];
            if record.iter().any(|output| output.value().is_some()) {
                return Ok(Some(Halt::NewField));
            }
            *done += record.len();
            self.count_tombstones(record.len() as u64);
            return Ok(None);
        };
        let (layout, mut last_halt) = (decoders.layout.clone(), None);
        for Slice { piece, end, halt, tombstones, fields, names } in decoders.decode(outputs, *done)? {
            let files = match &mut self.open.files {
                Some(files) => files,
                none => none.insert(Files::new(self.storage.clone(), layout.clone())?),
            };
            self.open.size += files.add(piece).map_err(Failure::voids_transaction)?;
            (*done, last_halt) = (end, halt);
            self.count_tombstones(tombstones);
            self.dropped.add_fields(fields);
            for name in names {
                if self.reported.len() < MAX_NAMES && self.reported.insert(name.clone()) {
                    tracing::warn!(
                        "table {} has no column for `{name}`, so that field is dropped",
                        self.storage
                    );
                }
            }
        }
        Ok(last_halt)
    }

    fn count_tombstones(&self, count: u64) {
        if self.dropped.add_tombstones(count) {
            tracing::warn!(
                "tombstones are counted and dropped, since a Delta table is only appended to; so are deletes, unless a column takes their operation"
            );
        }
    }

    pub(crate) fn commit(&mut self, progress: &[(Claim, Stored)]) -> Result<(), Failure> {
        let mut ended = std::mem::take(&mut self.open);
        ended.seal()?;
        // A `VACUUM` takes files that wait too long for their commit, and nothing else would notice.
        let paths = stream::iter(ended.sealed.iter().flat_map(|sealed| &sealed.paths).map(Ok));
        wait(paths.try_for_each_concurrent(32, async |path| self.storage.store.head(path).await.map(drop)))?;

        let adds = || ended.sealed.iter().flat_map(|sealed| &sealed.adds);
        self.owner.blocking_lock().commit(progress, |storage, head| {
            if adds().next().is_none() {
                return Draft::of_progress(storage, head, "DULY PROGRESS");
            }
            let mut draft = Draft::new(storage, head, UpdateTableOperation::StreamingUpdate, |builder| {
                builder.with_blind_append().with_operation_parameters([("outputMode", Some("Append"))])
            })?;
            if !ended.sealed.iter().all(|sealed| sealed.layout.fits(head)) {
                return Err("the table's columns have changed, so its rows are written again".into());
            }
            adds().for_each(|adds| draft.transaction.add_files(Box::new(ArrowEngineData::new(adds.clone()))));
            Ok(draft)
        })
    }

    pub(crate) fn abort(&mut self) {
        self.open = Transaction::default();
    }
}

impl Transaction {
    fn seal(&mut self) -> Result<(), Failure> {
        self.sealed.extend(self.files.take().map(Files::seal).transpose()?);
        Ok(())
    }
}
