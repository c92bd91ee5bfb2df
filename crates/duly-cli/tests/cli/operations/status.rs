use rustix::process::Signal;
use serde_json::{Value, json};
use testbed::{JavaConsumer, JavaProducer, Message, brokers, free_port, wait_until};

use super::{HOUR, Scene, assert_says};
use crate::support::Run;

#[test]
fn it_names_the_record_that_a_partition_is_stuck_on() {
    let scene = Scene::new("");
    scene.produce("a:good\nb\x1b[2J:bad\nc:good\n");
    let mut command = scene.duly("run -t $T -g $G --order key --attempts 1 -- grep -q good");
    let run = command.start();
    wait_until("the record behind it is finished", || {
        scene.wait_for("-g $G -t $T", "stuck")["finished_ahead"] == 1
    });
    let stuck = scene.wait_for("-g $G", "stuck");
    assert_eq!(
        (&stuck["committed"], &stuck["lag"], &stuck["owner"]["name"]),
        (&json!(1), &json!(2), &json!("duly"))
    );
    assert_eq!(
        (&stuck["oldest"]["key"], &stuck["failing"]["kind"]),
        (&json!("b\x1b[2J"), &json!("transient"))
    );
    let text = scene.duly("status -g $G").run().success();
    let skip = format!("--skip {}:0:1", scene.topic);
    assert_says(
        &text,
        &["1 member, lag 2", r#"stuck at offset 1, key "b\u{1b}[2J": 1 attempt, transient"#, &skip],
    );

    run.end(Signal::TERM).success();
    scene.duly(&format!("run -t $T -g $G -e {skip}")).run().success();
    assert_eq!(scene.json("status -g $G")["lag"], 0);
}

#[test]
fn it_names_the_key_of_a_failure_that_only_the_owner_knows() {
    let (scene, port) = (Scene::new(""), free_port());
    scene.duly("seek -g $G -t $T --offset start --execute").run().success();
    scene.produce("a:good\nb:bad\n");
    let _run = scene
        .duly(&format!("run -t $T -g $G --commit 1h --listen {port} --attempts 1 -- grep -q good"))
        .start();
    let mut text = String::new();
    wait_until("it is stuck", || {
        text = scene.duly(&format!("status -g $G -t $T --set listen={port}")).run().success();
        text.contains("is stuck")
    });
    assert_says(&text, &["stuck at offset 1, key \"b\""]);
}

#[test]
fn it_gives_lag_in_records_and_time_for_each_partition() {
    let scene = Scene::new("--partitions 3");
    assert_says(&scene.duly("status -g $G").run().failure(1), &["no members and no progress"]);
    scene.produce_aged(&[("first", 3 * HOUR), ("second", 2 * HOUR), ("third", 0)]);
    scene.duly("seek -g $G -t $T --offset 1 --execute").run().success();
    let status = scene.json("status -g $G");
    assert_eq!((&status["lag"], status["lag_seconds"].as_f64().unwrap() as i64 / 600), (&json!(2), 12));
    let mut verdicts: Vec<_> =
        status["partitions"].as_array().unwrap().iter().map(|p| p["verdict"].as_str()).collect();
    verdicts.sort_unstable();
    assert_eq!(verdicts, ["caught-up", "caught-up", "no-owner"].map(Some));
}

#[test]
fn a_java_group_is_shown_waiting_for_an_open_transaction() {
    let scene = Scene::new("");
    let mut producer = JavaProducer::start(&brokers(), &[("transactional.id", &scene.topic)]);
    let properties = [("group.protocol", "consumer"), ("client.id", "java")];
    let _consumer = JavaConsumer::start(&brokers(), &scene.group, &scene.topic, &properties);
    producer.begin();
    producer.send(&scene.topic, [Message::new("committed")]);
    producer.commit();
    producer.begin();
    producer.send(&scene.topic, [Message::new("open")]);
    let waiting = scene.wait_for("-g $G -t $T", "open-transaction");
    assert_eq!((&waiting["open_transaction"], &waiting["owner"]["name"]), (&json!(2), &json!("java")));
    assert_says(&scene.duly("seek -g $G --offset start --execute").run().failure(1), &["is active"]);
    producer.abort();
    assert_eq!(scene.wait_for("-g $G", "caught-up")["lag"], 0);
}

#[test]
fn watching_shows_the_rate_and_the_time_to_catch_up() {
    let scene = Scene::new("");
    scene.produce(&"k:v\n".repeat(20_000));
    let _run = scene.duly("run -t $T -g $G --rate 100").start();
    scene.wait_for("-g $G -t $T", "behind");
    let watch = scene.duly("status -g $G --watch --interval 200ms --json").start();
    wait_until("it has looked for a while", || watch.stdout().lines().count() > 30);
    let look: Value = serde_json::from_str(watch.end(Signal::INT).success().lines().last().unwrap()).unwrap();
    let [rate, left, lag] =
        ["consumed_per_second", "catch_up_seconds", "lag"].map(|key| look[key].as_f64().unwrap());
    assert!(rate > 0.0 && rate < 300.0 && (left * rate - lag).abs() < 1.0, "{look}");

    let watch = scene.duly("status -g $G --watch --interval 200ms").start();
    wait_until("it draws the trend", || {
        watch.stdout().contains('█') && watch.stdout().contains("catches up in")
    });
}
