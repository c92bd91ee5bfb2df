//! Creating a table from records, and adding columns to it.

use serde_json::{Value, json};
use testbed::{brokers, read_committed, unique};

use super::{Feed, Lake, assert_has, field};
use crate::support::{Run, duly};

#[test]
fn a_missing_table_is_created_from_the_first_records() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(
        r#"{"id":1,"price":3,"note":null,"to":{"city":"Oslo"},"tags":[],"big":1}
           {"id":2,"price":4.5,"note":"b","paid":true,"tags":["x"],"big":18446744073709551615}"#,
    );
    let exit = feed.load(&lake, "-e").run();
    let schema = "id long, price double, note string, to struct<city: string>, tags array<string>, \
                  big decimal(38,0), paid boolean";
    assert_has(&exit.stderr, &["created table", schema]);
    exit.success();
    // In another order than the columns'.
    feed.produce(r#"{"note":"c","ID":3}"#);
    feed.load(&lake, "-e").run().success();

    assert_eq!(
        lake.select("SELECT * FROM t ORDER BY id"),
        "1|3.0|NULL|{'city': 'Oslo'}|[]|1|NULL\n2|4.5|b|NULL|['x']|18446744073709551615|True\n3|NULL|c|NULL|NULL|NULL|NULL"
    );
    assert_eq!(lake.actions("protocol"), [json!({ "minReaderVersion": 1, "minWriterVersion": 2 })]);
    let stats: Value = serde_json::from_str(lake.actions("add")[0]["stats"].as_str().unwrap()).unwrap();
    assert_eq!((&stats["numRecords"], &stats["nullCount"]["note"]), (&json!(2), &json!(1)));
    assert_eq!(
        (&stats["minValues"]["price"], &stats["maxValues"]["to"]),
        (&json!(3.0), &json!({ "city": "Oslo" }))
    );
}

#[test]
fn progress_is_kept_before_any_record_has_described_the_table() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce("not JSON\n{\"id\":null}");
    feed.load(&lake, "-e --on-failure skip --partition-by day=date(timestamp)").run().success();
    feed.produce(r#"{"id":1}"#);
    feed.load(&lake, "-e --partition-by day=date(timestamp)").run().success();
    assert_eq!(lake.select("SELECT id, day > '2020-01-01' FROM t"), "1|True");
    assert!(lake.actions("add")[0]["path"].as_str().unwrap().starts_with("day=20"));
}

