//! The SQL that changes the table, and the data that goes with it.
//!
//! What `COPY` cannot do takes an array for each column. Unlike a staging table, that needs no privilege,
//! no session and no further round trip.

use bytes::BufMut;
use duly_rows::Vector;
use tokio_postgres::types::Type;

use super::catalog::{Column, Layout};
use super::types::Form;
use super::{Mode, binary, text};
use crate::sql::list;

impl Layout {
    fn names(&self, columns: &[usize]) -> String {
        list(columns.iter().map(|index| self.columns[*index].name.clone()))
    }

    /// Nothing unless `COPY` can write these columns.
    pub(super) fn copy(&self, given: &[usize]) -> Option<String> {
        let binary = given.iter().all(|index| self.columns[*index].wire.form.is_some());
        (self.mode == Mode::Insert && self.copies && binary && !given.is_empty())
            .then(|| format!("COPY {} ({}) FROM STDIN (FORMAT binary)", self.name, self.names(given)))
    }

    /// Selects a row for each place in the arrays that `array` names.
    fn select(&self, columns: &[usize], array: impl Fn(usize) -> String) -> String {
        let outputs = columns.iter().enumerate().map(|(place, index)| {
            let (wire, array) = (&self.columns[*index].wire, array(place + 1));
            match wire.native {
                Some(_) => format!("unnest({array}::{}[]) c{index}", wire.cast),
                None => format!("unnest({array}::text[])::{} c{index}", wire.cast),
            }
        });
        format!("SELECT {}", list(outputs))
    }

    pub(super) fn insert(&self, given: &[usize]) -> String {
        self.insert_from(given, |number| format!("${number}"))
    }

    /// For a record that gives no column at all.
    pub(super) fn insert_defaults(&self) -> String {
        let conflict = if self.mode == Mode::Ignore { "ON CONFLICT DO NOTHING" } else { "" };
        format!("INSERT INTO {} DEFAULT VALUES {conflict}", self.name)
    }

    /// Fails as an insert would for want of a privilege or an operator, and writes nothing.
    pub(super) fn rehearsal(&self) -> String {
        let all: Vec<_> = (0..self.columns.len()).collect();
        format!("EXPLAIN {}", self.insert_from(&all, |_| "NULL".into()))
    }

    fn insert_from(&self, given: &[usize], array: impl Fn(usize) -> String) -> String {
        let (table, key) = (&self.name, self.names(&self.key));
        let mut rows = self.select(given, array);
        let updated =
            given.iter().filter(|index| !self.key.contains(index)).map(|index| &self.columns[*index]);
        let set = list(updated.filter(|column| !column.fixed).map(|c| format!("{0} = excluded.{0}", c.name)));
        let conflict = match (self.mode, self.version) {
            (Mode::Insert, _) => String::new(),
            (Mode::Ignore, _) if key.is_empty() => "ON CONFLICT DO NOTHING".into(),
            (mode, _) if mode == Mode::Ignore || set.is_empty() => format!("ON CONFLICT ({key}) DO NOTHING"),
            (_, None) => format!("ON CONFLICT ({key}) DO UPDATE SET {set}"),
            (_, Some(version)) => {
                // Only the server knows how a type is ordered. Among equals the last wins.
                let aliases = |columns: &[usize]| list(columns.iter().map(|index| format!("c{index}")));
                rows = format!(
                    "SELECT DISTINCT ON ({keys}) {} FROM (SELECT *, row_number() OVER () n FROM ({rows}) r) r
                     ORDER BY {keys}, c{version} DESC, n DESC",
                    aliases(given),
                    keys = aliases(&self.key),
                );
                let version = &self.columns[version].name;
                format!(
                    "ON CONFLICT ({key}) DO UPDATE SET {set} WHERE (t.{version} > excluded.{version}) IS NOT TRUE"
                )
            }
        };
        // A row is checked for nulls before its conflict is seen, so what it leaves unchanged is looked up.
        let is_unchanged = |index: &usize| !given.contains(index) && !self.columns[*index].rows.has_default;
        let unchanged: Vec<_> = (0..self.columns.len()).filter(is_unchanged).collect();
        if !unchanged.is_empty() {
            let wanted = list(self.key.iter().map(|index| format!("r.c{index}")));
            let own = list(self.key.iter().map(|index| format!("o.{}", self.columns[*index].name)));
            let old = |index: &usize| {
                format!("(SELECT o.{} FROM {table} o WHERE ({own}) = ({wanted}))", self.columns[*index].name)
            };
            rows = format!("SELECT r.*, {} FROM ({rows}) r", list(unchanged.iter().map(old)));
        }
        let names = self.names(&[given, &unchanged].concat());
        format!("INSERT INTO {table} AS t ({names}) OVERRIDING SYSTEM VALUE {rows} {conflict}")
    }

    pub(super) fn delete(&self) -> String {
        let keys = self.select(&self.key, |number| format!("${number}"));
        format!("DELETE FROM {} WHERE ({}) IN ({keys})", self.name, self.names(&self.key))
    }
}

impl Column {
    /// Appends a value as an item of this column's parameter.
    #[inline]
    pub(super) fn item(&self, out: &mut Vec<u8>, vector: &Vector, row: usize) {
        match (&self.wire.form, self.wire.native) {
            (Some(form), Some(_)) => binary::field(out, &self.rows.kind, form, vector, row),
            _ if vector.is_null(row) => out.put_i32(-1),
            _ => binary::framed(out, |out| text::value(out, &self.rows.kind, vector, row)),
        }
    }

    /// These rows as this column's parameter.
    pub(super) fn array(&self, vector: &Vector, rows: &[usize]) -> Vec<u8> {
        let mut out = Vec::with_capacity(20 + rows.len() * 16);
        binary::array_header(&mut out, self.wire.native.unwrap_or(Type::TEXT.oid()), rows.len());
        rows.iter().for_each(|row| self.item(&mut out, vector, *row));
        out
    }
}

/// These rows as `COPY` data.
pub(super) fn tuples(columns: &[(&Column, &Vector)], rows: std::ops::Range<usize>, size: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(size);
    for row in rows {
        out.extend_from_slice(&(columns.len() as i16).to_be_bytes());
        for (column, vector) in columns {
            let form = column.wire.form.as_ref().unwrap_or(&Form::Plain);
            binary::field(&mut out, &column.rows.kind, form, vector, row);
        }
    }
    out
}
