//! A worker's answer: one line of JSON.

use std::fmt;
use std::time::Duration;

use duly::{Failure, Kind, Message};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{MAX_OUTPUTS, too_many_outputs};

/// An unknown field is refused, since a misspelt `emit` would lose output.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    pub(super) ticket: u64,
    status: Status,
    error: Option<String>,
    retry_after_ms: Option<f64>,
    emit: Option<Emit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Retry,
    Reject,
    Unavailable,
    Fatal,
}

/// The outputs, up to one more than the limit.
#[derive(Default)]
struct Emit(Vec<Message>);

impl Answer {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Failure> {
        serde_json::from_slice(line).map_err(|error| {
            let (quote, error) = (String::from_utf8_lossy(&line[..line.len().min(100)]), error.to_string());
            let quote = quote.trim();
            format!("the worker printed {quote:?}, which is not an answer ({error:.300}); log to stderr")
                .into()
        })
    }

    /// The record's outputs, or its failure.
    pub(super) fn result(self) -> Result<Vec<Message>, Failure> {
        let Emit(outputs) = self.emit.unwrap_or_default();
        let kind = match self.status {
            Status::Ok if outputs.len() > MAX_OUTPUTS => return Err(too_many_outputs()),
            Status::Ok => return Ok(outputs),
            Status::Retry => Kind::Transient,
            Status::Reject => Kind::Permanent,
            Status::Unavailable => Kind::Unavailable,
            Status::Fatal => Kind::Fatal,
        };
        let failure =
            Failure::from(self.error.as_deref().unwrap_or("the worker gave no reason")).with_kind(kind);
        Err(match self.retry_after_ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok()) {
            Some(delay) => failure.retry_after(delay),
            None => failure,
        })
    }
}

impl<'de> Deserialize<'de> for Emit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Emit {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of envelopes")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut envelopes: A) -> Result<Self, A::Error> {
        while self.0.len() <= MAX_OUTPUTS {
            let Some(message) = envelopes.next_element()? else { return Ok(self) };
            self.0.push(message);
        }
        while let Some(IgnoredAny) = envelopes.next_element()? {}
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs(emit: &str) -> Result<Vec<Message>, Failure> {
        Answer::parse(format!(r#"{{"ticket":1,"status":"ok","emit":[{emit}]}}"#).as_bytes())?.result()
    }

    #[test]
    fn a_value_may_be_nested_to_any_depth() {
        let value = "[".repeat(200_000) + &"]".repeat(200_000);
        assert!(outputs(&format!(r#"{{"value":{value}}}"#)).unwrap()[0].value == Some(value.into()));
    }

    #[test]
    fn fuzz_worker_answers() {
        let answers = [
            r#"{"ticket":7,"status":"ok","emit":[{"key":"k","value":{"a":[1]}},{"value":{"base64":"/w=="},"headers":[["h",null]]}]}"#,
            r#"{"ticket":8,"status":"retry","error":"caf\u00e9","retry_after_ms":1.5e3,"emit":null}"#,
            r#" {"status":"unavailable","ticket":18446744073709551615} "#,
        ];
        answers.iter().for_each(|line| assert!(Answer::parse(line.as_bytes()).is_ok()));
        testbed::fuzz::fuzz(&answers, |line| match Answer::parse(line).map(Answer::result) {
            Err(breach) => assert!(breach.to_string().len() < 2048),
            // No output is lost or made up, and only "ok" finishes a record.
            Ok(result) => {
                let Ok(json @ serde_json::Value::Object(_)) = serde_json::from_slice(line) else { return };
                let emitted = json["emit"].as_array().map_or(0, Vec::len);
                assert_eq!(
                    result.ok().map(|outputs| outputs.len()),
                    (json["status"] == "ok").then_some(emitted)
                );
            }
        });
    }
}
