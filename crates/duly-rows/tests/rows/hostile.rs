//! Records and schemas that are made to exhaust time, memory or the stack.

use duly_rows::{Problem, Schema, Type};
use serde_json::{Value, json};

use crate::support::{decoder, list};
use crate::wire::{Topic, long, number, record, sized, string, varint};

/// Whether the field is kept, dropped or printed.
#[track_caller]
fn assert_refused(topic: &Topic, kind: Type, value: &[u8], problem: Problem) {
    assert_eq!(topic.cell(kind, value), Err(problem));
    assert_eq!(topic.row(&mut decoder(&[("other", Type::TEXT)], json!({})), value), Err(problem));
    assert_eq!(topic.json(value), Err(problem));
}

#[test]
fn avro_that_claims_too_much_is_refused() {
    let array = |items: Value| json!({ "type": "array", "items": items });
    let doubling = (0..35).fold(record("E0", &[]), |inner, level| {
        record(&format!("E{}", level + 1), &[("a", inner), ("b", json!(format!("E{level}")))])
    });

    for (kind, column, value, problem) in [
        (json!("string"), Type::TEXT, long(i64::MAX), Problem::Malformed),
        (json!("bytes"), Type::Bytes, long(-1), Problem::Malformed),
        (json!("long"), Type::Int64, vec![0xff; 11], Problem::Malformed),
        (json!("int"), Type::Int64, long(1 << 31), Problem::Malformed),
        (json!("boolean"), Type::Bool, vec![2], Problem::Malformed),
        (json!("int"), Type::Int64, vec![2, 2], Problem::Malformed),
        (json!(["null"]), Type::TEXT, long(-1), Problem::Malformed),
        (json!({ "type": "enum", "name": "E", "symbols": ["A"] }), Type::TEXT, long(1), Problem::Malformed),
        (array(record("E", &[])), Type::Json, long(1 << 60), Problem::TooMany),
        (array(json!("null")), list(Type::Int64), long(i64::MAX), Problem::TooMany),
        (array(json!("null")), list(Type::Int64), [long(i64::MIN), long(0)].concat(), Problem::TooMany),
        (
            array(array(json!("null"))),
            Type::Json,
            [long(9), [long(90_000), long(0)].concat().repeat(9)].concat(),
            Problem::TooMany,
        ),
        (doubling, Type::Json, vec![], Problem::TooMany),
        (json!("R"), Type::Json, vec![], Problem::TooDeep),
        (array(json!("R")), Type::Json, vec![2; 100_000], Problem::TooDeep),
    ] {
        let topic = Topic::avro(&record("R", &[("a", kind)]));
        assert_refused(&topic, column, &value, problem);
        assert_eq!(topic.columns().len(), 1);
    }
    let decimal = json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": i32::MAX });
    let topic = Topic::avro(&record("R", &[("a", decimal)]));
    for value in [string(vec![1; 1 << 20]), string([1])] {
        assert_eq!(topic.cell(Type::NUMERIC, &value), Err(Problem::OutOfRange));
    }
}

#[test]
fn protobuf_that_claims_too_much_is_refused() {
    let topic = Topic::protobuf(
        "import 'google/protobuf/struct.proto'; message M { M a = 1; google.protobuf.Value v = 2; }",
    );
    let nested = |wrap: fn(Vec<u8>) -> Vec<u8>| (0..2000).fold(Vec::new(), |inner, _| wrap(inner));
    for (value, problem) in [
        ([vec![10], varint(u64::MAX)].concat(), Problem::Malformed),
        (vec![11; 100_000], Problem::Malformed),
        (sized(1, [0, 0]), Problem::Malformed),
        (number(1, 1), Problem::Malformed),
        (nested(|inner| sized(1, inner)), Problem::TooDeep),
        (sized(2, nested(|inner| sized(6, sized(1, inner)))), Problem::TooDeep),
    ] {
        assert_refused(&topic, Type::Json, &value, problem);
    }
}

#[test]
fn schemas_that_nest_without_end_are_refused() {
    for deep in ["message M {".repeat(100_000), format!("option (o) = {}", "{ a ".repeat(100_000))] {
        let text = format!("syntax = 'proto3'; /* }} */ option java_package = \"\\\"}}\"; // }}\n{deep}");
        assert!(Schema::protobuf(&text, None).unwrap_err().to_string().contains("128 levels"));
    }
    let long = format!("syntax = 'proto3'; option java_package = '{}'; message M {{}}", "x".repeat(100_000));
    assert!(Schema::protobuf(&long, None).is_ok());
    assert!(Schema::avro(&"[".repeat(100_000)).is_err());
    let circle = Schema::json(r##"{"properties": {"a": {"$ref": "#/properties/a"}}}"##).unwrap();
    assert_eq!(Topic::of(circle).columns(), ["a json"]);
}
