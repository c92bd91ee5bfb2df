//! What a commit means to us, whoever made it.

use delta_kernel::Version;
use delta_kernel::object_store::{ObjectMeta, ObjectStoreExt};
use duly::Failure;
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::runtime::wait;
use crate::storage::{Storage, found};

#[derive(Default)]
pub(super) struct Summary {
    pub(super) txns: Vec<Txn>,
    /// It changes the table's metadata or protocol.
    pub(super) redefines: bool,
    /// Its operation, if that takes the table's rows back and leaves its `txn` actions.
    pub(super) reset: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Txn {
    pub(super) app_id: String,
    pub(super) version: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    txn: Option<Txn>,
    meta_data: Option<IgnoredAny>,
    protocol: Option<IgnoredAny>,
    commit_info: Option<serde_json::Value>,
}

/// A commit's URL, relative to the table.
pub(super) fn url(version: Version) -> String {
    format!("_delta_log/{version:020}.json")
}

impl Summary {
    /// Reads it in pieces, since a compaction's commit can be large.
    pub(super) fn read(storage: &Storage, version: Version) -> Result<Option<(Self, ObjectMeta)>, Failure> {
        let Some(file) = found(wait(storage.store.get(&storage.path(&url(version))?)))? else {
            return Ok(None);
        };
        let (meta, mut pieces) = (file.meta.clone(), file.into_stream());
        let (mut summary, mut text) = (Self::default(), Vec::new());
        while let Some(piece) = wait(pieces.try_next())? {
            let lines = piece.iter().rposition(|byte| *byte == b'\n').map(|last| text.len() + last);
            text.extend_from_slice(&piece);
            summary.add(text.drain(..lines.unwrap_or(0)).as_slice())?;
        }
        summary.add(&text)?;
        Ok(Some((summary, meta)))
    }

    pub(super) fn add(&mut self, lines: &[u8]) -> Result<(), Failure> {
        for action in serde_json::Deserializer::from_slice(lines).into_iter::<Action>() {
            let action =
                action.map_err(|error| Failure::fatal(format!("the table's log is damaged: {error}")))?;
            self.txns.extend(action.txn);
            self.redefines |= action.meta_data.is_some() || action.protocol.is_some();
            if let Some(operation) = action.commit_info.as_ref().and_then(|info| info["operation"].as_str()) {
                self.reset =
                    (operation == "RESTORE" || operation.contains("REPLACE TABLE")).then(|| operation.into());
            }
        }
        Ok(())
    }
}
