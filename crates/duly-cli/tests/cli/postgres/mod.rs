//! The PostgreSQL table sink, from the command line.
#![cfg(feature = "postgres")]

use std::process::Command;

use testbed::{Database, brokers, unique};

use crate::support::{Run, duly};

/// `duly run` into the table `t`.
fn load(database: &Database, words: &str) -> Command {
    duly(&brokers(), &format!("run --to {} --table t {words}", database.url()))
}

fn produce(topic: &str, lines: &str) {
    duly(&brokers(), &format!("produce {topic} --create")).run_with(lines).success();
}

#[test]
fn a_second_run_adds_only_what_is_new() {
    let (database, topic) = (Database::create(), unique("orders"));
    database.sql("CREATE TABLE t (id int, note text)");
    for lines in ["{\"id\":1,\"note\":\"a\"}\n{\"id\":2}\n", "{\"id\":3}\n"] {
        produce(&topic, lines);
        load(&database, &format!("-t {topic} -g {topic} -e")).run().success();
    }
    assert_eq!(database.sql("TABLE t"), "1|a\n2|NULL\n3|NULL");
    assert_eq!(database.sql("SELECT target, next_offset FROM duly_progress"), "t|3");
}

#[test]
fn embedded_runs_share_no_progress() {
    let database = Database::create();
    database.sql("CREATE TABLE t (id int)");
    for _ in 0..2 {
        load(&database, "--embedded - -g same").run_with("{\"id\":1}\n{\"id\":2}\n").success();
    }
    assert_eq!(database.sql("TABLE t"), "1\n2\n1\n2");
}
