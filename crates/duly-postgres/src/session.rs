//! The connection that holds the open transaction.
//!
//! Work is done in steps, each kept or undone as a whole. Between steps a savepoint is always open.

use std::sync::Arc;
use std::time::Duration;

use duly::Failure;

use crate::SqlError;
use crate::connect::{Connection, Server};
use crate::error::blameless;
use crate::progress::commit_failure;
use crate::sql::literal;

/// Deferred constraints are checked here, since at the commit nobody could tell whose fault they are.
pub(crate) const KEEP: &str =
    "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED; RELEASE duly_step; SAVEPOINT duly_step";

pub(crate) struct Session {
    server: Arc<Server>,
    begin: String,
    idle_timeout: Duration,
    /// One that is lost is replaced only by an abort, after which progress is read back.
    connection: Option<Connection>,
    open: bool,
    /// A step was neither kept nor undone, so nothing may be committed.
    unsettled: bool,
}

impl Session {
    /// Its transactions show `label` as their `application_name`.
    pub(crate) fn new(server: Arc<Server>, label: &str, idle_timeout: Duration) -> Self {
        // All is local to the transaction, so that it holds behind a pooler and is not left there.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL application_name = {};
             SET LOCAL idle_in_transaction_session_timeout = {}; SET CONSTRAINTS ALL DEFERRED",
            literal(label),
            idle_timeout.as_millis(),
        );
        Self { server, begin, idle_timeout, connection: None, open: false, unsettled: false }
    }

    /// Starts a step. If that opens a transaction, `first` is run in it, and the last value that it
    /// selects is returned.
    pub(crate) async fn step(&mut self, first: &str) -> Result<Option<String>, Failure> {
        self.unsettle().await?;
        if std::mem::replace(&mut self.open, true) {
            return Ok(None);
        }
        let begin = format!("{}; {first}; SAVEPOINT duly_step", self.begin);
        let messages = self.connection()?.client.simple_query(&begin).await.map_err(blameless)?;
        Ok(messages.iter().rev().find_map(|message| match message {
            tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        }))
    }

    async fn unsettle(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.unsettled, true) {
            return Err(lost());
        }
        if self.connection.is_none() {
            self.connection.insert(self.server.connect().await?).keep_alive(self.idle_timeout / 4);
        }
        Ok(())
    }

    pub(crate) fn connection(&mut self) -> Result<&mut Connection, Failure> {
        self.connection.as_mut().ok_or_else(lost)
    }

    /// Ends a step whose statements, [`KEEP`] included, had this result. A failed one is undone.
    pub(crate) async fn settle(&mut self, result: Result<(), SqlError>) -> Result<(), Failure> {
        match result {
            Ok(()) => self.unsettled = false,
            Err(ref error) if error.judge().1 => {}
            Err(_) => self.undo().await?,
        }
        result.map_err(SqlError::failure)
    }

    pub(crate) async fn undo(&mut self) -> Result<(), Failure> {
        self.connection()?.client.batch_execute("ROLLBACK TO duly_step").await.map_err(blameless)?;
        self.unsettled = false;
        Ok(())
    }

    /// Runs `statements`, which end in `COMMIT`.
    pub(crate) async fn commit(&mut self, statements: &str) -> Result<(), Failure> {
        self.unsettle().await?;
        let statements = format!("{}; {statements}", if self.open { "" } else { &self.begin });
        let connection = self.connection()?;
        connection.forget_statements();
        connection.client.batch_execute(&statements).await.map_err(commit_failure)?;
        (self.open, self.unsettled) = (false, false);
        Ok(())
    }

    /// Hangs up, since a `ROLLBACK` could wait behind a statement that was dropped half way.
    pub(crate) async fn abort(&mut self) {
        let (connection, running) = (self.connection.take(), self.unsettled);
        (self.open, self.unsettled) = (false, false);
        if let Some(connection) = connection.filter(|connection| running && !connection.client.is_closed()) {
            connection.cancel().await;
        }
    }
}

fn lost() -> Failure {
    Failure::transient("the transaction was lost in an earlier write").voids_transaction()
}
