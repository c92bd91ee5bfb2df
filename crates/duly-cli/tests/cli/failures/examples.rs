//! The examples that are handlers for the binary.

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use serde_json::json;

use super::fixture::*;
use crate::endpoint::{Endpoint, reply};
use crate::support::Run;

fn example(path: &str) -> std::path::PathBuf {
    testbed::setup::workspace().join("examples").join(path)
}

#[test]
fn the_shell_handler_archives_each_record_once() {
    let (fixture, dead) = (Fixture::new(1, [json!({"value": "a"}), json!({"value": null})]), empty_topic(""));
    let run = |flags: &str| {
        fixture.run(&format!("-e {flags} --")).arg(example("shell/archive.sh")).arg("archive").start()
    };
    let process = run(&format!("--dead-letter {dead}"));
    testbed::wait_until("it waits for the directory", || process.stderr().contains("unavailable"));
    std::fs::create_dir(fixture.directory.path().join("archive")).unwrap();
    let path = process.wait().success();
    assert_eq!(fixture.lines(path.trim()), ["a"]);
    assert_eq!(std::fs::read_dir(fixture.directory.path().join("archive")).unwrap().count(), 1);
    assert_has(header(&read(&dead)[0], "duly.error"), "a tombstone has nothing to archive");
}

#[test]
fn the_python_worker_delivers_signed_webhooks() {
    let (fixture, dead) = (Fixture::words("good flaky busy invalid café"), empty_topic(""));
    let endpoint = Endpoint::start(|request| match (&*request.body, request.repeats) {
        ("flaky", 0) => reply("500 X", ""),
        ("busy", 0) => reply("429 X\r\nretry-after: 1", ""),
        ("invalid", _) => reply("422 X", ""),
        _ => reply("200 OK", ""),
    });
    let run = |secret| {
        let mut run = fixture.run(&format!("-e --worker --order key --dead-letter {dead} -- python3"));
        run.arg(example("webhooks/deliver.py")).env("WEBHOOK_URL", endpoint.url());
        run.env("WEBHOOK_SECRET", secret).run()
    };
    assert_has(&run("").failure(1), "WEBHOOK_SECRET");
    run("secret").success();

    assert_eq!(sorted(endpoint.bodies()), ["busy", "busy", "café", "flaky", "flaky", "good", "invalid"]);
    assert_eq!(values(&read(&dead)), ["invalid"]);
    let (key, records) = (PKey::hmac(b"secret").unwrap(), read(&fixture.topic));
    for request in endpoint.requests() {
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| &request.headers[&format!("webhook-{name}")]);
        assert!(records.iter().any(|record| record["id"] == *id && record["value"] == request.body));
        let mut signer = Signer::new(MessageDigest::sha256(), &key).unwrap();
        let expected =
            signer.sign_oneshot_to_vec(format!("{id}.{time}.{}", request.body).as_bytes()).unwrap();
        assert_eq!(*signature, format!("v1,{}", BASE64_STANDARD.encode(expected)));
    }
}
