//! A process per record.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;
use testbed::wait_until;

use super::fixture::*;
use crate::support::Run;

#[test]
fn a_command_gets_the_record_as_text_that_no_shell_reads() {
    let fixture = Fixture::new(
        1,
        [
            json!({"key": "$(touch pwned); x", "value": "`touch pwned`"}),
            json!({"key": "a\0b", "value": ""}),
            json!({"key": "", "value": null}),
            json!({"value": "v"}),
        ],
    );
    let script = r#"echo "$DULY_ID" >> ids; echo "$DULY_TOPIC $DULY_PARTITION $DULY_OFFSET $DULY_ATTEMPT" \
        "${DULY_KEY-none}|${DULY_KEY_BASE64-none}|${DULY_TOMBSTONE-none}|$(cat)""#;
    let mut run = fixture.shell("-e", script);
    let printed = run.env("DULY_KEY", "outer").env("DULY_TOMBSTONE", "outer").run().success();
    assert_eq!(
        printed.replace(&fixture.topic, "T"),
        "T 0 0 1 $(touch pwned); x|none|none|`touch pwned`\n\
         T 0 1 1 none|YQBi|none|\nT 0 2 1 |none|1|\nT 0 3 1 none|none|none|v\n"
    );
    assert!(!fixture.directory.path().join("pwned").exists());
    let ids: Vec<_> =
        read(&fixture.topic).iter().map(|record| record["id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(fixture.lines("ids"), ids);
}

#[test]
fn exit_codes_are_kinds_of_failure() {
    let (fixture, dead) = (Fixture::words("ok bad flaky down killed never fatal last"), empty_topic(""));
    let script = r#"value=$(cat); echo "$value@$DULY_ATTEMPT"; case $value in
        bad) echo 'no such card' >&2; exit 65;;
        flaky) [ "$DULY_ATTEMPT" = 2 ];;
        down) echo >> probes; [ "$(wc -l < probes)" -gt 4 ] || exit 69;;
        killed) [ "$DULY_ATTEMPT" = 2 ] || kill -9 $$;;
        never) exit 3;;
        fatal) [ -e fixed ] || exit 78;;
        esac"#;
    let flags = format!("-e --attempts 2 --backoff 5ms --dead-letter {dead}");
    let exit = fixture.shell(&flags, script).run();
    assert_eq!(exit.stdout, "ok@1\nflaky@2\ndown@1\nkilled@2\n", "{}", exit.stderr);
    assert_has(&exit.failure(1), &format!("stopped at {}:0:6: sh ended (exit status: 78)", fixture.topic));
    let letters = read(&dead);
    assert_eq!(values(&letters), ["bad", "never"]);
    assert_eq!(header(&letters[0], "duly.error"), "sh ended (exit status: 65): no such card");
    assert_eq!(header(&letters[1], "duly.attempts"), "2");

    fixture.touch("fixed");
    assert_eq!(fixture.shell(&flags, script).run().success(), "fatal@1\nlast@1\n");
}

#[test]
fn a_held_record_is_exit_1_and_the_suggested_skip_passes_it() {
    let (fixture, script) = (Fixture::words("a bad c"), "grep -v bad || exit 65");
    let skip = format!("--skip {}:0:1", fixture.topic);
    assert_has(&fixture.shell("-e", script).run().failure(1), &skip);
    assert_eq!(fixture.shell(&format!("-e {skip}"), script).run().success(), "c\n");
}

#[test]
fn the_log_says_when_a_held_record_has_succeeded() {
    let (fixture, script) = (
        Fixture::words("flaky held"),
        r#"case $(cat)$DULY_ATTEMPT in flaky1) exit 1;; held*) [ -e fixed ] || exit 65;; esac"#,
    );
    let process = fixture.shell("--backoff 5ms --max-backoff 100ms", script).start();
    wait_until("it is held", || process.stderr().contains(":0:1 is held"));
    assert!(!process.stderr().contains("has succeeded"));
    fixture.touch("fixed");
    wait_until("it has succeeded", || process.stderr().contains(":0:1 has succeeded"));
    assert_eq!(process.end(Signal::TERM).failure(0).matches("has succeeded").count(), 1);
}

#[test]
fn a_large_value_passes_whether_or_not_the_command_reads_it() {
    let value = "x".repeat(900_000);
    let fixture = Fixture::new(1, [json!({"value": value}), json!({"value": value})]);
    let printed = fixture.shell("-e", r#"[ "$DULY_OFFSET" = 0 ] || cat"#).run().success();
    assert!(printed == format!("{value}\n"));
}

#[test]
fn what_a_command_cannot_take_or_print_is_permanent() {
    let fixture = Fixture::new(1, [json!({"key": "k".repeat(200_000), "value": "v"}), json!({"value": "v"})]);
    let exit = fixture.shell("-e --on-failure skip", "cat /dev/zero").run();
    assert_has(&exit.stderr, "too many for the environment; use --worker");
    assert_has(&exit.stderr, "more than the limit of 64 MiB");
    assert_eq!(exit.success(), "");
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let fixture = Fixture::words("a");
    let process = fixture.shell("--timeout 2s --attempts 1", HANG).start();
    wait_until("it has timed out", || process.stderr().contains("timed out after 2s"));
    fixture.assert_processes_end();
}

#[test]
fn a_stop_ends_the_whole_process_group_and_loses_nothing() {
    for (flags, second_signal) in [("--drain 200ms", false), ("--drain 10m", true)] {
        let fixture = Fixture::words("a");
        let process = fixture.shell(&format!("{SHORT_SESSION} {flags}"), HANG).start();
        wait_until("it runs", || fixture.lines("pids").len() == 2);
        process.signal(Signal::TERM);
        if second_signal {
            wait_until("it drains", || process.stderr().contains("stopping"));
            process.signal(Signal::INT);
        }
        assert_eq!(process.wait().code, Some(i32::from(second_signal)));
        fixture.assert_processes_end();
        assert_eq!(fixture.run("-e").run().success(), "a\n");
    }
}

#[test]
fn a_stop_waits_for_the_running_command() {
    let fixture = Fixture::words("a b");
    let process = fixture.shell("", "echo > running; until [ -e go ]; do sleep 0.05; done; cat").start();
    wait_until("it runs", || !fixture.lines("running").is_empty());
    process.signal(Signal::INT);
    wait_until("it drains", || process.stderr().contains("stopping"));
    fixture.touch("go");
    let first = process.wait().success();
    assert!(first.starts_with("a\n"));
    assert_eq!(first + &fixture.run("-e").run().success(), "a\nb\n");
}

#[test]
fn a_command_that_cannot_start_is_explained_and_blames_no_record() {
    let fixture = Fixture::words("a");
    let run = |command| fixture.run("-e --on-failure skip --").arg(command).run();
    let script = fixture.directory.path().join("handler.sh");
    fs::write(&script, "#!/bin/sh\r\ncat\r\n").unwrap();
    assert_has(&run("no-such-handler").failure(2), "was not found");
    assert_has(&run("echo hello").failure(2), "without a shell");
    assert_has(&run("./handler.sh").failure(2), "chmod +x");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    assert_has(&run("./handler.sh").failure(1), "CRLF");
    assert_eq!(run("cat").success(), "a\n");
}
