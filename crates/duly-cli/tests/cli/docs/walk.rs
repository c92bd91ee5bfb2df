//! Runs a page from top to bottom on real servers, as its reader would.
//!
//! A shell block must print its `#>` lines, where `…` is any text and spaces are not counted. SQL goes to
//! the database, and any other block is saved under the name in its first line.

use std::fs;

use tempfile::TempDir;
use testbed::setup::postgres_program;
use testbed::{Database, brokers, delta_rs, read_committed, unique};

use super::blocks::{Check, GETTING_STARTED, README};
use super::{bash, having};
use crate::support::Run;

/// The pages' topics, and what comes before a group's name. On a shared broker, these need a prefix.
const TOPICS: [&str; 3] = ["orders", "payments", "purchases"];
const BEFORE_GROUPS: [&str; 2] = ["-g ", "group = \""];
const DATABASE: &str = "postgres://localhost/shop";
/// Signs that a block names some other server.
const SERVERS: [&str; 6] = ["://", "localhost", " -b ", " -F ", "--brokers", "bootstrap"];

struct Reader {
    directory: TempDir,
    database: Database,
    prefix: String,
}

impl Reader {
    fn walk(page: &str) -> Self {
        let reader =
            Self { directory: TempDir::new().unwrap(), database: Database::create(), prefix: unique("docs") };
        let mut saved = Vec::new();
        for block in having(Check::Walk).iter().filter(|block| block.page == page) {
            let rest = block.text.replace(DATABASE, "");
            let named = SERVERS.iter().find(|sign| rest.contains(**sign));
            assert_eq!(named, None, "{block}: only the default broker and {DATABASE} can be replaced");
            let text = reader.make_own(&block.text);
            saved.retain(|name| !text.contains(name));
            match block.kind.as_str() {
                "sh" => {
                    let psql = postgres_program("psql").unwrap();
                    let exit = bash(&text, &reader.directory).env("PSQL", psql).run();
                    assert_eq!(exit.code, Some(0), "{block}: {}", exit.stderr);
                    let printed = exit.stdout.replace(&reader.prefix, "");
                    let expected: Vec<_> = block.text.lines().filter_map(|l| l.strip_prefix("#>")).collect();
                    let is_same = printed.lines().count() == expected.len()
                        && printed.lines().zip(expected).all(|(line, pattern)| matches(line, pattern));
                    assert!(is_same, "{block} printed:\n{printed}");
                }
                "sql" => drop(reader.database.sql(&text)),
                _ => {
                    let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
                    let name = name.unwrap_or_else(|| panic!("{block} does not start with its file's name"));
                    fs::write(reader.directory.path().join(name), &text).unwrap();
                    saved.push(name.to_owned());
                }
            }
        }
        assert!(saved.is_empty(), "no later block of {page} uses {saved:?}");
        reader
    }

    fn make_own(&self, text: &str) -> String {
        let prefix = &self.prefix;
        let text =
            TOPICS.iter().fold(text.into(), |text: String, t| text.replace(t, &format!("{prefix}{t}")));
        let text = BEFORE_GROUPS.iter().fold(text, |text, b| text.replace(b, &format!("{b}{prefix}")));
        text.replace(DATABASE, &self.database.url())
    }
}

fn matches(line: &str, pattern: &str) -> bool {
    let [line, pattern] = [line, pattern].map(|text| text.replace(' ', ""));
    let Some((first, rest)) = pattern.split_once('…') else { return line == pattern };
    let Some(line) = line.strip_prefix(first) else { return false };
    line.char_indices().skip(1).map(|(at, _)| &line[at..]).chain([""]).any(|tail| matches(tail, rest))
}

#[test]
fn the_readme_works() {
    let reader = Reader::walk(README);
    let [copy] = read_committed(&brokers(), [&reader.make_own("payments.copy")]);
    assert_eq!(copy, [r#"{"id":1,"cents":250}"#]);
    assert_eq!(reader.database.sql("TABLE sales"), "1|250");
    let mut lake = delta_rs(reader.directory.path().join("lake").to_str().unwrap());
    assert_eq!(lake.args(["select", "SELECT id, cents FROM t"]).run().success(), "1|250\n");
}

#[test]
fn getting_started_works() {
    Reader::walk(GETTING_STARTED);
}
