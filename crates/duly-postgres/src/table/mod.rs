//! The table sink.

mod binary;
mod catalog;
mod encoder;
mod pipe;
mod statements;
mod text;
mod types;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use duly::sink::{Claim, Context, Dropped, Plan, Stored, Transaction};
use duly::{Error, Failure, Output, Sink, Transactional};
use duly_rows::Settings;
use serde::Deserialize;
use tokio::sync::Mutex;

pub(crate) use self::catalog::find;
use self::writer::Writer;
use crate::error::stop;
use crate::postgres::require_transactions;
use crate::{Postgres, Progress};

const BATCH: usize = 8192;
/// A transaction with more than 64 savepoints that have written slows every reader of the database.
const STEPS: usize = 48;

/// What happens when a record's key has a row already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The record fails, if the table has a unique index.
    #[default]
    Insert,
    /// The row stays.
    Ignore,
    /// The record replaces the row, and a tombstone deletes it.
    Upsert,
}

#[derive(Clone, Default)]
struct Options {
    name: String,
    mode: Mode,
    key: Vec<String>,
    version: Option<String>,
    rows: Settings,
}

/// A sink that writes records as rows, exactly once by default. [`Postgres::table`] makes one.
pub struct Table {
    postgres: Postgres,
    options: Options,
    dropped: Arc<Dropped>,
    /// Those of the open transaction.
    steps: Arc<AtomicUsize>,
    writer: Option<Mutex<Writer>>,
}

impl Table {
    pub(crate) fn new(postgres: Postgres, name: String) -> Self {
        let options = Options { name, ..Options::default() };
        Self { postgres, options, dropped: Arc::default(), steps: Arc::default(), writer: None }
    }

    /// What happens when a record's key has a row already. The default is [`Mode::Insert`].
    pub fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = mode;
        self
    }

    /// The columns of the unique index that makes two rows the same. The default is the primary key to
    /// upsert, and any unique index to ignore.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.key = columns.into_iter().map(Into::into).collect();
        self
    }

    /// An upsert leaves a row alone whose value in this column is higher than the record's.
    pub fn version(mut self, column: impl Into<String>) -> Self {
        self.options.version = Some(column.into());
        self
    }

    /// Where columns come from, and what becomes of other fields.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.options.rows = settings;
        self
    }

    /// Counters that go on counting once the sink runs.
    pub fn dropped(&self) -> Arc<Dropped> {
        self.dropped.clone()
    }

    /// Connects, to read or move the progress of `group` in this table without consuming.
    pub async fn progress(&self, group: &str) -> Result<Progress, Error> {
        self.postgres.progress(group).await
    }
}

impl Sink for Table {
    fn plan(&self) -> Plan {
        let plan = Plan::batches(BATCH).table::<Self>();
        if self.options.mode == Mode::Upsert { plan.needs_order() } else { plan }
    }

    async fn open(&mut self, context: &Context) -> Result<(), Error> {
        require_transactions(context)?;
        let Options { mode, key, version, .. } = &self.options;
        if version.is_some() && *mode != Mode::Upsert {
            return Err(Error::config("a version column needs the mode upsert"));
        } else if !key.is_empty() && *mode == Mode::Insert {
            return Err(Error::config("key columns need the mode upsert or ignore"));
        }
        self.dropped.register(context);
        let connected = self.postgres.connect().await?;
        let (options, dropped, steps) = (self.options.clone(), self.dropped.clone(), self.steps.clone());
        let writer = Writer::open(&connected.1.client, options, dropped, steps).await.map_err(stop)?;
        self.writer = Some(Mutex::new(writer));
        self.postgres.start(connected, context.group()).await
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        let store = self.postgres.store()?;
        let mut writer = self.writer.as_ref().ok_or("the sink is not open")?.lock().await;
        writer.write(&mut *store.session.lock().await, store.table(), outputs).await
    }
}

impl Transactional for Table {
    async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        self.postgres.claim(partitions).await
    }

    async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        self.steps.store(0, Relaxed);
        self.postgres.commit(commit).await
    }

    async fn abort(&self) {
        self.steps.store(0, Relaxed);
        self.postgres.abort().await;
    }

    fn is_full(&self) -> bool {
        self.steps.load(Relaxed) >= STEPS
    }
}
