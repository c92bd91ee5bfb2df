use duly_rows::{Problem, Schema, Type};
use serde_json::json;

use crate::support::decoder;
use crate::wire::{Topic, number, sized, varint};

const IMPORTS: &str = "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/duration.proto';
    import 'google/protobuf/wrappers.proto'; import 'google/protobuf/struct.proto'; import 'google/type/date.proto';
    import 'google/type/timeofday.proto'; import 'confluent/type/decimal.proto'; import 'confluent/meta.proto';";

#[test]
fn every_type_has_a_column_a_spelling_and_a_default() {
    let message = |fields: &[Vec<u8>]| sized(1, fields.concat());
    let entry = |key: &str, value: Vec<u8>| sized(1, [sized(1, key), sized(2, value)].concat());
    let stated = "confluent.type.Decimal a = 1 [(confluent.field_meta) = {
        params: [{key: 'precision', value: '5'}, {key: 'scale', value: '2'}] }]";
    for (field, value, column, text, default) in [
        ("bool", number(1, 1), "bool", "true", "false"),
        ("int32", number(1, -1), "int32", "-1", "0"),
        ("uint32", number(1, u32::MAX.into()), "int64", "4294967295", "0"),
        ("uint64", number(1, -1), "decimal(20,0)", "18446744073709551615", "0"),
        ("sint32", number(1, 3), "int32", "-2", "0"),
        ("sint64", number(1, -1), "int64", "-9223372036854775808", "0"),
        ("sfixed32", vec![13, 255, 255, 255, 255], "int32", "-1", "0"),
        ("fixed64", vec![9, 1, 1, 0, 0, 0, 0, 0, 0], "decimal(20,0)", "257", "0"),
        ("float", [&[13], &1.5_f32.to_le_bytes()[..]].concat(), "float32", "1.5", "0.0"),
        ("double", [&[9], &0.1_f64.to_le_bytes()[..]].concat(), "float64", "0.1", "0.0"),
        ("string", sized(1, "é"), "text", r#""é""#, r#""""#),
        ("bytes", sized(1, [0, 255]), "bytes", r#""AP8=""#, r#""""#),
        ("optional int32", number(1, 0), "int32", "0", "null"),
        ("E", number(1, -5), "text", r#""LOW""#, r#""NONE""#),
        ("E", number(1, 9), "text", "9", r#""NONE""#),
        ("Inner", message(&[]), "struct", r#"{"x":0,"y":0}"#, "null"),
        ("repeated string", [sized(1, "a"), sized(1, "")].concat(), "list", r#"["a",""]"#, "[]"),
        (
            "repeated int32",
            [sized(1, [1, 2]), number(1, 3), sized(1, [4])].concat(),
            "list",
            "[1,2,3,4]",
            "[]",
        ),
        (
            "map<int32, Inner>",
            [message(&[number(1, 7)]), message(&[])].concat(),
            "map",
            r#"{"7":{"x":0,"y":0},"0":{"x":0,"y":0}}"#,
            "{}",
        ),
        (
            "google.protobuf.Timestamp",
            message(&[number(1, -1), number(2, 5000)]),
            "timestamp with zone",
            r#""1969-12-31T23:59:59.000005Z""#,
            "null",
        ),
        ("google.protobuf.Duration", message(&[number(2, -500_000_000)]), "text", r#""PT-0.5S""#, "null"),
        ("google.protobuf.Int64Value", message(&[]), "int64", "0", "null"),
        (
            "google.protobuf.Struct",
            message(&[entry("k", sized(6, sized(1, sized(3, "s")))), entry("n", number(1, 0))]),
            "json",
            r#"{"k":["s"],"n":null}"#,
            "null",
        ),
        (
            "google.type.Date",
            message(&[number(1, 2026), number(2, 1), number(3, 31)]),
            "date",
            r#""2026-01-31""#,
            "null",
        ),
        ("google.type.TimeOfDay", message(&[number(1, 9), number(2, 30)]), "time", r#""09:30:00""#, "null"),
        ("confluent.type.Decimal", message(&[sized(1, [15]), number(3, 1)]), "numeric", "1.5", "null"),
        (stated, message(&[sized(1, [0xfb, 0x2e]), number(3, 2)]), "decimal(5,2)", "-12.34", "null"),
    ] {
        let field = if field == stated { field.into() } else { format!("{field} a = 1") };
        let topic = Topic::protobuf(&format!(
            "{IMPORTS} message M {{ {field}; }} message Inner {{ int32 x = 1; int32 y = 2; }} enum E {{ NONE = 0; LOW = -5; }}"
        ));
        assert_eq!(topic.columns(), [format!("a {column}")]);
        topic.assert_json(&value, &format!(r#"{{"a":{text}}}"#));
        topic.assert_json(&[], &format!(r#"{{"a":{default}}}"#));
    }
}

#[test]
fn fields_in_any_order_merge_as_protobuf_says() {
    let topic = Topic::protobuf(
        "message M { int32 last = 9; Inner inner = 300; oneof pick { string s = 2; Inner i = 3; } repeated int32 r = 1; }
         message Inner { int32 x = 1; int32 y = 2; }",
    );
    let fields = [
        sized(300, number(2, 2)),
        number(1, 1),
        number(9, 1),
        sized(3, number(1, 1)),
        sized(2, "gone"),
        number(9, 2),
        sized(3, number(2, 5)),
        sized(300, number(1, 1)),
        number(1, 2),
        number(9, 3),
    ];
    topic.assert_json(
        &fields.concat(),
        r#"{"r":[1,2],"s":null,"i":{"x":0,"y":5},"last":3,"inner":{"x":1,"y":2}}"#,
    );
}

#[test]
fn a_field_matches_by_its_json_name_and_one_that_the_schema_lacks_is_unknown() {
    let topic = Topic::protobuf("message M { int32 order_id = 1; }");
    let mut decoder = decoder(&[("orderid", Type::Int32)], json!({}));
    assert_eq!(topic.row(&mut decoder, &[sized(7, "new"), number(1, 5)].concat()), Ok(json!([5])));
    assert_eq!(decoder.new_unknown_fields(), ["value.#7"]);
    assert_eq!(topic.row(&mut decoder, &sized(1, "text")), Err(Problem::Malformed));
}

#[test]
fn framing_picks_the_message() {
    let text = "syntax = 'proto3'; package p; message A { int32 a = 1; }
        message B { map<int32, int32> m = 2; message C { int32 c = 1; } message E { int32 e = 1; } }";
    let topic = Topic::of(Schema::protobuf(text, Some("B.C")).unwrap());
    let framed = |indexes: &[u8]| topic.json(&[&[0, 0, 0, 0, 1], indexes, &number(1, 4)].concat());
    assert_eq!(topic.json(&number(1, 4)).unwrap(), r#"{"c":4}"#);
    assert_eq!(framed(&[0]).unwrap(), r#"{"a":4}"#);
    assert_eq!(framed(&[4, 2, 0]).unwrap(), r#"{"c":4}"#);
    // Java's serializer does not count the map, and Python's does. So B's second could be either.
    assert_eq!(framed(&[4, 2, 4]).unwrap(), r#"{"e":4}"#);
    for wrong in [&[4, 2, 2][..], &[2, 4], &[1], &varint(1 << 40)] {
        assert_eq!(framed(wrong), Err(Problem::Malformed));
    }
    let error = Schema::protobuf(text, Some("D")).unwrap_err();
    assert_eq!(error.to_string(), "it has no such message, only [p.A, p.B, p.B.C, p.B.E]");
}
