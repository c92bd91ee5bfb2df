//! Redrive and replay into a table.
#![cfg(feature = "postgres")]

use rustix::process::Signal;
use testbed::{Database, unique, wait_until};

use super::{Pipeline, topic};
use crate::support::Run;

#[test]
fn a_killed_redrive_goes_on_from_its_own_progress_in_the_table() {
    let lines: String = (0..60).map(|id| format!("k:{{\"id\":{id}}}\n")).collect();
    let (orders, dlq, group) = (topic("orders", 1, &lines), topic("dlq", 1, ""), unique("load"));
    let database = Database::create();
    database.sql("CREATE TABLE t (id int CONSTRAINT odd CHECK (id % 2 = 1), at bigint)");
    let pipeline = Pipeline::new(&format!(
        "topics = '{orders}'\ngroup = '{group}'\ndead_letter.topic = '{dlq}'\n\
         sink = {{ to = '{}', table = 't', columns.at = 'offset' }}",
        database.url()
    ));
    pipeline.duly("run p.toml -e").run().success();
    database.sql("ALTER TABLE t DROP CONSTRAINT odd");

    let redrive = |flags| pipeline.duly(&format!("dlq redrive {dlq} --pipeline p.toml --execute {flags}"));
    let slow = redrive("--rate 2").start();
    wait_until("some are loaded", || database.sql("SELECT count(*) > 30 FROM t") == "t");
    slow.end(Signal::KILL);
    redrive("").run().success();
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT id) FROM t WHERE id = at"), "60|60");
    assert_eq!(database.sql("SELECT next_offset FROM duly_progress ORDER BY 1"), "30\n60");
    assert!(redrive("").run().failure(0).contains("nothing to send"));

    pipeline.duly("replay p.toml --from 10 --until 20 --execute").run().success();
    pipeline.duly("run p.toml -e").run().success();
    assert_eq!(database.sql("SELECT count(*) FROM t"), "70");
}

#[test]
fn the_preview_warns_of_an_upsert_with_no_version() {
    let (orders, dlq) = (topic("orders", 1, ""), topic("dlq", 1, ""));
    super::produce(&dlq, [super::letter(&orders, 0, "down")]);
    let database = Database::create();
    let url = database.url();
    let pipeline = Pipeline::new(&format!(
        "topics = '{orders}'\ngroup = 'billing'\nsink = {{ to = '{url}', table = 't' }}"
    ));
    let warns = |sets| {
        let preview = pipeline.duly(&format!("dlq redrive {dlq} --pipeline p.toml {sets}")).run().failure(0);
        preview.contains("could overwrite a newer row")
    };
    let sets = ["", "--set sink.mode=upsert", "--set sink.mode=upsert --set sink.version=v"];
    assert_eq!(sets.map(warns), [false, true, false]);
}
