//! The columns that a table needs for some records and for the settings' mappings.

use crate::format::{Body, Part};
use crate::json::Shape;
use crate::names::Names;
use crate::source::{Field, Function, Meta};
use crate::{Column, EpochUnit, Error, Mapping, OPERATION, Record, Scale, Settings, Source, TimeRules, Type};

/// Records to take a table's columns from: by their schemas, and where JSON has more by their values.
pub struct Sample<'a> {
    settings: &'a Settings,
    described: Vec<Column>,
    /// What the last record's schema said, which the next one's will most likely repeat.
    last: Vec<Column>,
    seen: Shape,
}

impl<'a> Sample<'a> {
    /// One of no records.
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, described: Vec::new(), last: Vec::new(), seen: Shape::default() }
    }

    /// Takes in a record. That it succeeds does not mean that a decoder will take the record.
    pub fn add(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let Some(value) = record.value else { return Ok(()) };
        if let Some(columns) = record.columns(self.settings)?.filter(|columns| *columns != self.last) {
            merge(&mut self.described, columns.iter().cloned());
            self.last = columns;
        }
        if Body::of(record, Part::Value, value)?.binary().is_none() {
            record.row_json(self.settings)?.inspect(|json| self.seen.add(json));
        }
        Ok(())
    }

    /// `columns`, followed at every depth by the records' fields that they lack, and then by the mapped
    /// columns that they lack. No column changes its type or its place. None stay none until there is one
    /// to fill from the value, since a table without would take any record and keep nothing of it.
    pub fn extend(mut self, columns: &[Column]) -> Vec<Column> {
        self.described.retain(|column| column.name != OPERATION || self.settings.unwrap.is_none());
        merge(&mut self.described, self.seen.into_columns());
        let reads_value =
            |mapping: &Mapping| matches!(mapping.from, Some(Source { field: Field::Value(_), .. }));
        if columns.is_empty() && self.described.is_empty() && !self.settings.columns.values().any(reads_value)
        {
            return Vec::new();
        }
        extend(columns, &self.described, self.settings)
    }
}

fn extend(columns: &[Column], fields: &[Column], settings: &Settings) -> Vec<Column> {
    let sources = || settings.columns.values().filter_map(|mapping| mapping.from.as_ref());
    let is_renamed = |name: &str| {
        sources().any(|from| matches!(from, Source { field: Field::Value(path), function: None } if *path == [name] || path.is_empty()))
    };
    let mapping = |name: &str| settings.columns.iter().find(|(mapped, _)| same(mapped, name)).map(|(_, m)| m);
    let own = fields.iter().filter(|field| !is_renamed(&field.name)).filter_map(|field| {
        match mapping(&field.name) {
            Some(mapping) if mapping.from.is_some() => None,
            Some(mapping) => Some(Column::new(&field.name, mapped_type(mapping, Some(&field.kind)))),
            None => Some(field.clone()),
        }
    });
    let mut extended = columns.to_vec();
    merge(&mut extended, own);

    for (name, mapping) in &settings.columns {
        let path = match &mapping.from {
            Some(Source { field: Field::Value(path), .. }) => path.as_slice(),
            _ => &[],
        };
        let is_new = !extended.iter().any(|column| same(&column.name, name));
        let is_derived = mapping.from.as_ref().is_some_and(|from| from.function.is_some());
        // A field that a function reads is never reported as new, so it cannot wait for a type.
        if let ([field], true) = (path, is_new && is_derived)
            && !is_renamed(field)
            && !same(field, name)
            && settings.columns.keys().all(|mapped| !same(mapped, field))
        {
            merge(&mut extended, [Column::new(field, Type::TEXT)]);
        }
        if is_new || !is_derived {
            merge(&mut extended, [Column::new(name, mapped_type(mapping, find(fields, path)))]);
        }
    }
    if settings.unwrap.is_some() && !settings.maps_operation() {
        merge(&mut extended, [Column::new(OPERATION, Type::TEXT)]);
    }
    extended
}

fn same(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// A column's types are merged all at once, since a map gives one for each of its entries.
fn merge(columns: &mut Vec<Column>, fields: impl IntoIterator<Item = Column>) {
    let (mut names, mut others) = (Names::default(), vec![Vec::new(); columns.len()]);
    columns.iter().for_each(|column| _ = names.add(&column.name));
    for field in fields {
        match names.find(&field.name, 0, &mut String::new()) {
            Some(index) => others[index].push(field.kind),
            None => {
                names.add(&field.name);
                columns.push(field);
                others.push(Vec::new());
            }
        }
    }
    columns.iter_mut().zip(others).for_each(|(column, others)| merge_types(&mut column.kind, others));
}

fn merge_types(kind: &mut Type, others: Vec<Type>) {
    let parts = |other| match (&*kind, other) {
        (Type::List(_), Type::List(item)) | (Type::Map { .. }, Type::Map { value: item, .. }) => vec![*item],
        // JSON has only objects, so a map looks like a struct.
        (Type::Struct(_) | Type::Map { .. }, Type::Struct(fields)) => fields,
        _ => Vec::new(),
    };
    let parts: Vec<_> = others.into_iter().flat_map(parts).collect();
    match kind {
        _ if parts.is_empty() => {}
        Type::Struct(columns) => merge(columns, parts),
        Type::List(item) | Type::Map { value: item, .. } => {
            merge_types(&mut item.kind, parts.into_iter().map(|part| part.kind).collect());
        }
        _ => {}
    }
}

fn find<'a>(fields: &'a [Column], path: &[String]) -> Option<&'a Type> {
    let (name, rest) = path.split_first()?;
    match &fields.iter().find(|field| same(&field.name, name))?.kind {
        kind if rest.is_empty() => Some(kind),
        Type::Struct(fields) => find(fields, rest),
        _ => None,
    }
}

/// `found` is the type of the field that it reads, where that is known. Text holds any other.
fn mapped_type(mapping: &Mapping, found: Option<&Type>) -> Type {
    let is_plain = found.is_none_or(|kind| kind.is_number() || kind.is_text());
    match mapping.from.as_ref().map(|from| (from.function, &from.field)) {
        Some((Some(Function::Date), _)) => Type::Date,
        Some((Some(_), _) | (_, Field::Meta(Meta::Partition))) => Type::Int32,
        Some((_, Field::Meta(Meta::Offset))) => Type::Int64,
        Some((_, Field::Meta(Meta::Timestamp))) => Type::TIMESTAMP_TZ,
        _ if is_plain && mapping.time.epoch == Some(EpochUnit::Days) => Type::Date,
        _ if is_plain && mapping.time != TimeRules::default() => Type::TIMESTAMP_TZ,
        _ => match mapping.scale {
            Some(Scale::Digits(scale @ 0..=38)) if is_plain => {
                Type::Decimal { precision: 38, scale: scale as i8 }
            }
            _ => found.cloned().unwrap_or(Type::TEXT),
        },
    }
}
