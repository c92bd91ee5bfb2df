//! Kinds of tables and columns, and what is checked at the start.

use duly_postgres::{Mode, Postgres, Settings};
use testbed::unique;

use crate::support::{Case, assert_has};

#[test]
fn the_server_fills_what_records_leave_out_in_their_order() {
    let case = Case::new(
        "CREATE DOMAIN coin AS text DEFAULT 'EUR';
         CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, gone int, id int, state text DEFAULT 'new', c coin,
             twice int GENERATED ALWAYS AS (id * 2) STORED);
         ALTER TABLE t DROP gone",
    );
    let state = |id| match id {
        100 | 102 => r#","state":null"#,
        103..300 => r#","state":"paid","twice":0"#,
        _ => "",
    };
    case.produce((1..=400).map(|id| format!(r#"{{"id":{id}{}}}"#, state(id))));
    case.load(case.table()).unwrap();
    let sound =
        "SELECT state, count(*) FROM t WHERE n = id AND twice = 2 * id AND c = 'EUR' GROUP BY 1 ORDER BY 1";
    assert_eq!(case.sql(sound), "new|201\npaid|197\nNULL|2");
}

#[test]
fn names_stay_names_in_a_partitioned_table() {
    let table = r#""Sa'les\"."Or""ders; --""#;
    let case = Case::new(&format!(
        r#"CREATE SCHEMA "Sa'les\"; CREATE TABLE {table} ("select" int PRIMARY KEY, "a ""b" text) PARTITION BY RANGE ("select");
           CREATE TABLE low PARTITION OF {table} FOR VALUES FROM (0) TO (90);
           CREATE TABLE high PARTITION OF {table} FOR VALUES FROM (90) TO (200)"#
    ));
    for (mode, text) in [(Mode::Insert, "x"), (Mode::Upsert, "y")] {
        case.produce((0..=200).map(|id| format!(r#"{{"select":{id},"a \"b":"{text}"}}"#)));
        case.load(case.postgres().table(table).mode(mode)).unwrap();
        let counts =
            format!(r#"SELECT count(*), (SELECT count(*) FROM low) FROM {table} WHERE "a ""b" = '{text}'"#);
        assert_eq!(case.sql(&counts), "200|90");
    }
    case.assert_letters(&[(200, "no partition"), (401, "no partition")]);
    assert_eq!(case.sql(r#"SELECT next_offset FROM "Sa'les\".duly_progress"#), "402");
}

#[test]
fn columns_may_change_under_a_running_sink() {
    let case = Case::new("CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t (id int8, m mood)");
    let running = case.start(case.table());
    case.produce([r#"{"id":5}"#; 100]);
    case.wait_for("SELECT count(*) FROM t", "100");
    case.sql("ALTER TABLE t ALTER id TYPE float8, ADD note text; ALTER TYPE mood ADD VALUE 'glad'");
    case.produce([r#"{"id":5,"note":"n","m":"glad"}"#; 100]);
    case.wait_for("SELECT count(*) FROM t", "200");
    running.stop();
    assert_eq!(
        case.sql("SELECT *, count(*) FROM t GROUP BY 1, 2, 3 ORDER BY 2"),
        "5|glad|n|100\n5|NULL|NULL|100"
    );
}

#[test]
fn a_role_needs_only_the_documented_privileges_and_obeys_row_security() {
    let role = unique("loader").replace('-', "_");
    let case = Case::new(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'p'; REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE TABLE t (id int);
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t WITH CHECK (id <> 50)"
    ));
    let sink = || Postgres::new(case.database.url_as(&role, "p"));
    assert_has(case.load(sink().table("t")).unwrap_err(), "cannot write to public.t: permission denied");
    case.sql(&format!("GRANT INSERT ON t TO {role}"));
    assert_has(case.load(sink().table("t")).unwrap_err(), "grant CREATE on its schema");
    case.sql(&format!("CREATE SCHEMA own AUTHORIZATION {role}"));
    case.produce_ids(0..100);
    case.load(sink().progress_table("own.Progress").table("t")).unwrap();
    assert_eq!(case.sql("SELECT count(*), (SELECT next_offset FROM own.progress) FROM t"), "99|100");
    case.assert_letters(&[(50, "row-level security")]);
}

#[test]
fn a_wrong_set_up_is_found_before_any_record() {
    let case = Case::new(
        "CREATE TABLE t (id int, v int); CREATE UNIQUE INDEX ON t (v) WHERE v > 0; CREATE TABLE bare (id int);
         CREATE TABLE late (id int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE quick (id int); CREATE VIEW seen AS TABLE t",
    );
    let named = |name: &str| case.postgres().table(name);
    let columns =
        Settings { columns: [("day".into(), "timestamp".parse().unwrap())].into(), ..Settings::default() };
    for (table, reason) in [
        (named("missing"), "table missing does not exist"),
        (named("t; DROP TABLE t"), "does not exist"),
        (named("quick"), "unlogged"),
        (named("seen"), "view"),
        (named("t").settings(columns), "column `day`"),
        (named("t").mode(Mode::Upsert), "no primary key"),
        (named("late").mode(Mode::Upsert), "deferrable"),
        (named("bare").mode(Mode::Ignore), "no unique index"),
        (named("t").mode(Mode::Upsert).key(["v"]), "no unique index on exactly (v)"),
        (named("t").mode(Mode::Upsert).key(["w"]), "no column `w`"),
        (named("t").mode(Mode::Upsert).version("w"), "no column `w`"),
        (named("t").version("v"), "needs the mode upsert"),
        (named("t").key(["v"]), "need the mode upsert or ignore"),
        (case.postgres().progress_table("bare").table("t"), "cannot keep progress in"),
        (case.postgres().progress_table("a b").table("t"), "is not a table's name"),
    ] {
        let error = case.load(table).unwrap_err();
        assert_has(&error, reason);
        assert!(error.is_config(), "{error}");
    }
    assert_eq!(case.sql("SELECT to_regclass('duly_progress')"), "NULL");
}
