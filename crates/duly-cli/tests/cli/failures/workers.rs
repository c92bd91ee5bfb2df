//! `--worker`: the protocol, and workers that break it.

use rustix::process::Signal;
use serde_json::json;
use testbed::wait_until;

use super::fixture::*;
use crate::support::Run;

#[test]
fn envelopes_are_lossless_and_answers_come_in_any_order() {
    let binary =
        json!({"key": {"base64": "/w=="}, "value": "a\nb", "headers": [["h", null]], "timestamp": 7});
    let fixture = Fixture::new(1, [binary, json!({"key": "k", "value": null})]);
    let script = r#"read -r a; read -r b; for line in "$b" "$a"; do
        ticket=${line#*'"ticket":'}
        printf '{"ticket":%s,"status":"ok","emit":[%s]}\n' "${ticket%%,*}" "$line"
        done; cat"#;
    let printed = fixture.shell("-e --json --order none --worker", script).run().success();
    let mut emitted = envelopes(&printed);
    emitted.sort_by_key(|envelope| envelope["offset"].as_i64());
    assert_eq!(emitted, read(&fixture.topic));
}

#[test]
fn statuses_are_kinds_of_failure() {
    let fixture = Fixture::words("a b:retry-once c:unavailable-once d:reject e:retry f:fatal g");
    let dead = empty_topic("");
    let flags = format!("-e --worker --attempts 2 --backoff 5ms --dead-letter {dead}");
    let exit = fixture.run(&flags).args(WORKER).run();
    assert_eq!(exit.stdout, "a@1\nb:retry-once@2\nc:unavailable-once@1\n");
    assert_has(&exit.failure(1), ":0:5: told to fatal");
    let letters = read(&dead);
    assert_eq!(values(&letters), ["d:reject", "e:retry"]);
    assert_eq!(header(&letters[0], "duly.error"), "told to reject");
    assert_eq!(fixture.lines("starts").len(), 1);
}

#[test]
fn a_worker_can_name_the_delay() {
    let script = r#"read -r _; echo '{"ticket":1,"status":"retry","retry_after_ms":90000}'; cat"#;
    let fixture = Fixture::words("a");
    let process = fixture.shell("--worker", script).start();
    wait_until("the delay is taken", || process.stderr().contains("retrying in 90.0s"));
    process.end(Signal::TERM).success();
}

/// Only the record that breaks the worker is dead-lettered, and the others spend no attempt.
fn only_the_culprit_is_blamed(order: &str, flags: &str, error: &str) {
    let good: Vec<_> = ('a'..='p').map(String::from).collect();
    let fixture = Fixture::words(&format!("{} x:{order} {}", good[..4].join(" "), good[4..].join(" ")));
    let dead = empty_topic("");
    let flags = format!("-e --order key --attempts 1 --dead-letter {dead} {flags}");
    let exit = fixture.run(&flags).args(WORKER).run();
    assert!(!exit.stderr.contains('\x1b'));
    let printed = exit.success();
    assert_eq!(sorted(printed.lines()), good.iter().map(|value| format!("{value}@1")).collect::<Vec<_>>());
    let letters = read(&dead);
    assert_eq!(values(&letters), [format!("x:{order}")]);
    assert_has(header(&letters[0], "duly.error"), error);
    if order == "hang" {
        fixture.assert_processes_end();
    }
}

#[test]
fn a_worker_that_dies_loses_nothing() {
    only_the_culprit_is_blamed("die", "--worker", "ended (exit status: 1): last words");
}

#[test]
fn one_of_several_workers_that_dies_loses_nothing() {
    only_the_culprit_is_blamed("die", "--workers 3", "last words");
}

#[test]
fn a_worker_that_hangs_loses_nothing() {
    only_the_culprit_is_blamed("hang", "--worker --timeout 5s", "did not answer within 5s");
}

#[test]
fn a_worker_that_prints_rubbish_loses_nothing() {
    only_the_culprit_is_blamed("rubbish", "--worker", "which is not an answer");
}

#[test]
fn a_misspelt_field_is_not_taken_for_an_answer() {
    only_the_culprit_is_blamed("misspell", "--worker", "unknown field `emits`");
}

#[test]
fn a_worker_that_answers_twice_or_dies_by_chance_blames_no_record() {
    // Under key order, a worker that is killed for answering twice may not have read `d`, which would then
    // die alone and be blamed.
    for (order, words) in [
        ("partition", "a b:twice c d:die-once e f:twice g"),
        ("key", "a b:twice c d e f:twice g"),
        ("key", "a b c d:die-once e f g"),
    ] {
        let fixture = Fixture::words(words);
        let flags = format!("-e --worker --order {order} --attempts 1 --on-failure stop");
        let printed = fixture.run(&flags).args(WORKER).run().success();
        assert_eq!(sorted(printed.lines()).join(" ").replace("@1", ""), words);
    }
}

#[test]
fn several_workers_share_the_records() {
    // No worker answers until three have a record.
    let script = r#"while read -r line; do
        echo $$ >> busy; until [ "$(sort -u busy | wc -l)" = 3 ]; do sleep 0.05; done
        ticket=${line#*'"ticket":'}; echo "{\"ticket\":${ticket%%,*},\"status\":\"ok\"}"; done; echo >> closed"#;
    let fixture = Fixture::words("a b c d e f");
    fixture.shell("-e --order key --workers 3", script).run().success();
    assert_eq!((fixture.lines("busy").len(), fixture.lines("closed").len()), (6, 3));
}

#[test]
fn a_worker_that_fails_as_it_starts_blames_no_record() {
    let fixture = Fixture::words("a b c");
    for (script, cause) in [
        ("echo 'no module' >&2; exit 1", "no module"),
        ("exit 65", "exit status: 65"),
        ("true", "exit status: 0"),
        ("echo ready; cat > /dev/null", "log to stderr"),
    ] {
        let run = fixture.shell("-e --worker --order key --attempts 1 --on-failure skip", script).run();
        let stderr = run.failure(1);
        assert_has(&stderr, "the worker fails as it starts");
        assert_has(&stderr, cause);
    }
    assert_eq!(fixture.run("-e").run().success(), "a\nb\nc\n");
}

#[test]
fn a_worker_that_is_slow_to_fail_as_it_starts_blames_no_record() {
    let fixture = Fixture::words("a");
    let run = fixture.shell("-e --worker --attempts 1 --on-failure skip", "sleep 2.5; exit 1").run();
    assert_has(&run.failure(1), "the worker fails as it starts");
}

#[test]
fn at_most_once_gives_no_record_to_a_second_process() {
    let fixture = Fixture::words("a b:die-once c");
    let printed = fixture.run("-e --worker --guarantee at-most-once").args(WORKER).run().success();
    assert_eq!(printed, "a@1\nc@1\n");
}

#[test]
fn at_most_once_does_not_feed_a_topic_to_a_worker_that_cannot_start() {
    let fixture = Fixture::new(1, (0..50).map(|index| json!({"value": index})));
    let flags = "-e --worker --guarantee at-most-once --order none --rate 20 --concurrency 8";
    assert_has(&fixture.shell(flags, "sleep 0.3; exit 1").run().failure(1), "fails as it starts");
    assert!(fixture.run("-e").run().success().lines().count() >= 42);
}

#[test]
fn a_stop_ends_a_worker_that_no_longer_reads() {
    // The value does not fit the pipe.
    let fixture = Fixture::new(1, [json!({"value": "x".repeat(500_000)})]);
    let process = fixture.shell("--worker --drain 200ms", HANG).start();
    wait_until("it runs", || fixture.lines("pids").len() == 2);
    process.end(Signal::TERM).success();
    fixture.assert_processes_end();
}
