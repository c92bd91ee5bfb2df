//! Works out once, from columns and settings, where every column's value comes from.

use crate::names::Names;
use crate::route::{Route, Target};
use crate::slot::Slot;
use crate::source::{Field, Function, Meta};
use crate::{Column, Mapping, OPERATION, Settings, SetupError, Source, TimeRules, Type};

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) slots: Vec<Slot>,
    /// `None` when only keys are decoded.
    pub(crate) value: Option<Route>,
    pub(crate) key: Route,
    pub(crate) envelope: Route,
    /// Whether a column takes the operation, so that a delete can be a row.
    pub(crate) has_operation: bool,
    /// The column that takes a key which is not an object.
    pub(crate) plain_key: Option<Target>,
    pub(crate) meta: Vec<(Meta, Target)>,
}

impl Plan {
    pub(crate) fn for_records(columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        let (mappings, unmatched) = assign(columns, settings)?;
        if let Some(name) = unmatched {
            let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
            let reason = format!("it is in `columns`, but the columns to fill are {}", names.join(", "));
            return Err(SetupError::column(name, reason));
        }
        Self::routed(columns, &mappings, settings)
    }

    /// For the key columns of the row that a delete event shows.
    pub(crate) fn for_deleted(columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        let columns = required(columns);
        Self::routed(&columns, &assign(&columns, settings)?.0, settings)
    }

    fn routed(columns: &[Column], mappings: &[Mapping], settings: &Settings) -> Result<Self, SetupError> {
        let mut plan = Self::unrouted(columns, mappings, settings)?;
        plan.has_operation = mappings.iter().any(|mapping| mapping.from == Some(Source::operation()));
        let mut value = Route::new("value");
        for (index, column) in columns.iter().enumerate().filter(|(index, _)| mappings[*index].from.is_none())
        {
            value.add_name(&column.name, index);
        }
        for (field, target) in sources(mappings) {
            match field {
                Field::Value(path) => value.add_path(path, target),
                Field::Envelope(path) => plan.envelope.add_path(path, target),
                Field::Key(path) => plan.key.add_path(path, target),
                Field::Meta(meta) => plan.meta.push((meta.clone(), target)),
            }
        }
        Ok(Self { value: Some(value), ..plan })
    }

    /// A tombstone has no value, and its offset and timestamp are not those of the row that it deletes.
    /// Columns that come from those are looked for in the key instead.
    pub(crate) fn for_keys(columns: &[Column], settings: &Settings) -> Result<Self, SetupError> {
        let columns = required(columns);
        let (mappings, _) = assign(&columns, settings)?;
        let mut plan = Self::unrouted(&columns, &mappings, settings)?;
        let mut plain = Vec::new();
        let mut key_is_mapped = false;
        for (column, mapping) in mappings.iter().enumerate() {
            match &mapping.from {
                None | Some(Source { field: Field::Value(_), function: None }) => plain.push(column),
                Some(Source {
                    field: Field::Value(_) | Field::Envelope(_) | Field::Meta(Meta::Offset | Meta::Timestamp),
                    ..
                }) => {}
                Some(Source { field, .. }) => {
                    key_is_mapped |= matches!(field, Field::Key(_));
                    continue;
                }
            }
            plan.key.add_name(&columns[column].name, column);
        }
        for (field, target) in sources(&mappings) {
            match field {
                Field::Value(path) if path.is_empty() => {}
                Field::Value(path) | Field::Key(path) => plan.key.add_path(path, target),
                Field::Envelope(_) | Field::Meta(Meta::Offset | Meta::Timestamp) => {}
                Field::Meta(meta) => plan.meta.push((meta.clone(), target)),
            }
        }
        if let ([column], false) = (plain.as_slice(), key_is_mapped) {
            plan.plain_key = Some(Target { column: *column, function: None });
        }
        Ok(plan)
    }

    fn unrouted(columns: &[Column], mappings: &[Mapping], settings: &Settings) -> Result<Self, SetupError> {
        let slots = columns
            .iter()
            .zip(mappings)
            .map(|(column, mapping)| slot(column, mapping, settings.unwrap.is_some()));
        let slots = slots.collect::<Result<_, _>>()?;
        let (key, envelope) = (Route::new("key"), Route::new("envelope"));
        Ok(Self {
            slots,
            value: None,
            key,
            envelope,
            has_operation: false,
            plain_key: None,
            meta: Vec::new(),
        })
    }

