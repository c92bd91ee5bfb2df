//! Change events, written as Debezium's documentation and Kafka Connect's converters lay them out.

use duly_rows::{Column, Decoder, Problem, Pushed, Record, Settings, Type};
use serde_json::{Value, json};

use crate::support::{MISSING, list, map, nullable, row, row_of, settings};
use crate::wire::{Topic, long, number, record, sized, string};

const PLACEHOLDER: &str = "__debezium_unavailable_value";

fn unwrapping(columns: Value) -> Settings {
    settings(json!({ "unwrap": "debezium", "columns": columns }))
}

fn appending(columns: &[(&str, Type)], mappings: Value) -> Decoder {
    Decoder::new(&nullable(columns), &unwrapping(mappings)).unwrap()
}

fn event(op: &str, before: Value, after: Value) -> Value {
    json!({ "before": before, "after": after, "source": { "lsn": 9 }, "op": op, "ts_ms": 5 })
}

fn created(a: Value) -> Value {
    event("c", Value::Null, json!({ "a": a }))
}

/// An event whose rows have the field `a` of this type, in the order that the converter writes.
fn with_schema(mut field: Value, payload: &Value) -> String {
    field["field"] = json!("a");
    let row = |name: &str| json!({ "type": "struct", "fields": [field], "optional": true, "field": name });
    let schema = json!({ "type": "struct", "fields": [row("before"), row("after"), { "type": "string", "field": "op" }] });
    format!(r#"{{"schema":{schema},"payload":{payload}}}"#)
}

#[test]
fn an_embedded_schema_says_how_values_are_encoded() {
    let named = |kind: &str, name: &str| json!({ "type": kind, "name": format!("io.debezium.{name}") });
    let decimal = json!({ "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": { "scale": "2", "connect.decimal.precision": "5" } });
    let cents = Type::Decimal { precision: 5, scale: 2 };
    let days = Type::List(Column::new("", Type::Date).into());
    for (field, value, kind, expected) in [
        (named("int32", "time.Date"), json!(-1), Type::Date, json!(-1)),
        (named("int32", "time.Time"), json!(1), Type::TIME, json!(1000)),
        (named("int64", "time.MicroTime"), json!(1), Type::TIME, json!(1)),
        (named("int64", "time.NanoTime"), json!(1000), Type::TIME, json!(1)),
        (named("int64", "time.Timestamp"), json!(1), Type::TIMESTAMP, json!(1000)),
        (named("int64", "time.MicroTimestamp"), json!(1), Type::TIMESTAMP, json!(1)),
        (named("int64", "time.NanoTimestamp"), json!(1000), Type::TIMESTAMP, json!(1)),
        (
            named("string", "time.ZonedTimestamp"),
            json!("1970-01-01T01:00:00+01:00"),
            Type::TIMESTAMP_TZ,
            json!(0),
        ),
        (named("int64", "time.MicroDuration"), json!(1_500_000), Type::TEXT, json!("PT1.5S")),
        (named("string", "data.Json"), json!(r#"{"k": 1}"#), Type::Json, json!(r#"{"k": 1}"#)),
        (
            named("struct", "data.VariableScaleDecimal"),
            json!({ "scale": 3, "value": "+y4=" }),
            Type::NUMERIC,
            json!("-1.234"),
        ),
        (decimal.clone(), json!("+y4="), cents.clone(), json!("-1234")),
        (decimal, json!(12.5), cents, json!("1250")),
        (
            json!({ "type": "array", "items": named("int32", "time.Date") }),
            json!([2, null]),
            days,
            json!([2, null]),
        ),
    ] {
        let (event, settings) = (with_schema(field, &created(value)), unwrapping(json!({})));
        let columns = Record::new(event.as_bytes()).columns(&settings).unwrap().unwrap();
        assert_eq!(columns, [Column::new("a", kind), Column::new("__op", Type::TEXT)]);
        let mut decoder = Decoder::new(&columns, &settings).unwrap();
        // The second is recognised by its text, and the third has to be parsed.
        for event in
            [&event, &event, &serde_json::to_string_pretty(&event.parse::<Value>().unwrap()).unwrap()]
        {
            assert_eq!(row(&mut decoder, event), Ok(json!([expected, "c"])), "{event}");
        }
    }
}

#[test]
fn a_schema_holds_only_for_its_own_records() {
    let mut decoder = appending(&[("a", Type::TIMESTAMP)], json!({}));
    let timestamp = |name: &str| with_schema(json!({ "type": "int64", "name": name }), &created(json!(1)));
    for _ in 0..2 {
        assert_eq!(row(&mut decoder, timestamp("io.debezium.time.Timestamp")), Ok(json!([1000])));
        assert_eq!(row(&mut decoder, timestamp("io.debezium.time.MicroTimestamp")), Ok(json!([1])));
        assert_eq!(row(&mut decoder, created(json!(1)).to_string()), Err(Problem::NoEpochUnit));
    }
}

#[test]
fn without_a_schema_only_what_is_certain_is_assumed() {
    let cents = || Type::Decimal { precision: 9, scale: 2 };
    for (value, kind, mapping, expected) in [
        (json!(20_484), Type::Date, json!({}), Ok(json!(20_484))),
        (json!(7), Type::TIME, json!({}), Err(Problem::NoEpochUnit)),
        (json!(7), Type::TIMESTAMP, json!({ "epoch": "us" }), Ok(json!(7))),
        (json!("BNI="), cents(), json!({}), Err(Problem::NoScale)),
        (json!("1234"), cents(), json!({}), Err(Problem::NoScale)),
        (json!("BNI="), cents(), json!({ "scale": 1 }), Ok(json!("12340"))),
        (json!("1234"), cents(), json!({ "scale": "text" }), Ok(json!("123400"))),
        (json!("12.34"), cents(), json!({}), Ok(json!("1234"))),
        (json!({ "scale": 2, "value": "BNI=" }), cents(), json!({}), Ok(json!("1234"))),
        (json!("[1]"), Type::Json, json!({}), Ok(json!("[1]"))),
        (json!("[1"), Type::Json, json!({}), Err(Problem::Syntax)),
    ] {
        let mut decoder = appending(&[("a", kind)], json!({ "a": mapping }));
        assert_eq!(
            row(&mut decoder, created(value.clone()).to_string()).map(|row| row[0].clone()),
            expected,
            "{value}"
        );
    }
}

#[test]
fn a_delete_is_a_row_only_beside_its_operation() {
    let delete = event("d", json!({ "a": 1 }), Value::Null).to_string();
    let mut bare = appending(&[("a", Type::Int8)], json!({}));
    assert_eq!((bare.push(&Record::new(delete.as_bytes())), bare.rows().len), (Ok(Pushed::Delete), 0));

    let columns = [("a", Type::Int8), ("change", Type::TEXT), ("lsn", Type::Int8)];
    let mut marked = appending(&columns, json!({ "change": "envelope.op", "lsn": "envelope.source.lsn" }));
    assert_eq!(row(&mut marked, &delete), Ok(json!([1, "d", 9])));
    let unlogged = event("d", Value::Null, Value::Null).to_string();
    let keyed =
        Record { key: Some(br#"{"schema":null,"payload":{"a":2}}"#), ..Record::new(unlogged.as_bytes()) };
    assert_eq!(row_of(&mut marked, &keyed), Ok(json!([2, "d", 9])));
    assert_eq!(marked.unknown_field_count(), 0);

    let mut keys = Decoder::for_keys(&nullable(&columns[..1]), &unwrapping(json!({}))).unwrap();
    assert_eq!(row(&mut keys, &delete), Ok(json!([1])));
    assert_eq!(row_of(&mut keys, &keyed), Ok(json!([2])));
    assert_eq!(row_of(&mut keys, &Record { value: None, ..keyed }), Ok(json!([2])));
}

#[test]
fn what_is_not_a_row_change_fails() {
    let mut decoder = appending(&[("a", Type::Int8)], json!({}));
    assert_eq!(row(&mut decoder, r#"{"a":1}"#), Err(Problem::NotEvent));
    assert_eq!(
        row(&mut decoder, event("u", json!({ "a": 1 }), Value::Null).to_string()),
        Err(Problem::NotEvent)
    );
    assert_eq!(row(&mut decoder, event("t", Value::Null, Value::Null).to_string()), Err(Problem::Operation));
    assert_eq!(row(&mut decoder, r#"{"op":"c","op":"d"}"#), Err(Problem::Repeated));
    let mapped = settings(json!({ "columns": { "a": "envelope.op" } }));
    assert!(
        Decoder::new(&nullable(&[("a", Type::TEXT)]), &mapped)
            .unwrap_err()
            .to_string()
            .contains("needs `unwrap`")
    );
}

#[test]
fn the_placeholder_is_known_in_every_type() {
    let base64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
    for (kind, value) in [
        (Type::TEXT, json!(PLACEHOLDER)),
        (Type::Text { max_chars: Some(5) }, json!(PLACEHOLDER)),
        (Type::Json, json!(PLACEHOLDER)),
        (Type::Json, json!(json!({ PLACEHOLDER: PLACEHOLDER }).to_string())),
        (Type::Bytes, json!(base64)),
        (list(Type::TEXT), json!([PLACEHOLDER])),
        (list(Type::Bytes), json!([base64])),
        (list(Type::Int32), json!(PLACEHOLDER.as_bytes())),
        (list(Type::Uuid), json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])),
        (map(Type::TEXT, Type::TEXT), json!({ PLACEHOLDER: PLACEHOLDER })),
    ] {
        let update = serde_json::to_string_pretty(&event("u", Value::Null, json!({ "a": value }))).unwrap();
        let mut upserts =
            Decoder::for_upserts(&[Column::new("a", kind.clone()).not_null()], &unwrapping(json!({})))
                .unwrap();
        assert_eq!(row(&mut upserts, &update), Ok(json!([MISSING])), "{update}");
        assert!(!upserts.rows().columns[0].changed.get(0));
        let appended = if kind == Type::TEXT { json!([PLACEHOLDER]) } else { json!([null]) };
        assert_eq!(row(&mut appending(&[("a", kind)], json!({})), &update), Ok(appended));
    }
    let mut upserts = Decoder::for_upserts(&nullable(&[("a", Type::TEXT)]), &unwrapping(json!({}))).unwrap();
    assert_eq!(row(&mut upserts, created(json!(PLACEHOLDER)).to_string()), Ok(json!([PLACEHOLDER])));
}

#[test]
fn events_in_avro_and_protobuf_are_unwrapped_too() {
    let at = json!({ "type": "long", "connect.name": "io.debezium.time.MicroTimestamp" });
    let scaled = record(
        "io.debezium.data.VariableScaleDecimal",
        &[("scale", json!("int")), ("value", json!("bytes"))],
    );
    let tags = json!({ "type": "array", "items": "string" });
    let value = record("Value", &[("at", at), ("n", scaled), ("note", json!("string")), ("tags", tags)]);
    let avro = Topic::avro(&record(
        "Envelope",
        &[("before", json!(["null", value])), ("after", json!(["null", "Value"])), ("op", json!("string"))],
    ));
    let fields = |note: &str| {
        [long(1), long(7), long(1), string([15]), string(note), long(1), string(note), long(0)].concat()
    };
    let settings = unwrapping(json!({}));
    let columns = avro.record(b"").columns(&settings).unwrap().unwrap();
    let mut decoder = Decoder::new(&columns, &settings).unwrap();
    let update = [fields("old"), fields("new"), string("u")].concat();
    assert_eq!(avro.row(&mut decoder, &update), Ok(json!([7, "1.5", "new", ["new"], "u"])));
    assert_eq!(
        avro.row(&mut decoder, &[fields("old"), long(0), string("d")].concat()),
        Ok(json!([7, "1.5", "old", ["old"], "d"]))
    );
    let json = avro.record(&update).row_json(&settings).unwrap().unwrap();
    assert_eq!(*json, *br#"{"at":"1970-01-01T00:00:00.000007","n":1.5,"note":"new","tags":["new"]}"#);
    let mut upserts = Decoder::for_upserts(&columns, &settings).unwrap();
    let partial = [long(0), fields(PLACEHOLDER), string("u")].concat();
    assert_eq!(avro.row(&mut upserts, &partial), Ok(json!([7, "1.5", MISSING, MISSING, "u"])));

    let protobuf = Topic::protobuf(
        "message Envelope { Value before = 1; Value after = 2; string op = 4; message Value { int32 a = 1; } }",
    );
    let mut decoder = appending(&[("a", Type::Date), ("__op", Type::TEXT)], json!({}));
    assert_eq!(
        protobuf.row(&mut decoder, &[sized(2, number(1, 3)), sized(4, "r")].concat()),
        Ok(json!([3, "r"]))
    );
    assert_eq!(
        protobuf.row(&mut decoder, &[sized(1, number(1, 4)), sized(4, "d")].concat()),
        Ok(json!([4, "d"]))
    );
}