#[test]
fn a_new_field_adds_a_column_and_a_bad_record_adds_none() {
    let (lake, feed, dead) = (Lake::local(), Feed::new(), unique("dead"));
    duly(&brokers(), &format!("produce {dead} --create")).run().success();
    feed.produce(r#"{"id":1,"to":{"city":"Oslo"},"items":[{"sku":"a"}]}"#);
    feed.load(&lake, "-e").run().success();
    // So many would take minutes if each were added before they were counted.
    let wide: Vec<_> = (0..20_000).map(|number| format!("\"user{number}\":1")).collect();
    let deep = format!(r#"{{"id":9,"a":{}1{}}}"#, r#"{"a":"#.repeat(50), "}".repeat(50));
    let bad = [
        r#"{"id":"three","unwanted":1}"#,
        r#"{"id":4,"first name":"Ada"}"#,
        r#"{"id":5,"torn":1"#,
        r#"2}"#,
        r#"{"id":1.5}"#,
        r#"{"id":6,"count":"many"}"#,
        &format!("{{\"id\":8,{}}}", wide.join(",")),
        &deep,
    ];
    feed.produce(r#"{"id":2,"later":null,"count":7,"to":{"zip":1},"items":[{"sku":"b","n":2}]}"#);
    feed.produce(bad.join("\n"));
    feed.produce(r#"{"later":"now"}"#);
    let exit = feed.load(&lake, &format!("-e --dead-letter {dead}")).run();
    assert_has(&exit.stderr, &["cannot be named \"first name\"", "more than 1000 columns", "32 levels deep"]);
    exit.success();

    assert_eq!(read_committed(&brokers(), [&dead]), [bad]);
    // The order of the new columns depends on which records arrive together.
    assert_eq!(lake.select("SELECT * FROM t WHERE id = 1").split('|').count(), 5);
    assert_eq!(
        lake.select(r#"SELECT id, "to", items, count, later FROM t ORDER BY id"#),
        "1|{'city': 'Oslo', 'zip': None}|[{'sku': 'a', 'n': None}]|NULL|NULL\n\
         2|{'city': None, 'zip': 1}|[{'sku': 'b', 'n': 2}]|7|NULL\n\
         NULL|NULL|NULL|NULL|now"
    );
}

#[test]
fn another_writers_table_gets_columns_only_when_told() {
    let lake = Lake::local();
    lake.create(&[field("id", "long")], json!({}));
    let exit = lake.embedded("").run_with(r#"{"id":1,"note":"a"}"#);
    assert_has(&exit.stderr, &["no column for `value.note`", "fields with no column dropped: 1"]);
    exit.success();
    lake.embedded("--set sink.add_columns=true").run_with(r#"{"id":2,"note":"b"}"#).success();
    assert_eq!(lake.select("SELECT * FROM t ORDER BY id"), "1|NULL\n2|b");
}

#[test]
fn mappings_give_a_new_table_names_and_types() {
    let lake = Lake::local();
    let mut load = lake.embedded("-K :");
    for mapping in ["name=value.first name", "at.epoch=ms", "who=key", "place=offset"] {
        load.arg("--set").arg(format!("sink.columns.{mapping}"));
    }
    let exit = load.run_with(r#"k:{"first name":"Ada","at":1000}"#);
    assert_has(&exit.stderr, &["at timestamp, name string, place long, who string"]);
    exit.success();
    assert_eq!(lake.select("SELECT * FROM t"), "1970-01-01 00:00:01+00:00|Ada|0|k");
}

#[test]
fn any_text_can_be_a_partition_but_the_empty_one() {
    let lake = Lake::local();
    let long = "x".repeat(300);
    let values = [json!("../a/b"), json!("50% = ?#"), json!("ü 東京"), json!(long), json!(null), json!("")];
    let lines: String =
        (0..).zip(&values).map(|(id, at)| format!("{}\n", json!({ "id": id, "at": at }))).collect();
    let error = lake.embedded("--partition-by at --dead-letter dead").run_with(lines).failure(1);
    assert_has(&error, &["partition column `at` cannot take \"\"", "1 of 6 records"]);
    let found = lake.select("SELECT at FROM t ORDER BY id");
    assert_eq!(found, format!("../a/b\n50% = ?#\nü 東京\n{long}\nNULL"));
}

#[test]
fn a_records_outputs_land_together_or_not_at_all() {
    let lake = Lake::local();
    lake.create(&[field("id", "long")], json!({}));
    let lines = "{\"id\":1};{\"id\":2}\n{\"id\":3};{\"id\":\"x\"}\n{\"id\":4};{\"id\":5,\"new\":6}";
    let mut load = lake.embedded("--dead-letter dead --set sink.add_columns=true");
    assert_has(&load.args(["--", "tr", ";", "\n"]).run_with(lines).failure(1), &["1 of 3 records"]);
    assert_eq!(lake.select("SELECT * FROM t ORDER BY id"), "1|NULL\n2|NULL\n4|NULL\n5|6");
}

#[test]
fn tombstones_are_counted_and_dropped() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let lines = "{\"key\":\"a\"}\n{\"value\":\"{\\\"id\\\":1}\"}\n{\"key\":\"b\"}";
    duly(&brokers(), &format!("produce {} --json", feed.0)).run_with(lines).success();
    let exit = feed.load(&lake, "-e").run();
    assert_has(&exit.stderr, &["tombstones dropped: 2"]);
    exit.success();
    assert_eq!(lake.select("SELECT * FROM t"), "1");
}

/// Batches are decoded in slices, on several threads, and a bad record ends its slice and the later ones.
#[test]
fn bad_records_and_new_fields_in_a_large_batch_cost_no_other_record() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let line = |id: u32| match id % 2503 {
        7 => format!("{{\"id\":{id}}}\n{{\"id\":\"bad\"}}\n"),
        2000 => format!("{{\"id\":{id},\"field{id}\":true}}\n"),
        _ => format!("{{\"id\":{id}}}\n"),
    };
    feed.produce((0..30_000).map(line).collect::<String>());
    feed.load(&lake, "-e --on-failure skip").run().success();
    super::assert_ids(&lake, 30_000);
    assert_eq!(lake.select("SELECT id FROM t WHERE field2000 OR field29533 ORDER BY id"), "2000\n29533");
}

#[test]
fn a_bad_record_among_the_first_spoils_no_type() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce("{\"id\":1,\"p\":10}\n{\"id\":2,\"first name\":\"x\"}\n{\"id\":3,\"p\":1.5}");
    feed.load(&lake, "-e --on-failure skip").run().success();
    assert_eq!(lake.select("SELECT * FROM t ORDER BY id"), "1|10.0\n3|1.5");
}

#[test]
fn partition_by_keeps_a_columns_settings_and_names_the_field_that_it_hides() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(r#"{"id":1,"ts":1767225600000,"day":"monday"}"#);
    let exit = feed.load(&lake, "-e --partition-by day=date(value.ts) --set sink.columns.day.epoch=ms").run();
    assert_has(&exit.stderr, &["no column for `value.day`"]);
    exit.success();
    assert_eq!(lake.select("SELECT id, day FROM t"), "1|2026-01-01");
}

#[test]
fn a_field_that_the_change_feed_reserves_fails_only_its_record() {
    let (lake, feed) = (Lake::local(), Feed::new());
    lake.create(&[field("id", "long")], json!({ "delta.enableChangeDataFeed": "true" }));
    feed.produce("{\"id\":1,\"_change_type\":\"x\"}\n{\"id\":2}");
    feed.load(&lake, "-e --on-failure skip --set sink.add_columns=true").run().success();
    assert_eq!(lake.select("SELECT id FROM t"), "2");
}
