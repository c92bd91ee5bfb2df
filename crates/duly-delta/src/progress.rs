//! Claiming partitions, and storing their progress.
//!
//! A claim is a commit that gives each partition a new owner. A later commit goes through only if each
//! partition's entry is still exactly as this process left it.

use std::collections::HashMap;
use std::sync::Arc;

use duly::sink::{Claim, ProgressStore, Stored};
use duly::{Error, Failure};
use tokio::sync::Mutex;

use crate::error::stop;
use crate::log::{Draft, Entry, Head, Log};
use crate::runtime::run_on;
use crate::storage::Storage;

/// A log, and the partitions that this process has claimed in it.
pub(crate) struct Owner {
    pub(crate) log: Log,
    entries: HashMap<Claim, Entry>,
}

impl Owner {
    pub(crate) fn new(log: Log) -> Self {
        Self { log, entries: HashMap::new() }
    }

    pub(crate) fn claim(&mut self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        self.log.ensure_table()?;
        let entries = self.log.commit(|storage, head| {
            head.check_reset(storage)?;
            let claimed = |claim: &Claim| (claim.clone(), head.ledger.entry(claim).with_new_owner());
            store(
                Draft::of_progress(storage, head, "DULY CLAIM")?,
                head,
                partitions.iter().map(claimed).collect(),
            )
        })?;
        let progress = entries.iter().map(|(_, entry)| entry.progress()).collect();
        self.entries.extend(entries);
        Ok(progress)
    }

    /// Commits `progress` together with what `draft` holds.
    pub(crate) fn commit(
        &mut self,
        progress: &[(Claim, Stored)],
        draft: impl for<'a> Fn(&'a Storage, &Head) -> Result<Draft<'a>, Failure>,
    ) -> Result<(), Failure> {
        let entries = self.log.commit(|storage, head| {
            head.check_reset(storage)?;
            let moved = |(claim, stored): &(Claim, Stored)| {
                let entry = self.entries.get(claim).filter(|entry| **entry == head.ledger.entry(claim));
                Some((claim.clone(), entry?.with_progress(stored)))
            };
            let entries = progress.iter().map(moved).collect::<Option<_>>();
            let entries =
                entries.ok_or("the table refused it, since the progress was claimed, moved or restored")?;
            store(draft(storage, head)?, head, entries)
        })?;
        self.entries.extend(entries);
        Ok(())
    }
}

type Entries = Vec<(Claim, Entry)>;

fn store(draft: Draft<'_>, head: &Head, entries: Entries) -> Result<(Option<Vec<u8>>, Entries), Failure> {
    let mut text = draft.finish()?;
    head.ledger.write(&entries, &mut text);
    Ok(((!entries.is_empty()).then_some(text), entries))
}

/// A group's stored progress, to read or move without running it.
pub struct Progress(pub(crate) Arc<Mutex<Log>>);

impl ProgressStore for Progress {
    /// The partitions that have any, in order. This changes nothing and fences nobody.
    async fn read(&self) -> Result<Vec<(Claim, Stored)>, Error> {
        let read = |log: &mut Log| {
            let entries = log.find()?.into_iter().flat_map(|head| head.ledger.entries());
            Ok(entries.filter_map(|(claim, entry)| Some((claim.clone(), entry.progress()?))).collect())
        };
        run_on(&self.0, read).await.map_err(stop)
    }

    /// Replaces these partitions' progress, all or none. An owner's next commit of one is refused, and it
    /// goes on from here.
    async fn overwrite(&self, progress: &[(Claim, Stored)]) -> Result<(), Error> {
        if progress.is_empty() {
            return Ok(());
        }
        let progress = progress.to_vec();
        let overwrite = move |log: &mut Log| {
            log.storage.probe()?;
            log.ensure_table()?;
            log.commit(|storage, head| {
                let moved = |(claim, stored): &(Claim, Stored)| {
                    (claim.clone(), head.ledger.entry(claim).with_new_owner().with_progress(stored))
                };
                store(
                    Draft::of_progress(storage, head, "DULY SEEK")?,
                    head,
                    progress.iter().map(moved).collect(),
                )
            })
        };
        run_on(&self.0, overwrite).await.map(drop).map_err(stop)
    }
}
