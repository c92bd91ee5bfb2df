//! Tables that others have defined: what is honoured, and what is refused.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Feed, Lake, assert_has, assert_ids, field, ids};
use crate::support::Run;

fn metadata(fields: &[Value], properties: Value) -> Value {
    json!({ "metaData": {
        "id": "7e7a8a52-3d0c-4a8e-9d55-0d5d6a7c2f11",
        "format": { "provider": "parquet", "options": {} },
        "schemaString": json!({ "type": "struct", "fields": fields }).to_string(),
        "partitionColumns": [],
        "configuration": properties,
    } })
}

fn legacy(writer: u8) -> Value {
    json!({ "protocol": { "minReaderVersion": 1, "minWriterVersion": writer } })
}

fn features(reader: &[&str], writer: &[&str]) -> Value {
    json!({ "protocol": { "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": reader, "writerFeatures": writer } })
}

fn noted(kind: &str, key: &str, value: impl Into<Value>) -> Value {
    json!({ "name": "id", "type": kind, "nullable": true, "metadata": { key: value.into() } })
}

#[test]
fn tables_of_delta_rs_are_appended_to() {
    for property in ["enableChangeDataFeed", "enableDeletionVectors", "appendOnly"] {
        let lake = Lake::local();
        lake.create(&[field("id", "long")], json!({ format!("delta.{property}"): "true" }));
        let protocol = lake.actions("protocol");
        lake.embedded("").run_with(ids(0..3)).success();
        assert_ids(&lake, 3);
        assert_eq!(lake.actions("protocol"), protocol);
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_at_the_start_by_name() {
    let invariant = noted("long", "delta.invariants", r#"{"expression":{"expression":"id > 0"}}"#);
    let nested = field("to", json!({ "type": "struct", "fields": [invariant] }));
    let (id, none) = (|| field("id", "long"), || json!({}));
    let cases = [
        (legacy(2), invariant.clone(), none(), "an invariant on column `id`"),
        (legacy(2), nested, none(), "an invariant on column `id`"),
        (
            legacy(3),
            id(),
            json!({ "delta.constraints.positive": "id > 0" }),
            "CHECK constraint positive (id > 0)",
        ),
        (
            legacy(4),
            noted("long", "delta.generationExpression", "1"),
            none(),
            "generation expression on column `id`",
        ),
        (legacy(6), noted("long", "delta.identity.start", 1), none(), "an identity on column `id`"),
        (
            features(&[], &["allowColumnDefaults"]),
            noted("long", "CURRENT_DEFAULT", "1"),
            none(),
            "a default on column",
        ),
        (legacy(2), noted("string", "__CHAR_VARCHAR_TYPE_STRING", "char(3)"), none(), "the type char(3)"),
        (features(&["variantType"], &["variantType"]), field("id", "variant"), none(), "the type variant"),
        (features(&[], &["teleportation"]), id(), none(), "teleportation"),
        (features(&["telepathy"], &["telepathy"]), id(), none(), "telepathy"),
        (legacy(2), id(), json!({ "delta.universalFormat.enabledFormats": "hudi" }), "UniForm (hudi)"),
        (legacy(8), id(), none(), "writer version 8"),
    ];
    for (protocol, column, properties, name) in cases {
        let lake = Lake::local();
        lake.commit(&[protocol, metadata(&[column], properties)]);
        assert_has(&lake.embedded("").run_with(ids(0..1)).failure(2), &[name]);
        assert_eq!(lake.log_files("").len(), 1, "{name}");
    }
}

#[test]
fn a_constraint_that_is_added_meanwhile_stops_the_next_commit() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(ids(0..2));
    let mut member = feed.load(&lake, "--commit 50ms").start();
    feed.reach(&lake, &mut member, 2);
    lake.ask(&["constrain", "small", "id < 2"]);
    feed.produce(ids(2..3));
    assert_has(&member.wait().failure(1), &["CHECK constraint small"]);
    assert_ids(&lake, 2);
}

#[test]
fn rows_are_written_again_for_a_column_that_has_changed_under_them() {
    let (lake, feed) = (Lake::local(), Feed::new());
    lake.commit(&[legacy(2), metadata(&[field("id", "string")], json!({}))]);
    let mut member = feed.load(&lake, "--commit 1h").start();
    feed.reach(&lake, &mut member, 0);
    feed.produce(r#"{"id":"long","seen":1}"#);
    testbed::wait_until("the record is in the transaction", || member.stderr().contains("value.seen"));
    lake.commit(&[metadata(&[noted("string", "__CHAR_VARCHAR_TYPE_STRING", "varchar(2)")], json!({}))]);
    assert_has(&member.end(Signal::TERM).stderr, &["columns have changed"]);

    assert_has(&feed.load(&lake, "-e").run().failure(1), &["too long"]);
    assert_eq!(lake.select("SELECT id FROM t"), "");
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let lake = Lake::local();
    assert_has(
        &lake.embedded("--partition-by day").run_with(ids(0..1)).failure(1),
        &["`day` in partition_by"],
    );
    lake.embedded("").run_with(ids(0..1)).success();
    for (words, message) in [
        ("--partition-by id", "it is partitioned by []"),
        ("--partition-by day=soon", "`soon` is not a field"),
        ("--mode upsert", "need --to postgres"),
        ("--set sink.storage.region=x", "only to a table in S3"),
        ("--set sink.add_columns=false --set sink.columns.x=key", "column `x`"),
    ] {
        assert_has(&lake.embedded(words).run_with(ids(0..1)).failure(2), &[message]);
    }
    let elsewhere = Lake { location: "gs://lake/orders".into(), ..Lake::local() };
    assert_has(&elsewhere.embedded("").run_with(ids(0..1)).failure(2), &["not at gs://"]);
}

#[test]
fn a_directory_of_other_files_is_not_made_a_table() {
    let lake = Lake::local();
    fs::create_dir(&lake.directory).and_then(|()| fs::write(lake.directory.join("thesis.txt"), "")).unwrap();
    assert_has(&lake.embedded("").run_with(ids(0..1)).failure(2), &["not a Delta table", "thesis.txt"]);
    assert_eq!(fs::read_dir(&lake.directory).unwrap().count(), 1);
}

#[test]
fn a_path_may_go_through_a_directory_that_is_missing() {
    let lake = Lake::local();
    let at = |path: &str| Lake { location: lake.location.replace("orders", path), ..Lake::local() };
    at("missing/../orders").embedded("").run_with(ids(0..1)).success();
    assert_ids(&lake, 1);
    assert_has(&at("a\nb").embedded("").run_with(ids(0..1)).failure(2), &["a control character"]);
}
