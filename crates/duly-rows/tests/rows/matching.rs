//! Which field goes to which column, and what counts as a record.

use duly_rows::{Column, Decoder, Problem::*, Record, Settings, Type};
use serde_json::json;

use crate::support::{MISSING, decoder, nullable, row, settings};

fn ints(names: &[&str]) -> Decoder {
    decoder(&names.iter().map(|name| (*name, Type::Int32)).collect::<Vec<_>>(), json!({}))
}

#[test]
fn case_is_ignored_where_that_is_unambiguous() {
    let mut decoder = ints(&["orderid", "größe", "id", "ID"]);
    assert_eq!(row(&mut decoder, r#"{"ID":4,"GRÖßE":2,"\u0069d":3,"orderId":1}"#), Ok(json!([1, 2, 3, 4])));
    assert_eq!(row(&mut decoder, r#"{"Id":3}"#), Err(NoMatch));
}

#[test]
fn a_repeated_field_fails() {
    for value in [r#"{"a":1,"a":2}"#, r#"{"a":null,"a":2}"#, r#"{"a":1,"A":2}"#] {
        assert_eq!(row(&mut ints(&["a"]), value), Err(Repeated), "{value}");
    }
}

#[test]
fn a_value_is_exactly_one_object() {
    let mut decoder = ints(&["a", "b"]);
    let broken =
        [r#"{"a":1,}"#, r#"{,"a":1}"#, r#"{"a":1 "b":2}"#, r#"{"a":1}{"a":2}"#, r#"{"a":1},"#, r#"{"a":1"#];
    for value in broken {
        assert_eq!(row(&mut decoder, value), Err(Syntax), "{value}");
    }
    for value in ["2}", "", " ", "null", r#"[{"a":1}]"#, "plain"] {
        assert_eq!(row(&mut decoder, value), Err(NotObject), "{value}");
    }
    assert_eq!(row(&mut decoder, b"{\"a\":1,\"skipped\":\"\xff\"}"), Err(Syntax));
    assert_eq!(row(&mut decoder, "{}"), Err(NoMatch));
    let tombstone = Record { value: None, ..Record::new(b"") };
    assert_eq!(decoder.push(&tombstone).unwrap_err().problem(), Tombstone);
    assert_eq!(decoder.rows().len, 0);
    assert_eq!(row(&mut decoder, "\u{feff} {\"a\": 1}\r\n"), Ok(json!([1, MISSING])));
}

#[test]
fn missing_differs_from_null() {
    let int = |name| Column::new(name, Type::Int32);
    let columns = [int("required").not_null(), int("serial").not_null().with_default(), int("optional")];
    let mut decoder = Decoder::new(&columns, &Settings::default()).unwrap();
    assert_eq!(row(&mut decoder, r#"{"required":1}"#), Ok(json!([1, MISSING, MISSING])));
    assert_eq!(row(&mut decoder, r#"{"required":1,"optional":null}"#), Ok(json!([1, MISSING, null])));
    assert_eq!(row(&mut decoder, r#"{"required":1,"serial":null}"#), Err(Null));
    assert_eq!(row(&mut decoder, r#"{"required":null}"#), Err(Null));
    assert_eq!(row(&mut decoder, r#"{"optional":1}"#), Err(Missing));

    assert_eq!(decoder.rows().size(), 2 * 3 * 4);
    let optional = decoder.take().columns.pop().unwrap();
    assert_eq!(optional.validity.into_bytes(2), [0b1111_1100]);
    assert_eq!(optional.present.into_bytes(2), [0b1111_1110]);
    assert_eq!(decoder.rows().len, 0);
}

#[test]
fn unknown_fields_are_reported_once_and_counted() {
    let mut decoder = ints(&["a"]);
    row(&mut decoder, r#"{"a":1,"x":{"y":1}}"#).unwrap();
    row(&mut decoder, r#"{"z":1,"a":"bad"}"#).unwrap_err();
    assert_eq!(decoder.new_unknown_fields(), ["value.x"]);
    row(&mut decoder, r#"{"x":1,"z":1,"a":1}"#).unwrap();
    assert_eq!(decoder.new_unknown_fields(), ["value.z"]);
    assert_eq!(decoder.unknown_field_count(), 3);
}

#[test]
fn unknown_fields_take_bounded_memory() {
    let mut decoder = ints(&["a"]);
    for n in 0..3000 {
        row(&mut decoder, format!(r#"{{"a":1,"{n:x<500}":1}}"#)).unwrap();
    }
    let names = decoder.new_unknown_fields();
    assert_eq!((names.len(), decoder.unknown_field_count()), (1000, 3000));
    assert!(names.iter().all(|name| name.len() < 100));
}

#[test]
fn unknown_fields_can_be_refused() {
    let settings = settings(json!({ "unknown_fields": "refuse" }));
    let mut decoder = Decoder::new(&nullable(&[("a", Type::Int32)]), &settings).unwrap();
    let error = decoder.push(&Record::new(br#"{"a":1,"b":2}"#)).unwrap_err();
    assert_eq!(error.to_string(), r#"`value.b`: no column takes it, and `unknown_fields` is "refuse""#);
}

#[test]
fn names_match_however_they_are_spaced_or_escaped() {
    let mut decoder = ints(&["a", "ab", "a_name_of_more_than_16_bytes", "q\":1,\"r", "z"]);
    let value = r#"{"a":1, "ab": 2,"a_name_of_more_than_16_bytes":3,"q\":1,\"r":4 ,"z" :5}"#;
    assert_eq!(row(&mut decoder, value), Ok(json!([1, 2, 3, 4, 5])));
    let value = r#"{"a":1,"abc":0,"ab":2,"a_name_of_more_than_16_bites":0,"a_name_of_more_than_16_bytes":3,"q":1,"r":4}"#;
    assert_eq!(row(&mut decoder, value), Ok(json!([1, 2, 3, MISSING, MISSING])));
    let error = decoder.push(&Record::new(br#"{"a":1,"ab":x}"#)).unwrap_err();
    assert!(error.to_string().starts_with("column `ab` (int32): not valid JSON"), "{error}");
    assert!(error.to_string().contains("at byte 12"), "{error}");
}
