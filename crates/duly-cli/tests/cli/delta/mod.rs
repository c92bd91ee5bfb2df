//! The Delta Lake sink, from the command line. The conformance suite has its crashes and rebalances.
#![cfg(feature = "delta")]

mod columns;
mod formats;
mod lake;
mod log;
mod long_runs;
mod s3;
mod spark;
mod tables;

use std::ops::Range;
use std::process::Command;

use testbed::{brokers, unique, wait_until};

pub(crate) use self::lake::Lake;
use self::lake::field;
use crate::support::{Process, Run, duly};

/// A topic of one partition, and a group of the same name that loads it.
struct Feed(String);

impl Feed {
    fn new() -> Self {
        let feed = Self(unique("orders"));
        feed.produce("");
        feed
    }

    fn produce(&self, lines: impl AsRef<[u8]>) {
        duly(&brokers(), &format!("produce {} --create --partitions 1", self.0)).run_with(lines).success();
    }

    fn load(&self, lake: &Lake, words: &str) -> Command {
        lake.duly(&brokers(), &format!("run -t {0} -g {0} {words}", self.0))
    }

    /// Waits until a local table's progress is at this offset. The member must live to see it.
    #[track_caller]
    fn reach(&self, lake: &Lake, member: &mut Process, next: i64) {
        let id = format!("duly:1:{0}:{0}:0:next", self.0);
        wait_until("the table has the records", || {
            assert!(!member.has_exited(), "the member has exited");
            lake.actions("txn")
                .iter()
                .rfind(|txn| txn["appId"] == id)
                .is_some_and(|txn| txn["version"] == next)
        });
    }
}

/// Lines of `{"id":N}`.
fn ids(range: Range<u32>) -> String {
    range.map(|id| format!("{{\"id\":{id}}}\n")).collect()
}

/// Asserts that the table has each id from 0 up to `end` once.
#[track_caller]
fn assert_ids(lake: &Lake, end: u32) {
    let found = lake.select("SELECT count(*), count(DISTINCT id), min(id), max(id) FROM t");
    assert_eq!(found, format!("{end}|{end}|0|{}", end - 1));
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
