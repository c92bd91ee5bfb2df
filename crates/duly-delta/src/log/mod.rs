//! The table's log, as one group sees and extends it.
//!
//! A commit is drafted on the newest version and stored only as the next. So whatever its draft
//! checked still holds when it lands, and a commit that is late can never land after a newer one.

mod draft;
#[cfg(test)]
mod fuzz;
mod head;
mod ledger;
mod summary;
mod upkeep;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use delta_kernel::object_store::ObjectStoreExt;
use delta_kernel::object_store::path::Path;
use duly::Failure;

pub(crate) use self::draft::{Draft, clock_upgrade};
pub(crate) use self::head::Head;
pub(crate) use self::ledger::{Entry, Ledger};
use self::summary::Summary;
use self::upkeep::Upkeep;
use crate::error::misconfigured;
use crate::runtime::wait;
use crate::storage::Storage;
use crate::table::ADD_COLUMNS;

/// How long a commit goes on losing races before it gives up.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Log {
    pub(crate) storage: Arc<Storage>,
    group: String,
    /// Dropped whenever it is in doubt.
    head: Option<Head>,
    upkeep: Upkeep,
}

impl Log {
    pub(crate) fn new(storage: Storage, group: &str) -> Self {
        Self { storage: Arc::new(storage), group: group.into(), head: None, upkeep: Upkeep::default() }
    }

    /// The table as it is now, if there is one.
    pub(crate) fn find(&mut self) -> Result<Option<&mut Head>, Failure> {
        self.head = match self.head.take().map(|head| head.follow(&self.storage)).transpose()?.flatten() {
            Some(head) => Some(head),
            None => Head::load(&self.storage, &self.group)?,
        };
        Ok(self.head.as_mut())
    }

    /// The table as it is now, which must exist.
    pub(crate) fn head(&mut self) -> Result<&mut Head, Failure> {
        let gone = format!("table {} is gone; to load a new one, start again", self.storage);
        self.find()?.ok_or_else(|| Failure::fatal(gone))
    }

    /// Fails if there are files and no table, since a `VACUUM` of one that we create would delete them.
    pub(crate) fn check_vacant(&self) -> Result<(), Failure> {
        // In this order, since another process may create the table and fill it meanwhile.
        match self.storage.any_content()? {
            Some(name) if !self.storage.has_log()? => Err(misconfigured(format!(
                "{} is not a Delta table, but holds {name}; name a table, or a place that is new or empty",
                self.storage
            ))),
            _ => Ok(()),
        }
    }

    /// Creates the table, with no columns, if it is missing.
    pub(crate) fn ensure_table(&mut self) -> Result<(), Failure> {
        if self.find()?.is_none() {
            self.check_vacant()?;
            let commit = draft::creation(HashMap::from([(ADD_COLUMNS, "true")]));
            if self.put(&self.storage.path(&summary::url(0))?, commit.into())?.is_some() {
                tracing::info!("created table {}", self.storage);
            }
        }
        Ok(())
    }

    /// Writes a checkpoint if one is long overdue, and removes the log that has expired.
    pub(crate) fn tidy(&mut self) {
        if let Some(head) = &mut self.head {
            self.upkeep.catch_up(&self.storage, head);
        }
    }

    /// Commits the text that `draft` gives, if any, and asks it again each time another writer is first.
    /// After an error the commit may have landed, or may yet: the next commit settles that.
    pub(crate) fn commit<T>(
        &mut self,
        mut draft: impl FnMut(&Storage, &Head) -> Result<(Option<Vec<u8>>, T), Failure>,
    ) -> Result<T, Failure> {
        let (storage, start) = (self.storage.clone(), Instant::now());
        for losses in 0.. {
            let head = self.head()?;
            let path = storage.path(&summary::url(head.version() + 1))?;
            let (text, result) = draft(&storage, head)?;
            let Some(text) = text.map(Bytes::from) else { return Ok(result) };
            if let Some(e_tag) = self.put(&path, text.clone())? {
                return self.landed(&text, e_tag).map(|()| result);
            } else if losses > 10 && start.elapsed() > PATIENCE {
                break;
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(..1 << losses.min(6))));
        }
        Err(format!("other writers of table {storage} were first for {PATIENCE:?}").into())
    }

    /// Gives the file's entity tag, or nothing if the version is another's.
    fn put(&self, path: &Path, text: Bytes) -> Result<Option<Option<String>>, Failure> {
        if let Some(stored) = self.storage.create(path, text.clone())? {
            return Ok(Some(stored.e_tag));
        }
        // If a reply was lost, the client's second try finds its first. Each text has a random id in it.
        let Some(file) = self.storage.head(path)?.filter(|file| file.size == text.len() as u64) else {
            return Ok(None);
        };
        let stored = wait(async { self.storage.store.get(path).await?.bytes().await })?;
        Ok((stored == text).then_some(file.e_tag))
    }

    fn landed(&mut self, text: &[u8], e_tag: Option<String>) -> Result<(), Failure> {
        let mut head = self.head.take().ok_or("a commit was made on no version")?;
        // A process that froze before its put may have filled a gap that no reader looks into.
        if !head.anchor.holds(&self.storage)? {
            return Err("the table's log was cleaned or replaced during the commit".into());
        }
        let mut summary = Summary::default();
        summary.add(text)?;
        if !summary.redefines {
            head.advance(&self.storage, summary, text.len() as u64, e_tag)?;
            self.upkeep.after_commit(&self.storage, &mut head);
            self.head = Some(head);
        }
        Ok(())
    }
}

impl Head {
    /// Fails if the group's progress may be ahead of the rows.
    pub(crate) fn check_reset(&self, storage: &Storage) -> Result<(), Failure> {
        let Some((version, operation)) = &self.reset else { return Ok(()) };
        Err(Failure::fatal(format!(
            "table {storage} was replaced or restored without its progress, by the {operation} of version \
             {version}; say where to go on with `duly seek`"
        )))
    }
}
