//! Getting into a registry, and doing without it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use testbed::{brokers, free_port, wait_until};

use super::mock::Mock;
use super::{ID, framed, run, topic};
use crate::endpoint::{Endpoint, Reply, reply, tls};
use crate::support::{Run, duly};

#[test]
fn credentials_and_certificates_are_checked_and_never_shown() {
    let (mock, (acceptor, pem), ca) =
        (Mock::with(&[ID]), tls("127.0.0.1").unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&ca, pem).unwrap();
    // The first is `user:hunter2/`.
    let accepted = ["Basic dXNlcjpodW50ZXIyLw==", "Bearer hunter2"];
    let registry = Endpoint::closed(move |request| match request.headers.get("authorization") {
        Some(given) if accepted.contains(&given.as_str()) => mock.answer(request),
        given => reply("401 Unauthorized", &format!("{given:?} is not hunter2")),
    });
    registry.listen(Some(acceptor));
    let (topic, at) = (topic(&[("k", &framed(1, 5))]), format!("127.0.0.1:{}", registry.port));
    let trust = format!("--set schema.ca={}", ca.path().display());
    for (flags, error) in [
        (format!("https://user:hunter2%2F@{at} {trust}"), None),
        (
            format!("https://other:x@{at}/ {trust} --set schema.user=user --set schema.password=hunter2/"),
            None,
        ),
        (format!("https://127.0.0.1:{},https://{at} {trust} --set schema.token=hunter2", free_port()), None),
        (format!("https://user:hunter2@{at} {trust}"), Some("401 Unauthorized; check the credentials")),
        (
            format!("https://user:hunter2%2F@{at}/wrong {trust}"),
            Some("404 Not Found for schema 1; check the URL"),
        ),
        (format!("https://user:hunter2%2F@{at}"), Some("check its certificates")),
    ] {
        let exit = run(&topic, &format!("--on-failure skip -r {flags}")).run();
        assert!(!exit.stderr.contains("hunter2"), "{}", exit.stderr);
        match error {
            Some(reason) => assert!(exit.failure(1).contains(reason), "{flags}"),
            None => assert_eq!(exit.success(), "{\"id\":5}\n"),
        }
    }
}

/// Runs until records of schema 2 have failed in every way, while those of schema 1 went on succeeding.
fn through_an_outage(flags: &str) -> String {
    let (mock, tries) = (Mock::with(&[ID, ID]), Arc::new(AtomicUsize::new(0)));
    let registry = Endpoint::start(move |request| {
        match request.line.contains("ids/2").then(|| tries.fetch_add(1, SeqCst)) {
            Some(0..3) => reply("503 Service Unavailable", ""),
            Some(3..6) => Reply::Close,
            Some(6..9) => reply("200 OK", "<html>maintenance</html>"),
            Some(9..12) => reply("429 Too Many Requests", ""),
            _ => mock.answer(request),
        }
    });
    let values: Vec<_> =
        (0..60).map(|id| (id.to_string(), framed(if id == 1 { 2 } else { 1 }, id))).collect();
    let topic = topic(&values.iter().map(|(key, value)| (key.as_str(), &value[..])).collect::<Vec<_>>());
    let failures = "--attempts 1 --backoff 5ms --max-backoff 20ms --on-failure stop --order key --rate 40";
    let exit = run(&topic, &format!("-r {} {failures} {flags}", registry.url())).run();
    assert!(exit.stderr.contains("is down: it answered 503"), "{}", exit.stderr);
    assert_eq!(registry.requests().iter().filter(|request| request.line.contains("ids/1")).count(), 1);
    exit.success()
}

#[test]
fn an_outage_is_held_against_no_record_while_others_succeed() {
    for flags in ["", "-- cat"] {
        let mut lines: Vec<_> = through_an_outage(flags).lines().map(String::from).collect();
        lines.sort_by_key(|line| (line.len(), line.clone()));
        assert_eq!(lines, (0..60).map(|id| json!({ "id": id }).to_string()).collect::<Vec<_>>());
    }
}

#[cfg(feature = "postgres")]
#[test]
fn a_table_gets_each_row_once_through_an_outage() {
    let database = testbed::Database::create();
    database.sql("CREATE TABLE t (id int)");
    through_an_outage(&format!("--to {} --table t", database.url()));
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT id) FROM t"), "60|60");
}

#[test]
fn a_registry_that_starts_late_is_waited_for() {
    let mock = Mock::with(&[ID]);
    let (registry, topic) =
        (Endpoint::closed(move |request| mock.answer(request)), topic(&[("k", &framed(1, 5))]));
    let running = run(&topic, &format!("-r {} --on-failure stop --attempts 1", registry.url())).start();
    wait_until("it finds the registry down", || running.stderr().contains("is down"));
    registry.listen(None);
    assert_eq!(running.wait().success(), "{\"id\":5}\n");
}

#[test]
fn a_schema_that_is_missing_or_unusable_fails_only_its_records() {
    let mock = Mock::with(&[ID, "\"nothing\""]);
    let circle = json!({ "schema": ID, "references": [{ "name": "R", "subject": "circle", "version": 1 }] });
    let registry = Endpoint::start(move |request| {
        match ["ids/3", "circle"].iter().any(|part| request.line.contains(part)) {
            true => reply("200 OK", &circle.to_string()),
            false => mock.answer(request),
        }
    });
    let values = [9, 9, 2, 3, 1].map(|schema| framed(schema, 5));
    let (topic, letters) = (topic(&values.each_ref().map(|value| ("k", &value[..]))), topic(&[]));
    assert_eq!(
        run(&topic, &format!("-r {} --dead-letter {letters}", registry.url())).run().success(),
        "{\"id\":5}\n"
    );
    let shown = duly(&brokers(), &format!("dlq show {letters}")).run().success();
    let count = |reason: &str| shown.matches(reason).count();
    assert_eq!(
        [count("has no schema 9"), count("\"nothing\" is not defined"), count("or circular")],
        [2, 1, 1],
        "{shown}"
    );
    assert_eq!(registry.requests().iter().filter(|request| request.line.contains("ids/9")).count(), 1);
}
