//! Mutated headers of dead letters.

use testbed::fuzz::fuzz;

use crate::again::push_redriven;
use crate::again::tests::copied;
use crate::{Bytes, DeadLetter, Message, Record, dead_letter, topics};

/// Each writer's dead letter of `orders:2:7`, a header on a line.
const LETTERS: [(&str, &[u8]); 5] = [
    (
        "duly",
        b"own=1\nduly.id=a-2-7\nduly.topic=orders\nduly.partition=2\nduly.offset=7\nduly.timestamp=1767225600000\n\
          duly.group=g\nduly.attempts=3\nduly.error=bad\nduly-redriven-from=dlq:0:1",
    ),
    (
        "spring",
        b"kafka_dlt-original-topic=orders\nkafka_dlt-original-partition=\0\0\0\x02\n\
          kafka_dlt-original-offset=\0\0\0\0\0\0\0\x07\nkafka_dlt-original-timestamp=\0\0\x01\0\0\0\0\0\n\
          kafka_dlt-original-consumer-group=g\nkafka_dlt-exception-fqcn=a.Bad\nkafka_dlt-exception-message=bad\n\
          kafka_dlt-original-topic=orders-retry\nown=1",
    ),
    (
        "spring",
        b"kafka_original-topic=orders\nkafka_original-partition=\0\0\0\x02\nkafka_original-offset=\0\0\0\0\0\0\0\x07\n\
          kafka_exception-cause-fqcn=a.Bad\nretry_topic-attempts=\0\0\0\x01\nown=1",
    ),
    (
        "connect",
        b"own=1\n__connect.errors.topic=orders\n__connect.errors.partition=2\n__connect.errors.offset=7\n\
          __connect.errors.connector.name=c\n__connect.errors.exception.class.name=a.Bad\n\
          __connect.errors.exception.message",
    ),
    (
        "streams",
        b"__streams.errors.topic=orders\n__streams.errors.partition=2\n__streams.errors.offset=7\n\
          __streams.errors.exception=a.Bad\n__streams.errors.message=bad\nown=1",
    ),
];

fn record(lines: &[u8]) -> Record {
    let headers = lines.split(|byte| *byte == b'\n').map(|line| {
        let mut parts = line.splitn(2, |byte| *byte == b'=');
        // The client ends a name at a NUL.
        (parts.next().unwrap().split(|byte| *byte == 0).next().unwrap(), parts.next())
    });
    copied(|batch| batch.push(3, Message::copied(Some(b"k"), Some("v".into()), headers).parts()))
}

fn place<'a>(letter: &DeadLetter<'a>) -> (Option<&'a str>, Option<i32>, Option<i64>) {
    (letter.topic, letter.partition, letter.offset)
}

#[test]
fn fuzz_dead_letter_headers() {
    for (writer, lines) in LETTERS {
        let record = record(lines);
        let letter = DeadLetter::of(&record);
        assert_eq!((letter.writer(), place(&letter)), (Some(writer), (Some("orders"), Some(2), Some(7))));
        assert_eq!(letter.message(None).headers, [("own".into(), Some(Bytes::from("1")))]);
    }
    fuzz(&LETTERS.map(|(_, lines)| lines), |lines| {
        let record = record(lines);
        let letter = DeadLetter::of(&record);
        assert!(letter.topic.is_none_or(|topic| topics::is_name(topic.as_bytes())));
        let numbers = [letter.partition.map(i64::from), letter.offset, letter.timestamp];
        assert!(numbers.into_iter().flatten().all(|number| number >= 0));

        // A redriven record is at its origin, and has an id that is fit for a header or a variable.
        let redriven = copied(|batch| push_redriven(batch, &letter, "g"));
        assert_eq!((redriven.key(), redriven.bytes()), (record.key(), record.bytes()));
        assert_eq!(
            (redriven.topic(), redriven.offset()),
            (letter.topic.unwrap_or("dlq"), letter.offset.unwrap_or(-1))
        );
        assert!(redriven.id().bytes().all(|byte| byte.is_ascii_graphic()));

        // Whatever headers a record has, its own dead letter is read back as it was written.
        let error = String::from_utf8_lossy(lines);
        let written = copied(|batch| batch.push(9, dead_letter::letter(&record, &error).parts()));
        let read = DeadLetter::of(&written);
        assert_eq!((read.writer(), place(&read)), (Some("duly"), (Some("dlq"), Some(0), Some(3))));
        assert_eq!((read.group.as_deref(), read.id()), (Some("g"), Some(record.id().as_bytes())));
        assert!(error.starts_with(&read.error) && read.error.len() >= error.len().min(1021));
    });
}
