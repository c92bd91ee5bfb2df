//! `dlq list`, `show` and `redrive` to a topic.

use rustix::process::Signal;
use serde_json::json;
use testbed::{Proxy, Request, Side, brokers, unique, wait_until};

use super::{duly, envelopes, json_lines, letter, numbers, produce, settled, topic};
use crate::support::Run;

/// Runs a redrive, and gives its log.
#[track_caller]
fn redrive(dlq: &str, flags: &str) -> String {
    duly(&format!("dlq redrive {dlq} --execute {flags}")).run().failure(0)
}

#[test]
fn a_redriven_record_keeps_its_id_and_can_fail_and_be_sent_again() {
    let (orders, dlq) = (topic("orders", 1, "a:good\nb:bad\n"), topic("dlq", 2, ""));
    let (group, other) = (unique("billing"), unique("audit"));
    let run = |script: &str| {
        let words = format!("run -t {} -g {group} -e --dead-letter {dlq} -- sh -c", settled(&orders));
        duly(&words).arg(script).run().success()
    };
    let failing = "grep -q good || exit 65";
    run(failing);
    duly(&format!("run -t {orders} -g {other} -e")).run().success();

    let preview = duly(&format!("dlq redrive {dlq}")).run();
    assert!(preview.stderr.contains(&format!("would send 1 record to {orders}")), "{preview:?}");
    assert!(preview.stderr.contains(&format!("will see them too: {other};")), "{preview:?}");
    let before = envelopes(&orders);
    assert_eq!(before.len(), 2, "a preview sends nothing");

    redrive(&dlq, "");
    run(failing);
    assert!(redrive(&dlq, "").contains("sent 1 of 1"));
    assert!(redrive(&dlq, "").contains("nothing to send"));
    let id = before[1]["id"].as_str().unwrap();
    assert_eq!(run("echo $DULY_ID $DULY_KEY $(cat)"), format!("{id} b bad\n"));
}

#[test]
fn filtered_runs_leave_the_rest_and_nothing_is_sent_twice() {
    let (orders, refunds, dlq) = (topic("orders", 2, ""), topic("refunds", 1, ""), topic("dlq", 3, ""));
    let error = |offset: usize| if offset.is_multiple_of(2) { "timed out" } else { "bad card" };
    produce(&dlq, (0..10).map(|offset| letter(&orders, offset, error(offset))));
    produce(
        &dlq,
        [letter(&orders, 2, "timed out"), letter(&orders, 3, "timed out"), letter(&refunds, 10, "x")],
    );

    redrive(&dlq, "--key k0");
    assert_eq!(numbers(settled(&orders)), [0]);
    redrive(&dlq, "--error timed");
    assert_eq!(numbers(settled(&orders)), [0, 2, 3, 4, 6, 8]);
    let rows = json_lines(&duly(&format!("dlq list {dlq} --json")).run().success());
    let counts: Vec<_> = rows.iter().map(|row| json!([row["error"], row["count"], row["pending"]])).collect();
    assert_eq!(counts, [json!(["timed out", 7, 0]), json!(["bad card", 5, 4]), json!(["x", 1, 1])]);

    // A second dead letter of a failure that was sent, and a new failure under a filter that has run.
    produce(&dlq, [letter(&orders, 4, "timed out"), letter(&orders, 11, "timed out")]);
    redrive(&dlq, "--guarantee at-least-once");
    assert_eq!(numbers(settled(&orders)), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11]);
    assert_eq!(numbers(settled(&refunds)), [10]);
    assert!(redrive(&dlq, "--error timed").contains("nothing to send"));
    let headers = json!([["trace", "t"], ["duly.id", "id-10"], ["duly.group", "billing"]]);
    assert_eq!(envelopes(settled(&refunds))[0]["headers"], headers);
}

#[test]
fn it_resumes_after_a_kill_and_stops_at_the_end_that_it_saw() {
    let (orders, dlq) = (topic("orders", 2, ""), topic("dlq", 2, ""));
    produce(&dlq, (0..200).map(|offset| letter(&orders, offset, "down")));
    let start = |rate| duly(&format!("dlq redrive {dlq} --rate {rate} --execute")).start();

    let slow = start(2);
    wait_until("it shows its progress", || slow.stderr().contains("of 200 records"));
    wait_until("some are sent", || !numbers(&orders).is_empty());
    slow.end(Signal::KILL);
    let sent = numbers(&orders).len();
    assert!(sent < 100, "the rate is limited");

    let resumed = start(100);
    wait_until("more are sent", || numbers(&orders).len() > sent + 10);
    produce(&dlq, [letter(&orders, 200, "down")]);
    resumed.wait().success();
    assert_eq!(numbers(settled(&orders)), Vec::from_iter(0..200));
}

