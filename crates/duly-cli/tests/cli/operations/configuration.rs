//! `validate`, `init` and the files that they read.

use super::{Scene, assert_says};
use crate::support::Run;

const HEAD: &str = "topics = '$T'\ngroup = '$G'\n";

/// As an editor on Windows saves it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}\r\n{}", text.trim_end().replace('\n', " \r\n"))
}

#[test]
fn validate_ends_with_the_guarantee() {
    let scene = Scene::bare();
    let cases = [
        ("", "At least once: no record is lost on its way to stdout."),
        #[cfg(feature = "http")]
        (
            "guarantee = 'at-most-once'\nsink.to = 'http://127.0.0.1:1/${KEY}'",
            "At most once: no record reaches the endpoint",
        ),
        (
            "guarantee = 'exactly-once'\nsink.to = 'kafka:out'\nconcurrency = '${N}'",
            "Exactly once: each record's output is in topic out",
        ),
        #[cfg(feature = "postgres")]
        (
            "sink = { to = '${DULY_TEST_URL}', table = 'café' }",
            "Exactly once: each record's output is in table café",
        ),
    ];
    for (settings, promise) in cases {
        scene.write("p.toml", &from_windows(&format!("{HEAD}{settings}")));
        let said = scene.duly("validate p.toml --offline").run().success();
        assert!(said.lines().last().unwrap().starts_with(promise), "{said}");
    }
}

#[test]
fn validate_names_the_line_and_quotes_no_secret() {
    let scene = Scene::bare();
    let mistakes = [
        ("concurency = 4", "line 3: unknown field `concurency`"),
        ("[kafka]\n\n'enable.auto.commit' = true", "line 5: enable.auto.commit=true is refused"),
        ("[kafka]\nsession.timeout = 5", "line 4: No such configuration property"),
        (
            "[kafka]\n'sasl.jaas.config' = 'x.Custom required password=\"s3cr3t\";'",
            "line 4: sasl.jaas.config cannot",
        ),
        ("sink = 'postgres://user:s3cr3t@host/db'", "line 3: this is a table of settings"),
        ("sink.to = 'postgres://user:s3cr3t@host/db", "line 3"),
        ("guarantee = 'exactly-once'", "exactly-once needs a sink"),
        ("guarantee = 'at-most-once'\nretry.attempts = 3", "cannot retry"),
        ("listen = 'localhost'", "listen takes HOST:PORT"),
        ("sink.to = 'kafka:$T'", "both read and written"),
        #[cfg(feature = "http")]
        ("sink.to = 'http://[s3cr3t'", "URL is not valid"),
        #[cfg(not(feature = "http"))]
        ("sink.to = 'http://[s3cr3t'", "build it with --features http"),
        #[cfg(not(feature = "postgres"))]
        ("sink = { to = 'postgres://', table = 't' }", "build it with --features postgres"),
        #[cfg(not(feature = "delta"))]
        ("sink.to = 'delta:lake'", "build it with --features delta"),
        ("sink.to = '${URL:postgres://user:s3cr3t@host/db}'", "line 3: a variable is ${NAME} or"),
        ("kafka.'security.protocol' = 'SSL sasl.password=s3cr3t'", "line 3: Invalid value"),
        ("handler.command = 'no-such-program'", "was not found"),
    ];
    for (settings, cause) in mistakes {
        scene.write("p.toml", &format!("{HEAD}{settings}"));
        let error = scene.duly("validate p.toml --offline").run().failure(2);
        assert!(error.contains(cause) && !error.contains("s3cr3t"), "{error}");
    }
}

#[test]
fn validate_looks_for_the_topics_and_leaves_no_trace() {
    let scene = Scene::new("");
    scene.write("p.toml", &format!("{HEAD}dead_letter.topic = '$T.dlq'"));
    assert_says(&scene.duly("validate p.toml").run().failure(1), &[".dlq does not exist"]);
    scene.duly("produce $T.dlq --create").run().success();
    assert_eq!(scene.json("validate p.toml")["guarantee"], "at-least-once");
    #[cfg(feature = "delta")]
    {
        assert_eq!(scene.json("validate p.toml --set sink.to=delta:lake")["guarantee"], "exactly-once");
        assert!(!scene.path("lake/_delta_log").exists());
    }
    assert_says(&scene.duly("status -g $G").run().failure(1), &["no members and no progress"]);
}

