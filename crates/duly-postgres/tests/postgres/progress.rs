//! Fencing, outages, and what ties progress to its table.

use std::time::Duration;

use duly::sink::{ProgressStore, Stored};
use duly::{AtMostOnce, Commit, Consumer};
use testbed::{Database, Postgres, brokers};

use crate::support::{Case, Running, assert_has, run};

const PLAIN: &str = "CREATE TABLE t (id int)";
const COUNTS: &str = "SELECT count(*), count(DISTINCT id) FROM t";

fn loaded(schema: &str) -> Case {
    let case = Case::new(schema);
    case.produce_ids(0..3);
    case.load(case.table()).unwrap();
    case.produce_ids(3..5);
    case
}

fn restore(case: &mut Case, dump_flags: &[&str]) {
    let dump = testbed::setup::output(case.database.program("pg_dump").args(dump_flags)).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dump).unwrap();
    case.database = Database::create();
    testbed::setup::output(case.database.psql().arg("-f").arg(file.path())).unwrap();
}

#[test]
fn progress_follows_a_restore_of_both_and_a_rename() {
    let mut case = loaded(PLAIN);
    restore(&mut case, &[]);
    case.sql("ALTER TABLE t RENAME TO u");
    case.load(case.postgres().table("u")).unwrap();
    assert_eq!(case.sql("TABLE u"), "0\n1\n2\n3\n4");
}

#[test]
fn a_table_restored_alone_has_no_progress() {
    let mut case = loaded(PLAIN);
    restore(&mut case, &["--table", "t"]);
    assert_has(case.load(case.table()).unwrap_err(), "duly seek");
    assert_eq!(case.sql(COUNTS), "3|3");
}

#[test]
fn a_table_replaced_under_a_running_sink_stops_it() {
    let case = loaded(PLAIN);
    let running = case.start(case.table());
    case.wait_for(COUNTS, "5|5");
    case.sql(&format!("DROP TABLE t; {PLAIN}"));
    case.produce_ids([5]);
    assert_has(running.error(), "replaced or restored without its progress");
    assert_eq!(case.sql(COUNTS), "0|0");
}

#[test]
fn progress_of_a_later_format_is_refused() {
    let case = loaded(PLAIN);
    case.sql("UPDATE duly_progress SET version = 2");
    assert_has(case.load(case.table()).unwrap_err(), "format 2");
}

#[test]
fn a_negative_offset_is_refused_and_skips_nothing() {
    let case = loaded(PLAIN);
    case.sql("UPDATE duly_progress SET next_offset = -1");
    assert_has(case.load(case.table()).unwrap_err(), "next_offset -1 for partition 0");
    case.sql("UPDATE duly_progress SET next_offset = 3, detail = 'damaged'");
    case.load(case.table()).unwrap();
    assert_eq!(case.sql(COUNTS), "5|5");
}

#[test]
fn progress_is_in_the_table_under_every_guarantee() {
    let case = loaded(PLAIN);
    let consumer = Consumer::new(brokers(), &case.topic).topic(&case.topic).stop_at_end();
    run(consumer.sink(case.table()).guarantee(AtMostOnce).forward()).unwrap();
    assert_eq!(case.sql(&format!("{COUNTS} UNION ALL SELECT next_offset, 0 FROM duly_progress")), "5|5\n5|0");
}

#[test]
fn overwriting_progress_fences_the_owner_and_its_open_rows() {
    let case = Case::new(PLAIN);
    let progress = run(case.table().progress(&case.topic)).unwrap();
    assert_eq!(run(progress.read()).unwrap(), []);
    case.produce_ids(0..3);
    let running = case.start(case.table());
    case.wait_for(COUNTS, "3|3");
    let (claim, stored) = run(progress.read()).unwrap().remove(0);
    assert_eq!((&claim.topic, claim.partition, stored.next), (&case.topic, 0, 3));
    assert_ne!(stored.topic_id, 0);

    let moved = [(claim, Stored { next: 1, text: String::new(), ..stored })];
    run(progress.overwrite(&moved)).unwrap();
    assert_eq!(run(progress.read()).unwrap(), moved);
    case.produce_ids([3]);
    case.wait_for("SELECT next_offset FROM duly_progress", "4");
    running.stop();
    assert_eq!(case.sql("TABLE t ORDER BY id"), "0\n1\n1\n2\n2\n3");
    assert_eq!(run(run(case.table().progress("it's \\ another")).unwrap().read()).unwrap(), []);
}

