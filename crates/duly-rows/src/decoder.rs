//! Adds one whole row for a record, or nothing.

use crate::debezium::{Embedded, Event};
use crate::fill::{Filler, Parts};
use crate::format::{Body, Part};
use crate::plan::Plan;
use crate::reader::Scratch;
use crate::route::Route;
use crate::slot::Slot;
use crate::unknown::Unknown;
use crate::{Column, Error, Record, Rows, Settings, SetupError, Vector};

/// Turns records of any format into rows of one table.
#[derive(Clone, Debug)]
pub struct Decoder {
    plan: Plan,
    /// For keys under `unwrap`: how to find them in the row that a delete shows.
    deleted: Option<Plan>,
    /// Set under `unwrap`, for keys and for values.
    embedded: Option<[Embedded; 2]>,
    upserts: bool,
    filler: Filler,
}

/// What became of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pushed {
    /// It is the last of the rows.
    Row,
    /// It is a change event that deletes a row, and no row was added for it.
    Delete,
}

impl Decoder {
    /// A decoder that fills `columns` from whole records, for a table that is only appended to.
    ///
    /// Under `unwrap`, a delete is a row too if a column takes the operation: one named
    /// [`OPERATION`](crate::OPERATION), or mapped to `envelope.op`.
    pub fn new(columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self::with_plan(Plan::for_records(columns, settings)?, settings))
    }

    /// [`new`](Self::new) for an upsert. A delete is never a row, and Debezium's placeholder clears
    /// [`Vector::changed`].
    pub fn for_upserts(columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self { upserts: true, ..Self::new(columns, settings)? })
    }

    /// A decoder that fills a table's key columns, to find what a tombstone or a delete event deletes.
    ///
    /// `settings` are the whole table's. A column that normally comes from the value is looked for in a key
    /// that has fields, by its name or its path. If it is the only such column, a plain key fills it
    /// too. A null or missing column fails the record.
    pub fn for_keys(key_columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        let deleted = settings.unwrap.map(|_| Plan::for_deleted(key_columns, settings)).transpose()?;
        Ok(Self { deleted, ..Self::with_plan(Plan::for_keys(key_columns, settings)?, settings) })
    }

    fn with_plan(plan: Plan, settings: &Settings) -> Self {
        let (rows, unknown) = (no_rows(&plan.slots), Unknown::new(settings.unknown_fields));
        let filler = Filler { rows, unknown, scratch: Scratch::default(), table: Vec::new() };
        Self {
            plan,
            deleted: None,
            embedded: settings.unwrap.map(|_| Default::default()),
            upserts: false,
            filler,
        }
    }

    /// Adds a row. After an error the rows are as they were, and the decoder can go on.
    ///
    /// The record is at fault unless the problem is [`RegistryDown`](crate::Problem::RegistryDown) or
    /// [`RegistryRefused`](crate::Problem::RegistryRefused).
    pub fn push(&mut self, record: &Record<'_>) -> Result<Pushed, Error> {
        let mark = self.filler.unknown.mark();
        let result = self.fill(record);
        let Filler { rows, unknown, .. } = &mut self.filler;
        match result {
            Ok(Pushed::Row) => rows.len += 1,
            Ok(Pushed::Delete) => {}
            Err(_) => {
                rows.truncate(rows.len);
                unknown.roll_back(mark);
            }
        }
        result
    }

    /// The rows so far.
    pub fn rows(&self) -> &Rows {
        &self.filler.rows
    }

    /// Keeps the first `len` rows. The memory is kept too, so `truncate(0)` starts a batch for free.
    pub fn truncate(&mut self, len: usize) {
        self.filler.rows.truncate(len);
    }

    /// Hands over the rows so far, and starts afresh.
    pub fn take(&mut self) -> Rows {
        std::mem::replace(&mut self.filler.rows, no_rows(&self.plan.slots))
    }

    /// How many fields of accepted records were dropped because no column takes them.
    pub fn unknown_field_count(&self) -> u64 {
        self.filler.unknown.count()
    }

    /// Grows by one for each of those that is null or empty in JSON, and so could not give a column its type.
    pub fn blank_field_count(&self) -> u64 {
        self.filler.unknown.blank
    }

    /// The paths of dropped fields that no earlier call returned, up to 1,000 in the decoder's life.
    pub fn new_unknown_fields(&mut self) -> Vec<String> {
        self.filler.unknown.take_unreported()
    }

    fn fill(&mut self, record: &Record<'_>) -> Result<Pushed, Error> {
        let keeps_deletes = self.plan.has_operation && !self.upserts;
        let Self { plan, deleted, embedded, upserts, filler } = self;
        let mut parts = Parts { upserts: *upserts, report: deleted.is_none(), ..Parts::default() };
        let Some([keys, values]) = embedded else {
            parts.value =
                plan.value.as_ref().map_or(Ok(None), |route| body(plan, route, record, Part::Value))?;
            parts.key = body(plan, &plan.key, record, Part::Key)?;
            return filler.fill(plan, parts, record);
        };
        let envelope = record.value.map(|bytes| values.unwrap(Body::of(record, Part::Value, bytes)?));
        let event = envelope.map(|envelope| Event::read(envelope?, &mut filler.table)).transpose()?.flatten();
        let plan = match (deleted, &event) {
            (Some(deleted), Some(Event { row: Some(_), .. })) => deleted,
            (Some(_), _) => plan,
            (None, Some(event)) if !event.deletes || keeps_deletes => plan,
            (None, _) => return Ok(Pushed::Delete),
        };
        let row = event.as_ref().and_then(|event| event.row);
        if row.is_none() || !plan.key.is_unused() {
            parts.key =
                record.key.map(|bytes| keys.unwrap(Body::of(record, Part::Key, bytes)?)).transpose()?;
        }
        // All that is known of a deleted row that was not logged is its key.
        parts.value = row.or(parts.key);
        parts.envelope = event.as_ref().map(|event| event.envelope);
        parts.placeholders = event.is_some_and(|event| event.partial);
        filler.fill(plan, parts, record)
    }
}

/// A part of the record, whose schema is only looked up if `route` needs it.
#[inline]
fn body<'a>(plan: &Plan, route: &Route, record: &Record<'a>, part: Part) -> Result<Option<Body<'a>>, Error> {
    match if part == Part::Key { record.key } else { record.value } {
        Some(bytes) if !Plan::is_raw(&plan.slots, route) => Body::of(record, part, bytes).map(Some),
        bytes => Ok(bytes.map(Body::plain)),
    }
}

fn no_rows(slots: &[Slot]) -> Rows {
    Rows { len: 0, columns: slots.iter().map(|slot| Vector::new(&slot.kind)).collect() }
}
