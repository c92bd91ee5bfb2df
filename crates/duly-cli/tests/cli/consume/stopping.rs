//! Signals, and a reader of stdout that goes away.

use std::io::Read;

use rustix::process::Signal;
use tempfile::TempDir;
use testbed::wait_until;

use super::{Topic, assert_says, lines, numbers, sorted, wait_for_lines};
use crate::support::{Process, Run};

/// A duly whose handler has record 1 of 3 in hand, and keeps it until the file `go` is in the directory.
fn blocked(topic: &Topic, flags: &str) -> (Process, TempDir) {
    let dir = TempDir::new().unwrap();
    let script = r#"if [ "$DULY_OFFSET" = 1 ]; then : >in; until [ -e go ] || [ ! -e in ]; do sleep 0.05; done; fi; cat"#;
    topic.fill(0..3);
    let process = topic.run(&format!("{flags} -- sh -c")).arg(script).current_dir(&dir).start();
    wait_until("the handler runs", || dir.path().join("in").exists());
    (process, dir)
}

fn signal_once(process: &Process, signal: Signal) {
    process.signal(signal);
    wait_until("duly is stopping", || process.stderr().contains("signal again to abort"));
}

#[test]
fn the_first_signal_drains_and_stores_progress() {
    for signal in [Signal::TERM, Signal::INT] {
        let topic = Topic::new(1);
        let (mut process, dir) = blocked(&topic, "--commit 1h");
        signal_once(&process, signal);
        assert!(!process.has_exited());
        std::fs::write(dir.path().join("go"), "").unwrap();
        let first = process.wait().success();
        assert!(first.starts_with("0\n1\n"), "{first}");
        assert_eq!(first + &topic.run("-e").run().success(), lines(0..3));
    }
}

#[test]
fn the_second_signal_aborts_and_the_record_comes_again() {
    let topic = Topic::new(1);
    let (mut process, _dir) = blocked(&topic, "--drain 1h");
    wait_for_lines(&mut process, 1);
    signal_once(&process, Signal::TERM);
    assert_says(&process.end(Signal::TERM).failure(1), &["aborted"]);
    assert_eq!(topic.run("-e").run().success(), lines(1..3));
}

#[test]
fn a_handler_that_outlasts_the_drain_runs_again() {
    let topic = Topic::new(1);
    let (process, _dir) = blocked(&topic, "--drain 300ms");
    assert_eq!(process.end(Signal::TERM).success() + &topic.run("-e").run().success(), lines(0..3));
}

#[test]
fn clean_stops_lose_and_repeat_nothing() {
    for guarantee in ["at-least-once", "at-most-once"] {
        let (topic, mut printed) = (Topic::new(3), String::new());
        topic.fill(0..5000);
        for _ in 0..3 {
            let mut process = topic.run(&format!("--guarantee {guarantee} --order key -- cat")).start();
            wait_for_lines(&mut process, 20);
            printed += &process.end(Signal::TERM).success();
        }
        printed += &topic.run("-e").run().success();
        assert!(sorted(numbers(&printed)) == Vec::from_iter(0..5000), "{guarantee}");
    }
}

#[test]
fn a_closed_pipe_commits_nothing_that_was_not_written() {
    const LINE: usize = 1000;
    /// What a pipe holds on Linux with the largest pages.
    const PIPE: usize = 1 << 20;
    for taken in [0, 3000] {
        let topic = Topic::new(1);
        topic.produce("", (0..10_000).map(|value| format!("{value:0999}\n")).collect::<String>());
        let (reader, writer) = std::io::pipe().unwrap();
        let reader = (taken > 0).then_some(reader);
        let process = Process::start_into(&mut topic.run("-e --commit 1ms"), writer);
        if let Some(mut reader) = reader {
            reader.read_exact(&mut vec![0; taken * LINE]).unwrap();
        }
        assert_says(&process.wait().failure(1), &["cannot write to stdout"]);
        let (committed, written) = (topic.committed(), if taken == 0 { 0 } else { taken + PIPE / LINE });
        assert!(committed <= written, "{committed} records are committed");
        assert!(numbers(&topic.run("-e").run().success()) == Vec::from_iter(committed..10_000));
    }
}

#[test]
fn a_signal_ends_a_run_whose_stdout_is_not_read() {
    let topic = Topic::new(1);
    topic.produce("", "x".repeat(900_000) + "\n" + &"y".repeat(900_000));
    let (mut reader, writer) = std::io::pipe().unwrap();
    let process = Process::start_into(&mut topic.run("--drain 200ms"), writer);
    reader.read_exact(&mut [0]).unwrap();
    process.end(Signal::TERM).success();
    assert!(topic.committed() < 2);
}
