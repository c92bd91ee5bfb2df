use rustix::process::Signal;
use serde_json::json;

use super::{HOUR, Scene, assert_says};
use crate::support::Run;

#[test]
fn it_previews_moves_and_prints_the_way_back() {
    let scene = Scene::new("");
    scene.produce_aged(&[("a", 3 * HOUR), ("b", 2 * HOUR), ("c", HOUR / 2), ("d", 0)]);
    let run = || scene.duly("run -t $T -g $G -e").run().success();
    assert_eq!(run(), "a\nb\nc\nd\n");
    assert_says(
        &scene.duly("seek -g $G --offset -1h").run().failure(0),
        &["2 records repeat", "without --execute"],
    );
    assert_eq!(run(), "");

    let back = scene.duly("seek -g $G --offset -1h --execute").run().success();
    assert_eq!(back, scene.fill_in("{\"$T\":{\"0\":4}}\n"));
    assert_eq!(run(), "c\nd\n");
    scene.duly("seek -g $G --offset start --execute").run().success();
    assert_eq!(scene.json("seek -g $G --offset 3")["skipped"], 3);
    scene.duly("seek -g $G --offsets - --execute").run_with(back).success();
    assert_eq!(run(), "");
}

#[test]
fn a_new_group_takes_over_from_a_spark_checkpoint() {
    let scene = Scene::new("");
    scene.produce("k:a\nk:b\nk:c\n");
    scene.write("7", "\u{feff}v1\r\n{\"batchWatermarkMs\":0,\"conf\":{}}\r\n{\"$T\":{\"0\":2}}");
    scene.duly("seek -g $G --offsets 7 --execute").run().success();
    assert_eq!(scene.duly("run -t $T -g $G -e").run().success(), "c\n");

    let mistakes = [
        (r#"{"$T":{"0":9}}"#, "has offsets 0 to 3"),
        (r#"{"$T":{"1":0}}"#, "not among the partitions"),
        (r#"{"$T":[0]}"#, "not of the form"),
        ("{}", "has no offsets"),
    ];
    for (offsets, cause) in mistakes {
        let error =
            scene.duly("seek -g $G --offsets - --execute").run_with(scene.fill_in(offsets)).failure(2);
        assert_says(&error, &[cause]);
    }
    assert_says(&scene.duly("seek -g $G -p 4 --offset start").run().failure(2), &["no partition 4"]);
}

#[test]
fn it_refuses_an_active_group_and_counts_what_is_finished_behind_a_held_record() {
    let scene = Scene::new("");
    scene.produce("a:bad\nb:good\nc:good\n");
    let run = scene.duly("run -t $T -g $G --order key --attempts 1 -- grep good").start();
    testbed::wait_until("the others are finished", || run.stdout().lines().count() == 2);
    assert_says(&scene.duly("seek -g $G --offset end --execute").run().failure(1), &["is active"]);
    run.end(Signal::TERM).success();
    let counts = |offset| {
        let plan = scene.json(&format!("seek -g $G --offset {offset}"));
        json!([plan["repeated"], plan["skipped"]])
    };
    assert_eq!(["start", "1", "end"].map(counts), [json!([2, 0]), json!([2, 1]), json!([0, 1])]);
}

#[test]
fn deduplication_forgets_what_is_before_the_new_place() {
    let scene = Scene::new("");
    scene.produce("k:first\nk:second\nk:third\n");
    let run = || scene.duly("run -t $T -g $G -e --dedupe key").run().success();
    assert_eq!(run(), "first\n");
    scene.duly("seek -g $G --offset 1 --execute").run().success();
    assert_eq!(run(), "second\n");
}

#[cfg(feature = "postgres")]
#[test]
fn progress_in_a_table_is_shown_and_moved_there() {
    let (scene, database) = (Scene::new(""), testbed::Database::create());
    let create = "CREATE TABLE t (id int CONSTRAINT small CHECK (id < 3))";
    database.sql(create);
    scene.write(
        "p.toml",
        &format!("topics = '$T'\ngroup = '$G'\nsink = {{ to = '{}', table = 't' }}", database.url()),
    );
    scene.produce("a:{\"id\":1}\nb:{\"id\":2}\nc:{\"id\":3}\n");
    scene.duly("run p.toml -e").run().failure(1);
    for flags in ["p.toml", "-g $G"] {
        let stuck = scene.wait_for(flags, "stuck");
        assert_eq!((&stuck["oldest"]["key"], &stuck["failing"]["kind"]), (&json!("c"), &json!("permanent")));
    }
    assert_says(&scene.duly("seek -g $G --offset start --execute").run().failure(2), &["kept in a table"]);

    database.sql("DROP TABLE t; CREATE TABLE t (id int)");
    assert_says(&scene.duly("run p.toml -e").run().failure(1), &["duly seek"]);
    scene.wait_for("p.toml", "out-of-range");
    let exit = scene.duly("seek p.toml --offset 1 --execute").run();
    assert_says(
        &exit.stderr,
        &["check that this is the right table", "the sink inserts", "up to 1 records repeat"],
    );
    assert!(exit.success().contains(r#"{"0":2}"#));
    assert_eq!(scene.json("status -g $G")["lag"], 2);
    scene.duly("run p.toml -e").run().success();
    assert_eq!(database.sql("TABLE t"), "2\n3");
}
