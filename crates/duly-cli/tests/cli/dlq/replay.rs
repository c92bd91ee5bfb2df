use std::process::Command;

use rustix::process::Signal;
use testbed::{brokers, unique, wait_until};

use super::{Pipeline, duly, envelopes, json_lines, numbers, topic};
use crate::support::Run;

fn numbered(count: usize) -> String {
    (0..count).map(|number| format!("k{number}:{number}\n")).collect()
}

#[test]
fn a_range_comes_again_as_it_was_and_live_progress_stays_put() {
    let (orders, group) = (topic("orders", 1, &numbered(10)), unique("billing"));
    let pipeline = Pipeline::new(&format!("topics = '{orders}'\ngroup = '{group}'\nsink.json = true"));
    let live = json_lines(&pipeline.duly("run p.toml -e").run().success());
    duly(&format!("produce {orders}")).run_with("10\n11\n").success();

    let preview = json_lines(&pipeline.duly("replay p.toml --from 2 --until 5 --json").run().success());
    assert_eq!(preview[0]["records"], 3);
    let replay =
        |range| json_lines(&pipeline.duly(&format!("replay p.toml {range} --execute")).run().success());
    assert_eq!(replay("--from 2 --until 5"), live[2..5]);
    assert_eq!(replay("--from -10"), envelopes(&orders)[2..]);
    assert_eq!(replay("--from end"), live[..0]);
    for range in ["5 --until 2", "-1h --until -2h", "-2 --until -5", "end --until start", "5 --until -1h"] {
        let error = pipeline.duly(&format!("replay p.toml --from {range} --execute")).run().failure(2);
        assert!(error.contains("--from is after --until"), "{error}");
    }
    assert_eq!(json_lines(&pipeline.duly("run p.toml -e").run().success()), envelopes(&orders)[10..]);
}

#[test]
fn a_killed_replay_resumes_exactly_once_though_its_start_has_moved() {
    let (orders, out) = (topic("orders", 1, &numbered(100)), topic("out", 1, ""));
    let text =
        format!("topics = '{orders}'\ngroup = 'g'\nguarantee = 'exactly-once'\nsink.to = 'kafka:{out}'");
    let pipeline = Pipeline::new(&text);
    let slow = pipeline.duly("replay p.toml --from -90 --until 95 --rate 2 --execute").start();
    wait_until("some are delivered", || !numbers(&out).is_empty());
    let log = slow.end(Signal::KILL).stderr;
    let name = log.split("--resume ").nth(1).unwrap().lines().next().unwrap();

    duly(&format!("produce {orders} -K:")).run_with(numbered(60)).success();
    pipeline.duly(&format!("replay p.toml --from -90 --until 95 --resume {name} --execute")).run().success();
    assert_eq!(numbers(super::settled(&out)), Vec::from_iter(10..95));
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let (orders, out) = (topic("orders", 1, &numbered(10)), topic("out", 1, ""));
    let pipeline = Pipeline::new(&format!("topics = '{orders}'\ngroup = 'g'\nsink.to = 'kafka:{out}'"));
    let mut terminal = Command::new("python3");
    terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        env!("CARGO_BIN_EXE_duly"),
        "-b",
        &brokers(),
    ]);
    terminal.arg("replay").arg(pipeline.path("p.toml")).args(["--from", "start", "--rate", "5", "--execute"]);
    let screen = terminal.env("TERM", "xterm").run().success();
    assert!(screen.contains("#-") && screen.contains(" of 10 records"), "{screen}");
    assert!(screen.ends_with("\x1b[Jduly: replayed 10 records\r\n"), "{screen:?}");
}

#[test]
fn a_range_far_larger_than_the_buffer_comes_whole() {
    let orders = topic("orders", 4, &numbered(40_000));
    let pipeline = Pipeline::new(&format!("topics = '{orders}'\ngroup = 'g'\nbuffer = '64KiB'"));
    let sorted = |words: &str| {
        let printed = pipeline.duly(&format!("{words} --from 1000 --until 9000")).run().success();
        let mut lines: Vec<_> = printed.lines().map(String::from).collect();
        lines.sort_unstable();
        lines
    };
    let replayed = sorted("replay p.toml --execute");
    assert_eq!(replayed.len(), 32_000);
    assert!(replayed == sorted(&format!("tail {orders}")));
}
