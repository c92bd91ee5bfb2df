use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;

use super::Postgres;
use crate::must;
use crate::setup::{output, postgres_program};

/// A database, as its server's superuser sees it.
#[derive(Clone, Debug)]
pub struct Database {
    pub(super) port: u16,
    pub(super) name: String,
    pub(super) password: String,
}

impl Database {
    /// A new, empty database on a server that this process's tests share. A test that disturbs a
    /// server starts its own [`Postgres`].
    #[track_caller]
    pub fn create() -> Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start_with(&[("fsync", "off")]));
        SHARED.database()
    }

    /// Its URL, with the superuser's password.
    pub fn url(&self) -> String {
        self.url_as("postgres", &self.password)
    }

    /// Its URL for another role.
    pub fn url_as(&self, role: &str, password: &str) -> String {
        format!("postgres://{role}:{password}@127.0.0.1:{}/{}", self.port, self.name)
    }

    /// The same database behind another loopback port, such as a proxy's.
    pub fn through(&self, port: u16) -> Self {
        Self { port, ..self.clone() }
    }

    /// The port of its server.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Runs statements in `psql`, in UTC. Gives a line per row, with `|` between columns, null as `NULL`
    /// and no final newline.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        must(self.try_sql(statements))
    }

    /// [`sql`](Self::sql), for statements that may fail.
    pub fn try_sql(&self, statements: &str) -> Result<String> {
        let rows = output(self.psql().args(["-c", statements]))?;
        Ok(rows.strip_suffix('\n').unwrap_or(&rows).to_owned())
    }

    /// `psql`, connected to it, and stopping at the first error.
    #[track_caller]
    pub fn psql(&self) -> Command {
        let mut psql = self.program("psql");
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-P", "null=NULL"]);
        psql
    }

    /// One of PostgreSQL's client programs, such as `pg_dump`, connected to it.
    #[track_caller]
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(must(postgres_program(name)));
        command.env_clear().envs([("PGTZ", "UTC"), ("PGCLIENTENCODING", "UTF8")]);
        command.args(["-d", &format!("{}?sslmode=disable", self.url())]);
        command
    }
}
