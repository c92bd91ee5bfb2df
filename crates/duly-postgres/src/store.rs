//! What a table sink and a handler share: claiming partitions, and committing with progress.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly::sink::{Claim, Stored, Transaction};
use duly::{Error, Failure};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio_postgres::types::Type;

use crate::connect::{Connection, Server};
use crate::error::stop;
use crate::progress::{Ledger, Place};
use crate::session::Session;

pub(crate) struct Store {
    pub(crate) session: Arc<Mutex<Session>>,
    control: Arc<Control>,
    place: Place,
    group: String,
    owned: parking_lot::Mutex<Owned>,
    _reaper: JoinSet<()>,
}

struct Owned {
    ledger: Ledger,
    fences: HashMap<Claim, i64>,
}

/// A second connection, so that a claim that has to wait holds up no write.
struct Control {
    server: Arc<Server>,
    idle: parking_lot::Mutex<Option<Connection>>,
}

impl Control {
    /// A connection whose work fails or is cut short is not used again.
    async fn with<T>(&self, work: impl AsyncFnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let idle = self.idle.lock().take().filter(|connection| !connection.client.is_closed());
        let connection = match idle {
            Some(connection) => connection,
            None => self.server.connect().await?,
        };
        let result = work(&connection).await?;
        *self.idle.lock() = Some(connection);
        Ok(result)
    }
}

impl Store {
    /// `connection` becomes the one for claims.
    pub(crate) async fn open(
        (server, connection): (Server, Connection),
        place: Place,
        group: &str,
        idle_timeout: Duration,
    ) -> Result<Self, Error> {
        let ledger = Ledger::find(&connection.client, &place, group).await.map_err(stop)?;
        ledger.create(&connection.client).await.map_err(stop)?;
        let server = Arc::new(server);
        let control = Arc::new(Control { server: server.clone(), idle: Some(connection).into() });
        // The server keeps 63 bytes of ASCII.
        let name: String =
            group.chars().map(|c| if c.is_ascii_graphic() { c } else { '?' }).take(48).collect();
        let (members, member) = (format!("duly {name} "), fastrand::u32(..));
        let label = format!("{members}{member:08x}");
        let session = Arc::new(Mutex::new(Session::new(server, &label, idle_timeout)));
        let mut reaper = JoinSet::new();
        reaper.spawn(reap(control.clone(), members, label, idle_timeout));
        let owned = Owned { ledger, fences: HashMap::new() }.into();
        Ok(Self { session, control, place, group: group.into(), owned, _reaper: reaper })
    }

    /// The OID of the table whose progress was claimed.
    pub(crate) fn table(&self) -> u32 {
        self.owned.lock().ledger.table()
    }

    pub(crate) async fn claim(&self, partitions: &[Claim]) -> Result<Vec<Option<Stored>>, Failure> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let claim = async |Connection { client, .. }: &Connection| {
            let ledger = Ledger::find(client, &self.place, &self.group).await?;
            ledger.create(client).await?;
            Ok((ledger.claim(client, partitions).await?, ledger))
        };
        let (entries, ledger) = self.control.with(claim).await?;
        let mut owned = self.owned.lock();
        // If the table is another, the fences of the other partitions no longer match, as is right.
        owned.ledger = ledger;
        owned.fences.extend(entries.iter().map(|entry| (entry.claim.clone(), entry.fence)));
        let mut stored: HashMap<_, _> =
            entries.into_iter().map(|entry| (entry.claim, entry.stored)).collect();
        Ok(partitions.iter().filter_map(|claim| stored.remove(claim)).collect())
    }

    pub(crate) async fn commit(&self, commit: &Transaction) -> Result<(), Failure> {
        let (statements, fences) = {
            let Owned { ledger, fences } = &*self.owned.lock();
            let known = commit.progress().iter().map(|(claim, _)| fences.get(claim).copied());
            let known: Vec<i64> = known.collect::<Option<_>>().ok_or("a partition was never claimed")?;
            let rows = commit.progress().iter().zip(&known);
            (ledger.commit(rows.map(|((claim, stored), fence)| (claim, stored, *fence))), known)
        };
        self.session.lock().await.commit(&statements).await?;
        let mut owned = self.owned.lock();
        for ((claim, _), used) in commit.progress().iter().zip(fences) {
            owned.fences.get_mut(claim).filter(|fence| **fence == used).into_iter().for_each(|f| *f += 1);
        }
        Ok(())
    }

    pub(crate) async fn abort(&self) {
        self.session.lock().await.abort().await;
    }
}

/// Ends the transactions of the group's other members that froze in the middle of a statement. The server
/// times out an idle transaction by itself, but waits for the rest of a `COPY` for ever.
async fn reap(control: Arc<Control>, members: String, own: String, timeout: Duration) {
    const FROZEN: &str = "
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = session_user
            AND starts_with(application_name, $1) AND application_name <> $2
            AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
            AND query_start < now() - make_interval(secs => $3)";
    let seconds = timeout.as_secs_f64();
    loop {
        tokio::time::sleep(timeout / 4).await;
        let end = async |Connection { client, .. }: &Connection| {
            let parameters =
                [(&members as _, Type::TEXT), (&own as _, Type::TEXT), (&seconds as _, Type::FLOAT8)];
            Ok(client.execute_typed(FROZEN, &parameters).await?)
        };
        // An outage is reported by the writes that it stops.
        if let Ok(1..) = control.with(end).await {
            tracing::warn!("ended the transaction of a member that has been silent for {timeout:?}");
        }
    }
}
