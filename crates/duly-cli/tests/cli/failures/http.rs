//! The HTTP sink.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use testbed::wait_until;

use super::fixture::*;
use crate::endpoint::{Endpoint, Reply, reply, tls};
use crate::support::Run;

#[test]
fn values_are_posted_with_their_coordinates_on_a_pooled_connection() {
    let values = [json!("a"), json!(""), json!(null)].into_iter().chain((0..37).map(|index| json!(index)));
    let fixture = Fixture::new(1, values.map(|value| json!({"value": value})));
    let endpoint = Endpoint::start(|_| reply("200 OK", "thanks"));
    let flags = format!("-e --attempts 1 --to {}/hook?x=1", endpoint.url());
    fixture.run(&flags).args(["-H", "X-Team: a: b"]).run().success();

    let (requests, records) = (endpoint.requests(), read(&fixture.topic));
    assert_eq!(requests.len(), 40);
    for (request, record) in requests.iter().zip(&records) {
        assert_eq!(request.line, "POST /hook?x=1 HTTP/1.1");
        assert_eq!(request.body, record["value"].as_str().unwrap_or_default());
        assert_eq!(request.headers.contains_key("duly-tombstone"), record["value"].is_null());
        let names =
            ["idempotency-key", "duly-topic", "duly-partition", "duly-offset", "x-team", "content-type"];
        let (id, offset) = (record["id"].as_str().unwrap(), record["offset"].to_string());
        let expected = [id, &fixture.topic, "0", &offset, "a: b", "application/json"];
        assert_eq!(names.map(|name| &request.headers[name]), expected);
    }
    // A request may start just before the last one's connection is back in the pool.
    assert!(requests.iter().all(|request| request.connection < 10));
}

#[test]
fn statuses_are_kinds_of_failure() {
    let fixture = Fixture::words("200 202 204 400 409 410 413 422 408 500 504 close silence 429 502 503");
    // With two attempts, only a record that spends none gets to its fourth request.
    let endpoint = Endpoint::start(|request| match (&*request.body, request.repeats) {
        (_, 3) | ("408" | "504" | "close" | "silence", 1) => reply("200 OK", ""),
        ("close", _) => Reply::Close,
        ("silence", _) => Reply::Silence,
        ("204", _) => reply("204 No Content", ""),
        (status, _) => reply(&format!("{status} X"), "the reason"),
    });
    let dead = empty_topic("");
    let flags =
        format!("-e --attempts 2 --backoff 5ms --timeout 3s --dead-letter {dead} --to {}", endpoint.url());
    fixture.run(&flags).run().success();
    assert_eq!(
        endpoint.bodies().join(" "),
        "200 202 204 400 409 410 413 422 408 408 500 500 504 504 close close silence silence \
         429 429 429 429 502 502 502 502 503 503 503 503"
    );
    let letters = read(&dead);
    assert_eq!(values(&letters), ["400", "409", "410", "413", "422", "500"]);
    assert_eq!(header(&letters[0], "duly.error"), "the endpoint answered 400 Bad Request the reason");
}

#[test]
fn a_wrong_address_or_credential_stops_and_no_redirect_is_followed() {
    let fixture = Fixture::words("a");
    let endpoint =
        Endpoint::start(|request| reply(&format!("{} X\r\nlocation: /200", &request.line[6..9]), ""));
    let statuses = [401, 403, 404, 405, 301, 307];
    for status in statuses {
        let stderr =
            fixture.run(&format!("-e --on-failure skip --to {}/{status}", endpoint.url())).run().failure(1);
        assert_has(&stderr, &format!(":0:0: the endpoint answered {status}"));
    }
    assert_eq!(endpoint.requests().len(), statuses.len());
}

#[test]
fn an_endless_reply_is_cut_off() {
    let (fixture, dead) = (Fixture::words("good bad head"), empty_topic(""));
    let endpoint = Endpoint::start(|request| match &*request.body {
        "good" => Reply::Endless("HTTP/1.1 200 OK\r\n\r\n"),
        "bad" => Reply::Endless("HTTP/1.1 400 X\r\n\r\n"),
        _ => Reply::Endless("HTTP/1.1 200 OK\r\nx: "),
    });
    let flags = format!("-e --attempts 1 --timeout 1h --dead-letter {dead} --to {}", endpoint.url());
    fixture.run(&flags).run().success();
    let letters = read(&dead);
    assert_eq!(values(&letters), ["bad", "head"]);
    assert_eq!(
        header(&letters[0], "duly.error"),
        format!("the endpoint answered 400 Bad Request {}", "x".repeat(200))
    );
    assert_has(header(&letters[1], "duly.error"), "message head is too large");
}

