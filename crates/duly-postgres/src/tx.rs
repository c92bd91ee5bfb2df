//! A handler's own SQL. A call takes the connection at its first statement and keeps it to its end, so
//! its statements are one step of the transaction.

use std::sync::{Arc, Weak};

use duly::sink::Handle;
use duly::{Failure, Message};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::connect::Connection;
use crate::session::{KEEP, Session};
use crate::{Postgres, SqlError};

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// The transaction that stores a handler's progress. What one call writes is kept if it returns `Ok`,
/// and undone otherwise.
///
/// Errors come classified, so a bare `?` is right: a violated constraint is permanent, a lost
/// connection is an outage and a missing table is fatal. Each holds an [`SqlError`]. As always in
/// PostgreSQL, a call cannot succeed after a failed statement unless it rolls back to a savepoint of its own.
pub struct Tx {
    call: Weak<Mutex<Call>>,
    /// Only duly's own handle has it, so a clone that a handler leaves behind cannot keep the connection.
    _owner: Option<Arc<Mutex<Call>>>,
}

#[derive(Default)]
struct Call {
    /// Gone once the call has ended.
    session: Option<Arc<Mutex<Session>>>,
    held: Option<OwnedMutexGuard<Session>>,
    /// A statement was sent, and its result was never read.
    running: bool,
    /// The last error that was not just the echo of an earlier one.
    error: Option<SqlError>,
    /// Why the call could not start.
    refused: Option<Failure>,
}

impl Tx {
    /// Runs a statement, with `$1` and so on as its parameters, and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<u64, Failure> {
        self.run(async |connection| {
            let statement = connection.prepare(sql).await?;
            connection.client.execute(&statement, parameters).await
        })
        .await
    }

    /// Runs a statement and returns its rows.
    pub async fn query(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>, Failure> {
        self.run(async |connection| {
            let statement = connection.prepare(sql).await?;
            connection.client.query(&statement, parameters).await
        })
        .await
    }

    /// Runs a statement that returns at most one row.
    pub async fn query_opt(&self, sql: &str, parameters: Parameters<'_>) -> Result<Option<Row>, Failure> {
        let mut rows = self.query(sql, parameters).await?;
        if rows.len() > 1 {
            Err(format!("expected one row, not {}", rows.len()).into())
        } else {
            Ok(rows.pop())
        }
    }

    /// Runs a statement that returns exactly one row.
    pub async fn query_one(&self, sql: &str, parameters: Parameters<'_>) -> Result<Row, Failure> {
        self.query_opt(sql, parameters).await?.ok_or_else(|| "expected one row, not 0".into())
    }

    /// Runs statements that have no parameters, with semicolons between them. None may end the transaction.
    pub async fn batch_execute(&self, sql: &str) -> Result<(), Failure> {
        self.run(async |connection| connection.client.batch_execute(sql).await).await
    }

    async fn run<T>(
        &self,
        statement: impl AsyncFnOnce(&mut Connection) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Failure> {
        let call = self.call.upgrade().ok_or_else(outlived)?;
        let call = &mut *call.lock().await;
        if call.held.is_none() && call.refused.is_none() {
            let mut session = call.session.clone().ok_or_else(outlived)?.lock_owned().await;
            match session.step("").await {
                Ok(_) => call.held = Some(session),
                Err(failure) => call.refused = Some(failure),
            }
        }
        let session = call.held.as_mut().ok_or_else(|| Failure::unavailable("the transaction is lost"))?;
        let was_running = std::mem::replace(&mut call.running, true);
        let result = statement(session.connection()?).await.map_err(SqlError::from);
        call.running = was_running;
        result.map_err(|error| call.note(error).failure())
    }
}

impl Call {
    /// Remembers an error, and gives its root cause.
    fn note(&mut self, error: SqlError) -> SqlError {
        let is_echo = error.code() == Some("25P02");
        let earlier = self.error.take().filter(|earlier| is_echo || earlier.judge().1);
        self.error.insert(earlier.unwrap_or(error)).clone()
    }

    /// What became of the transaction overrules whatever the handler made of it.
    async fn end(mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        let Some(mut session) = self.held.take() else { return self.refused.map_or(result, Err) };
        if let Some(error) = self.error.clone().filter(|error| error.judge().1) {
            return Err(error.failure());
        }
        let connection = session.connection()?;
        let ended = if result.is_ok() {
            let kept = connection.client.batch_execute(KEEP).await;
            session.settle(kept.map_err(|error| self.note(error.into()))).await
        } else {
            if self.running {
                connection.cancel().await;
            }
            session.undo().await
        };
        let code =
            ended.as_ref().err().and_then(|failure| failure.error().downcast_ref::<SqlError>()?.code());
        if matches!(code, Some("25P01" | "3B001")) {
            let message = "the handler ended duly's transaction; take COMMIT and ROLLBACK out of its SQL";
            return Err(Failure::fatal(message).voids_transaction());
        }
        ended.and(result)
    }
}

fn outlived() -> Failure {
    Failure::fatal("the Tx outlived its handler")
}

impl Clone for Tx {
    fn clone(&self) -> Self {
        Self { call: self.call.clone(), _owner: None }
    }
}

impl Handle<Postgres> for Tx {
    const DIRECT: bool = true;

    fn begin(sink: &Postgres) -> Self {
        let session = sink.store().ok().map(|store| store.session.clone());
        let call = Arc::new(Mutex::new(Call { session, ..Call::default() }));
        Self { call: Arc::downgrade(&call), _owner: Some(call) }
    }

    async fn end(self, result: Result<(), Failure>) -> Result<Vec<Message>, Failure> {
        let call = std::mem::take(&mut *self.call.upgrade().ok_or_else(outlived)?.lock().await);
        call.end(result).await.map(|()| Vec::new())
    }
}
