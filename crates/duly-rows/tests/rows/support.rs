//! Shows rows as JSON, so that a test can state what it expects in a line.

use duly_rows::{Column, Decoder, Error, Problem, Record, Settings, Type, Values, Vector};
use serde_json::{Value, json};

pub(crate) const MISSING: &str = "<missing>";

pub(crate) fn settings(settings: Value) -> Settings {
    serde_json::from_value(settings).unwrap()
}

pub(crate) fn decoder(columns: &[(&str, Type)], mappings: Value) -> Decoder {
    Decoder::new(&nullable(columns), &settings(json!({ "columns": mappings }))).unwrap()
}

pub(crate) fn nullable(columns: &[(&str, Type)]) -> Vec<Column> {
    columns.iter().map(|(name, kind)| Column::new(*name, kind.clone())).collect()
}

pub(crate) fn list(item: Type) -> Type {
    Type::List(Box::new(Column::new("item", item)))
}

pub(crate) fn map(key: Type, value: Type) -> Type {
    Type::Map { key: Box::new(key), value: Box::new(Column::new("value", value)) }
}

pub(crate) fn row_of(decoder: &mut Decoder, record: &Record<'_>) -> Result<Value, Error> {
    decoder.push(record)?;
    let rows = decoder.rows();
    Ok(rows.columns.iter().map(|column| show(column, rows.len - 1)).collect())
}

pub(crate) fn row(decoder: &mut Decoder, value: impl AsRef<[u8]>) -> Result<Value, Problem> {
    row_of(decoder, &Record::new(value.as_ref())).map_err(|error| error.problem())
}

/// What one column with this mapping makes of a JSON value.
pub(crate) fn cell_with(kind: &Type, mapping: Value, value: &str) -> Result<Value, Problem> {
    let mut decoder = decoder(&[("a", kind.clone())], json!({ "a": mapping }));
    row(&mut decoder, format!(r#"{{"a":{value}}}"#)).map(|row| row[0].clone())
}

pub(crate) fn cell(kind: &Type, value: &str) -> Result<Value, Problem> {
    cell_with(kind, json!({}), value)
}

#[track_caller]
pub(crate) fn takes(kind: &Type, values: &[&str], expected: impl Into<Value>) {
    let expected = Ok(expected.into());
    for value in values {
        assert_eq!(cell(kind, value), expected, "{value} into {kind}");
    }
}

#[track_caller]
pub(crate) fn refuses(kind: &Type, values: &[&str], problem: Problem) {
    for value in values {
        assert_eq!(cell(kind, value), Err(problem), "{value} into {kind}");
    }
}

pub(crate) fn show(vector: &Vector, row: usize) -> Value {
    if vector.is_null(row) {
        return if vector.is_missing(row) { json!(MISSING) } else { Value::Null };
    }
    let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match &vector.values {
        Values::Bool(bits) => json!(bits.get(row)),
        Values::Int8(values) => json!(values[row]),
        Values::Int16(values) => json!(values[row]),
        Values::Int32(values) => json!(values[row]),
        Values::Int64(values) => json!(values[row]),
        Values::Float32(values) => json!(values[row].to_string()),
        Values::Float64(values) => json!(values[row].to_string()),
        Values::Decimal(values) => json!(values[row].to_string()),
        Values::Uuid(values) => json!(format!("{:032x}", u128::from_be_bytes(values[row]))),
        Values::Strings(strings) => match str::from_utf8(strings.get(row)) {
            Ok(text) => json!(text),
            Err(_) => json!(strings.get(row)),
        },
        Values::List { offsets, items } => span(offsets).map(|item| show(items, item)).collect(),
        Values::Struct(fields) => fields.iter().map(|field| show(field, row)).collect(),
        Values::Map { offsets, keys, values } => {
            span(offsets).map(|entry| json!([show(keys, entry), show(values, entry)])).collect()
        }
    }
}