#[test]
fn a_properties_file_is_under_every_other_setting_and_its_mistakes_have_lines() {
    let scene = Scene::new("");
    scene.produce("k:v");
    scene.write("c.properties", "group.id=$G\nmax.poll.records=5\nclient.id=file\n");
    scene.write("p.toml", "topics = '$T'\nkafka.client.id = 'pipeline'");
    let client_id = |flags: &str| {
        let log = scene.duly(&format!("run -F c.properties -e -X debug=conf {flags}")).run().failure(0);
        assert_says(&log, &["ignoring what means nothing to duly: max.poll.records"]);
        log.split("client.id = ").nth(1).unwrap().lines().next().unwrap().to_owned()
    };
    let flags =
        ["-t $T", "p.toml", "p.toml -X client.id=x", "p.toml --set kafka.client.id=set -X client.id=x"];
    assert_eq!(flags.map(client_id), ["file", "pipeline", "x", "set"]);
    assert_eq!(scene.json("status -g $G")["lag"], 0);

    scene.write(
        "c.properties",
        "\nenable.auto.commit=true\nacks=1\nbasic.auth.userInfo=a:b\nssl.keystore.location=",
    );
    let error = scene.duly("run -t $T -g $G -e -F c.properties").run().failure(2);
    assert_says(&error, &["line 2: enable.auto.commit=true is refused"]);
    assert_eq!(scene.duly("tail $T -e -F c.properties").run().success(), "v\n");

    let mistakes = [
        ("ssl.cipher.suites=TLS_AES_256_GCM_SHA384", "openssl ciphers -convert"),
        ("ssl.enabled.protocols=TLSv1.3", "line 1: ssl.enabled.protocols cannot be honoured"),
        ("ssl.engine.factory.class=com.example.Engine", "no Java class"),
        ("ssl.trustore.location=x", "check its spelling"),
        ("sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required;", "no Kerberos"),
        (
            "sasl.jaas.config=x.PlainLoginModule required username='u'\n  password='s3cr3t';",
            "line 2: this is not NAME=VALUE",
        ),
        ("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN", "credentials are missing"),
    ];
    for (text, cause) in mistakes {
        scene.write("c.properties", text);
        let error = scene.duly("tail $T -e -F c.properties").run().failure(2);
        assert!(error.contains(cause) && !error.contains("s3cr3t"), "{error}");
    }
}

#[test]
fn init_writes_a_file_that_runs_and_whose_comments_are_settings() {
    let scene = Scene::new("");
    scene.produce("k:v");
    scene.duly("init p.toml -t $T -g $G").run().success();
    assert_eq!(scene.duly("run p.toml -e").run().success(), "v\n");
    assert_says(&scene.duly("init p.toml").run().failure(2), &["cannot create p.toml"]);

    let template = scene.duly("init").run().success().replace("./handle.sh", "cat");
    let settings = template
        .lines()
        .filter(|line| line.contains(" = ") && !line.starts_with("# table") || line.starts_with('['));
    scene.write(
        "all.toml",
        &settings.map(|line| line.trim_start_matches("# ").to_owned() + "\n").collect::<String>(),
    );
    assert_says(
        &scene.duly("validate all.toml --offline").run().success(),
        &["same value.order_id within 1h"],
    );
}

#[test]
fn init_takes_the_connection_from_the_flags_and_copies_no_secret() {
    let scene = Scene::bare();
    scene.write("c.properties", "group.id=g\nsecurity.protocol=SSL\nssl.key.password=s3cr3t\nclient.id=file");
    let exit = scene.duly("init -F c.properties -X client.id=x").run();
    assert!(!format!("{exit:?}").contains("s3cr3t"));
    assert_says(&exit.stderr, &["put it in the variable KAFKA_SSL_KEY_PASSWORD"]);
    let file = exit.success().parse::<toml::Table>().unwrap();
    let expected = format!(
        "'bootstrap.servers' = '{}'\n'security.protocol' = 'SSL'\n'client.id' = 'x'\n\
         'ssl.key.password' = '${{KAFKA_SSL_KEY_PASSWORD}}'",
        scene.brokers
    );
    assert_eq!(
        (file["group"].as_str(), file["kafka"].as_table()),
        (Some("g"), Some(&expected.parse().unwrap()))
    );
    assert_says(&scene.duly("init -X sesion.timeout.ms=1").run().failure(2), &["sesion.timeout.ms"]);
    assert_says(&scene.duly("init --set order=key").run().failure(2), &["takes no --set"]);
}

