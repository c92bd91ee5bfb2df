//! The sink.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub use duly::sink::Dropped;
use duly::sink::{Claim, Context, Plan, Stored, Transaction};
use duly::{Error, Failure, Output, Sink, Transactional};
use duly_rows::Settings;
use tokio::sync::Mutex;

use crate::Progress;
use crate::error::stop;
use crate::log::Log;
use crate::progress::Owner;
use crate::runtime::{run, run_on};
use crate::storage::{Place, Storage};
use crate::write::Writer;

const BATCH: usize = 4096;
const COMMIT_AGE: Duration = Duration::from_secs(10);
const COMMIT_SIZE: usize = 1 << 30;

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) rows: Settings,
    pub(crate) partition_by: Vec<String>,
    pub(crate) add_columns: Option<bool>,
    pub(crate) commit_size: usize,
}

/// A sink that appends records to a Delta Lake table, exactly once by default. It commits every
/// 10 seconds unless the consumer says otherwise.
pub struct Delta {
    place: Place,
    options: Options,
    dropped: Arc<Dropped>,
    full: AtomicBool,
    opened: Option<Opened>,
}

/// They have a lock each, since a claim may run beside a write. The writer's is taken first.
struct Opened {
    writer: Arc<Mutex<Writer>>,
    owner: Arc<Mutex<Owner>>,
}

impl Delta {
    /// The table in a directory, or at `s3://BUCKET/PATH`. It is created if it is missing.
    pub fn new(location: impl Into<String>) -> Self {
        let (rows, partition_by) = (Settings::default(), Vec::new());
        Self {
            place: Place { location: location.into(), ..Place::default() },
            options: Options { rows, partition_by, add_columns: None, commit_size: COMMIT_SIZE },
            dropped: Arc::default(),
            full: AtomicBool::new(false),
            opened: None,
        }
    }

    /// An option of the S3 client, such as `endpoint` or `region`. It overrides the `AWS_*` variable.
    pub fn storage(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.place.options.insert(name.into(), value.into());
        self
    }

    /// Where columns come from, and what becomes of other fields.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.options.rows = settings;
        self
    }

    /// The partition columns of a new table. One that exists must have the same.
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Whether a new field adds a column. The default is the table's property `duly.addColumns`, which
    /// is true where duly created the table.
    pub fn add_columns(mut self, add: bool) -> Self {
        self.options.add_columns = Some(add);
        self
    }

    /// Commits early once the rows take this many bytes, decoded and not compressed. The default is 1 GiB.
    pub fn commit_size(mut self, bytes: usize) -> Self {
        self.options.commit_size = bytes;
        self
    }

    /// Counters that go on counting once the sink runs.
    pub fn dropped(&self) -> Arc<Dropped> {
        self.dropped.clone()
    }

    /// The progress of `group` in this table, to read or move without consuming.
    pub async fn progress(&self, group: &str) -> Result<Progress, Error> {
        Ok(Progress(Arc::new(Mutex::new(self.log(group).await?))))
    }

    async fn log(&self, group: &str) -> Result<Log, Error> {
        let place = self.place.clone();
        Ok(Log::new(run(move || Storage::new(&place)).await.map_err(stop)?, group))
    }

    fn opened(&self) -> Result<&Opened, Failure> {
        self.opened.as_ref().ok_or_else(|| Failure::fatal("the sink is not open"))
    }
}

impl Sink for Delta {
    fn plan(&self) -> Plan {
        Plan::batches(BATCH).table::<Self>().offsets_only().commit(COMMIT_AGE)
    }

    async fn open(&mut self, context: &Context) -> Result<(), Error> {
        self.dropped.register(context);
        let log = self.log(context.group()).await?;
        let (options, dropped) = (self.options.clone(), self.dropped.clone());
        let open = move || {
            log.storage.probe()?;
            let owner = Arc::new(Mutex::new(Owner::new(log)));
            Ok(Opened { writer: Arc::new(Mutex::new(Writer::open(owner.clone(), options, dropped)?)), owner })
        };
        self.opened = Some(run(open).await.map_err(stop)?);
        Ok(())
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        let (writer, outputs) = (&self.opened()?.writer, Arc::from(outputs));
        let result = run_on(writer, move |writer| writer.write(&outputs)).await;
        self.full.store(writer.lock().await.is_full(), Relaxed);
        result
    }
}

impl Transactional for Delta {
    async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        let partitions = partitions.to_vec();
        run_on(&self.opened()?.owner, move |owner| owner.claim(&partitions)).await
    }

    async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        self.full.store(false, Relaxed);
        let progress = commit.progress().to_vec();
        run_on(&self.opened()?.writer, move |writer| writer.commit(&progress)).await
    }

    async fn abort(&self) {
        self.full.store(false, Relaxed);
        if let Some(opened) = &self.opened {
            opened.writer.lock().await.abort();
        }
    }

    fn is_full(&self) -> bool {
        self.full.load(Relaxed)
    }
}
