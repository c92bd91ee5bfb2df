//! The progress table. Each row has a fence: a claim sets it at random, and a commit must know it and
//! adds one. So a commit fails after another's claim, and after a failover that lost the commit before it.

use duly::sink::{Claim, ProgressStore, Stored};
use duly::{Error, Failure};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use crate::connect::Connection;
use crate::error::{blameless, misconfigured, stop};
use crate::sql::{self, literal};
use crate::{SqlError, table};

const VERSION: i16 = 1;
/// In the error of a commit that is refused.
const FENCED: &str = "duly: fenced; rows still owned: ";

/// One pipeline's rows in a progress table.
pub(crate) struct Ledger {
    /// The progress table, quoted.
    name: String,
    group: String,
    /// The OID of the table that is loaded, or 0 for a handler. The column is a `regclass`, which a dump
    /// holds by name, so it follows the table through a rename or a restore of both, and no further.
    table: u32,
}

/// A fence that leaves room for any number of commits.
pub(crate) fn new_fence() -> i64 {
    fastrand::i64(..1 << 62)
}

impl Ledger {
    /// Looks the names up afresh, since the table may have been replaced.
    pub(crate) async fn find(client: &Client, place: &Place, group: &str) -> Result<Self, Failure> {
        let table = match &place.table {
            Some(name) => Some(table::find(client, name).await?),
            None => None,
        };
        let parts = "SELECT parse_ident($1), current_schema()::text";
        let name = place.progress_table.as_deref().unwrap_or("duly_progress");
        let row = client.query_typed_one(parts, &[(&name, Type::TEXT)]).await.map_err(|error| match error
            .code()
            .is_some_and(|code| code.code() == "22023")
        {
            true => misconfigured(format!("progress_table {name:?} is not a table's name")),
            false => blameless(error),
        })?;
        let mut parts: Vec<String> = row.try_get(0)?;
        if parts.len() == 1 {
            let schema = table.as_ref().map(|table| table.schema.clone()).or(row.try_get(1)?);
            let none = "the search path has no schema for the progress; set progress_table to SCHEMA.NAME";
            parts.insert(0, schema.ok_or_else(|| misconfigured(none))?);
        }
        let name = parts.iter().map(|part| sql::name(part)).collect::<Vec<_>>().join(".");
        Ok(Self { name, group: group.into(), table: table.map_or(0, |table| table.oid) })
    }

    pub(crate) fn table(&self) -> u32 {
        self.table
    }

    async fn exists(&self, client: &Client) -> Result<bool, Failure> {
        let row =
            client.query_typed_one("SELECT to_regclass($1) IS NOT NULL", &[(&self.name, Type::TEXT)]).await;
        Ok(row.map_err(blameless)?.try_get(0)?)
    }

    /// Creates the progress table if it is missing, and checks that it can be used.
    pub(crate) async fn create(&self, client: &Client) -> Result<(), Failure> {
        let name = &self.name;
        // Without the lock, one of two processes that start together would fail.
        let create = format!(
            "SELECT pg_advisory_xact_lock(hashtext('duly_progress'));
             CREATE TABLE IF NOT EXISTS {name} (
                 group_id text, target regclass, topic text, partition integer,
                 version smallint NOT NULL, fence bigint NOT NULL,
                 next_offset bigint, detail text, topic_id uuid, updated_at timestamptz NOT NULL DEFAULT now(),
                 PRIMARY KEY (group_id, target, topic, partition))"
        );
        let check = format!("EXPLAIN {}", self.upsert("(NULL, 0, 0::int8, '', '')", ""));
        let statements = if self.exists(client).await? { check } else { create };
        client.batch_execute(&statements).await.map_err(|error| match SqlError::from(error) {
            error if error.judge().0 == duly::Kind::Fatal => misconfigured(format!(
                "cannot keep progress in {name}: {error}; grant CREATE on its schema, or SELECT, INSERT and \
                 UPDATE on it, or choose another progress_table"
            )),
            error => error.blameless(),
        })
    }

    /// Sets a new fence on `rows`, which are inserted where they are missing.
    fn upsert(&self, rows: &str, also_set: &str) -> String {
        let Self { name, group, table } = self;
        let (group, fence) = (literal(group), new_fence());
        // Sorted, so that two claims cannot deadlock.
        format!(
            "INSERT INTO {name} AS p (group_id, target, version, fence, topic, partition, next_offset, detail, topic_id)
             SELECT {group}, {table}::oid, {VERSION}, {fence}, t, n, o::int8, d, nullif(i, '')::uuid
             FROM (VALUES {rows}) v (t, n, o, d, i) ORDER BY t, n
             ON CONFLICT (group_id, target, topic, partition) DO UPDATE SET fence = excluded.fence{also_set}
             RETURNING {COLUMNS}"
        )
    }

    /// Fences the partitions' owners, and gives each one's fence and progress, in no order.
    pub(crate) async fn claim(&self, client: &Client, partitions: &[Claim]) -> Result<Vec<Entry>, Failure> {
        let row = |claim: &Claim| format!("({}, {}, NULL, NULL, '')", literal(&claim.topic), claim.partition);
        let claim = self.upsert(&sql::list(partitions.iter().map(row)), "");
        client.query_typed(&claim, &[]).await.map_err(blameless)?.iter().map(entry).collect()
    }