const YAML: &str = r#"
app.group: facturé
spring:
  kafka:
    bootstrap-servers: ["${KAFKA_HOST:a}:9092", b:9092]
    security.protocol: SASL_SSL
    ssl:
      trustStoreLocation: file:/etc/kafka/trust.p12
      trust-store-password: s3cr3t
    properties:
      sasl.mechanism: PLAIN
      "[sasl.jaas.config]": org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="${PASSWORD}";
    consumer:
      group-id: ${app.group}
      auto-offset-reset: latest
      max-poll-records: 50
    listener:
      ack-mode: RECORD
---
spring.config.activate.on-profile: prod
spring.kafka.producer.transaction-id-prefix: tx-
spring.kafka.template.default-topic: invoices
"#;

const PROPERTIES: &str = r#"
app.group=factur\u00e9
spring.kafka.bootstrap-servers[0]=${KAFKA_HOST:a}:9092
spring.kafka.bootstrap-servers[1]=b:9092
spring.kafka.security.protocol = SASL_SSL
spring.kafka.ssl.trustStoreLocation=file:/etc/kafka/trust.p12
spring.kafka.ssl.trust-store-password=s3cr3t
spring.kafka.properties.sasl.mechanism=PLAIN
spring.kafka.properties[sasl.jaas.config]=org.apache.kafka.common.security.plain.PlainLoginModule required \
    username="u" password="${PASSWORD}";
spring.kafka.consumer.group-id=${app.group}
spring.kafka.consumer.auto-offset-reset=latest
spring.kafka.consumer.max-poll-records=50
spring.kafka.listener.ack-mode=RECORD
#---
spring.config.activate.on-profile=prod
spring.kafka.producer.transaction-id-prefix=tx-
spring.kafka.template.default-topic=invoices
"#;

#[test]
fn init_imports_spring_settings_and_no_secret() {
    let scene = Scene::bare();
    let init = |name: &str, text: &str, flags: &str| {
        scene.write(name, text);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_duly"));
        command.args(["init", "-t", "orders", "--from"]).arg(scene.path(name)).args(flags.split_whitespace());
        let exit = command.run();
        assert!(!exit.stderr.contains("s3cr3t") && !exit.stdout.contains("s3cr3t"));
        exit.success()
    };
    let text = init("a.yml", YAML, "");
    for (name, source) in [
        ("a.yml", &*from_windows(YAML)),
        ("a.properties", PROPERTIES),
        ("a.properties", &from_windows(PROPERTIES)),
    ] {
        assert_eq!(init(name, source, ""), text);
    }
    let expected = r#"
        topics = ["orders"]
        group = "facturé"
        guarantee = "at-least-once"
        from = "end"
        commit = "each"
        sink = {}
        [kafka]
        "bootstrap.servers" = "${KAFKA_HOST:-a}:9092,b:9092"
        "security.protocol" = "SASL_SSL"
        "ssl.truststore.location" = "/etc/kafka/trust.p12"
        "ssl.truststore.password" = "${KAFKA_SSL_TRUSTSTORE_PASSWORD}"
        "sasl.mechanism" = "PLAIN"
        "sasl.jaas.config" = 'org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="${PASSWORD}";'
    "#;
    assert_eq!(text.parse::<toml::Table>().unwrap(), expected.parse::<toml::Table>().unwrap());
    assert_says(&text, &["left out spring.kafka.consumer.max-poll-records", "left out the profile prod"]);

    scene.write("p.toml", &init("a.yml", YAML, "--profile prod"));
    assert_says(
        &scene.duly("validate p.toml --offline").run().success(),
        &["Exactly once", "topic invoices"],
    );
    let misspelt = scene.duly("init --from a.yml --profile prd").run().failure(2);
    assert_says(&misspelt, &["no document for the profile prd", "it has prod"]);
    scene.write("bad.yml", "spring:\n\tkafka: s3cr3t");
    assert_says(&scene.duly("init --from bad.yml").run().failure(2), &["bad.yml, line 2"]);
}

#[test]
fn every_command_has_an_example_and_completes() {
    let scene = Scene::bare();
    let (help, script) =
        (scene.duly("--help").run().success(), scene.duly("completions bash").run().success());
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| !["help", "dlq"].contains(name)).collect();
    assert!(
        names.len() >= 11 && names.iter().all(|name| script.contains(&format!("duly,{name})"))),
        "{names:?}"
    );
    for name in names.into_iter().chain(["dlq list", "dlq show", "dlq redrive"]) {
        assert_says(
            &scene.duly(&format!("{name} --help")).run().success(),
            &["Example", &format!("duly {name}")],
        );
    }
}
