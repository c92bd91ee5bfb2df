//! What goes in comes out: layouts, envelopes and codecs.

use serde_json::{Value, json};
use testbed::{JavaProducer, Message};

use super::{Topic, assert_says};
use crate::support::{Run, duly};

#[test]
fn a_format_shows_each_part_of_a_record() {
    let topic = Topic::new(1);
    let first = json!({"key": "k", "value": "café", "headers": [["a", "1"], ["b", null]], "timestamp": 1234});
    topic.produce("--json", format!("{first}\n{}\n", json!({"timestamp": 5678})));
    let name = &topic.name;
    assert_eq!(
        topic.read(r"-f %t:%p:%o\t%k=%s|%K,%S|%T|%h|100%%\n"),
        format!("{name}:0:0\tk=café|1,5|1234|a=1,b=NULL|100%\n{name}:0:1\t=|-1,-1|5678||100%\n")
    );
}

#[test]
fn a_key_ends_at_the_first_delimiter() {
    let topic = Topic::new(1);
    topic.produce("-K::", "a::b::c\nkeyless\n::empty key\nempty value::\n");
    topic.produce(r"-K \t", "tab\tvalue\n");
    assert_eq!(
        topic.read(r"-f %K|%k|%s\n"),
        "1|a|b::c\n-1||keyless\n0||empty key\n11|empty value|\n3|tab|value\n"
    );
}

/// The envelopes less what says where a record is.
fn contents(envelopes: &str) -> Vec<Value> {
    let content = |line| {
        let mut envelope: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        for place in ["id", "topic", "partition", "offset"] {
            envelope.remove(place).unwrap();
        }
        Value::Object(envelope)
    };
    envelopes.lines().map(content).collect()
}

#[test]
fn envelopes_survive_a_round_trip() {
    let binary = json!({"base64": "//4A"});
    let not_utf8 = json!({"base64": "aP8="});
    let records = [
        json!({"key": "k", "value": "two\nlines \"é\" \u{0}", "headers": [["h", "x"], ["h", "y"]], "timestamp": 1}),
        json!({"key": null, "value": null, "headers": [["null", null], ["", ""]], "timestamp": 2}),
        json!({"key": "", "value": "", "headers": [], "timestamp": 3}),
        json!({"key": binary, "value": binary, "headers": [[not_utf8, binary]], "timestamp": 4}),
        json!({"key": null, "value": binary.to_string(), "headers": [], "timestamp": 5}),
    ];
    let (topic, copy) = (Topic::new(1), Topic::new(1));
    topic.produce("--json", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    let printed = topic.read("--json");
    assert_eq!(contents(&printed), records);
    copy.produce("--json", printed);
    assert_eq!(contents(&copy.read("--json")), records);
}

#[test]
fn a_line_that_is_no_envelope_is_named() {
    let topic = Topic::new(1);
    let input = "{\"value\":\"first\"}\n{\"order\":1}\n{\"value\":\"third\"}\n";
    let error = duly(&topic.brokers, &format!("produce {} --json", topic.name)).run_with(input).failure(1);
    assert_says(&error, &["line 2", "leave out --json", "1 written"]);
    assert_eq!(topic.read(""), "first\n");
}

#[test]
fn all_four_codecs_are_read_from_java_and_written() {
    let (topic, mut expected) = (Topic::new(1), String::new());
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let values: Vec<_> = (0..200).map(|index| format!("{codec} {index} {}", "abc".repeat(100))).collect();
        let text = values.join("\n") + "\n";
        let mut java = JavaProducer::start(&topic.brokers, &[("compression.type", codec)]);
        java.send(&topic.name, values.into_iter().map(Message::new));
        topic.produce(&format!("-X compression.type={codec}"), &text);
        expected += &text.repeat(2);
    }
    assert!(topic.read("") == expected);
}

#[test]
fn tls_sasl_and_the_codecs_are_built_in() {
    let features = duly_kafka::features();
    for feature in ["ssl", "sasl_plain", "sasl_scram", "sasl_oauthbearer", "gzip", "snappy", "lz4", "zstd"] {
        assert!(features.iter().any(|built| built == feature), "{feature} is not in {features:?}");
    }
}
