//! Nothing grows with the number of commits or of table partitions.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use testbed::{setting, wait_until};

use super::{Feed, Lake, assert_has, assert_ids, field, ids};
use crate::support::Run;

#[test]
fn commits_are_by_size_or_age_and_at_once_on_a_stop() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let big = |id| format!("{{\"id\":{id},\"text\":\"{}\"}}", "x".repeat(100_000));
    let mut member = feed.load(&lake, "--commit 1h --set sink.commit_size=64KiB").start();
    feed.reach(&lake, &mut member, 0);
    feed.produce(big(0));
    feed.reach(&lake, &mut member, 1);
    feed.produce(r#"{"id":1,"small":true}"#);
    wait_until("the record is being written", || member.stderr().contains("small boolean"));
    assert_eq!(lake.actions("add").len(), 1);
    member.end(Signal::TERM).success();
    assert_ids(&lake, 2);
}

/// `DULY_TEST_COMMITS` says how many.
#[test]
fn commit_time_stays_flat() {
    let commits = setting("DULY_TEST_COMMITS", 350) as u32;
    let (lake, feed) = (Lake::local(), Feed::new());
    let mut member = feed.load(&lake, "--commit each").start();
    feed.produce(ids(0..1));
    feed.reach(&lake, &mut member, 1);
    // Time on the clock also shows how busy the machine is, so it is only printed.
    let mut cost = |records: Range<u32>| {
        let (mut seen, cpu, start) = (lake.log_files(".json").len(), member.cpu_time(), Instant::now());
        let (count, end) = (records.len() as u32, seen + records.len());
        feed.produce(ids(records));
        while seen < end {
            wait_until("it commits again", || lake.log_files(".json").len() > seen || member.has_exited());
            assert!(!member.has_exited());
            std::thread::sleep(Duration::from_millis(100));
            seen = lake.log_files(".json").len();
        }
        println!("up to version {end}, a commit took {:?}", start.elapsed() / count);
        (member.cpu_time() - cpu) / count
    };
    let [first, _, last] = [1..101, 101..commits - 100, commits - 100..commits].map(&mut cost);
    println!("it took {first:?} of CPU at first and {last:?} at last, checkpoints included");
    assert!(last < first * 2, "{first:?} at first, and {last:?} at last");
    member.end(Signal::TERM).success();
    assert!(lake.log_files(".checkpoint.parquet").len() >= 2);

    // The checkpoint alone has the rows and the progress.
    lake.clean_log();
    feed.produce(ids(commits..commits + 1));
    feed.load(&lake, "-e").run().success();
    assert_ids(&lake, commits + 1);
}

#[test]
fn short_runs_checkpoint_too_and_the_expired_log_is_removed_but_no_progress() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let instant = "interval 0 seconds";
    lake.create(
        &[field("id", "long")],
        json!({
            "delta.checkpointInterval": "2",
            "delta.logRetentionDuration": instant,
            "delta.setTransactionRetentionDuration": instant,
        }),
    );
    for id in 0..4 {
        feed.produce(ids(id..id + 1));
        feed.load(&lake, "-e").run().success();
    }
    assert!(!lake.directory.join("_delta_log/00000000000000000002.json").exists());
    assert_ids(&lake, 4);
}

#[test]
fn a_log_that_was_left_behind_a_checkpoint_is_removed_at_the_next_start() {
    let (lake, feed) = (Lake::local(), Feed::new());
    lake.create(&[field("id", "long")], json!({"delta.logRetentionDuration": "interval 0 seconds"}));
    feed.produce(ids(0..1));
    feed.load(&lake, "-e").run().success();
    lake.ask(&["checkpoint", "0"]);
    let first = lake.directory.join("_delta_log/00000000000000000001.json");
    assert!(first.exists());
    feed.produce(ids(1..2));
    feed.load(&lake, "-e").run().success();
    assert!(!first.exists());
    assert_ids(&lake, 2);
}

#[test]
fn an_expired_restore_is_not_cleaned_away_before_a_seek_has_answered_it() {
    // With the short interval, the next checkpoint is overdue.
    for interval in ["100", "5"] {
        let (lake, feed) = (Lake::local(), Feed::new());
        lake.create(
            &[field("id", "long")],
            json!({"delta.checkpointInterval": interval, "delta.logRetentionDuration": "interval 0 seconds"}),
        );
        feed.produce(ids(0..1));
        feed.load(&lake, "-e").run().success();
        lake.commit(&[json!({ "commitInfo": { "operation": "RESTORE" } })]);
        (0..10).for_each(|_| lake.commit(&[json!({ "commitInfo": { "operation": "OPTIMIZE" } })]));
        if interval == "100" {
            lake.ask(&["checkpoint", "0"]);
        }
        feed.produce(ids(1..2));
        for _ in 0..2 {
            assert_has(&feed.load(&lake, "-e").run().failure(1), &["RESTORE", "duly seek"]);
        }
    }
}

/// A null takes as much room as a value until it is encoded.
#[test]
fn memory_is_bounded_however_many_columns_are_empty() {
    let (lake, feed) = (Lake::local(), Feed::new());
    let empty = (0..500).map(|number| field(&format!("c{number}"), "decimal(38,0)"));
    lake.create(&[field("id", "long")].into_iter().chain(empty).collect::<Vec<_>>(), json!({}));
    feed.produce(ids(0..20_000));
    let mut member = feed.load(&lake, "--commit 1s").start();
    feed.reach(&lake, &mut member, 20_000);
    let peak = member.peak_mib();
    println!("500 empty columns took {peak} MiB");
    assert!(peak < 256, "{peak} MiB");
}

/// A file's statistics keep values whole until it is closed, and those of this commit come to 500 MiB.
#[test]
fn memory_is_bounded_however_well_large_values_compress() {
    let (lake, feed) = (Lake::local(), Feed::new());
    lake.create(&[field("id", "long"), field("note", "string")], json!({}));
    let note = "x".repeat(9_000_000);
    let mut member = feed.load(&lake, "--commit 10m --set sink.commit_size=250MiB").start();
    feed.produce((0..32).map(|id| format!("{{\"id\":{id},\"note\":\"{note}\"}}\n")).collect::<String>());
    wait_until("the commit is full", || !member.has_exited() && !lake.actions("add").is_empty());
    assert!(member.peak_mib() < 700, "{} MiB", member.peak_mib());
}

/// `DULY_TEST_PARTITIONS` says how many.
#[test]
fn memory_is_bounded_however_many_table_partitions_are_open() {
    let partitions = setting("DULY_TEST_PARTITIONS", 2500) as u32;
    let (lake, feed) = (Lake::local(), Feed::new());
    feed.produce((0..partitions).map(|id| format!("{{\"id\":{id},\"user\":{id}}}\n")).collect::<String>());
    let mut member = feed.load(&lake, "--partition-by user --commit 1s").start();
    let mut files = 0;
    while files < partitions as usize {
        let before = files;
        wait_until("more files are committed", || {
            assert!(!member.has_exited());
            std::thread::sleep(Duration::from_millis(500));
            files = lake.actions("add").len();
            files > before
        });
    }
    let peak = member.peak_mib();
    println!("{partitions} partitions took {peak} MiB");
    assert!(peak < 256, "{peak} MiB");
    member.end(Signal::TERM).success();
    assert_eq!(lake.actions("add").len(), partitions as usize);
}
