//! Every block of the README and the manual is compiled or run. `Check::of` says how.
#![cfg(all(feature = "delta", feature = "postgres"))]

mod blocks;
mod walk;

use std::fs;
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;
use testbed::setup::workspace;
use testbed::{Database, brokers};

use self::blocks::{Block, Check, blocks};
use crate::support::{Run, duly};

/// bash, running `script` with the functions of `programs.sh`. It stops at the first failure.
fn bash(script: &str, directory: &TempDir) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("{}\n{script}", include_str!("programs.sh"))]).current_dir(directory);
    bash.env("DULY", env!("CARGO_BIN_EXE_duly")).env("BROKERS", brokers());
    bash
}

/// The blocks that get this check. There must be some, or its test would prove nothing.
fn having(check: Check) -> Vec<Block> {
    let found: Vec<_> = blocks().into_iter().filter(|block| Check::of(block) == Some(check)).collect();
    assert!(!found.is_empty(), "no block gets the check {check:?}");
    found
}

#[test]
fn no_block_goes_unchecked() {
    for block in blocks() {
        assert!(Check::of(&block).is_some(), "{block}: nothing checks a block of kind {:?} here", block.kind);
    }
    let doctests = fs::read_to_string(workspace().join("docs/doctests.rs")).unwrap();
    for block in having(Check::Doctest) {
        let path = block.page.strip_prefix("docs/").map_or(format!("../{}", block.page), String::from);
        assert!(doctests.contains(&format!("include_str!({path:?})")), "{block}: add it to docs/doctests.rs");
    }
}

#[test]
fn commands_are_accepted() {
    let parse = |script: &str| bash(script, &TempDir::new().unwrap()).env("PARSE_ONLY", "1").run();
    for block in having(Check::Parse) {
        let exit = parse(&block.text);
        assert_eq!(exit.code, Some(0), "{block}: {}", exit.stderr);
    }
    for wrong in ["duly run --no-such-flag", "duly replay a.toml | duly init", "duly run -K:", "unknown"] {
        assert_ne!(parse(wrong).code, Some(0), "{wrong}");
    }
}

#[test]
fn pipelines_and_properties_are_valid() {
    let directory = TempDir::new().unwrap();
    let validate = |block: &Block, file: &str, flags: &str| {
        fs::write(directory.path().join(file), &block.text).unwrap();
        let mut validate = duly(&brokers(), &format!("validate --offline pipeline.toml {flags}"));
        let exit = validate.current_dir(&directory).run();
        assert_eq!(exit.code, Some(0), "{block}: {}", exit.stderr);
    };
    having(Check::Pipeline).iter().for_each(|block| validate(block, "pipeline.toml", ""));
    fs::write(directory.path().join("pipeline.toml"), "topics = 't'\ngroup = 'g'").unwrap();
    having(Check::Properties).iter().for_each(|block| validate(block, "properties", "-F properties"));
}

#[test]
fn the_progress_table_is_the_one_that_duly_makes() {
    let (documented, made) = (Database::create(), Database::create());
    having(Check::Sql).iter().for_each(|block| drop(documented.sql(&block.text)));
    made.sql("CREATE TABLE t (id int)");
    duly(&brokers(), &format!("run --embedded - --to {} --table t", made.url())).run().success();
    assert_eq!(documented.sql(r"\d duly_progress"), made.sql(r"\d duly_progress"));
}

/// A worker that gives the first record the answer in its argument, and copies the record to stderr.
const WORKER: &str = "import json, sys
line = input()
print(line, file=sys.stderr)
print(json.dumps(json.loads(sys.argv[1]) | {'ticket': json.loads(line)['ticket']}), flush=True)
sys.stdin.read()";

#[test]
fn json_lines_are_what_duly_writes_and_reads() {
    let object = |text: &str| serde_json::from_str::<Map<String, Value>>(text).unwrap();
    let run = |flags: &str, args: &[&str]| {
        duly(&brokers(), &format!("run --embedded - {flags}")).args(args).run_with("v")
    };
    let work = |answer: &str| run("--worker -- python3 -c", &[WORKER, answer]);
    for block in having(Check::Json) {
        let documented = object(&block.text);
        if documented.contains_key("status") {
            assert_eq!(work(&block.text).success().trim(), documented["emit"][0]["value"], "{block}");
            continue;
        }
        let real = match documented.contains_key("ticket") {
            true => work(&json!({"status": "ok"}).to_string()).stderr,
            false => run("--json", &[]).success(),
        };
        let real = object(real.lines().find(|line| line.starts_with('{')).unwrap());
        assert_eq!(Vec::from_iter(real.keys()), Vec::from_iter(documented.keys()), "{block}");
    }
}
