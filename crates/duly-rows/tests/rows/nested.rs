//! Lists, structs, maps and the limit on nesting.

use duly_rows::{Column, Decoder, MAX_DEPTH, Problem::*, Record, Settings, Type};
use serde_json::json;

use crate::support::{MISSING, decoder, list, map, refuses, row, takes};

fn item() -> Type {
    Type::Struct(vec![Column::new("sku", Type::TEXT).not_null(), Column::new("qty", Type::Int8)])
}

#[test]
fn lists() {
    takes(&list(list(Type::Int8)), &[r#"[[1, "2", null], [], null]"#], json!([[1, 2, null], [], null]));
    refuses(&list(Type::Int8), &["1", "{}", r#""[1]""#], WrongType);
    refuses(&Type::List(Box::new(Column::new("", Type::Int8).not_null())), &["[null]"], Null);
}

#[test]
fn structs_follow_the_rules_of_tables() {
    takes(
        &list(item()),
        &[r#"[{"SKU":"a"},null,{"qty":2,"sku":"b"}]"#],
        json!([["a", MISSING], null, ["b", 2]]),
    );
    refuses(&item(), &[r#"{"qty":1}"#], Missing);
    refuses(&item(), &[r#"{"sku":"a","sku":"b"}"#], Repeated);
    refuses(&item(), &["[]"], WrongType);

    let mut decoder = decoder(&[("items", list(item()))], json!({}));
    row(&mut decoder, r#"{"items":[{"sku":"a","x":1}]}"#).unwrap();
    assert_eq!(decoder.new_unknown_fields(), ["value.items[].x"]);
    let error = decoder.push(&Record::new(br#"{"items":[{"qty":300}]}"#)).unwrap_err();
    assert_eq!(error.to_string(), "column `items[].qty` (int8) cannot take 300: out of range");
}

#[test]
fn maps_have_distinct_typed_keys() {
    let kind = map(Type::Int8, Type::Bool);
    takes(&kind, &[r#"{"2":true,"1":null}"#], json!([[2, true], [1, null]]));
    refuses(&kind, &[r#"{"1":true,"2":true,"1.0":true}"#], RepeatedKey);
    refuses(&kind, &[r#"{"a":true}"#], NotNumber);
    takes(&list(map(Type::TEXT, Type::Int8)), &[r#"[{"a":1},{"a":2}]"#], json!([[["a", 1]], [["a", 2]]]));
}

#[test]
fn nesting_is_limited_wherever_it_occurs() {
    let mut decoder = decoder(&[("json", Type::Json), ("text", Type::TEXT)], json!({}));
    for field in ["json", "text", "unknown"] {
        let nest =
            |depth: usize| format!(r#"{{"{field}":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
        assert_ne!(row(&mut decoder, nest(MAX_DEPTH)), Err(TooDeep));
        assert_eq!(row(&mut decoder, nest(MAX_DEPTH + 1)), Err(TooDeep));
        assert_eq!(row(&mut decoder, nest(1_000_000)), Err(TooDeep));
    }
    let deep = (0..=MAX_DEPTH).fold(Type::Bool, |kind, _| list(kind));
    let error = Decoder::new(&[Column::new("a", deep)], &Settings::default()).unwrap_err();
    assert!(error.to_string().ends_with("nested more than 128 levels deep"));
}
