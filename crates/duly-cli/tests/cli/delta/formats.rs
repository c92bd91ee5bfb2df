//! Avro, Protobuf and Debezium's events. Their decoding is tested elsewhere, and here the tables they make.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::brokers;

use super::{Feed, Lake, assert_has};
use crate::support::{Run, duly};

/// Loads one value that a schema file describes, and gives the log.
fn load(lake: &Lake, feed: &Feed, (name, schema): (&str, &str), value: &[u8]) -> String {
    let envelope = json!({ "value": { "base64": BASE64_STANDARD.encode(value) } });
    duly(&brokers(), &format!("produce {} --json", feed.0)).run_with(envelope.to_string()).success();
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join(name), schema).unwrap();
    let exit = feed.load(lake, "-e").arg("--schema").arg(directory.path().join(name)).run();
    assert_eq!(exit.code, Some(0), "{}", exit.stderr);
    exit.stderr
}

#[test]
fn an_avro_schema_gives_a_table_its_types_and_a_later_one_adds_to_them() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let field = |name: &str, kind: Value| json!({ "name": name, "type": kind });
    let mut fields = vec![
        field("id", json!("int")),
        field("note", json!(["null", "string"])),
        field("price", json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 })),
        field("clock", json!({ "type": "long", "logicalType": "local-timestamp-millis" })),
        field("counts", json!({ "type": "map", "values": "long" })),
    ];
    let schema =
        |fields: &[Value]| json!({ "type": "record", "name": "Order", "fields": fields }).to_string();
    let log = load(&lake, &feed, ("a.avsc", &schema(&fields)), b"\x02\x00\x02\x7b\xd0\x0f\x02\x02a\x0e\x00");
    assert_has(
        &log,
        &["id integer, note string, price decimal(9,2), clock timestamp_ntz, counts map<string, long>"],
    );

    fields.push(field("day", json!({ "type": "int", "logicalType": "date" })));
    let log = load(&lake, &feed, ("a.avsc", &schema(&fields)), b"\x04\x02\x02x\x02\x01\x00\x00\x02");
    assert_has(&log, &["new columns: day date"]);
    assert_eq!(
        lake.select("SELECT id, note, price, clock, counts['a'], day FROM t ORDER BY id"),
        "1|NULL|1.23|1970-01-01 00:00:01|7|NULL\n2|x|0.01|1970-01-01 00:00:00|NULL|1970-01-02"
    );
}

#[test]
fn a_protobuf_schema_gives_a_table_its_types() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let schema =
        "syntax = 'proto3'; message Order { uint64 order_id = 1; repeated string tags = 2; To to = 3; }
                  message To { string city = 1; }";
    let log = load(&lake, &feed, ("a.proto", schema), b"\x08\x07\x12\x01a\x1a\x06\x0a\x04Oslo");
    assert_has(&log, &["order_id decimal(20,0), tags array<string>, to struct<city: string>"]);
    assert_eq!(lake.select("SELECT * FROM t"), "7|['a']|{'city': 'Oslo'}");
}

#[test]
fn debezium_events_are_rows_with_their_operation() {
    let lake = Lake::local();
    let events = [
        json!({ "op": "c", "before": null, "after": { "id": 1, "name": "a" }, "ts_ms": 1000 }),
        json!({ "op": "u", "before": null, "after": { "id": 1, "name": "b", "age": 3 }, "ts_ms": 2000 }),
        json!({ "op": "d", "before": { "id": 1 }, "after": null, "ts_ms": 3000 }),
    ];
    for event in events {
        let words =
            "--unwrap debezium --set sink.columns.at.from=envelope.ts_ms --set sink.columns.at.epoch=ms";
        lake.embedded(words).run_with(event.to_string()).success();
    }
    let rows = lake.select("SELECT __op, id, name, age, date_part('second', at)::int FROM t ORDER BY at");
    assert_eq!(rows, "c|1|a|NULL|1\nu|1|b|3|2\nd|1|NULL|NULL|3");
}

#[test]
fn a_debezium_event_that_brings_its_schema_gives_a_table_its_types() {
    let lake = Lake::local();
    let row = |name: &str| {
        json!({ "field": name, "type": "struct", "optional": true, "fields": [
            { "field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
              "parameters": { "scale": "2", "connect.decimal.precision": "5" } },
            { "field": "born", "type": "int32", "name": "io.debezium.time.Date" },
        ] })
    };
    let schema = json!({ "type": "struct", "fields": [row("before"), row("after"), { "field": "op", "type": "string" }] });
    let event =
        json!({ "schema": schema, "payload": { "op": "r", "after": { "price": "ew==", "born": 1 } } });
    lake.embedded("--unwrap debezium").run_with(event.to_string()).success();
    assert_eq!(lake.select("SELECT * FROM t"), "1.23|1970-01-02|r");
}
