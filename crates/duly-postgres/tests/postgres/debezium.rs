//! Change events as rows.

use duly_postgres::{Mode, Settings, Table, Unwrap};

use crate::support::Case;

const UNCHANGED: &str = "\"__debezium_unavailable_value\"";

fn unwrapping(table: Table, columns: &[(&str, &str)]) -> Table {
    let columns = columns.iter().map(|(name, from)| (name.to_string(), from.parse().unwrap())).collect();
    table.settings(Settings { columns, unwrap: Some(Unwrap::Debezium), ..Settings::default() })
}

fn event(op: char, id: u32, lsn: u32, fields: &str) -> String {
    let row = format!(r#"{{"id":{id}{fields}}}"#);
    let (before, after) = if op == 'd' { (&*row, "null") } else { ("null", &*row) };
    format!(r#"{{"id":{id}}}=>{{"before":{before},"after":{after},"source":{{"lsn":{lsn}}},"op":"{op}"}}"#)
}

#[test]
fn an_upsert_mirrors_the_source_and_leaves_unchanged_columns_alone() {
    for version in [false, true] {
        let case = Case::new(
            "CREATE TABLE t (id int PRIMARY KEY, n int, body text NOT NULL, doc jsonb, tags text[] DEFAULT '{}', lsn int8)",
        );
        let whole = |n| format!(r#","n":{n},"body":"b{n}","doc":"{{\"n\":{n}}}","tags":["t{n}"]"#);
        let partial = |n| format!(r#","n":{n},"body":{UNCHANGED},"doc":{UNCHANGED},"tags":[{UNCHANGED}]"#);
        case.produce([
            event('r', 1, 1, &whole(1)),
            event('c', 2, 2, &whole(2)),
            event('c', 3, 3, &whole(3)),
            event('u', 1, 4, &partial(4)),
            event('u', 1, 5, &partial(5)),
            event('u', 2, 6, &format!(r#","n":6,"body":"b6","doc":{UNCHANGED},"tags":null"#)),
            event('d', 3, 7, r#","n":null,"body":null"#),
            event('c', 4, 8, &whole(8)),
            r#"{"schema":null,"payload":{"id":4}}=>"#.into(),
            event('u', 5, 9, &partial(9)),
            event('c', 6, 10, &whole(10)),
            event('d', 6, 11, ""),
            event('c', 6, 12, &whole(12)),
            event('t', 0, 13, ""),
        ]);
        let table = unwrapping(case.table().mode(Mode::Upsert), &[("lsn", "envelope.source.lsn")]);
        case.load(if version { table.version("lsn") } else { table }).unwrap();
        let rows =
            [r#"1|5|b1|{"n": 1}|{t1}|5"#, r#"2|6|b6|{"n": 2}|NULL|6"#, r#"6|12|b12|{"n": 12}|{t12}|12"#];
        assert_eq!(case.sql("TABLE t ORDER BY id"), rows.join("\n"));
        case.assert_letters(&[(9, "23502"), (13, "only the operations")]);
    }
}

#[test]
fn appending_keeps_a_delete_only_beside_its_operation() {
    for (column, rows, dropped) in [("__op", "1|c\n1|d", 1), ("other", "1|NULL", 2)] {
        let case = Case::new(&format!("CREATE TABLE t (id int, {column} text)"));
        case.produce([event('c', 1, 1, ""), event('d', 1, 2, ""), r#"{"id":1}=>"#.into()]);
        let table = unwrapping(case.table(), &[]);
        let counts = table.dropped();
        case.load(table).unwrap();
        assert_eq!((case.sql("TABLE t").as_str(), counts.tombstones()), (rows, dropped));
    }
}