    /// Statements that store the progress and commit, or fail if any fence has moved. They go in one
    /// message, so a process cannot freeze while it holds the rows that a claim needs.
    pub(crate) fn commit<'a>(&self, progress: impl Iterator<Item = (&'a Claim, &'a Stored, i64)>) -> String {
        let rows: Vec<_> =
            progress.map(|(claim, stored, fence)| format!("({}, {fence})", values(claim, stored))).collect();
        if rows.is_empty() {
            return "COMMIT".into();
        }
        let (Self { name, group, table }, count) = (self, rows.len());
        format!(
            "WITH moved AS (
                 UPDATE {name} SET fence = f + 1, next_offset = o, detail = d, topic_id = i::uuid,
                     updated_at = statement_timestamp()
                 FROM (VALUES {}) v (t, n, o, d, i, f)
                 WHERE (group_id, target, topic, partition, fence) = ({}, {table}::oid, t, n, f) RETURNING 1)
             SELECT ('{FENCED}' || count(*))::int FROM moved HAVING count(*) <> {count};
             COMMIT",
            sql::list(rows),
            literal(group),
        )
    }
}

/// Says in plain words that a commit was refused, if it was.
pub(crate) fn commit_failure(error: tokio_postgres::Error) -> Failure {
    match error.as_db_error().is_some_and(|error| error.message().contains(FENCED)) {
        true => {
            Failure::transient("PostgreSQL refused it, since the progress was claimed, moved or restored")
        }
        false => blameless(error),
    }
}

/// The names that say where a pipeline's progress is.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) table: Option<String>,
    pub(crate) progress_table: Option<String>,
}

pub(crate) struct Entry {
    pub(crate) claim: Claim,
    pub(crate) fence: i64,
    pub(crate) stored: Option<Stored>,
}

const COLUMNS: &str =
    "version, topic, partition, fence, next_offset, detail, replace(topic_id::text, '-', '')";

fn entry(row: &Row) -> Result<Entry, Failure> {
    let version: i16 = row.try_get(0)?;
    if version != VERSION {
        return Err(misconfigured(format!(
            "the progress in PostgreSQL has format {version}, and this duly reads {VERSION}; upgrade duly"
        )));
    }
    let text = row.try_get::<_, Option<String>>(5)?.unwrap_or_default();
    let topic_id = row.try_get::<_, Option<&str>>(6)?.map_or(Ok(0), |id| u128::from_str_radix(id, 16))?;
    let claim = Claim { topic: row.try_get(1)?, partition: row.try_get(2)? };
    let stored = match row.try_get(4)? {
        // Kafka's client would take it for "the end", or another of its marks.
        Some(next @ ..0) => {
            return Err(misconfigured(format!(
                "the progress in PostgreSQL has the next_offset {next} for partition {} of {:?}; set it to an \
                 offset, or delete its row",
                claim.partition, claim.topic
            )));
        }
        next => next.map(|next| Stored { next, text, topic_id }),
    };
    Ok(Entry { claim, fence: row.try_get(3)?, stored })
}

fn values(Claim { topic, partition }: &Claim, Stored { next, text, topic_id }: &Stored) -> String {
    format!("{}, {partition}, {next}, {}, '{topic_id:032x}'", literal(topic), literal(text))
}

/// A pipeline's stored progress, to read or move without running it.
pub struct Progress {
    pub(crate) connection: Connection,
    pub(crate) ledger: Ledger,
}

impl ProgressStore for Progress {
    /// The partitions that have any, in order. This changes nothing and fences nobody.
    async fn read(&self) -> Result<Vec<(Claim, Stored)>, Error> {
        let (client, Ledger { name, group, table }) = (&self.connection.client, &self.ledger);
        if !self.ledger.exists(client).await.map_err(stop)? {
            return Ok(Vec::new());
        }
        let select = format!(
            "SELECT {COLUMNS} FROM {name} WHERE group_id = {} AND target = {table}::oid ORDER BY topic, partition",
            literal(group)
        );
        let rows = client.query_typed(&select, &[]).await.map_err(blameless).map_err(stop)?;
        let entries = rows.iter().map(entry).collect::<Result<Vec<_>, _>>().map_err(stop)?;
        Ok(entries.into_iter().filter_map(|entry| Some((entry.claim, entry.stored?))).collect())
    }

    /// Replaces these partitions' progress, all or none. An owner's next commit of one is refused, and it
    /// goes on from here.
    async fn overwrite(&self, progress: &[(Claim, Stored)]) -> Result<(), Error> {
        if progress.is_empty() {
            return Ok(());
        }
        let client = &self.connection.client;
        self.ledger.create(client).await.map_err(stop)?;
        let rows = sql::list(progress.iter().map(|(claim, stored)| format!("({})", values(claim, stored))));
        let set = ", version = excluded.version, next_offset = excluded.next_offset, detail = excluded.detail, \
                   topic_id = excluded.topic_id, updated_at = now()";
        client.batch_execute(&self.ledger.upsert(&rows, set)).await.map_err(blameless).map_err(stop)
    }
}
