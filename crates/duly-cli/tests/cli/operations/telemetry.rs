use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};
use testbed::{free_port, wait_until};

use super::{HOUR, Scene, assert_says};
#[cfg(feature = "http")]
use crate::endpoint::{Endpoint, reply};
use crate::support::Run;

/// The status code and the body, if anything listens.
fn get(port: u16, path: &str) -> Option<(u16, String)> {
    let (mut stream, mut text) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nhost: duly\r\n\r\n").ok()?;
    stream.read_to_string(&mut text).ok()?;
    Some((text.get(9..12)?.parse().ok()?, text.split_once("\r\n\r\n")?.1.into()))
}

fn metric(port: u16, name: &str) -> Option<f64> {
    let (_, text) = get(port, "/metrics")?;
    text.lines().find(|line| line.starts_with(&format!("{name}{{")))?.rsplit(' ').next()?.parse().ok()
}

#[test]
fn metrics_and_status_follow_a_held_record() {
    let (scene, port) = (Scene::new(""), free_port());
    scene.produce_aged(&[("good", 2 * HOUR), ("bad", HOUR), ("good", 0)]);
    scene.write("h.sh", "grep good || { echo 'card declined' >&2; exit 65; }");
    let run = scene.duly(&format!("run -t $T -g $G --listen 127.0.0.1:{port} --log json -- sh h.sh")).start();
    wait_until("it is stuck", || metric(port, "duly_stuck") == Some(1.0));
    scene.produce("k:good");
    wait_until("the lag grows", || metric(port, "duly_lag_records") == Some(3.0));
    assert_eq!(metric(port, "duly_lag_seconds").unwrap() as i64 / 600, 6);
    for name in ["messaging_client_consumed_messages_total", "messaging_client_sent_messages_total"] {
        assert_eq!(metric(port, name), Some(1.0), "{name}");
    }
    for name in
        ["messaging_process_duration_seconds_count", "messaging_client_operation_duration_seconds_sum"]
    {
        assert!(metric(port, name).unwrap() > 0.0, "{name}");
    }
    assert_eq!(["/ping", "/ready", "/other"].map(|path| get(port, path).unwrap().0), [200, 200, 404]);

    let status: Value = serde_json::from_str(&get(port, "/status").unwrap().1).unwrap();
    assert_eq!((&status["lag"], &status["partitions"][0]["verdict"]), (&json!(3), &json!("stuck")));
    assert_says(&scene.duly(&format!("status -g $G --listen :{port}")).run().success(), &["card declined"]);
    assert_says(
        &scene.duly(&format!("run -t $T -g $G --listen {port}")).run().failure(2),
        &["cannot listen"],
    );

    let log = run.end(Signal::TERM).failure(0);
    let lines: Vec<Value> =
        log.lines().filter(|line| *line != "card declined").map(|line| line.parse().unwrap()).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["level"] == "error" && line["message"].as_str().unwrap().contains("is held"))
    );
}

#[test]
fn a_draining_member_is_alive_and_not_ready() {
    let (scene, port) = (Scene::new(""), free_port());
    scene.produce("k:v");
    scene.write("h.sh", "touch started; while [ ! -e go ]; do sleep 0.05; done");
    let run = scene.duly(&format!("run -t $T -g $G --listen {port} -- sh h.sh")).start();
    wait_until("the handler runs", || scene.path("started").exists());
    assert_eq!(get(port, "/ready").unwrap().0, 200);
    run.signal(Signal::TERM);
    wait_until("it drains", || get(port, "/ready").unwrap().0 == 503);
    assert_eq!(get(port, "/ping").unwrap().0, 200);
    scene.write("go", "");
    run.wait().success();
}

#[cfg(feature = "http")]
#[test]
fn the_trace_context_reaches_handlers_and_outputs() {
    let (scene, parent) = (Scene::new(""), "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    let traced =
        json!({ "value": "a", "headers": [["traceparent", parent], ["tracestate", "k=v"], ["other", "x"]] });
    let garbled = json!({ "value": "b", "headers": [["traceparent", "00\r\nx: y"]] });
    scene.duly("produce $T --json").run_with(format!("{traced}\n{garbled}")).success();
    scene.write("h.sh", "echo \"${TRACEPARENT-none}\"");
    scene.duly("produce $T.out --create").run().success();
    scene.duly("run -t $T -g $G -e --to kafka:$T.out -- sh h.sh").run().success();
    let outputs = scene.duly("tail $T.out -e -f %s|%h;").run().success();
    assert_eq!(outputs, format!("{parent}|traceparent={parent},tracestate=k=v;none|;"));

    let endpoint = Endpoint::start(|_| reply("200 OK", ""));
    scene.duly(&format!("run -t $T -g $G-2 -e --to {}", endpoint.url())).run().success();
    let parents: Vec<_> =
        endpoint.requests().iter().map(|request| request.headers.get("traceparent").cloned()).collect();
    assert_eq!(parents, [Some(parent.to_owned()), None]);
}

#[test]
fn a_terminal_gets_a_bar_for_producing_and_for_a_run_to_the_end() {
    let scene = Scene::new("");
    let screen = |script: &str, words: &str| {
        let (mut terminal, duly) = (std::process::Command::new("python3"), scene.duly(words));
        terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", "sh", "-c", script]);
        terminal.arg(duly.get_program()).args(duly.get_args()).env("TERM", "xterm").run().success()
    };
    let slowly = r#"for n in $(seq 40); do echo $n; sleep 0.1; done | "$0" "$@""#;
    assert_says(&screen(slowly, "produce $T"), &[" records, "]);
    let shown = screen(r#""$0" "$@" >/dev/null"#, "run -t $T -g $G -e --rate 20");
    assert_says(&shown, &["[#", " of 40 records"]);
}

#[cfg(all(feature = "delta", feature = "postgres"))]
#[test]
fn tables_count_what_they_drop() {
    let (database, lake) = (testbed::Database::create(), crate::delta::Lake::local());
    database.sql("CREATE TABLE t (id int)");
    lake.embedded("").run_with(r#"{"id":0}"#).success();
    let sinks = [
        format!("{} --table t", database.url()),
        format!("delta:{} --set sink.add_columns=false", lake.location),
    ];
    for sink in sinks {
        let (scene, port) = (Scene::new(""), free_port());
        let lines =
            format!("{}\n{}\n", json!({ "value": r#"{"id":1,"x":2,"y":3}"# }), json!({ "key": "gone" }));
        let produce = || scene.duly("produce $T --create --json").run_with(&lines).success();
        produce();
        let _run = scene.duly(&format!("run -t $T -g $G --listen {port} --to {sink}")).start();
        let counts =
            || ["tombstones", "fields"].map(|what| metric(port, &format!("duly_dropped_{what}_total")));
        wait_until("they are counted", || counts() == [Some(1.0), Some(2.0)]);
        produce();
        wait_until("more are counted", || counts() == [Some(2.0), Some(4.0)]);
    }
}
