use std::collections::BTreeMap;

use duly::Order;
use duly_postgres::Mode;
use testbed::Database;

use crate::support::{Case, assert_has, run};

const KEYED: &str = "CREATE TABLE t (id int PRIMARY KEY, v int)";

#[test]
fn ignore_keeps_the_first_and_counts_tombstones() {
    let case = Case::new(&format!("{KEYED}; INSERT INTO t VALUES (1, 0)"));
    case.produce([r#"{"id":1,"v":1}"#, r#"{"id":2,"v":2,"x":0}"#, "2=>", r#"{"id":2,"v":3}"#, "1=>"]);
    let table = case.table().mode(Mode::Ignore);
    let dropped = table.dropped();
    assert_eq!(case.load(table).unwrap().finished, 5);
    assert_eq!(case.sql("TABLE t ORDER BY id"), "1|0\n2|2");
    assert_eq!((dropped.tombstones(), dropped.fields()), (2, 1));
    case.assert_letters(&[]);
}

#[test]
fn upserts_and_deletes_end_as_if_applied_one_by_one() {
    let case =
        Case::on(Database::create(), 3, "CREATE TABLE t (id int PRIMARY KEY, v int, d int DEFAULT -1)");
    let (mut random, mut model) = (fastrand::Rng::with_seed(2), BTreeMap::new());
    case.produce((0..3000).map(|n| match (random.u32(..200), random.u8(..20)) {
        (id, 0) => {
            model.remove(&id);
            format!("{id}=>")
        }
        (id, 1) => {
            model.insert(id, ("NULL".into(), n));
            format!(r#"{id}=>{{"id":{id},"d":{n}}}"#)
        }
        (id, _) => {
            model.entry(id).or_insert((String::new(), -1)).0 = n.to_string();
            format!(r#"{id}=>{{"id":{id},"v":{n}}}"#)
        }
    }));
    run(case.consumer().order(Order::Key).stop_at_end().sink(case.table().mode(Mode::Upsert)).forward())
        .unwrap();
    let rows: Vec<_> = model.iter().map(|(id, (v, d))| format!("{id}|{v}|{d}")).collect();
    assert_eq!(case.sql("TABLE t ORDER BY id"), rows.join("\n"));
}

#[test]
fn the_highest_version_wins_and_then_the_last() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, v int, n int); INSERT INTO t VALUES (1, 5, 0), (2, NULL, 0), (4, 1, 0)",
    );
    let rows = [(1, 4), (2, 1), (3, 9), (3, 10), (3, 10), (3, 2), (4, 1)].into_iter().zip(1..);
    case.produce(
        rows.map(|((id, v), n)| format!(r#"{{"id":{id},"v":{v},"n":{n}}}"#)).chain([r#"{"id":1}"#.into()]),
    );
    case.load(case.table().mode(Mode::Upsert).version("V")).unwrap();
    assert_eq!(case.sql("TABLE t ORDER BY id"), "1|5|0\n2|1|2\n3|10|5\n4|1|7");
    case.assert_letters(&[(7, "missing")]);
}

#[test]
fn upsert_on_another_unique_index_keeps_the_identity() {
    let case = Case::new(
        "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, a char(3), b uuid, v int, UNIQUE (b, a))",
    );
    let b = r#""b":"00000000000000000000000000000001""#;
    let load = |lines: &[String]| {
        case.produce(lines);
        case.load(case.table().mode(Mode::Upsert).key(["a", "b"])).unwrap();
    };
    load(&[format!(r#"{{"a":"x",{b},"v":1}}"#), format!(r#"{{"a":"y",{b},"v":1}}"#)]);
    // Only the server knows that these two keys are one.
    let again = [format!(r#"{{"a":"x",{b},"v":2}}"#), format!(r#"{{"a":"x ",{b},"v":3}}"#)];
    load(&[&again[..], &[format!(r#"{{"a":"y",{b}}}=>"#), r#"{"a":"x"}=>"#.into()]].concat());
    assert_eq!(case.sql("SELECT id, a, v FROM t"), "1|x  |3");
    case.assert_letters(&[(5, "`b`")]);
}

#[test]
fn upsert_works_when_every_column_is_in_the_key() {
    let case = Case::new("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    case.produce_ids([1, 2, 2]);
    case.load(case.table().mode(Mode::Upsert)).unwrap();
    assert_eq!(case.sql("TABLE t ORDER BY id"), "1\n2");
}

#[test]
fn upsert_needs_an_order() {
    let case = Case::new(KEYED);
    let error =
        run(case.consumer().order(Order::None).sink(case.table().mode(Mode::Upsert)).forward()).unwrap_err();
    assert!(error.is_config());
    assert_has(error, "needs partition or key order");
}
