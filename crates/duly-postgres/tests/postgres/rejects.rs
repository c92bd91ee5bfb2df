//! Rows that the server turns down.

use duly::{Outbox, Record};
use duly_postgres::Mode;

use crate::support::{Case, run};

#[test]
fn each_rejected_row_is_dead_lettered_alone() {
    for mode in [Mode::Insert, Mode::Upsert] {
        let case = Case::new(
            "CREATE TABLE p (id int PRIMARY KEY);
             CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 0), u int UNIQUE, note text, j jsonb,
                 p int REFERENCES p DEFERRABLE INITIALLY DEFERRED);
             CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE E'not\\nthis'; END $$;
             CREATE TRIGGER no BEFORE INSERT ON t FOR EACH ROW WHEN (new.id = 999) EXECUTE FUNCTION no()",
        );
        let extra = |id| match id {
            100 | 300 => r#","u":1"#,
            301 => r#","u":"one""#,
            302 => r#","note":"\u0000""#,
            600 => r#","j":"\u0000""#,
            800 => r#","p":1"#,
            _ => "",
        };
        case.produce((0..1000).map(|id| format!(r#"{{"id":{id}{}}}"#, extra(id))));
        case.load(case.table().mode(mode)).unwrap();
        case.assert_letters(&[
            (0, "23514"),
            (300, "Key (u)=(1) already exists"),
            (301, "column `u`"),
            (302, "22021"),
            (600, "22P05"),
            (800, "23503"),
            (999, r"not\nthis"),
        ]);
        assert_eq!(case.sql("SELECT count(*), sum(id) FROM t"), "993|496198");
    }
}

#[test]
fn many_rejected_rows_cost_work_in_proportion() {
    // A sequence is not rolled back, and the foreign key is checked after all of a statement's rows.
    let case = Case::new(
        "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p SELECT n FROM generate_series(0, 5000) n WHERE n % 100 <> 99;
         CREATE TABLE t (id int REFERENCES p, tries serial)",
    );
    case.produce_ids(0..5000);
    assert_eq!(case.load(case.table()).unwrap().dead_letters, 50);
    assert_eq!(case.sql("SELECT count(*), count(DISTINCT id) FROM t"), "4950|4950");
    let tries: u32 = case.sql("SELECT last_value FROM t_tries_seq").parse().unwrap();
    assert!(tries < 8 * 5000, "{tries} rows were sent");
}

#[test]
fn a_records_outputs_land_all_or_none() {
    let case = Case::new("CREATE TABLE t (id int CHECK (id <> 0))");
    case.produce(["1 2", "3 x 4", "5", "6 7 0", "8 9"]);
    let split = |record: Record<String>, out: Outbox| async move {
        record.value().split(' ').try_for_each(|id| out.send((), format!(r#"{{"id":"{id}"}}"#)))
    };
    run(case.consumer().stop_at_end().sink(case.table()).run(split)).unwrap();
    assert_eq!(case.sql("TABLE t"), "1\n2\n5\n8\n9");
    case.assert_letters(&[(1, "\"x\""), (3, "23514")]);
}

#[test]
fn a_deadlock_is_retried_and_blames_no_record() {
    let case =
        Case::new("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)");
    // The sink takes row 1 and waits for row 2 until the rival waits for row 1. So it closes the cycle, at row 3.
    let gate = case.session("BEGIN; UPDATE t SET v = 9 WHERE id = 2");
    let mut rival = case.session("BEGIN; SET deadlock_timeout = '5min'; UPDATE t SET v = 9 WHERE id = 3");
    case.produce((1..=3).map(|id| format!(r#"{{"id":{id},"v":1}}"#)));
    let running = case.start(case.table().mode(Mode::Upsert));
    case.wait_until_blocked();
    rival.send("UPDATE t SET v = 9 WHERE id = 1; COMMIT;");
    case.wait_for("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", "2");
    drop(gate);
    case.wait_for("TABLE t ORDER BY id", "1|1\n2|1\n3|1");
    assert_eq!(running.stop().dead_letters, 0);
    // There is a second one if the sink's retry is quicker than the rival.
    case.wait_for("SELECT deadlocks > 0 FROM pg_stat_database WHERE datname = current_database()", "t");
}
