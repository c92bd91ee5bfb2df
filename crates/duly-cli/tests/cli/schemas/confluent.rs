//! What Confluent's Python serializers write.

use serde_json::{Value, json};
use testbed::{SchemaRegistry, brokers, confluent_python, setup};

use super::mock::Mock;
use super::{run, topic};
use crate::support::{Run, duly};

fn produce(registry: &str, what: &str) -> String {
    let (topic, script) = (topic(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/schemas/produce.py"));
    setup::output(confluent_python().args([script, &brokers(), registry, &topic, what])).unwrap();
    topic
}

#[test]
fn all_formats_and_versions_in_one_topic_decode_from_a_real_registry() {
    let registry = SchemaRegistry::start();
    let (topic, flags) = (produce(&registry.url(), "orders"), format!("--registry {}", registry.url()));
    let printed = duly(&brokers(), &format!(r"tail {topic} -e {flags} -f %k%s\n")).run().success();
    let expected = [
        r#"{"id":1}{"id":1,"price":-12.30,"at":"2026-01-31T09:00:00.25Z"}"#,
        r#"{"id":2}{"note":"é","id":2,"sizes":[1,-2]}"#,
        r#"{"id":3}{"id":3,"price":0.01,"at":"2026-01-31T09:00:00.25Z"}"#,
        r#"{"id":4}{"id":4,"note":null,"price":19.99,"at":"2026-01-31T09:00:00.25Z","sizes":[3,-4]}"#,
        r#"{"id":5}{"id":5,"note":"","price":"7","at":null,"sizes":[-5]}"#,
        r#"{"id":6}{"id":6}"#,
        r#"{"id":3}"#,
    ];
    assert_eq!(printed.replace(": ", ":").lines().collect::<Vec<_>>(), expected);

    // This registry has no GUIDs at all, which must not pass for a wrong URL.
    let unknown = super::topic(&[("k", &super::framed(99, 1)), ("k", &[0, 255, 0, 0, 0]), ("k", &[1; 20])]);
    let skipped = run(&unknown, &format!("{flags} --on-failure skip")).run();
    assert_eq!(skipped.stderr.matches("has no schema").count(), 3, "{}", skipped.stderr);
    assert_eq!(skipped.success(), "");

    #[cfg(feature = "postgres")]
    {
        let database = testbed::Database::create();
        database.sql(
            "CREATE TABLE t (id int PRIMARY KEY, note text, price numeric(6,2), at timestamptz, sizes int[])",
        );
        run(&topic, &format!("{flags} --to {} --table t --mode upsert", database.url())).run().success();
        let rows = [
            "1|NULL|-12.30|2026-01-31 09:00:00.25+00|NULL",
            "2|é|NULL|NULL|{1,-2}",
            "4|NULL|19.99|2026-01-31 09:00:00.25+00|{3,-4}",
            "5||7.00|NULL|{-5}",
            "6|NULL|NULL|NULL|NULL",
        ];
        assert_eq!(database.sql("TABLE t ORDER BY id"), rows.join("\n"));
    }
}

#[test]
fn references_resolve_from_a_prefix_and_from_a_guid_in_a_header() {
    let registry = Mock::default().serve();
    let topic = produce(&registry.url(), "parcels");
    let envelopes = |flags: &str| -> Vec<Value> {
        run(&topic, &format!("--json {flags}"))
            .run()
            .success()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    };
    assert_eq!(envelopes("")[3]["headers"][1][0], "__value_schema_id");

    let decoded = envelopes(&format!("-r {}", registry.url()));
    let order = r#"{"id":7,"note":null,"price":0.0,"at":null,"sizes":[]}"#;
    let avro = json!([r#"{"id":1}"#, r#"{"to":{"name":{"name":"Oslo"}}}"#, []]);
    let protobuf =
        json!([r#"{"id":2}"#, format!(r#"{{"order":{order},"weight":1.5,"due":"2026-02-01"}}"#), []]);
    let decoded: Vec<_> = decoded.iter().map(|e| json!([e["key"], e["value"], e["headers"]])).collect();
    assert_eq!(decoded, [avro.clone(), protobuf.clone(), avro, protobuf]);
    assert_eq!(registry.requests().iter().filter(|request| request.line.contains("/guids/")).count(), 3);
}
