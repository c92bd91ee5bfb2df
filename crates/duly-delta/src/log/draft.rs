//! The text of a commit. Delta Kernel spells out what the table's features need, such as row ids.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use delta_kernel::committer::{CommitMetadata, CommitResponse, Committer, PublishMetadata};
use delta_kernel::engine::to_json_bytes;
use delta_kernel::transaction::{Transaction, UpdateTableOperation, UpdateTableTransactionBuilder};
use delta_kernel::{Engine, FilteredEngineData, KernelResult, KernelResultIterator, Snapshot};
use duly::Failure;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Head;
use crate::storage::Storage;
use crate::table::gate;

const ENGINE: &str = concat!("duly/", env!("CARGO_PKG_VERSION"));

/// A transaction on top of a head, which ends as text and not in the log.
pub(crate) struct Draft<'a> {
    pub(crate) transaction: Transaction,
    storage: &'a Storage,
    text: mpsc::Receiver<Vec<u8>>,
}

impl<'a> Draft<'a> {
    /// Fails if the table asks for something that duly cannot honour.
    pub(crate) fn new(
        storage: &'a Storage,
        head: &Head,
        operation: UpdateTableOperation,
        describe: impl FnOnce(UpdateTableTransactionBuilder) -> UpdateTableTransactionBuilder,
    ) -> Result<Self, Failure> {
        let definition = gate::admit(storage, &head.definition, head.version())?;
        let snapshot = Arc::new(Snapshot::new(head.segment.clone(), definition)?);
        let changes_data = operation == UpdateTableOperation::StreamingUpdate;
        let (sender, text) = mpsc::channel();
        let builder = describe(snapshot.update_table(operation, ENGINE, changes_data));
        Ok(Self { transaction: builder.build(&storage.engine, Box::new(Scribe(sender)))?, storage, text })
    }

    /// A commit that is to hold only progress.
    pub(crate) fn of_progress(storage: &'a Storage, head: &Head, operation: &str) -> Result<Self, Failure> {
        Self::new(storage, head, UpdateTableOperation::Custom(operation.into()), |builder| builder)
    }

    pub(crate) fn finish(self) -> Result<Vec<u8>, Failure> {
        let _never_committed = self.transaction.commit(&self.storage.engine)?;
        Ok(self.text.try_recv()?)
    }
}

/// A table's first commit, with no columns yet. Delta Kernel's would ask for the newest protocol, which
/// older readers refuse.
pub(super) fn creation(properties: HashMap<&str, &str>) -> Vec<u8> {
    let metadata = json!({
        "id": Uuid::new_v4().to_string(),
        "format": { "provider": "parquet", "options": {} },
        "schemaString": json!({ "type": "struct", "fields": [] }).to_string(),
        "partitionColumns": [],
        "createdTime": jiff::Timestamp::now().as_millisecond(),
        "configuration": properties,
    });
    let protocol = json!({ "minReaderVersion": 1, "minWriterVersion": 2 });
    by_hand("CREATE TABLE", &[json!({ "protocol": protocol }), json!({ "metaData": metadata })])
}

/// Lets a table of that first protocol have timestamps with no zone.
pub(crate) fn clock_upgrade() -> Vec<u8> {
    let protocol = json!({
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": ["timestampNtz"],
        "writerFeatures": ["appendOnly", "invariants", "timestampNtz"],
    });
    by_hand("UPGRADE PROTOCOL", &[json!({ "protocol": protocol })])
}

fn by_hand(operation: &str, actions: &[Value]) -> Vec<u8> {
    let info = json!({ "commitInfo": {
        "timestamp": jiff::Timestamp::now().as_millisecond(),
        "operation": operation,
        "operationParameters": {},
        "engineInfo": ENGINE,
        "txnId": Uuid::new_v4().to_string(),
    } });
    [&info].into_iter().chain(actions).flat_map(|action| format!("{action}\n").into_bytes()).collect()
}

struct Scribe(mpsc::Sender<Vec<u8>>);

impl Committer for Scribe {
    fn commit(
        &self,
        _: &dyn Engine,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        commit: CommitMetadata,
    ) -> KernelResult<CommitResponse> {
        let _ = self.0.send(to_json_bytes(actions)?);
        Ok(CommitResponse::Conflict { version: commit.version() })
    }

    fn is_catalog_committer(&self) -> bool {
        false
    }

    fn publish(&self, _: &dyn Engine, _: PublishMetadata) -> KernelResult<()> {
        Ok(())
    }
}
