//! The `columns` setting.

use duly_rows::{Decoder, Problem::*, Record, Settings, Type};
use serde_json::{Value, json};

use crate::support::{MISSING, decoder, nullable, row, row_of, settings};

#[test]
fn metadata_fills_columns() {
    let header = |name: &str| match name {
        "trace.id" => Some(Some(&b"\"t\""[..])),
        "tries" => Some(Some(&b"3"[..])),
        "null" => Some(None),
        _ => None,
    };
    let record = Record {
        formats: duly_rows::Formats::NONE,
        value: Some(b"not JSON"),
        key: Some(br#"{"user": {"id": 5}, "other": 1}"#),
        header: &header,
        topic: "orders",
        partition: 2,
        offset: 7,
        timestamp: Some(86_400_001),
    };
    for (from, kind, expected) in [
        ("topic", Type::TEXT, json!("orders")),
        ("partition", Type::Int16, json!(2)),
        ("offset", Type::NUMERIC, json!("7")),
        ("timestamp", Type::TIMESTAMP_TZ, json!(86_400_001_000_i64)),
        ("timestamp", Type::Int64, json!(86_400_001)),
        ("timestamp", Type::TEXT, json!("1970-01-02T00:00:00.001Z")),
        ("date(timestamp)", Type::Date, json!(1)),
        ("header.trace.id", Type::TEXT, json!("\"t\"")),
        ("header.tries", Type::Int8, json!(3)),
        ("header.null", Type::TEXT, json!(null)),
        ("header.absent", Type::TEXT, json!(MISSING)),
        ("key.user.id", Type::Int64, json!(5)),
        ("key.user", Type::Json, json!(r#"{"id": 5}"#)),
        ("value", Type::Bytes, json!("not JSON")),
    ] {
        let mut decoder = decoder(&[("a", kind)], json!({ "a": from }));
        assert_eq!(row_of(&mut decoder, &record), Ok(json!([expected])), "{from}");
        assert_eq!(decoder.unknown_field_count(), 0);
    }
}

#[test]
fn nested_paths() {
    let columns = [("id", Type::Int32), ("city", Type::TEXT), ("zip", Type::TEXT)];
    let mut decoder = decoder(&columns, json!({ "city": "value.to.city", "ZIP": "value.to.zip" }));
    assert_eq!(
        row(&mut decoder, r#"{"to":{"City":"Oslo","x":1},"city":"no"}"#),
        Ok(json!([MISSING, "Oslo", MISSING]))
    );
    assert_eq!(decoder.new_unknown_fields(), ["value.to.x", "value.city"]);
    assert_eq!(row(&mut decoder, r#"{"id":1,"to":null}"#), Ok(json!([1, null, null])));
    assert_eq!(row(&mut decoder, r#"{"id":1,"to":"Oslo"}"#), Err(NotObject));
    assert_eq!(row(&mut decoder, r#"{"to":{"city":"a"},"to":{"zip":"b"}}"#), Err(Repeated));
    assert_eq!(row(&mut decoder, r#"{"to":{}}"#), Err(NoMatch));
}

#[test]
fn one_field_can_fill_several_columns() {
    let columns =
        [("createdat", Type::TIMESTAMP_TZ), ("day", Type::Date), ("to", Type::Json), ("zip", Type::Int32)];
    let mut decoder = decoder(&columns, json!({ "day": "date(value.createdAt)", "zip": "value.to.zip" }));
    let value = r#"{"createdAt":"1970-01-02T00:00:00Z","to":{"zip":1,"x":2}}"#;
    assert_eq!(row(&mut decoder, value), Ok(json!([86_400_000_000_i64, 1, r#"{"zip":1,"x":2}"#, 1])));
    assert_eq!(decoder.unknown_field_count(), 0);
}

#[test]
fn the_whole_value_leaves_no_field_unknown() {
    let table = |kind| decoder(&[("id", Type::Int32), ("body", kind)], json!({ "body": "value" }));
    let mut json = table(Type::Json);
    assert_eq!(row(&mut json, "\u{feff}{\"id\":1,\"x\":2}\n"), Ok(json!([1, r#"{"id":1,"x":2}"#])));
    assert_eq!(json.unknown_field_count(), 0);
    assert_eq!(row(&mut json, "[1]"), Ok(json!([MISSING, "[1]"])));
    assert_eq!(row(&mut json, "plain"), Err(Syntax));
    assert_eq!(row(&mut table(Type::TEXT), " plain "), Ok(json!([MISSING, " plain "])));
    assert_eq!(row(&mut table(Type::TEXT), b"\xff"), Err(NotUtf8));
}

#[test]
fn metadata_alone_does_not_make_a_match() {
    let mut decoder = decoder(&[("id", Type::Int32), ("at", Type::Int64)], json!({ "at": "offset" }));
    assert_eq!(row(&mut decoder, r#"{"other":1}"#), Err(NoMatch));
}

#[test]
fn mistakes_in_the_settings_say_what_is_wrong() {
    let error = |mapping: Value| {
        serde_json::from_value::<Settings>(json!({ "columns": { "a": mapping } })).unwrap_err().to_string()
    };
    for field in ["id", "value.", "value..a", "header", "week(timestamp)", "date(timestamp", "offset.a"] {
        assert!(error(json!(field)).contains("is not a field; use key,"), "{field}");
    }
    assert!(error(json!("date(offset)")).contains("needs a time"));
    assert!(error(json!({ "epoch": "millis" })).contains("`ms`"));
    assert!(error(json!({ "unit": "ms" })).contains("unknown field `unit`"));
}

#[test]
fn mistakes_in_the_set_up_are_found_before_any_record() {
    let error = |kind, mappings: Value| {
        let settings = settings(json!({ "columns": mappings }));
        Decoder::new(&nullable(&[("a", kind)]), &settings).unwrap_err().to_string()
    };
    assert!(error(Type::TEXT, json!({ "b": "key" })).ends_with("the columns to fill are a"));
    assert!(error(Type::TEXT, json!({ "a": "key", "A": "key" })).ends_with("twice"));
    assert!(error(Type::Date, json!({ "a": "timestamp" })).ends_with("try date(timestamp)"));
    assert!(error(Type::Int32, json!({ "a": "topic" })).ends_with("cannot hold `topic`"));
    assert!(error(Type::Int64, json!({ "a": { "epoch": "s" } })).ends_with("are for times, not int64"));
    assert!(error(Type::Decimal { precision: 39, scale: 0 }, json!({})).ends_with("from 1 to 38"));
}
