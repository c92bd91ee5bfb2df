use duly_rows::{Column, Decoder, Formats, Problem, Record, Schema, Settings, Type};
use serde_json::{Value, json};

use crate::support::{MISSING, decoder, list, map, nullable, row_of};
use crate::wire::{Topic, long, record, string};

fn field(kind: Value) -> Topic {
    Topic::avro(&record("R", &[("a", kind)]))
}

fn logical(kind: &str, name: &str) -> Value {
    json!({ "type": kind, "logicalType": name })
}

fn decimal(precision: u8, scale: u8) -> Value {
    json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale })
}

#[test]
fn every_type_has_a_column_and_a_spelling() {
    let fixed =
        |size: u8, name: &str| json!({ "type": "fixed", "name": "F", "size": size, "logicalType": name });
    let big = [&[0xff][..], &[0; 20]].concat();
    for (kind, value, column, text) in [
        (json!("boolean"), vec![1], "bool", "true"),
        (json!("int"), long(i32::MIN.into()), "int32", "-2147483648"),
        (json!("long"), long(i64::MIN), "int64", "-9223372036854775808"),
        (json!("float"), 1.1_f32.to_le_bytes().into(), "float32", "1.1"),
        (json!("double"), f64::NEG_INFINITY.to_le_bytes().into(), "float64", r#""-Infinity""#),
        (json!("string"), string("é\"\n"), "text", r#""é\"\n""#),
        (json!("bytes"), string([0, 255]), "bytes", r#""AP8=""#),
        (json!({ "type": "enum", "name": "E", "symbols": ["A", "B"] }), long(1), "text", r#""B""#),
        (json!(["null", "long"]), long(0), "int64", "null"),
        (json!(["long", "null"]), [long(0), long(7)].concat(), "int64", "7"),
        (json!(["long", "string"]), [long(1), string("x")].concat(), "json", r#""x""#),
        (decimal(5, 2), string([0xfb, 0x2e]), "decimal(5,2)", "-12.34"),
        (decimal(5, 4), string([5]), "decimal(5,4)", "0.0005"),
        (decimal(60, 1), string(big), "numeric", "-146150163733090291820368483271628301965593254297.6"),
        (logical("bytes", "big-decimal"), string([string([15]), long(1)].concat()), "numeric", "1.5"),
        (logical("int", "date"), long(-1), "date", r#""1969-12-31""#),
        (logical("int", "time-millis"), long(1500), "time", r#""00:00:01.5""#),
        (logical("long", "time-micros"), long(86_399_999_999), "time", r#""23:59:59.999999""#),
        (
            logical("long", "timestamp-millis"),
            long(-1),
            "timestamp with zone",
            r#""1969-12-31T23:59:59.999Z""#,
        ),
        (
            logical("long", "timestamp-nanos"),
            long(1000),
            "timestamp with zone",
            r#""1970-01-01T00:00:00.000001Z""#,
        ),
        (logical("long", "local-timestamp-micros"), long(0), "timestamp", r#""1970-01-01T00:00:00""#),
        (fixed(16, "uuid"), vec![0x11; 16], "uuid", r#""11111111-1111-1111-1111-111111111111""#),
        (fixed(12, "duration"), [1_u32, 2, 3500].map(u32::to_le_bytes).concat(), "text", r#""P1M2DT3.5S""#),
        (logical("string", "date"), string("x"), "text", r#""x""#),
        (logical("long", "future"), long(1), "int64", "1"),
        // The second block gives its size.
        (
            json!({ "type": "array", "items": "int" }),
            [1, 5, -2, 2, 6, 7, 0].map(long).concat(),
            "list",
            "[5,6,7]",
        ),
        (
            json!({ "type": "map", "values": "int" }),
            [long(1), string("k"), long(2), long(0)].concat(),
            "map",
            r#"{"k":2}"#,
        ),
        (record("S", &[("b", json!("int"))]), long(3), "struct", r#"{"b":3}"#),
    ] {
        let topic = field(kind);
        assert_eq!(topic.columns(), [format!("a {column}")]);
        topic.assert_json(&value, &format!(r#"{{"a":{text}}}"#));
    }
}

#[test]
fn typed_values_lose_nothing_in_other_columns() {
    let cents = Type::Decimal { precision: 5, scale: 2 };
    let double = |value: f64| (json!("double"), value.to_le_bytes().to_vec());
    let time = |name: &str, count| (logical("long", name), long(count));
    for ((kind, value), column, expected) in [
        (double(19.99), cents.clone(), Ok(json!("1999"))),
        (double(19.999), cents.clone(), Err(Problem::Inexact)),
        (double(f64::NAN), cents.clone(), Err(Problem::NotNumber)),
        (double(2_f64.powi(60)), Type::Int64, Ok(json!(1_i64 << 60))),
        (double(0.1), Type::Float32, Ok(json!("0.1"))),
        (double(1e60), Type::Float32, Err(Problem::OutOfRange)),
        (double(16_777_217.0), Type::Float32, Err(Problem::Inexact)),
        ((json!("long"), long(1 << 31)), Type::Int32, Err(Problem::OutOfRange)),
        ((json!("long"), long(5)), Type::TIMESTAMP_TZ, Err(Problem::NoEpochUnit)),
        ((decimal(9, 1), string([15])), cents.clone(), Ok(json!("150"))),
        ((decimal(9, 3), string([15])), cents.clone(), Err(Problem::Inexact)),
        ((decimal(9, 2), string([1, 134, 160])), cents, Err(Problem::OutOfRange)),
        (time("timestamp-millis", 5), Type::Int64, Ok(json!(5))),
        (time("timestamp-millis", 5), Type::Date, Err(Problem::TooPrecise)),
        (time("timestamp-millis", i64::MAX), Type::TIMESTAMP, Err(Problem::OutOfRange)),
        (time("timestamp-nanos", 5), Type::TIMESTAMP_TZ, Err(Problem::TooPrecise)),
        (time("local-timestamp-millis", 5), Type::TIMESTAMP_TZ, Err(Problem::NoZone)),
        (time("time-micros", 5), Type::TIMESTAMP, Err(Problem::WrongType)),
        (time("time-micros", -5), Type::TIME, Err(Problem::OutOfRange)),
        ((json!("string"), string("12")), Type::Int16, Ok(json!(12))),
        ((json!("string"), string("12")), Type::Json, Ok(json!("\"12\""))),
        ((json!("string"), string([255])), Type::TEXT, Err(Problem::NotUtf8)),
        ((json!("int"), long(1)), list(Type::Int32), Err(Problem::WrongType)),
    ] {
        assert_eq!(field(kind.clone()).cell(column.clone(), &value), expected, "{kind} into {column}");
    }
}

#[test]
fn mappings_reach_into_records_and_maps() {
    let address = json!(["null", record("Address", &[("city", json!("string")), ("zip", json!("int"))])]);
    let (at, tags) = (logical("long", "timestamp-millis"), json!({ "type": "map", "values": "long" }));
    let topic = Topic::avro(&record("R", &[("address", address), ("At", at), ("tags", tags)]));
    let columns = [
        ("city", Type::TEXT),
        ("at", Type::TIMESTAMP),
        ("day", Type::Date),
        ("n", Type::Int8),
        ("tags", map(Type::TEXT, Type::Int8)),
    ];
    let mut decoder = decoder(
        &columns,
        json!({ "city": "value.address.city", "day": "date(value.at)", "n": "value.tags.n" }),
    );
    let value =
        [long(1), string("Oslo"), long(9), long(86_400_001), long(1), string("n"), long(4), long(0)].concat();
    assert_eq!(topic.row(&mut decoder, &value), Ok(json!(["Oslo", 86_400_001_000_i64, 1, 4, [["n", 4]]])));
    assert_eq!(topic.row(&mut decoder, &[0, 0, 0]), Ok(json!([null, 0, 0, MISSING, []])));
    assert_eq!(decoder.new_unknown_fields(), ["value.address.zip"]);

    let mut whole = crate::support::decoder(
        &[("j", Type::Json), ("b", Type::Bytes)],
        json!({ "j": "value", "b": "value" }),
    );
    let json = r#"{"address":null,"At":"1970-01-01T00:00:00Z","tags":{}}"#;
    assert_eq!(topic.row(&mut whole, &[0, 0, 0]), Ok(json!([json, "\0\0\0"])));
}

#[test]
fn one_decoder_follows_a_schema_as_it_evolves() {
    let mut decoder = decoder(&[("id", Type::Int64), ("name", Type::TEXT)], json!({}));
    let first = Topic::avro(&record("R", &[("id", json!("int"))]));
    let mut second = record("R", &[("title", json!("string")), ("new", json!("int")), ("id", json!("long"))]);
    second["fields"][0]["aliases"] = json!(["name"]);
    second["fields"][1]["aliases"] = json!(["id"]);
    let second = Topic::avro(&second);
    for _ in 0..2 {
        assert_eq!(first.row(&mut decoder, &long(1)), Ok(json!([1, MISSING])));
        assert_eq!(second.row(&mut decoder, &[string("x"), long(9), long(2)].concat()), Ok(json!([2, "x"])));
    }
    assert_eq!((decoder.new_unknown_fields(), decoder.unknown_field_count()), (vec!["value.new".into()], 2));
    assert_eq!(field(json!("int")).row(&mut decoder, &long(1)), Err(Problem::NoMatch));
}

#[test]
fn names_resolve_in_namespaces_and_may_recur() {
    let inner = json!({ "type": "fixed", "name": "Id", "namespace": "other", "size": 1 });
    let topic = Topic::avro(&record(
        "shop.Tree",
        &[("a", inner), ("b", json!("other.Id")), ("next", json!(["null", "Tree"]))],
    ));
    assert_eq!(topic.columns(), ["a bytes", "b bytes", "next json"]);
    topic.assert_json(
        &[0, 0, 2, 0, 0, 0],
        r#"{"a":"AA==","b":"AA==","next":{"a":"AA==","b":"AA==","next":null}}"#,
    );
    let error = Schema::avro(&record("R", &[("a", json!("Id"))]).to_string()).unwrap_err();
    assert_eq!(error.to_string(), "the type \"Id\" is not defined");
}

#[test]
fn a_tombstone_is_found_by_a_key_of_either_shape() {
    for schema in [json!("long"), record("K", &[("id", json!("long"))])] {
        let formats =
            Formats { key: Some(Schema::avro(&schema.to_string()).unwrap().into()), ..Formats::default() };
        let mut keys = Decoder::for_keys(&[Column::new("id", Type::Int32)], &Settings::default()).unwrap();
        let tombstone = Record { value: None, key: Some(&[14]), formats: &formats, ..Record::new(b"") };
        assert_eq!(row_of(&mut keys, &tombstone), Ok(json!([7])));
    }
}

#[test]
fn without_a_registry_framed_json_is_read_and_other_framing_is_named() {
    let mut decoder = Decoder::new(&nullable(&[("a", Type::Int8)]), &Settings::default()).unwrap();
    assert_eq!(crate::support::row(&mut decoder, b"\0\0\0\0\x07{\"a\":1}"), Ok(json!([1])));
    assert_eq!(crate::support::row(&mut decoder, b"\0\0\0\0\x07\x02"), Err(Problem::NoRegistry));
}

#[test]
fn a_json_schema_describes_columns() {
    let schema = json!({
        "type": "object",
        "definitions": { "node": { "properties": { "next": { "$ref": "#/definitions/node" } } } },
        "properties": {
            "at": { "type": "string", "format": "date-time" },
            "id": { "type": ["integer", "null"] },
            "loose": {},
            "node": { "$ref": "#/definitions/node" },
            "price": { "oneOf": [{ "type": "null" }, { "type": "number" }] },
            "tags": { "type": "array", "items": { "enum": ["a"] } },
        },
    });
    let topic = Topic::of(Schema::json(&schema.to_string()).unwrap());
    let expected =
        ["at timestamp with zone", "id int64", "loose json", "node struct", "price float64", "tags list"];
    assert_eq!(topic.columns(), expected);
    assert_eq!(topic.row(&mut decoder(&[("id", Type::Int8)], json!({})), br#"{"id":1}"#), Ok(json!([1])));
}
