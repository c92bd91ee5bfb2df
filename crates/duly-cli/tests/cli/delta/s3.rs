//! What only a table in S3 can meet. Every server here is one of the test's own, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::{fs, thread};

use rustix::process::Signal;
use testbed::{Minio, Proxy, Request, Side, wait_until};

use super::{Feed, Lake, assert_has, assert_ids, ids};
use crate::support::Run;

#[test]
fn a_server_that_ignores_conditional_puts_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let lake = Lake { server: Some(listener.local_addr().unwrap().to_string()), ..Lake::on(Minio::shared()) };
    thread::spawn(move || {
        for mut client in listener.incoming().flatten().map(BufReader::new) {
            let head: Vec<_> =
                client.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            client.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let reply = "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            client.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    });
    assert_has(&lake.embedded("").run_with(ids(0..1)).failure(2), &["ignores conditional puts"]);
}

#[test]
fn keys_come_from_options_the_environment_or_a_profile_and_are_never_shown() {
    let lake = Lake::on(Minio::shared());
    let wrong = |words: &str| {
        let mut load = lake.embedded(words);
        load.env("AWS_SECRET_ACCESS_KEY", "not-the-secret");
        load
    };
    let error = wrong("").run_with(ids(0..1)).failure(1);
    assert!(error.contains("SignatureDoesNotMatch") && !error.contains("not-the-secret"), "{error}");
    let options = format!(
        "--set sink.storage.access_key_id={} --set sink.storage.secret_access_key={}",
        Minio::KEY,
        Minio::SECRET
    );
    wrong(&options).run_with(ids(0..1)).success();

    let file = tempfile::NamedTempFile::new().unwrap();
    let keys = format!("aws_access_key_id = {}\r\naws_secret_access_key={}", Minio::KEY, Minio::SECRET);
    fs::write(&file, format!("\u{feff}[work]\r\n{keys}\r\n[sso]\r\nsso_session = x\r\n{keys}")).unwrap();
    let from_profile = |name| {
        let mut load = lake.embedded("");
        load.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env("AWS_PROFILE", name);
        // Were the profile passed over, the client would still ask no server but ours.
        load.env("AWS_METADATA_ENDPOINT", format!("http://{}", Minio::shared().address()));
        load.env("AWS_SHARED_CREDENTIALS_FILE", file.path()).run_with(ids(1..2))
    };
    from_profile("work").success();
    assert_has(&from_profile("sso").failure(2), &["uses sso_session", "export-credentials"]);
    assert_ids(&lake, 2);

    let in_url = Lake { location: "s3://key:hunter2@lake/orders".into(), ..lake };
    assert!(!in_url.embedded("").run_with(ids(0..1)).failure(2).contains("hunter2"));
}

/// A member's commit is held back while the log moves on and is cleaned, so that its version is free again.
#[test]
fn a_commit_that_lands_in_a_cleaned_gap_does_not_count() {
    let (lake, feed, proxy) =
        (Lake::on(Minio::shared()), Feed::new(), Proxy::tcp(&Minio::shared().address()));
    let mut member = feed.load(&lake, "--commit 50ms");
    let member = Minio::configure(&mut member, &proxy.address()).start();
    let has_rows = |count| lake.select("SELECT count(*) FROM t") == count;
    feed.produce(ids(0..2));
    wait_until("the table has the first rows", || member.stderr().contains("new columns") && has_rows("2"));
    let trap = proxy.trap(Request::Containing("if-none-match"), Side::Request);
    feed.produce(ids(2..4));
    trap.wait();
    lake.ask(&["checkpoint", "3"]);
    lake.clean_log();
    trap.release();
    wait_until("the table has all rows", || has_rows("4"));
    assert_has(&member.end(Signal::TERM).stderr, &["cleaned or replaced during the commit"]);
    assert_ids(&lake, 4);
}

#[test]
fn a_large_file_goes_up_in_parts() {
    let (lake, feed, mut random) = (Lake::on(Minio::shared()), Feed::new(), fastrand::Rng::with_seed(1));
    let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(1 << 19).collect();
    feed.produce(
        (0..60).map(|id| format!("{{\"id\":{id},\"noise\":\"{noise}{id}\"}}\n")).collect::<String>(),
    );
    feed.load(&lake, "-e").run().success();
    assert_eq!(
        lake.select("SELECT count(*), count(DISTINCT noise), min(length(noise)) FROM t"),
        "60|60|524289"
    );
    let files = fs::read_dir(&lake.directory).unwrap().flatten();
    let parts = files.flat_map(|file| fs::read_dir(file.path()).unwrap().flatten());
    assert!(parts.into_iter().any(|parts| parts.path().join("part.2").exists()));
}
