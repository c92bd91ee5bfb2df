//! A table as the catalog describes it, checked against the sink's options.

use duly::Failure;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::types::{self, Wire};
use super::{Mode, Options};
use crate::error::{blameless, misconfigured};
use crate::sql::{self, literal};

pub(crate) struct Relation {
    pub(crate) oid: u32,
    pub(crate) schema: String,
    /// With its schema, quoted.
    name: String,
    /// `COPY` ignores rules and refuses row security.
    copies: bool,
}

/// The table that has this name now.
pub(crate) async fn find(client: &Client, name: &str) -> Result<Relation, Failure> {
    const FIND: &str = "
        SELECT c.oid, nspname::text, format('%I.%I', nspname, relname), NOT (relhasrules OR relrowsecurity),
            EXISTS (SELECT FROM pg_class p WHERE (relkind NOT IN ('r', 'p') OR relpersistence <> 'p')
                AND p.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)))
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)";
    let missing = || {
        misconfigured(format!(
            "table {name} does not exist; create it, or name it as in SQL, with its schema and with \
             double quotes around capitals"
        ))
    };
    let row = match client.query_typed_opt(FIND, &[(&name, Type::TEXT)]).await {
        Err(error) if error.code().is_some_and(|code| ["42601", "42602"].contains(&code.code())) => None,
        result => result.map_err(blameless)?,
    };
    let row = row.ok_or_else(missing)?;
    if row.try_get(4)? {
        return Err(misconfigured(format!(
            "{name} is a view, or is foreign or unlogged, so its rows may not last as long as the progress; \
             load an ordinary table"
        )));
    }
    Ok(Relation {
        oid: row.try_get(0)?,
        schema: row.try_get(1)?,
        name: row.try_get(2)?,
        copies: row.try_get(3)?,
    })
}

/// A column that records may fill.
pub(super) struct Column {
    /// Quoted.
    pub(super) name: String,
    pub(super) rows: duly_rows::Column,
    pub(super) wire: Wire,
    /// An identity that no `UPDATE` may set.
    pub(super) fixed: bool,
}

pub(super) struct Layout {
    pub(super) name: String,
    pub(super) mode: Mode,
    pub(super) columns: Vec<Column>,
    /// Indexes into `columns`.
    pub(super) key: Vec<usize>,
    pub(super) version: Option<usize>,
    pub(super) copies: bool,
}

/// Statements that keep the table from changing until the commit, and select `OID SUMMARY`, where
/// the summary changes with its columns. Binary `COPY` would put an integer's bits into a float.
pub(super) fn pin(name: &str) -> String {
    let table = format!("{}::regclass", literal(name));
    format!(
        "LOCK ONLY {name} IN ROW EXCLUSIVE MODE;
         SELECT {table}::oid || ' ' || md5(string_agg(xmin::text, ' ' ORDER BY attnum))
         FROM pg_attribute WHERE attrelid = {table} AND attnum > 0"
    )
}

impl Layout {
    pub(super) async fn load(client: &Client, options: &Options) -> Result<Self, Failure> {
        let Relation { oid, name, copies, .. } = find(client, &options.name).await?;
        let mut layout =
            Self { name, mode: options.mode, columns: Vec::new(), key: Vec::new(), version: None, copies };
        const COLUMNS: &str = "
            SELECT attname::text, atttypid, atttypmod, attndims::int, attnotnull,
                atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, attidentity = 'a'
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";
        for row in client.query_typed(COLUMNS, &[(&oid, Type::OID)]).await.map_err(blameless)? {
            let name: String = row.try_get(0)?;
            let (kind, wire) =
                types::describe(client, row.try_get(1)?, row.try_get(2)?, row.try_get(3)?).await?;
            let (nullable, has_default) = (!row.try_get::<_, bool>(4)?, row.try_get(5)?);
            let rows = duly_rows::Column { name, kind, nullable, has_default };
            layout.columns.push(Column { name: sql::name(&rows.name), rows, wire, fixed: row.try_get(6)? });
        }
        layout.version = options.version.as_deref().map(|name| layout.column(name)).transpose()?;
        if options.mode != Mode::Insert {
            layout.key = layout.find_key(client, oid, &options.key).await?;
        }
        if options.mode == Mode::Upsert {
            // A default or a null would make every record a new row.
            for index in layout.key.iter().chain(&layout.version) {
                let column = &mut layout.columns[*index].rows;
                (column.nullable, column.has_default) = (false, false);
            }
        }
        Ok(layout)
    }

    /// The column with this name, in any letter case where that leaves one.
    fn column(&self, name: &str) -> Result<usize, Failure> {
        let names = || self.columns.iter().map(|column| column.rows.name.as_str());
        let alike = names().enumerate().filter(|(_, other)| other.to_lowercase() == name.to_lowercase());
        match (names().position(|other| other == name), &alike.collect::<Vec<_>>()[..]) {
            (Some(index), _) | (None, &[(index, _)]) => Ok(index),
            _ => Err(misconfigured(format!(
                "table {} has no column `{name}` to fill; it has {}",
                self.name,
                sql::list(names().map(Into::into))
            ))),
        }
    }

    /// Empty if any unique index will do.
    async fn find_key(&self, client: &Client, oid: u32, named: &[String]) -> Result<Vec<usize>, Failure> {
        const INDEXES: &str = "
            SELECT indisprimary, indpred IS NULL AND indexprs IS NULL, ARRAY(
                SELECT attname::text FROM pg_attribute
                WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]) ORDER BY attnum)
            FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate";
        let indexes = client.query_typed(INDEXES, &[(&oid, Type::OID)]).await.map_err(blameless)?;
        let resolve =
            |names: &[String]| names.iter().map(|name| self.column(name)).collect::<Result<Vec<_>, _>>();
        let mut key = resolve(named)?;
        key.sort_unstable();
        key.dedup();
        for index in &indexes {
            let (primary, plain, names): (bool, bool, Vec<String>) =
                (index.try_get(0)?, index.try_get(1)?, index.try_get(2)?);
            match (named.is_empty(), self.mode) {
                (true, Mode::Ignore) => return Ok(key),
                (true, _) if primary => return resolve(&names),
                (false, _) if plain && resolve(&names).is_ok_and(|columns| columns == key) => return Ok(key),
                _ => {}
            }
        }
        let lack = match (named.is_empty(), self.mode) {
            (true, Mode::Ignore) => "no unique index to find repeats by; create one".into(),
            (true, _) => {
                "no primary key to upsert on; add one, or set `key` to a unique index's columns".into()
            }
            (false, _) => format!("no unique index on exactly ({}); create one", named.join(", ")),
        };
        Err(misconfigured(format!("table {} has {lack} (a deferrable one does not count)", self.name)))
    }
}
