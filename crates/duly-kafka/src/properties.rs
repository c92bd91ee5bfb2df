//! librdkafka's properties: the user's, over our defaults, less those that would undo a guarantee.

use std::fmt;

use crate::{Error, ErrorKind, TokenSource};

const COMMON: &[(&str, &str)] = &[
    ("client.id", "duly"),
    ("allow.auto.create.topics", "false"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
    ("reconnect.backoff.max.ms", "2000"),
    ("enable.metrics.push", "false"),
    ("log.thread.name", "false"),
];

const CONSUMER: &[(&str, &str)] = &[
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("enable.partition.eof", "true"),
    ("check.crcs", "true"),
    ("isolation.level", "read_committed"),
    ("group.protocol", "classic"),
    ("max.partition.fetch.bytes", "524288"),
    // A resumed partition, and the news that a partition has ended, wait for the fetch in flight.
    ("fetch.wait.max.ms", "100"),
    ("fetch.queue.backoff.ms", "2"),
    // How soon new partitions, and new topics that match a pattern, are noticed.
    ("topic.metadata.refresh.interval.ms", "30000"),
];

const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    // The topic's own limit decides, since a dead letter is larger than its original.
    ("message.max.bytes", "100000000"),
    ("queue.buffering.max.kbytes", "24576"),
];

/// Other names of the properties that duly reads itself.
const ALIASES: [(&str, &str); 4] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

const FALSE: &[&str] = &["false", "f", "0"];
const TRUE: &[&str] = &["true", "t", "1"];

/// Names, the values that they may have, and what to do instead.
const LOCKED: &[(&[&str], &[&str], &str)] = &[
    (
        &["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"],
        FALSE,
        "it would commit records that are not finished; remove it, since duly commits by itself",
    ),
    (
        &["auto.offset.reset"],
        &["error"],
        "it also skips or repeats records silently when an offset is out of range; remove it, and say \
         where a new group starts with `from` (start, the default, or end)",
    ),
    (&["enable.partition.eof"], TRUE, "lag would not reach zero behind transaction markers; remove it"),
    (&["enable.idempotence"], TRUE, "retries could repeat and reorder records; remove it"),
    (&["acks", "request.required.acks"], &["all", "-1"], "acknowledged records could be lost; remove it"),
    (&["retries", "message.send.max.retries"], &[], "set delivery.timeout.ms instead"),
    (&["delivery.report.only.error"], FALSE, "no send would ever be confirmed; remove it"),
    (&["transactional.id"], &[], "duly names its own transactions; remove it"),
];

/// The values that a locked property may have, and what to do instead.
fn lock(name: &str) -> Option<(&'static [&'static str], &'static str)> {
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    LOCKED.iter().find(|(names, ..)| names.contains(&bare)).map(|(_, allowed, fix)| (*allowed, *fix))
}

/// Kafka client properties, by librdkafka's names. `Debug` shows no values, which may be secrets.
#[derive(Clone, Default)]
pub struct Properties {
    pairs: Vec<(String, String)>,
    /// Where tokens come from under OAUTHBEARER.
    pub tokens: Option<TokenSource>,
}

impl Properties {
    /// The one name under which a property is kept.
    pub fn canonical(name: &str) -> &str {
        ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name)
    }

    /// Whether librdkafka has a property by this name, whatever it was built with.
    pub fn knows(name: &str) -> bool {
        crate::client::knows(name)
    }

    /// Refuses a property that librdkafka would refuse, or that would undo a guarantee.
    pub fn check_one(name: &str, value: &str) -> Result<(), Error> {
        let mut one = Self::default();
        one.set(name, value);
        one.check().and_then(|()| crate::client::try_property(name, value))
    }

    /// Whether some value of the property would undo a guarantee.
    pub fn is_locked(name: &str) -> bool {
        lock(name).is_some()
    }

    /// Sets a property, in place of any earlier value.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        let name = Self::canonical(&name.into()).to_owned();
        self.remove(&name);
        self.pairs.push((name, value.into()));
    }

    /// Sets a property that has no value yet. It also yields to the property's other names.
    pub fn set_default(&mut self, name: &str, value: impl Into<String>) {
        if self.get(name).is_none() {
            self.pairs.insert(0, (name.into(), value.into()));
        }
    }

    /// Takes a property out.
    pub fn remove(&mut self, name: &str) {
        self.pairs.retain(|(known, _)| known != name);
    }

    /// Takes a property out, and gives its value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        self.pairs.extract_if(.., |(known, _)| known == name).last().map(|(_, value)| value)
    }

    /// The value of a property.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// Refuses properties that would undo a guarantee.
    pub fn check(&self) -> Result<(), Error> {
        for (name, value) in self.iter() {
            if let Some((allowed, fix)) = lock(name)
                && !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value.trim()))
            {
                return Err(Error::new(ErrorKind::Config, format!("{name}={value} is refused: {fix}")));
            }
        }
        Ok(())
    }

    /// In the order in which to apply them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn for_consumer(&self, queue_bytes: usize) -> Result<Self, Error> {
        let mut all = self.over(CONSUMER)?;
        // KIP-848 groups assign on the broker, and librdkafka refuses the property there.
        if all.get("group.protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("classic")) {
            all.set_default("partition.assignment.strategy", "cooperative-sticky");
        }
        // The limit in bytes counts values only, so the records' own cost needs the limit in number.
        let count = queue_bytes / 2 / crate::fetch_size::RECORD_OVERHEAD;
        all.set_default("queued.min.messages", count.clamp(100, 10_000_000).to_string());
        all.set_default("queued.max.messages.kbytes", (queue_bytes / 1024).clamp(64, 2_000_000).to_string());
        Ok(all)
    }

    pub(crate) fn for_producer(&self) -> Result<Self, Error> {
        self.over(PRODUCER)
    }

    fn over(&self, defaults: &[(&str, &str)]) -> Result<Self, Error> {
        self.check()?;
        let mut all = self.clone();
        COMMON.iter().chain(defaults).for_each(|(name, value)| all.set_default(name, *value));
        Ok(all)
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
