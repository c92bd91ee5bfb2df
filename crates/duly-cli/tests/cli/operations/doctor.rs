use serde_json::Value;

use super::{HOUR, Scene, assert_says};
use crate::support::Run;

/// Each finding as `LEVEL CHECK SUBJECT`. One broker is always a risk.
fn findings(scene: &Scene, flags: &str) -> String {
    let exit = scene.duly(&format!("doctor {flags} --json")).run();
    assert_eq!(exit.code, Some(1), "{exit:?}");
    let line = |line: &str| {
        let finding: Value = serde_json::from_str(line).unwrap();
        assert_ne!(finding["fix"], "");
        ["level", "check", "subject"].map(|key| finding[key].as_str().unwrap()).join(" ") + "\n"
    };
    exit.stdout.lines().map(line).collect::<String>().replace(&scene.topic, "$T").replace(&scene.group, "$G")
}

#[test]
fn it_checks_every_topic_of_the_pipeline() {
    let scene = Scene::new("--config unclean.leader.election.enable=true");
    scene.duly("produce $T.dlq --create --config cleanup.policy=compact").run().success();
    scene.duly("seek -g $G -t $T --offset start --execute").run().success();
    scene.write(
        "p.toml",
        "topics = '$T'\ngroup = '$G'\ndead_letter.topic = '$T.dlq'\nsink.to = 'kafka:$T.out'",
    );
    let expected = "risk replication $T\nrisk unclean-election $T\nrisk missing $T.out\nrisk replication $T.dlq\n\
                    risk dead-letters $T.dlq\nrisk replication __consumer_offsets\nwarning offset-expiry $G\n";
    assert_eq!(findings(&scene, "p.toml"), expected);
    assert_says(&scene.duly("doctor -t $T").run().stdout, &["fix: kafka-configs --alter --topic"]);
}

#[test]
fn it_sees_retention_and_expiry_coming() {
    let limits = format!("--config retention.ms={} --config delete.retention.ms={}", 200 * HOUR, 100 * HOUR);
    let scene = Scene::new(&limits);
    scene.produce_aged(&[("old", 170 * HOUR), ("middling", 110 * HOUR), ("new", 0)]);
    assert_says(&findings(&scene, "-g $G -t $T"), &["warning retention $T:0"]);
    assert!(!findings(&scene, "-g $G -t $T --set from=end").contains("retention"));
    let at = |scene: &Scene, offset| {
        scene.duly(&format!("seek -g $G -t $T --offset {offset} --execute")).run().success();
        findings(scene, "-g $G")
    };
    assert_says(&at(&scene, 0), &["risk retention $T:0", "risk offset-expiry $G"]);
    assert_says(&at(&scene, 1), &["warning retention $T:0", "warning offset-expiry $G"]);
    assert!(!at(&scene, 2).contains("retention"));

    let compacted = Scene::new(&format!("{limits} --config cleanup.policy=compact"));
    compacted.produce_aged(&[("old", 90 * HOUR)]);
    assert_says(&at(&compacted, 0), &["risk tombstones $T:0"]);
}
