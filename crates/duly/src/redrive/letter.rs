//! Reading the headers of a dead letter, whoever wrote it.

use std::borrow::Cow;

use bytes::Bytes;

use crate::again::FED_FROM;
use crate::message::is_own_header;
use crate::{Message, Record, topics};

/// What one writer calls its headers.
#[derive(Debug)]
struct Dialect {
    writer: &'static str,
    /// What comes before `topic`, `partition`, `offset` and `timestamp`.
    origin: &'static str,
    /// Numbers are big-endian, and each hop may add a set of headers behind the true origin's.
    spring: bool,
    /// The header that names the group, and what comes before its value in the group's name.
    group: Option<(&'static str, &'static str)>,
    /// For the exception's class and for its message, the first of these that is there counts.
    class: &'static [&'static str],
    message: &'static [&'static str],
    /// How the names of all its headers begin.
    own: &'static [&'static str],
}

const SPRING: Dialect = Dialect {
    writer: "spring",
    origin: "kafka_dlt-original-",
    spring: true,
    group: Some(("kafka_dlt-original-consumer-group", "")),
    class: &["kafka_dlt-exception-cause-fqcn", "kafka_dlt-exception-fqcn", "kafka_dlt-key-exception-fqcn"],
    message: &["kafka_dlt-exception-message", "kafka_dlt-key-exception-message"],
    own: &["kafka_dlt-", "kafka_original-", "kafka_exception-", "kafka_key-exception-", "retry_topic-"],
};

const DIALECTS: &[Dialect] = &[
    Dialect {
        writer: "duly",
        origin: "duly.",
        spring: false,
        group: Some(("duly.group", "")),
        class: &[],
        message: &["duly.error"],
        own: &[],
    },
    SPRING,
    // Spring's retry topics.
    Dialect {
        origin: "kafka_original-",
        class: &["kafka_exception-cause-fqcn", "kafka_exception-fqcn", "kafka_key-exception-fqcn"],
        message: &["kafka_exception-message", "kafka_key-exception-message"],
        ..SPRING
    },
    Dialect {
        writer: "connect",
        origin: "__connect.errors.",
        spring: false,
        group: Some(("__connect.errors.connector.name", "connect-")),
        class: &["__connect.errors.exception.class.name"],
        message: &["__connect.errors.exception.message"],
        own: &["__connect.errors."],
    },
    Dialect {
        writer: "streams",
        origin: "__streams.errors.",
        spring: false,
        group: None,
        class: &["__streams.errors.exception"],
        message: &["__streams.errors.message"],
        own: &["__streams.errors."],
    },
];

/// What the headers of a record say of its failure, as duly, Spring, Kafka Connect or Kafka Streams
/// wrote them. What is missing or malformed is `None`.
#[derive(Clone, Debug)]
pub struct DeadLetter<'a> {
    record: &'a Record,
    dialect: Option<&'static Dialect>,
    /// The topic that the record failed in.
    pub topic: Option<&'a str>,
    /// Its partition there.
    pub partition: Option<i32>,
    /// Its offset there.
    pub offset: Option<i64>,
    /// Its timestamp there.
    pub timestamp: Option<i64>,
    /// The group that it failed in.
    pub group: Option<String>,
    /// Why it failed. It may be empty.
    pub error: String,
}

impl<'a> DeadLetter<'a> {
    /// Reads the headers. If several writers have added theirs, the last writer's count.
    pub fn of(record: &'a Record) -> Self {
        let writes = |name| DIALECTS.iter().find(|dialect| dialect.names(name, "topic"));
        let dialect = record.headers().filter_map(|(name, _)| writes(name)).last();
        let text = |name: &&str| record.header(name).map(String::from_utf8_lossy);
        let error = dialect.iter().flat_map(|dialect| [dialect.class, dialect.message]);
        let error: Vec<Cow<str>> = error.filter_map(|names| names.iter().find_map(text)).collect();
        let field = |field| dialect?.pick(record, |name| dialect.is_some_and(|d| d.names(name, field)));
        let number = |name| dialect?.number(field(name)?).filter(|number| *number >= 0);
        let group = || {
            let (header, prefix) = dialect?.group?;
            let name = dialect?.pick(record, |name| name == header.as_bytes())?;
            Some(format!("{prefix}{}", String::from_utf8_lossy(name)))
        };
        Self {
            record,
            dialect,
            topic: field("topic")
                .filter(|name| topics::is_name(name))
                .and_then(|name| str::from_utf8(name).ok()),
            partition: number("partition").and_then(|number| number.try_into().ok()),
            offset: number("offset"),
            timestamp: number("timestamp"),
            group: group(),
            error: error.join(": "),
        }
    }

    /// The dead letter itself.
    pub fn record(&self) -> &'a Record {
        self.record
    }

    /// `duly`, `spring`, `connect` or `streams`.
    pub fn writer(&self) -> Option<&'static str> {
        self.dialect.map(|dialect| dialect.writer)
    }

    /// The id that the record had when it failed, if duly gave it one.
    pub(super) fn id(&self) -> Option<&'a [u8]> {
        let group = self.record.header("duly.group");
        self.record.header("duly.id").filter(|_| group == self.group.as_ref().map(String::as_bytes))
    }

    /// The record as it was before it failed, but with no timestamp, and with its id for `group`.
    pub(crate) fn message(&self, group: Option<&str>) -> Message {
        let record = self.record;
        let own = self.dialect.map_or(&[][..], |dialect| dialect.own);
        let is_added = |name: &[u8]| {
            is_own_header(name)
                || name == FED_FROM.as_bytes()
                || own.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
        };
        let kept = record.headers().filter(|(name, _)| !is_added(name));
        let message = Message::copied(record.key(), record.shared_bytes(), kept);
        let Some(group) = group else { return message };
        let id = self.id().map_or_else(|| record.id().into(), Bytes::copy_from_slice);
        message.header("duly.id", id).header("duly.group", group.to_owned())
    }
}

impl Dialect {
    fn names(&self, header: &[u8], field: &str) -> bool {
        header.strip_prefix(self.origin.as_bytes()) == Some(field.as_bytes())
    }

    fn pick<'a>(&self, record: &'a Record, is_named: impl Fn(&[u8]) -> bool) -> Option<&'a [u8]> {
        let mut found = record.headers().filter(|(name, _)| is_named(name));
        if self.spring { found.next() } else { found.last() }?.1
    }

    fn number(&self, bytes: &[u8]) -> Option<i64> {
        if !self.spring {
            return str::from_utf8(bytes).ok()?.parse().ok();
        }
        let short = || bytes.try_into().map(i32::from_be_bytes).map(i64::from).ok();
        bytes.try_into().map(i64::from_be_bytes).ok().or_else(short)
    }
}