    /// Whether a route leads only to columns that keep its bytes as they are, so that no schema is needed.
    pub(crate) fn is_raw(slots: &[Slot], route: &Route) -> bool {
        route.children.is_empty()
            && route.targets.iter().all(|target| slots[target.column].kind == Type::Bytes)
    }
}

fn required(columns: &[Column]) -> Vec<Column> {
    columns.iter().map(|column| Column::new(&column.name, column.kind.clone()).not_null()).collect()
}

/// Each column's mapping, and a name in `columns` that is no column's, if there is one.
fn assign<'s>(
    columns: &[Column],
    settings: &'s Settings,
) -> Result<(Vec<Mapping>, Option<&'s str>), SetupError> {
    if columns.is_empty() {
        return Err(SetupError("there are no columns to fill".into()));
    }
    let mut names = Names::default();
    if let Some(column) = columns.iter().find(|column| names.add(&column.name).is_none()) {
        return Err(SetupError::column(&column.name, "two columns have this name"));
    }
    let mut mappings = vec![None; columns.len()];
    let mut unmatched = None;
    for (name, mapping) in &settings.columns {
        match names.find(name, 0, &mut String::new()) {
            Some(index) if mappings[index].is_some() => {
                return Err(SetupError::column(name, "it is in `columns` twice"));
            }
            Some(index) => mappings[index] = Some(mapping.clone()),
            None => unmatched = Some(name.as_str()),
        }
    }
    let mut mappings: Vec<Mapping> = mappings.into_iter().map(Option::unwrap_or_default).collect();
    if let (Some(_), Some(index)) = (settings.unwrap, names.exact(OPERATION)) {
        mappings[index].from.get_or_insert_with(Source::operation);
    }
    Ok((mappings, unmatched))
}

fn sources(mappings: &[Mapping]) -> impl Iterator<Item = (&Field, Target)> {
    mappings.iter().enumerate().filter_map(|(column, mapping)| {
        let Source { field, function } = mapping.from.as_ref()?;
        Some((field, Target { column, function: *function }))
    })
}

fn slot(column: &Column, mapping: &Mapping, unwraps: bool) -> Result<Slot, SetupError> {
    let Column { name, kind, .. } = column;
    let path = match &mapping.from {
        Some(source @ Source { field: Field::Envelope(_), .. }) if !unwraps => {
            return Err(SetupError::column(name, format!("`{source}` needs `unwrap` to be set")));
        }
        Some(source) if !can_fill(source, kind) => {
            let hint =
                if *kind == Type::Date && source.function.is_none() { "; try date(timestamp)" } else { "" };
            return Err(SetupError::column(name, format!("its type, {kind}, cannot hold `{source}`{hint}")));
        }
        Some(source) => source.field.to_string(),
        None => format!("value.{name}"),
    };
    let mut slot = Slot::new(column, path, mapping.time)?;
    let is_as_written =
        |from: &Source| from.function.is_none() && matches!(from.field, Field::Key(_) | Field::Value(_));
    slot.state(mapping.scale, unwraps && mapping.from.as_ref().is_none_or(is_as_written));
    if mapping.scale.is_some() && !(kind.is_number() || kind.is_text() || kind.is_nested()) {
        return Err(SetupError::column(name, format!("`scale` is for numbers, not {kind}")));
    }
    let reads_time = slot.holds_time() || mapping.from.as_ref().is_some_and(|from| from.function.is_some());
    if mapping.time != TimeRules::default() && !reads_time {
        return Err(SetupError::column(
            name,
            format!("`epoch`, `zone` and `truncate` are for times, not {kind}"),
        ));
    }
    Ok(slot)
}

/// Catches at the start a mapping that would fail every record.
fn can_fill(source: &Source, kind: &Type) -> bool {
    let timestamp = matches!(kind, Type::Timestamp { .. });
    kind.is_text()
        || match (source.function, &source.field) {
            (Some(Function::Date), _) => *kind == Type::Date || timestamp,
            (Some(_), _) | (None, Field::Meta(Meta::Partition | Meta::Offset)) => kind.is_number(),
            (None, Field::Meta(Meta::Timestamp)) => *kind == Type::Int64 || timestamp,
            (None, Field::Meta(Meta::Topic)) => false,
            (None, _) => true,
        }
}
