use std::time::Duration;

use duly::sink::{Claim, Context, Plan, Stored, Transaction};
use duly::{Error, Failure, Output, Sink, Transactional};

use crate::connect::{Connection, Server};
use crate::error::{misconfigured, stop};
use crate::progress::{Ledger, Place};
use crate::store::Store;
use crate::{Progress, Table};

/// A database that keeps a consumer's progress. As a sink, it gives the handler a [`Tx`](crate::Tx) for
/// its own SQL. To have records written as rows, name a [`table`](Self::table).
pub struct Postgres {
    url: String,
    pub(crate) place: Place,
    idle_timeout: Duration,
    store: Option<Store>,
}

impl Postgres {
    /// The database at a `postgres://` URL, which no error or log line repeats.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), place: Place::default(), idle_timeout: Duration::from_secs(15), store: None }
    }

    /// Where progress is kept. The default is `duly_progress`, in the loaded table's schema or else the
    /// first of the search path. It is created if it is missing.
    pub fn progress_table(mut self, name: impl Into<String>) -> Self {
        self.place.progress_table = Some(name.into());
        self
    }

    /// How long a process that has frozen may keep its transaction open. The default is 15 seconds.
    /// It does not limit a handler or the interval between commits.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Writes each record as a row of this table, named as in SQL: `orders`, or `sales."Orders"`.
    pub fn table(mut self, name: impl Into<String>) -> Table {
        let name = name.into();
        self.place.table = Some(name.clone());
        Table::new(self, name)
    }

    /// Connects, to read or move the progress of `group` without consuming.
    pub async fn progress(&self, group: &str) -> Result<Progress, Error> {
        let (_, connection) = self.connect().await?;
        let ledger = Ledger::find(&connection.client, &self.place, group).await.map_err(stop)?;
        Ok(Progress { connection, ledger })
    }

    pub(crate) async fn connect(&self) -> Result<(Server, Connection), Error> {
        if !(Duration::from_secs(1)..=Duration::from_secs(86_400)).contains(&self.idle_timeout) {
            return Err(Error::config("idle_timeout must be between a second and a day"));
        }
        let server = Server::parse(&self.url)?;
        let connection = server.connect().await.map_err(stop)?;
        Ok((server, connection))
    }

    pub(crate) async fn start(&mut self, connected: (Server, Connection), group: &str) -> Result<(), Error> {
        self.store = Some(Store::open(connected, self.place.clone(), group, self.idle_timeout).await?);
        Ok(())
    }

    pub(crate) fn store(&self) -> Result<&Store, Failure> {
        self.store.as_ref().ok_or_else(|| Failure::fatal("the sink is not open"))
    }
}

/// Refuses to be a sink that nothing commits, such as the one for dead letters.
pub(crate) fn require_transactions(context: &Context) -> Result<(), Error> {
    let refusal =
        || Error::config("PostgreSQL can only be a consumer's own sink, since it keeps the progress");
    context.is_transactional().then_some(()).ok_or_else(refusal)
}

impl Sink for Postgres {
    fn plan(&self) -> Plan {
        Plan::batches(1).table::<Self>()
    }

    async fn open(&mut self, context: &Context) -> Result<(), Error> {
        require_transactions(context)?;
        self.start(self.connect().await?, context.group()).await
    }

    async fn write(&self, _: &[Output]) -> Result<(), Failure> {
        Err(misconfigured("there is no table to write to; name one with `.table(…)`, or take a `Tx`"))
    }
}

impl Transactional for Postgres {
    async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        self.store()?.claim(partitions).await
    }

    async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        self.store()?.commit(commit).await
    }

    async fn abort(&self) {
        if let Some(store) = &self.store {
            store.abort().await;
        }
    }
}
