//! Mutated forms of records as text: envelopes and templates.

use testbed::fuzz::{fuzz, fuzz_text};

use super::{Output, Template};
use crate::again::tests::copied;
use crate::{Bytes, Envelope, Message};

fn output(message: &Message) -> Output {
    Output::forwarded(copied(|batch| batch.push(7, message.parts())))
}

fn assert_lossless(message: &Message) {
    let output = output(message);
    let line = serde_json::to_string(&Envelope::of(output.source())).unwrap();
    // Kafka writes -1 for no timestamp.
    let timestamp = message.timestamp.filter(|timestamp| *timestamp != -1);
    assert_eq!(serde_json::from_str::<Message>(&line).unwrap(), Message { timestamp, ..message.clone() });
    assert!(!line.contains(['\n', '\r']));
}

#[test]
fn fuzz_envelopes() {
    let envelopes = [
        r#"{"id":"i","topic":"t","partition":0,"offset":7,"timestamp":1767225600000,"key":"k","value":"\u00e9\n"}"#,
        r#"{"key":{"base64":"/wA="},"value":null,"headers":[["h","x"],[{"base64":"/w=="},null],["h",""]]}"#,
        r#"{"key":12,"value":{"a":[1,{"base64":"x"}],"b":"\uD83D\uDE00"},"ticket":1,"attempt":2}"#,
    ];
    envelopes.iter().for_each(|line| drop(serde_json::from_str::<Message>(line).unwrap()));
    fuzz(&envelopes, |line| {
        serde_json::from_slice(line).iter().for_each(assert_lossless);
        let bytes = Bytes::copy_from_slice(line);
        assert_lossless(&Message::new(&bytes, &bytes).unwrap().header("h", bytes));
    });
}

#[test]
fn fuzz_templates() {
    let output = output(&Message::new("k", ()).unwrap().header("h", "x"));
    let render = |template: &str| {
        let (mut line, readable) = (Vec::new(), output.readable().unwrap());
        template.parse::<Template>()?.render(&output, &readable, &mut line, Vec::extend_from_slice);
        Ok::<_, crate::Error>(String::from_utf8(line).unwrap())
    };
    let templates = [r"%t:%p:%o %k=%s (%K, %S) %T\n", r"é %v%h%i 100%% \r\t\0\\"];
    assert_eq!(
        templates.map(|text| render(text).unwrap()),
        ["dlq:0:7 k= (1, -1) -1\n", "é h=xdlq-0-7 100% \r\t\0\\"]
    );
    fuzz_text(&templates, |text| {
        assert!(render(text).err().is_none_or(|error| error.is_config() && error.to_string().len() < 100));
        assert_eq!(render(&text.replace('%', "%%").replace('\\', r"\\")).unwrap(), text);
    });
}
