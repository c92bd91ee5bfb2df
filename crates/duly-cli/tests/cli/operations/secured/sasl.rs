use super::{PASSWORD, SECURED, Scene, assert_refused, scram};
use crate::support::Run;

#[test]
fn java_and_kcat_files_log_in() {
    let scene = Scene::secured();
    let kcat = |mechanism, user, password| {
        format!(
            "security.protocol=sasl_ssl\nssl.ca.location=ca.pem\nsasl.mechanisms={mechanism}\nsasl.username={user}\n\
             sasl.password={password}\n"
        )
    };
    let from_windows = |text: String| format!("\u{feff}{}", text.trim_end().replace('\n', " \r\n"));
    let files = [
        scram(256),
        from_windows(scram(512)),
        kcat("PLAIN", "admin", "adm1n-secret"),
        from_windows(kcat("SCRAM-SHA-512", "app", PASSWORD)),
    ];
    for file in &files {
        assert_eq!(scene.tail(&SECURED.sasl, file).success(), "hello\n", "{file}");
    }
    for wrong in [scram(256).replace(" pass\"", "\""), kcat("PLAIN", "admin", "s3cr3t")] {
        assert_refused(scene.tail(&SECURED.sasl, &wrong), 1, &["refused the credentials", "password"]);
    }
    let flagged = scene.with_file(
        &SECURED.sasl,
        &kcat("SCRAM-SHA-256", "admin", "x"),
        "tail $T -e -X sasl.mechanism=PLAIN",
    );
    assert_eq!({ flagged }.args(["-X", "sasl.password=adm1n-secret"]).run().success(), "hello\n");
    assert_refused(scene.tail(&SECURED.sasl, "security.protocol=SSL\nssl.ca.location=ca.pem"), 1, &["SASL"]);
}

#[test]
fn the_documented_acls_are_enough_and_a_missing_one_is_named() {
    let scene = Scene::secured();
    for topic in ["out-$T", "seen-$T", "hidden-$T"] {
        scene.duly(&format!("produce {topic} --create")).run_with("x").success();
    }
    let app = |words: &str| scene.with_file(&SECURED.sasl, &scram(512), words).run_with("x");
    let transacted = "-t $T -e --to kafka:out-$T --guarantee exactly-once";
    app(&format!("run -g billing-tx-$G {transacted}")).success();
    app("run -t $T -g $G -e --dead-letter out-$T -- sh -c exit").success();
    assert_eq!(scene.duly("tail out-$T -e").run().success(), "x\nhello\n");
    app("seek -g $G --offset start --execute").success();
    assert!(app("status -g $G --json").success().contains(r#""oldest":{"offset":0"#));
    assert!(app("doctor -g $G").stdout.contains("grant DESCRIBE_CONFIGS on the topic"));

    let missing = [
        ("run -t hidden-$T -g $G -e", ["hidden-$T", "ACL on the topic"]),
        ("run -t seen-$T -g $G -e", ["seen-$T", "READ to consume"]),
        ("tail seen-$T -e", ["seen-$T", "READ to consume"]),
        ("produce seen-$T", ["seen-$T", "WRITE to produce"]),
        ("run -t $T -g $G-2 -e --to kafka:seen-$T", ["seen-$T", "WRITE to produce"]),
        ("run -t $T -g other-$G", ["other-$G", "READ on the group"]),
        ("run -t $T -g other-$G -e", ["other-$G", "READ on the group"]),
        ("status -g other-$G", ["other-$G", "DESCRIBE on the group"]),
        ("run -t $T -g $G -e --dedupe key", ["$T", "DESCRIBE_CONFIGS"]),
        (&format!("run -g $G {transacted}"), ["duly-$G", "WRITE on the transactional id"]),
    ];
    for (words, phrases) in missing {
        assert_refused(
            app(words),
            1,
            &phrases.map(|phrase| scene.fill_in(phrase)).each_ref().map(String::as_str),
        );
    }
}

/// What docs/operations.md walks through, with a Java client's file as the only credentials.
#[cfg(feature = "postgres")]
#[test]
fn an_operator_finds_a_failing_record_fixes_it_and_rewinds_an_hour() {
    use rustix::process::Signal;
    use testbed::{Database, free_port, wait_until};

    use crate::operations::{HOUR, assert_says};

    let (scene, database) = (Scene::secured(), Database::create());
    database.sql("CREATE TABLE orders (id int CONSTRAINT small CHECK (id < 3))");
    let scene = Scene { topic: scene.topic + "-json", ..scene };
    scene.duly("produce $T --create").run().success();
    scene.produce_aged(&[(r#"{"id":1}"#, 2 * HOUR), (r#"{"id":2}"#, HOUR / 2), (r#"{"id":3}"#, 0)]);
    let (url, port) = (database.url(), free_port());
    let text = format!(
        "topics = '$T'\ngroup = '$G'\nlisten = {port}\nretry.max_backoff = '200ms'\n[sink]\nto = '{url}'\ntable = 'orders'"
    );
    scene.write("p.toml", &text);
    let app = |words: &str| scene.with_file(&SECURED.sasl, &scram(512), words);
    assert_says(&app("validate p.toml").run().success(), &["Exactly once", "table orders"]);

    let (run, mut status) = (app("run p.toml").start(), String::new());
    wait_until("it is stuck", || {
        status = app("status p.toml").run().success();
        status.contains("is stuck")
    });
    assert_says(&status, &["offset 2, key \"k\"", "permanent", "violates check constraint \"small\""]);
    database.sql("ALTER TABLE orders DROP CONSTRAINT small");
    wait_until("it has caught up", || app("status p.toml").run().success().contains("caught-up"));

    assert_refused(app("seek p.toml --offset -1h --execute").run(), 1, &["is active"]);
    run.end(Signal::TERM).success();
    assert_says(&app("seek p.toml --offset -1h --execute").run().failure(0), &["2 records repeat"]);
    app("run p.toml -e").run().success();
    assert_eq!(database.sql("SELECT id FROM orders ORDER BY 1"), "1\n2\n2\n3\n3");
}
