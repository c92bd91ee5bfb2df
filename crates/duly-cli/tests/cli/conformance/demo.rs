//! `duly demo`.

use std::process::Command;

use serde_json::Value;

use crate::support::Run;

fn demo(args: &[&str]) -> String {
    Command::new(env!("CARGO_BIN_EXE_duly")).arg("demo").args(args).run().success()
}

#[test]
fn each_guarantee_errs_only_in_its_own_way() {
    let table = demo(&[]);
    let outcomes: Vec<Value> =
        demo(&["--json"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut errs = Vec::new();
    for outcome in &outcomes {
        let name = outcome["guarantee"].as_str().unwrap();
        let counts =
            ["handler_calls", "invoices", "lost", "repeated"].map(|field| outcome[field].as_u64().unwrap());
        let [calls, invoices, lost, repeated] = counts;
        assert_eq!(invoices + lost - repeated, 1000);
        errs.push((name, calls > 1000, lost > 0, repeated > 0));

        let row = table.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        assert!(row.split_whitespace().map(|count| count.parse::<u64>().unwrap()).eq(counts), "{table}");
    }
    let expected = [
        ("at-most-once", false, true, false),
        ("at-least-once", true, false, true),
        ("exactly-once", true, false, false),
    ];
    assert_eq!(errs, expected);
}

#[test]
fn it_works_with_the_fewest_orders() {
    assert!(demo(&["--orders", "2", "--json"]).ends_with("\"invoices\":2,\"lost\":0,\"repeated\":0}\n"));
}
