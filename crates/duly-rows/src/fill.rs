//! Fills one row from the parts of a record, each in its own format.

use crate::binary::Entry;
use crate::convert::{self, Scalar};
use crate::format::{Body, walk};
use crate::json::{self, Quotes};
use crate::plan::Plan;
use crate::reader::{Reader, Scratch};
use crate::route::{Route, Target};
use crate::schema::Node;
use crate::slot::finish_row;
use crate::source::Meta;
use crate::unknown::Unknown;
use crate::{Error, Problem, Pushed, Record, Rows};

/// The rows so far, and the buffers that outlive a record.
#[derive(Clone, Debug)]
pub(crate) struct Filler {
    pub(crate) rows: Rows,
    pub(crate) unknown: Unknown,
    pub(crate) scratch: Scratch,
    pub(crate) table: Vec<Entry>,
}

/// What there is to read of a record, and how.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub(crate) value: Option<Body<'a>>,
    pub(crate) key: Option<Body<'a>>,
    pub(crate) envelope: Option<Body<'a>>,
    /// Whether the value's fields that no column takes are unknown, or only not needed.
    pub(crate) report: bool,
    pub(crate) placeholders: bool,
    pub(crate) upserts: bool,
}

impl Filler {
    #[inline]
    pub(crate) fn fill(
        &mut self,
        plan: &mut Plan,
        parts: Parts<'_>,
        record: &Record<'_>,
    ) -> Result<Pushed, Error> {
        let Self { rows, unknown, scratch, table } = self;
        let Plan { slots, value, key, envelope, .. } = plan;
        for (route, body) in
            [(value.as_mut(), parts.value), (Some(key), parts.key), (Some(envelope), parts.envelope)]
        {
            if let (Some(route), Some(body)) = (route, body.filter(|body| body.binary().is_none())) {
                route.learn(slots, body.schema);
            }
        }
        let size = record.value.map_or(0, <[u8]>::len) + record.key.map_or(0, <[u8]>::len);
        let mut reader = Reader::new(&plan.slots, rows, unknown, scratch, size);
        if let Some(route) = &mut plan.value {
            let body = parts.value.ok_or_else(|| Error::in_field("value", Problem::Tombstone))?;
            let raw = record.value.filter(|_| parts.envelope.is_none());
            let report = parts.report && route.targets.is_empty();
            (reader.placeholders, reader.upserts) = (parts.placeholders, parts.upserts);
            read(&mut reader, table, route, body, raw, Quotes::Keep, report)?;
            if !reader.matched && !route.is_unused() {
                return Err(json::refused(route, &body.to_json()?, Problem::NoMatch));
            }
            reader.placeholders = false;
        }
        match (parts.key, plan.plain_key) {
            _ if plan.key.is_unused() => {}
            (None, _) => reader.null(&plan.key)?,
            (Some(body), Some(target)) if !has_fields(body) => match body.binary() {
                Some(_) => _ = walk!(body, table, |wire, node| reader.fill(wire, node, target))?,
                None => reader.whole(target, body.bytes, Quotes::Strip)?,
            },
            (Some(body), _) => {
                read(&mut reader, table, &mut plan.key, body, record.key, Quotes::Strip, false)?
            }
        }
        if let Some(body) = parts.envelope.filter(|_| !plan.envelope.is_unused()) {
            read(&mut reader, table, &mut plan.envelope, body, None, Quotes::Keep, false)?;
        }
        for (meta, target) in &plan.meta {
            fill_meta(&mut reader, meta, *target, record)?;
        }
        finish_row(&plan.slots, &mut rows.columns, rows.len).map(|()| Pushed::Row)
    }
}

/// Fills the columns that `route` leads to. `raw` is the body as Kafka has it.
#[inline]
fn read(
    reader: &mut Reader<'_>,
    table: &mut Vec<Entry>,
    route: &mut Route,
    body: Body<'_>,
    raw: Option<&[u8]>,
    quotes: Quotes,
    report: bool,
) -> Result<(), Error> {
    if body.binary().is_none() {
        return reader.document(route, body.bytes, raw.unwrap_or(body.bytes), quotes, report);
    }
    match walk!(body, table, |wire, node| reader.binary(wire, node, route, report, raw))? {
        Some(number) if report => reader.typed.unknown.note(&route.path, &format!("#{number}")),
        _ => Ok(()),
    }
}

fn has_fields(body: Body<'_>) -> bool {
    match body.binary() {
        Some((schema, node)) => {
            matches!(node.sole(), Node::Struct(index) if schema.structs[*index].known.is_none())
        }
        None => json::is_object(body.bytes),
    }
}

fn fill_meta(reader: &mut Reader<'_>, meta: &Meta, target: Target, record: &Record<'_>) -> Result<(), Error> {
    let scalar = match meta {
        Meta::Header(name) => {
            return (record.header)(name).map_or(Ok(()), |bytes| reader.header(target, bytes));
        }
        Meta::Topic => Scalar::Text(record.topic),
        Meta::Partition => Scalar::Int(record.partition.into()),
        Meta::Offset => Scalar::Int(record.offset),
        Meta::Timestamp => match record.timestamp {
            Some(millis) => Scalar::Millis(millis),
            None => return Ok(()),
        },
    };
    let (slot, vector) = reader.column(target);
    convert::push(slot, target.function, scalar, vector)
}
