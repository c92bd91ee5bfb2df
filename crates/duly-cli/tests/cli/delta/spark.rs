//! Tables that Spark creates, changes and reads. These tests share one JVM, and make few tables since each
//! statement takes it a second or more.

use rustix::process::Signal;
use testbed::spark;

use super::{Feed, Lake, assert_has, ids};
use crate::support::Run;

const COLUMNS: &str = "id bigint NOT NULL, tiny tinyint, small smallint, medium int, real float, wide double, \
    price decimal(9,2), huge decimal(38,10), code varchar(3), bytes binary, paid boolean, at timestamp, \
    clock timestamp_ntz, `ship to` struct<city: string NOT NULL, spots: array<struct<x: int>>>, \
    counts map<string, array<bigint>>, day date, region string";

/// What Spark's `to_json` makes of a full row, which is also a record that fills one.
const FULL: &str = r#"{"id":1,"tiny":-8,"small":300,"medium":70000,"real":0.5,"wide":1.25,"price":12.30,"huge":1234567890123456789012345678.0123456789,"code":"añb","bytes":"AAH/","paid":false,"at":"2026-01-31T09:00:00.123Z","clock":"1999-12-31T23:59:59.000","ship to":{"city":"Oslo","spots":[{"x":1},null,{}]},"counts":{"a":[1,null],"b":null},"day":"2026-01-31","region":"a/b c"}"#;

#[test]
fn every_type_reads_back_from_a_partitioned_table_with_mapped_columns() {
    let lake = Lake::local();
    let table = format!("delta.`{}`", lake.location);
    spark(&format!(
        "CREATE TABLE {table} ({COLUMNS}) USING delta PARTITIONED BY (day, region)
         TBLPROPERTIES ('delta.columnMapping.mode' = 'id', 'delta.enableChangeDataFeed' = 'true')"
    ));
    let new = r#"{"id":3,"ship to":{"city":"Rome","zip code":7},"new field":[true]}"#;
    let bad = [r#"{"id":null}"#, r#"{"id":4,"code":"four"}"#, r#"{"id":5,"ship to":{}}"#];
    let lines = format!("{FULL}\n{{\"id\":2,\"wide\":\"NaN\"}}\n{}\n{new}", bad.join("\n"));
    let error = lake.embedded("--dead-letter dead --set sink.add_columns=true").run_with(lines).failure(1);
    assert_has(&error, &["3 of 6 records"]);

    let rows = spark(&format!("SELECT to_json(struct(*)) FROM {table} ORDER BY id"));
    assert_eq!(rows, format!("{FULL}\n{{\"id\":2,\"wide\":\"NaN\"}}\n{new}"));
    // Wrong statistics would have it skip the files.
    let bounds =
        "(at > '2026-01-31 09:00:00.1229' AND price = 12.3 AND code = 'añb' AND `ship to`.city = 'Oslo')";
    assert_eq!(spark(&format!("SELECT id FROM {table} WHERE {bounds} OR wide > 2 ORDER BY id")), "1\n2");
}

#[test]
fn a_modern_table_is_loaded_beside_sparks_own_work() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let table = format!("delta.`{}`", lake.location);
    spark(&format!(
        "CREATE TABLE {table} (id bigint) USING delta CLUSTER BY (id) TBLPROPERTIES (
            'delta.enableDeletionVectors' = 'true', 'delta.enableRowTracking' = 'true',
            'delta.enableInCommitTimestamps' = 'true', 'delta.checkpointPolicy' = 'v2',
            'delta.checkpointInterval' = '3', 'delta.setTransactionRetentionDuration' = 'interval 1 second')"
    ));
    let mut member = feed.load(&lake, "--commit 50ms").start();
    let others = [
        format!("INSERT INTO {table} VALUES (100)"),
        format!("DELETE FROM {table} WHERE id = 1"),
        format!("OPTIMIZE {table}"),
        format!("VACUUM {table} RETAIN 0 HOURS"),
        format!("ALTER TABLE {table} ADD COLUMN note string"),
    ];
    for (statement, first) in others.iter().zip((0..).step_by(2)) {
        feed.produce(ids(first..first + 2));
        feed.reach(&lake, &mut member, i64::from(first) + 2);
        spark(statement);
    }
    feed.produce(r#"{"id":10,"note":"seen"}"#);
    feed.reach(&lake, &mut member, 11);
    let exit = member.end(Signal::TERM);
    assert!(!exit.stderr.contains("warning"), "{}", exit.stderr);
    exit.success();

    // Spark's checkpoint leaves out the `txn` actions that it takes for expired.
    spark(&format!("ALTER TABLE {table} SET TBLPROPERTIES ('delta.checkpointInterval' = '1')"));
    feed.produce(ids(11..12));
    feed.load(&lake, "-e").run().success();
    let summary = "sort_array(collect_list(id)), count(DISTINCT _metadata.row_id), max(note)";
    assert_eq!(
        spark(&format!("SELECT {summary} FROM {table}")),
        "ArraySeq(0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 100)|12|seen"
    );

    // The rows go, and the `txn` actions stay.
    spark(&format!("RESTORE {table} TO VERSION AS OF 0"));
    assert_has(&feed.load(&lake, "-e").run().failure(1), &["RESTORE", "duly seek"]);
}
