//! Large records pass, and what is over a limit fails alone.

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;
use testbed::{brokers, wait_until};

use super::fixture::*;
use crate::support::{Run, duly};

/// Answers with the record as its output.
const ECHO: &str = "import json, sys
for record in map(json.loads, sys.stdin):
    print(json.dumps({'ticket': record['ticket'], 'status': 'ok', 'emit': [record]}), flush=True)";

#[test]
fn a_record_of_10_mb_passes_through_every_interface() {
    // Neither text nor compressible.
    let mut value = vec![0; 10 << 20];
    fastrand::Rng::with_seed(0).fill(&mut value);
    let encoded = BASE64_STANDARD.encode(value);
    let [topic, out, dead, again] = [(); 4].map(|()| empty_topic("--config max.message.bytes=11000000"));
    let line = format!(r#"{{"value":{{"base64":"{encoded}"}}}}"#);
    duly(&brokers(), &format!("produce {topic} --json")).run_with(line).success();

    let to_kafka = format!("-e --worker --guarantee exactly-once --to kafka:{out} -- python3 -c");
    let source = Fixture { topic, directory: TempDir::new().unwrap() };
    source.run(&to_kafka).arg(ECHO).run().success();
    let copy = Fixture { topic: out, directory: TempDir::new().unwrap() };
    copy.shell(&format!("-e --dead-letter {dead}"), "exit 65").run().success();
    duly(&brokers(), &format!("dlq redrive {dead} --into {again} --execute")).run().success();
    let tailed = duly(&brokers(), &format!("tail {again} -e --json")).run().success();
    assert!(envelopes(&tailed)[0]["value"]["base64"] == encoded);

    #[cfg(feature = "http")]
    {
        let endpoint = crate::endpoint::Endpoint::start(|_| crate::endpoint::reply("200 OK", ""));
        let redriven = Fixture { topic: again, directory: TempDir::new().unwrap() };
        redriven.shell(&format!("-e --to {}", endpoint.url()), "base64 -w0").run().success();
        assert!(endpoint.bodies() == [encoded]);
    }
}

/// An allocator may keep large blocks that another thread has freed.
#[test]
fn a_backlog_of_large_records_does_not_stay_in_memory() {
    let topic = empty_topic("--config max.message.bytes=11000000");
    let lines = ("x".repeat(4 << 20) + "\n").repeat(100);
    duly(&brokers(), &format!("produce {topic}")).run_with(lines).success();
    let fixture = Fixture { topic, directory: TempDir::new().unwrap() };
    let member = fixture.run("-f %o\\n").start();
    wait_until("all are printed", || member.stdout().ends_with("99\n"));
    assert!(member.peak_mib() < 256, "{} MiB", member.peak_mib());
}

#[test]
fn a_concurrency_gets_the_open_files_that_it_needs_or_is_refused() {
    let fixture = Fixture::words(&"a ".repeat(60));
    let under = |limit: &str| {
        let run = fixture.shell("-e --guarantee at-most-once --order none", "sleep 1; echo ok");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("ulimit {limit} && exec \"$@\""), "sh"]);
        shell.arg(run.get_program()).args(run.get_args()).run()
    };
    assert_has(&under("-n 100").failure(2), "a concurrency of 64 may take 512 open files");
    assert_eq!(under("-Sn 100").success(), "ok\n".repeat(60));
}

#[test]
fn produce_refuses_an_endless_line() {
    let error = duly(&brokers(), &format!("produce {} /dev/zero", empty_topic(""))).run().failure(1);
    assert_has(&error, "line 1 is over the limit of 100 MB");
}

/// Of the records `a`, `large` and `b`, only the second is dead-lettered, at its first attempt.
fn fails_alone(flags: &str, script: &str, error: &str) {
    let (fixture, dead) = (Fixture::words("a large b"), empty_topic(""));
    let exit = fixture.shell(&format!("-e --dead-letter {dead} {flags}"), script).run();
    assert!(exit.stderr.len() < 10_000);
    assert_eq!(exit.success(), "ok\nok\n");
    let letters = read(&dead);
    assert_eq!((values(&letters), header(&letters[0], "duly.attempts")), (vec!["large"], "1"));
    assert_has(header(&letters[0], "duly.error"), error);
}

/// A worker that answers `large` with its ticket and then what `rest` prints.
fn worker(rest: &str) -> String {
    format!(
        r#"while read -r line; do ticket=${{line#*'"ticket":'}}; printf '{{"ticket":%s,' "${{ticket%%,*}}"
        case $line in *'"large"'*) {rest};; *) echo '"status":"ok","emit":[{{"value":"ok"}}]}}';; esac; done"#
    )
}

#[test]
fn an_endless_line_of_a_worker_fails_its_record() {
    fails_alone("--worker", &worker("cat /dev/zero"), "the worker's line is over the limit of 64 MiB");
}

#[test]
fn too_many_outputs_fail_their_record() {
    let command = r#"[ "$DULY_OFFSET" = 1 ] && yes '' | head -n 1000001 || echo ok"#;
    fails_alone("", command, "over the limit of 1,000,000");
    let emit = r#"printf '"status":"ok","emit":['; yes '{},' | head -n 1000005 | tr -d '\n'; echo '{}]}'"#;
    fails_alone("--worker", &worker(emit), "over the limit of 1,000,000");
}

#[test]
fn a_long_error_does_not_fill_the_log() {
    let reject = r#"printf '"status":"reject","error":"'; yes x | head -n 100000 | tr -d '\n'; echo '"}'"#;
    fails_alone("--worker", &worker(reject), "xxx");
}
