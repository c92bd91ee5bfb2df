//! Progress in the log, and what must never be committed.

use std::fs;
use std::process::Command;

use duly::sink::{Claim, ProgressStore, Stored};
use duly_delta::Delta;
use rustix::process::Signal;
use serde_json::json;
use testbed::{brokers, setup, wait_until};

use super::{Feed, Lake, assert_has, assert_ids, ids};
use crate::support::Run;

#[test]
fn progress_has_its_documented_form_and_a_newer_one_is_refused() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(ids(0..3));
    feed.load(&lake, "-e --dedupe value.id").run().success();
    let txns = lake.actions("txn");
    let number = |field| {
        let id = format!("duly:1:{0}:{0}:0:{field}", feed.0);
        txns.iter().rfind(|txn| txn["appId"] == id).unwrap()["version"].as_i64().unwrap()
    };
    assert_eq!((number("next"), number("window")), (3, 0));
    assert!(number("owner") > 0 && number("topic") > 0);

    // The window is read back from the table's progress.
    feed.produce(ids(1..5));
    feed.load(&lake, "-e --dedupe value.id").run().success();
    assert_ids(&lake, 5);

    lake.commit(&[json!({ "txn": { "appId": format!("duly:2:{}:anything", feed.0), "version": 1 } })]);
    assert_has(&feed.load(&lake, "-e").run().failure(2), &["format 2", "upgrade duly"]);
}

/// Its owner is fenced by a commit that it was not looking at, and then meets a lower offset.
#[test]
fn progress_can_be_read_and_moved_under_a_running_member() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let progress = runtime.block_on(Delta::new(&lake.location).progress(&feed.0)).unwrap();
    assert_eq!(runtime.block_on(progress.read()).unwrap(), []);
    assert!(!lake.directory.exists());

    feed.produce(ids(0..3));
    let mut member = feed.load(&lake, "--commit 50ms").start();
    feed.reach(&lake, &mut member, 3);
    let [(claim, stored)] = &runtime.block_on(progress.read()).unwrap()[..] else {
        panic!("not one partition")
    };
    assert_eq!((claim, stored.next), (&Claim { topic: feed.0.clone(), partition: 0 }, 3));

    runtime.block_on(progress.overwrite(&[(claim.clone(), Stored { next: 2, ..stored.clone() })])).unwrap();
    feed.produce(ids(3..4));
    feed.reach(&lake, &mut member, 4);
    assert_has(&member.end(Signal::TERM).stderr, &["claimed, moved or restored"]);
    assert_eq!(lake.select("SELECT id FROM t ORDER BY id"), "0\n1\n2\n2\n3");
}

#[test]
fn status_shows_the_tables_progress_and_seek_moves_it() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let ask = |words: &str| lake.duly(&brokers(), &format!("{words} -g {0} -t {0}", feed.0)).run().success();
    let lag = || serde_json::from_str::<serde_json::Value>(&ask("status --json")).unwrap()["lag"].clone();
    feed.produce(ids(0..3));
    feed.load(&lake, "-e").run().success();
    assert_eq!(lag(), 0);

    // A new table has no progress, and `seek` says where it starts.
    fs::remove_dir_all(&lake.directory).unwrap();
    assert_has(&feed.load(&lake, "-e").run().failure(1), &["duly seek"]);
    ask("seek --offset 1 --execute");
    assert_eq!(lag(), 2);
    feed.load(&lake, "-e").run().success();

    // A restore takes rows back and leaves the progress, so the same is asked.
    lake.commit(&[json!({ "commitInfo": { "operation": "RESTORE" } })]);
    assert_has(&feed.load(&lake, "-e").run().failure(1), &["RESTORE", "duly seek"]);
    ask("seek --offset 2 --execute");
    feed.load(&lake, "-e").run().success();
    assert_eq!(lake.select("SELECT id FROM t ORDER BY id"), "1\n2\n2");
}

#[test]
fn a_member_whose_version_was_cleaned_away_does_not_commit_into_the_gap() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(ids(0..2));
    let mut member = feed.load(&lake, "--commit 50ms").start();
    feed.reach(&lake, &mut member, 2);
    lake.ask(&["checkpoint", "3"]);
    lake.clean_log();
    feed.produce(ids(2..4));
    feed.reach(&lake, &mut member, 4);
    member.end(Signal::TERM).success();
    assert_ids(&lake, 4);
}

#[test]
fn a_table_that_is_replaced_under_a_member_gets_none_of_its_commits() {
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce(ids(0..1));
    feed.load(&lake, "-e").run().success();
    feed.produce(ids(1..2));
    let mut member = feed.load(&lake, "--commit 50ms").start();
    feed.reach(&lake, &mut member, 2);
    // In one step, since the member may still be finishing its commit.
    fs::rename(&lake.directory, lake.directory.with_extension("old")).unwrap();
    lake.embedded("").run_with(ids(0..1)).success();
    feed.produce(ids(2..4));
    assert_has(&member.wait().failure(1), &["replaced", "duly seek"]);
    assert_ids(&lake, 1);
}

/// A new column closes the files that are open, so one of them waits for its commit.
#[test]
fn a_file_that_is_vacuumed_before_its_commit_is_written_again() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let files = || -> Vec<_> {
        let paths = fs::read_dir(&lake.directory).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "parquet")).collect()
    };
    lake.embedded("").run_with(ids(0..1)).success();
    let mut member = feed.load(&lake, "--commit 1h").start();
    feed.reach(&lake, &mut member, 0);
    let committed = files();
    feed.produce("{\"id\":1}\n{\"id\":2,\"new\":true}");
    wait_until("a file waits", || files().len() == 2);
    files().iter().filter(|file| !committed.contains(file)).for_each(|file| fs::remove_file(file).unwrap());
    assert_has(&member.end(Signal::TERM).stderr, &["not confirmed"]);
    feed.load(&lake, "-e").run().success();
    assert_ids(&lake, 3);
}

#[test]
fn files_and_their_commit_are_synced_in_order() {
    let lake = Lake::local();
    let (load, trace) = (lake.embedded("--partition-by at"), tempfile::NamedTempFile::new().unwrap());
    let mut strace = Command::new(setup::require_program("strace", "strace").unwrap());
    strace
        .args(["-f", "-y", "-e", "trace=/^(f(data)?sync|link(at)?|rename(at2?)?)$", "-o"])
        .arg(trace.path());
    strace.arg(load.get_program()).args(load.get_args()).run_with(r#"{"id":1,"at":"x"}"#).success();

    let commit = lake
        .log_files(".json")
        .into_iter()
        .find(|file| fs::read_to_string(file).unwrap().contains("\"add\""));
    let commit = commit.unwrap().file_name().unwrap().display().to_string();
    let trace = fs::read_to_string(trace.path()).unwrap();
    let mut calls = trace.lines();
    let steps = [
        ("sync", ".parquet#"),
        ("rename", ".parquet"),
        ("sync", "at=x>"),
        ("sync", &commit),
        ("link", &commit),
        ("sync", "_delta_log>"),
    ];
    for (call, file) in steps {
        assert!(
            calls.any(|line| line.contains(call) && line.contains(file)),
            "no {call} of {file} in:\n{trace}"
        );
    }
}
