//! Marking the records that a replay or a redrive hands to a consumer.
//!
//! The mark is a first header, so it goes wherever the engine copies a record. Its name holds a NUL,
//! which no name from the client does, so a producer cannot forge it. [`Record`] hides it.

use duly_kafka::{Batch, BatchBuilder, RecordRef};

use crate::{DeadLetter, Record};

const MARK: &[u8] = b"\0again";
/// Names the dead letter that a record was fed from. Handlers and dead letters get it, and sinks do not.
/// It tells a record that has failed again from a second dead letter of its first failure.
pub(crate) const FED_FROM: &str = "duly-redriven-from";

/// How a batch came. Its number is how many of each record's first headers sinks do not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    First = 0,
    Replay = 1,
    Redrive = 2,
}

impl Pass {
    pub(crate) fn of(batch: &Batch) -> Self {
        match (batch.count() > 0).then(|| batch.headers(0).next()).flatten() {
            Some((MARK, None)) => Self::Replay,
            Some((MARK, Some(_))) => Self::Redrive,
            _ => Self::First,
        }
    }
}

pub(crate) fn push_replayed(batch: &mut BatchBuilder, record: &Record) {
    let RecordRef { key, value, timestamp, headers } = record.parts();
    let headers = [(MARK, None)].into_iter().chain(headers);
    batch.push(record.offset(), RecordRef { key, value, timestamp, headers });
}

/// Adds the record that `letter` was made of, as `group` first saw it, at the letter's offset.
pub(crate) fn push_redriven(batch: &mut BatchBuilder, letter: &DeadLetter, group: &str) {
    let record = letter.record();
    let (partition, offset) = (letter.partition.unwrap_or(-1), letter.offset.unwrap_or(-1));
    let topic = letter.topic.unwrap_or(record.topic());
    let place = [&partition.to_ne_bytes()[..], &offset.to_ne_bytes(), topic.as_bytes()].concat();
    let (from, message) = (record.to_string(), letter.message(Some(group)));
    let RecordRef { key, value, headers, .. } = message.parts();
    let marks = [(MARK, Some(&place[..])), (FED_FROM.as_bytes(), Some(from.as_bytes()))];
    let (timestamp, headers) = (letter.timestamp.or(record.timestamp()), marks.into_iter().chain(headers));
    batch.push(record.offset(), RecordRef { key, value, timestamp, headers });
}

/// The topic, partition and offset that a record of [`Pass::Redrive`] first had.
#[cold]
pub(crate) fn first_place(batch: &Batch, index: usize) -> Option<(&str, i32, i64)> {
    let (partition, rest) = batch.headers(index).next()?.1?.split_first_chunk()?;
    let (offset, topic) = rest.split_first_chunk()?;
    Some((str::from_utf8(topic).ok()?, i32::from_ne_bytes(*partition), i64::from_ne_bytes(*offset)))
}

#[cfg(test)]
pub(crate) mod tests {
    use duly_core::Batch as _;

    use super::*;
    use crate::chunk::{Chunk, Origin};

    /// The first record of a batch of `dlq:0`, in group `g`.
    pub(crate) fn copied(fill: impl FnOnce(&mut BatchBuilder)) -> Record {
        let mut batch = BatchBuilder::default();
        fill(&mut batch);
        let partition = duly_kafka::Partition { topic: "dlq".into(), number: 0 };
        let origin = Origin::new(partition, 0, "g".into(), Default::default());
        Record::new(Chunk::new(origin, batch.finish(None), false).select(&[0]), 0, 1)
    }

    #[test]
    fn the_mark_is_hidden_and_survives_a_copy() {
        let message = crate::Message::default().header("duly.topic", "orders").header("duly.offset", "9");
        let first = copied(|batch| batch.push(3, message.parts()));
        let replayed = copied(|batch| push_replayed(batch, &first));
        let redriven = copied(|batch| push_redriven(batch, &DeadLetter::of(&first), "g"));
        assert_eq!([&first, &replayed, &redriven].map(Record::is_sent_again), [false, true, true]);
        assert!(replayed.headers().eq(first.headers()));
        assert_eq!((redriven.topic(), redriven.offset(), &*redriven.to_string()), ("orders", 9, "dlq:0:3"));
    }
}
