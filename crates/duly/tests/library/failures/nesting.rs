//! JSON that is nested too deep.

use std::time::Duration;

use duly::testing::Log;
use duly::{Dedupe, Json, Message, Record};

use super::script::{consumer, header};

/// Objects with one id, of these depths.
fn nested(depths: &[usize]) -> Log {
    let log = Log::new();
    for depth in depths {
        let value = format!(r#"{{"id":1,"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
        log.push("in", 0, Message::new((), value).unwrap());
    }
    log
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_too_deep_is_a_bad_record() {
    let log = nested(&[127, 128, 1_000_000, 2]);
    let handler = |_: Record<Json<serde_json::Value>>| async { Ok(()) };
    assert_eq!(consumer(&log).dead_letter("dead").run(handler).await.unwrap().retries, 0);
    let letters = log.records("dead");
    assert_eq!(letters.iter().map(|letter| header(letter, "duly.offset")).collect::<Vec<_>>(), ["1", "2"]);
    assert_eq!(header(&letters[1], "duly.error"), "the value is nested over the limit of 127 levels");
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_too_deep_has_no_id_to_deduplicate_by() {
    let (log, dedupe) = (nested(&[2, 200, 1_000_000]), Dedupe::field("value.id", Duration::MAX).unwrap());
    let counts = consumer(&log).dedupe(dedupe).run(|_: Record| async { Ok(()) }).await.unwrap();
    assert_eq!((counts.finished, counts.duplicates), (2, 1));
}