#[test]
fn retry_after_is_honoured_as_seconds_or_a_date_and_capped() {
    let endpoint = Endpoint::start(|request| match (&*request.body, request.repeats) {
        ("seconds", 0) => reply("429 X\r\nretry-after: 1", ""),
        ("nonsense", 0) => reply("503 X\r\nretry-after: -1", ""),
        ("date", _) => reply("500 X\r\nretry-after: Fri, 01 Jan 2100 00:00:00 GMT", ""),
        _ => reply("200 OK", ""),
    });
    let fixture = Fixture::words("seconds nonsense date");
    let process = fixture.run(&format!("--backoff 1ms --to {}", endpoint.url())).start();
    wait_until("the date is taken", || process.stderr().contains("retrying in 3600.0s"));
    process.end(Signal::TERM).success();
    assert_eq!(endpoint.bodies(), ["seconds", "seconds", "nonsense", "nonsense", "date"]);
    let requests = endpoint.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

#[test]
fn each_output_of_a_handler_has_a_key_that_retries_keep() {
    let endpoint = Endpoint::start(|request| match (&*request.body, request.repeats) {
        ("two", 0) => reply("500 X", ""),
        _ => reply("200 OK", ""),
    });
    let fixture = Fixture::words("a");
    let script = r#"echo "$DULY_ID" >> ids; echo one; echo two"#;
    fixture.shell(&format!("-e --to {}", endpoint.url()), script).run().success();
    let [id] = &fixture.lines("ids")[..] else { panic!("the handler runs once") };
    let keys: Vec<_> =
        endpoint.requests().iter().map(|r| r.headers["idempotency-key"].replace(id, "ID")).collect();
    assert_eq!(keys, ["ID", "ID.1", "ID", "ID.1"]);
}

#[test]
fn tls_checks_the_issuer_and_the_name() {
    for (name, trusted) in [("127.0.0.1", false), ("127.0.0.2", true), ("127.0.0.1", true)] {
        let (fixture, (acceptor, pem)) = (Fixture::words("a"), tls(name).unwrap());
        let endpoint = Endpoint::closed(|_| reply("200 OK", ""));
        endpoint.listen(Some(acceptor));
        let mut run = fixture.run(&format!("-e --to https://127.0.0.1:{}", endpoint.port));
        if trusted {
            let path = fixture.directory.path().join("ca.pem");
            std::fs::write(&path, pem).unwrap();
            run.env("SSL_CERT_FILE", path);
        }
        let process = run.start();
        if trusted && name == "127.0.0.1" {
            process.wait().success();
            assert_eq!(endpoint.bodies(), ["a"]);
        } else {
            wait_until("it is refused", || process.stderr().contains("certificate verify failed"));
            assert_has(&process.stderr(), "unavailable");
            assert!(endpoint.requests().is_empty());
        }
    }
}

#[test]
fn no_secret_reaches_the_log_or_a_dead_letter() {
    let (fixture, dead) = (Fixture::words("close echo"), empty_topic(""));
    // Web frameworks quote the path in their errors, and some APIs the key.
    let endpoint = Endpoint::closed(|request| match &*request.body {
        "close" => Reply::Close,
        _ => reply("400 X", &format!("Cannot {} with {}", request.line, request.headers["x-key"])),
    });
    let url = format!("http://me:hunter2-a@127.0.0.1:{}/hook/hunter2-b?token=hunter2-c", endpoint.port);
    let mut run = fixture.run(&format!("-v -e --attempts 1 --dead-letter {dead} --to {url}"));
    let process = run.args(["-H", "X-Key: Bearer hunter2-d"]).start();
    wait_until("it is refused", || process.stderr().contains("unavailable"));
    endpoint.listen(None);
    let (exit, letters) = (process.wait(), read(&dead));
    assert_eq!(endpoint.requests()[0].headers["authorization"], "Basic bWU6aHVudGVyMi1h");
    assert_eq!(values(&letters), ["close", "echo"]);
    let shown = format!("{}{letters:?}", exit.stderr);
    assert!(shown.contains("Cannot POST /hook/") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn bad_settings_are_refused_without_being_quoted() {
    let (fixture, to) = (Fixture::words("a"), format!("--to {}", Endpoint::start(|_| Reply::Close).url()));
    for (flags, header, cause) in [
        ("--to http://me:hunter2@127.0.0.1:port", "A: b", "URL is not valid"),
        (&to, "A: hunter2\r\nB: c", "a character that HTTP does not allow"),
        (&to, "Authorization Basic hunter2:x", "a character that HTTP does not allow"),
        (&to, "hunter2", "NAME: VALUE"),
        (&format!("{to} --timeout 0s"), "A: b", "above zero"),
    ] {
        let stderr = fixture.run(&format!("-e --attempts 1 {flags}")).args(["-H", header]).run().failure(2);
        assert!(stderr.contains(cause) && !stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_pipeline_file_takes_a_secret_and_a_proxy_from_the_environment() {
    let (fixture, proxy) = (Fixture::words("a"), Endpoint::start(|_| reply("200 OK", "")));
    let url = Endpoint::start(|_| reply("404 X", "")).url();
    let file = format!("[sink]\nto = '{url}'\nheaders = {{ Authorization = 'Bearer ${{TOKEN}}' }}\n");
    std::fs::write(fixture.directory.path().join("hook.toml"), file).unwrap();
    let variables = [("TOKEN", "t"), ("HTTP_PROXY", &proxy.url()), ("NO_PROXY", "")];
    fixture.run("-e hook.toml").envs(variables).run().success();
    let request = &proxy.requests()[0];
    assert_eq!(request.line, format!("POST {url}/ HTTP/1.1"));
    assert_eq!(request.headers["authorization"], "Bearer t");
}

#[tokio::test]
async fn the_library_can_trust_a_certificate() {
    let (log, (acceptor, pem)) = (duly::testing::Log::new(), tls("127.0.0.1").unwrap());
    log.push("in", 0, duly::Message::new((), "a").unwrap());
    let endpoint = Endpoint::closed(|_| reply("200 OK", ""));
    endpoint.listen(Some(acceptor));
    let sink = duly::Http::post(format!("https://127.0.0.1:{}", endpoint.port)).trust(pem);
    let consumer = log.consumer("group").topic("in").shutdown(tokio::time::sleep(Duration::from_secs(60)));
    consumer.sink(sink).forward().await.unwrap();
    assert_eq!(endpoint.bodies(), ["a"]);
}