#[test]
fn a_commit_that_has_yet_to_land_is_waited_for() {
    let (orders, dlq, proxy) = (topic("orders", 1, ""), topic("dlq", 1, ""), Proxy::kafka(&brokers()));
    produce(&dlq, [letter(&orders, 0, "down")]);
    let start = |flags: &str| {
        let words = format!("dlq redrive {dlq} --execute -X transaction.timeout.ms=120000 {flags}");
        crate::support::duly(&proxy.address(), &words).start()
    };
    // An earlier transaction may hold only the offset that it starts at.
    let (output, first) = (proxy.trap(Request::PRODUCE, Side::Request), start(""));
    output.wait();
    let commit = proxy.trap(Request::END_TXN, Side::Request);
    output.release();
    commit.wait();
    first.end(Signal::KILL);

    let second = start("--key k0");
    wait_until("it says why it waits", || second.stderr().contains("an open transaction holds its offsets"));
    commit.deliver();
    let log = second.wait().failure(0);
    assert_eq!(numbers(settled(&orders)), [0], "{log}");
    assert!(log.contains("nothing to send"), "{log}");
}

#[test]
fn it_goes_on_after_retention_has_passed_its_progress() {
    let (orders, dlq) = (topic("orders", 1, ""), topic("dlq", 1, ""));
    produce(&dlq, [letter(&orders, 0, "down")]);
    redrive(&dlq, "");
    produce(&dlq, (1..4).map(|offset| letter(&orders, offset, "down")));
    testbed::delete_records(&brokers(), &dlq, 0, 3);
    redrive(&dlq, "");
    assert_eq!(numbers(settled(&orders)), [0, 3]);
}

#[test]
fn records_with_no_origin_need_into_and_are_stamped_with_the_present() {
    let (into, dlq) = (topic("into", 1, ""), topic("dlq", 1, ""));
    let old = jiff::Timestamp::now().as_millisecond() - 3_600_000;
    let record = json!({ "key": { "base64": "/w==" }, "value": null, "timestamp": old });
    produce(&dlq, [record.clone(), record.clone()]);
    let refused = duly(&format!("dlq redrive {dlq} --execute")).run().failure(1);
    assert!(refused.contains("no topic to go back to is named in 2 dead letters"), "{refused}");
    duly(&format!("dlq redrive {dlq} --into {dlq}")).run().failure(2);

    redrive(&dlq, &format!("--into {into}"));
    let sent = envelopes(settled(&into));
    assert_eq!((sent.len(), &sent[0]["key"], &sent[0]["value"]), (2, &record["key"], &json!(null)));
    assert!(sent[0]["timestamp"].as_i64().unwrap() >= old + 3_600_000);
}

#[test]
fn list_and_show_filter_and_keep_control_characters_off_the_screen() {
    let dlq = topic("dlq", 1, "");
    let at = |offset: usize, error, timestamp: i64| {
        let mut letter = letter("orders", offset, error);
        letter["timestamp"] = timestamp.into();
        letter
    };
    produce(
        &dlq,
        [at(0, "down", 1_767_225_600_000), at(1, "down", 1_767_229_200_000), at(2, "\x1b[2J", 1000)],
    );
    assert_eq!(
        duly(&format!("dlq list {dlq} --error down")).run().success(),
        "COUNT  PENDING  TOPIC   GROUP    FIRST                 LAST                  ERROR\n\
         2      2        orders  billing  2026-01-01T00:00:00Z  2026-01-01T01:00:00Z  down\n"
    );
    assert!(duly(&format!("dlq list {dlq}")).run().success().contains(r"\u{1b}[2J"));
    let shown = duly(&format!("dlq show {dlq} --key k2")).run().success();
    let fields =
        "origin orders:0:2\n  group  billing\n  writer duly\n  error  \\u{1b}[2J\n  key    k2\n  value  2";
    assert_eq!(shown, format!("{dlq}:0:2  1970-01-01T00:00:01Z\n  {fields}\n\n"));
    assert_eq!(json_lines(&duly(&format!("dlq show {dlq} --error down --json")).run().success()).len(), 2);
    assert_eq!(duly(&format!("dlq show {dlq} -g other")).run().success(), "");
}
