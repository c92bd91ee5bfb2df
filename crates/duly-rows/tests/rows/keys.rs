//! Finding the row that a tombstone deletes.

use duly_rows::{Decoder, Problem, Problem::*, Record, Type};
use serde_json::{Value, json};

use crate::support::{decoder, nullable, row_of, settings};

fn key_row(columns: &[(&str, Type)], mappings: Value, key: Option<&str>) -> Result<Value, Problem> {
    let mut decoder =
        Decoder::for_keys(&nullable(columns), &settings(json!({ "columns": mappings }))).unwrap();
    let tombstone =
        Record { value: None, key: key.map(str::as_bytes), timestamp: Some(0), ..Record::new(b"") };
    row_of(&mut decoder, &tombstone).map_err(|error| error.problem())
}

#[test]
fn a_single_column_takes_a_plain_quoted_or_object_key() {
    let id = |kind, key| key_row(&[("id", kind)], json!({ "elsewhere": "offset" }), key);
    for key in ["12", r#""12""#, r#"{"ID": 12, "other": 1}"#] {
        assert_eq!(id(Type::Int64, Some(key)), Ok(json!([12])), "{key}");
        assert_eq!(id(Type::TEXT, Some(key)), Ok(json!(["12"])), "{key}");
    }
    assert_eq!(id(Type::TEXT, Some(r#""a" b"#)), Ok(json!([r#""a" b"#])));
    assert_eq!(id(Type::Int64, Some("abc")), Err(NotNumber));
    assert_eq!(id(Type::Int64, Some(r#"{"other": 1}"#)), Err(Missing));
    assert_eq!(id(Type::Int64, Some(r#"{"id": null}"#)), Err(Null));
    assert_eq!(id(Type::Int64, None), Err(Null));
}

#[test]
fn several_columns_need_an_object() {
    let columns = [("shop", Type::TEXT), ("id", Type::Int64)];
    assert_eq!(key_row(&columns, json!({}), Some(r#"{"id":1,"shop":"a"}"#)), Ok(json!(["a", 1])));
    assert_eq!(key_row(&columns, json!({}), Some("1")), Err(NotObject));
    assert_eq!(key_row(&columns, json!({ "shop": "key" }), Some("1")), Err(Missing));
    assert_eq!(key_row(&columns, json!({ "shop": "partition" }), Some("1")), Ok(json!(["0", 1])));
}

#[test]
fn a_column_from_the_value_is_found_by_name_or_path() {
    for key in ["1", r#"{"id":1}"#, r#"{"order":{"no":1}}"#] {
        assert_eq!(
            key_row(&[("id", Type::Int64)], json!({ "id": "value.order.no" }), Some(key)),
            Ok(json!([1]))
        );
    }
    assert_eq!(
        key_row(&[("id", Type::Int64)], json!({ "id": "value.id" }), Some(r#"{"id":1}"#)),
        Ok(json!([1]))
    );
}

#[test]
fn a_column_from_the_key_reads_as_it_did_for_the_row() {
    let (columns, mappings) = ([("id", Type::TEXT)], json!({ "id": "key" }));
    for key in ["a", r#""a""#, r#"{"id":"a"}"#] {
        let record = Record { key: Some(key.as_bytes()), ..Record::new(b"{}") };
        let written = row_of(&mut decoder(&columns, mappings.clone()), &record).unwrap();
        assert_eq!(key_row(&columns, mappings.clone(), Some(key)), Ok(written));
    }
}

#[test]
fn the_tombstones_own_time_never_picks_the_row() {
    let columns = [("id", Type::Int64), ("day", Type::Date)];
    let row = |key| key_row(&columns, json!({ "day": "date(timestamp)" }), Some(key));
    assert_eq!(row("1"), Err(Missing));
    assert_eq!(row(r#"{"id":1,"day":"1970-01-03"}"#), Ok(json!([1, 2])));
}