#[test]
fn a_commit_that_a_failover_lost_is_written_again() {
    let case = Case::new(PLAIN);
    let running = case.start(case.table());
    case.produce_ids([0]);
    case.wait_for(COUNTS, "1|1");
    case.sql("CREATE TABLE standby AS TABLE duly_progress");
    case.produce_ids([1]);
    case.wait_for(COUNTS, "2|2");
    // As behind a pooler, the sink's connection notices nothing.
    case.sql(
        "DELETE FROM t WHERE id = 1; DELETE FROM duly_progress; INSERT INTO duly_progress TABLE standby",
    );
    case.produce_ids([2]);
    case.wait_for("TABLE t ORDER BY id", "0\n1\n2");
    running.stop();
}

#[test]
fn a_crash_of_the_server_is_an_outage() {
    let mut server = Postgres::start();
    let case = Case::on(server.database(), 2, PLAIN);
    let running = case.start(case.table());
    case.produce_ids(0..100);
    case.wait_for(COUNTS, "100|100");
    let _lock = case.session("BEGIN; SELECT FROM duly_progress FOR UPDATE");
    case.produce_ids(100..200);
    case.wait_until_blocked();
    server.kill();
    case.produce_ids(200..300);
    server.restart();
    case.wait_for("SELECT sum(next_offset) FROM duly_progress", "300");
    assert_eq!(running.stop().dead_letters, 0);
    assert_eq!(case.sql(COUNTS), "300|300");
}

#[test]
fn a_claim_that_waits_silences_no_other_partition() {
    let case = Case::new(PLAIN);
    // A second topic joins the subscription once it exists.
    let later = format!("{}-later", case.topic);
    let consumer =
        case.consumer().topic(format!("^{later}$")).property("topic.metadata.refresh.interval.ms", "200");
    let table = case.table();
    let running = Running::start(consumer, |consumer| consumer.sink(table).forward());
    case.produce_ids([0]);
    case.wait_for(COUNTS, "1|1");
    let lock = case.session(&format!(
        "BEGIN; INSERT INTO duly_progress (group_id, target, topic, partition, version, fence) VALUES ('{}', 't', '{later}', 0, 1, 0)",
        case.topic
    ));
    Case::named(later, case.database.clone(), 1).produce_ids([2]);
    case.wait_until_blocked();
    case.produce_ids([1]);
    case.wait_for("TABLE t", "0\n1");
    drop(lock);
    case.wait_for("TABLE t", "0\n1\n2");
    running.stop();
}

#[test]
fn a_member_that_froze_inside_a_copy_is_ended() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY)");
    let stall = |id: u32, label: &str| {
        let mut session = case.session(&format!("BEGIN; INSERT INTO t VALUES ({id})"));
        session.send(&format!("SET application_name = '{label}';\nCOPY t FROM STDIN;"));
        session
    };
    let copying = "SELECT application_name FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%'";
    let _stranger = stall(9, "duly another 00000000");
    case.wait_for(copying, "duly another 00000000");
    let _frozen = stall(1, &format!("duly {} 00000000", case.topic));
    case.produce_ids([1]);
    let counts = case.load(case.postgres().idle_timeout(Duration::from_secs(2)).table("t")).unwrap();
    assert_eq!((counts.dead_letters, case.sql("TABLE t")), (0, "1".into()));
    assert_eq!(case.sql(copying), "duly another 00000000");
}

#[test]
fn a_live_owner_may_stay_open_past_the_idle_timeout() {
    let case = Case::new("CREATE TABLE t (id int, tries serial)");
    let table = case.postgres().idle_timeout(Duration::from_secs(8)).table("t");
    let consumer = case.consumer().commit(Commit::Every(Duration::from_secs(600)));
    let running = Running::start(consumer, |consumer| consumer.sink(table).forward());
    case.produce_ids([0]);
    case.wait_for("SELECT is_called FROM t_tries_seq", "t");
    case.produce_ids([1]);
    let old = "datname = current_database() AND xact_start < now() - interval '10s'";
    case.wait_for(&format!("SELECT count(*) FROM pg_stat_activity WHERE {old}"), "1");
    running.stop();
    assert_eq!(case.sql("TABLE t"), "0|1\n1|2");
}
