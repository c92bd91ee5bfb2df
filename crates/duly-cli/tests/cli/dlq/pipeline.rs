//! `dlq redrive --pipeline`.

use testbed::unique;

use super::{Pipeline, duly, envelopes, letter, produce, settled, topic};
use crate::support::Run;

#[test]
fn a_pipeline_alone_gets_its_records_as_they_first_were() {
    for guarantee in ["at-least-once", "exactly-once"] {
        let (orders, dlq) = (topic("orders", 1, "a:good\nb:bad\n"), topic("dlq", 2, ""));
        let (out, group) = (topic("out", 1, ""), unique("billing"));
        let pipeline = Pipeline::new(&format!(
            r#"
            topics = ["{orders}"]
            group = "{group}"
            guarantee = "{guarantee}"
            dead_letter.topic = "{dlq}"
            sink.to = "kafka:{out}"
            handler.command = ["sh", "-c", """
                grep -q good || test -e fixed || exit 65
                echo $DULY_ID $DULY_TOPIC:$DULY_PARTITION:$DULY_OFFSET"""]
            "#
        ));
        pipeline.duly("run p.toml -e").run().success();
        produce(&dlq, [letter(&orders, 0, "another group's")]);
        let redrive = |flags| {
            pipeline
                .duly(&format!("dlq redrive {} --pipeline p.toml {flags}", settled(&dlq)))
                .run()
                .failure(0)
        };
        assert!(redrive("").contains("would feed 1 record to"));

        assert!(redrive("--execute").contains("1 were dead-lettered"));
        std::fs::write(pipeline.path("fixed"), "").unwrap();
        assert!(redrive("--execute").contains("fed 1 of 1 record to"));
        assert!(redrive("--execute").contains("nothing to send"));
        let left = duly(&format!("dlq redrive {dlq}")).run().failure(0);
        assert!(left.contains("would send 1 record to"), "only the other group's is left: {left}");

        let line = |source: &serde_json::Value| {
            format!("{} {orders}:0:{}\n", source["id"].as_str().unwrap(), source["offset"])
        };
        let expected: String = envelopes(&orders).iter().map(line).collect();
        assert_eq!(duly(&format!("tail {} -e", settled(&out))).run().success(), expected);
    }
}

#[test]
fn a_forwarded_record_has_its_first_timestamp_and_only_its_own_headers() {
    let (orders, dlq, out) = (topic("orders", 1, ""), topic("dlq", 1, ""), topic("out", 1, ""));
    let (mut letter, stamp) = (letter(&orders, 7, "down"), jiff::Timestamp::now().as_millisecond() - 60_000);
    letter["headers"].as_array_mut().unwrap().push(serde_json::json!(["duly.timestamp", stamp.to_string()]));
    produce(&dlq, [letter]);
    let pipeline = Pipeline::new(&format!("topics = '{orders}'\ngroup = 'billing'\nsink.to = 'kafka:{out}'"));
    pipeline.duly(&format!("dlq redrive {dlq} --pipeline p.toml --execute")).run().success();
    let printed = duly(&format!("tail {out} -e -f %k,%s,%T,%h")).run().success();
    assert_eq!(printed, format!("k7,7,{stamp},trace=t"));
}

#[test]
fn deduplication_drops_nothing_that_is_sent_again() {
    let (orders, dlq) = (topic("orders", 1, "a:1\na:2\nb:3\n"), topic("dlq", 1, ""));
    let pipeline = Pipeline::new(&format!(
        "topics = '{orders}'\ngroup = '{}'\ndedupe.id = 'key'\ndead_letter.topic = '{dlq}'\n\
         handler.command = ['sh', '-c', 'test -e fixed || exit 65; cat']",
        unique("billing")
    ));
    let run = |words: &str| pipeline.duly(words).run().success();
    run("run p.toml -e");
    std::fs::write(pipeline.path("fixed"), "").unwrap();
    assert_eq!(run("replay p.toml --from start --execute"), "1\n2\n3\n");
    assert_eq!(run(&format!("dlq redrive {dlq} --key b --pipeline p.toml --execute")), "3\n");
    run(&format!("dlq redrive {dlq} --execute"));
    settled(&orders);
    assert_eq!(run("run p.toml -e"), "1\n");
}
