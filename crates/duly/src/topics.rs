//! Finding and making topics. These calls block.

use duly_kafka::{Cluster, ErrorKind, NewTopic, TopicInfo};
use regex_lite::Regex;

use crate::Error;

pub(crate) fn is_name(name: &[u8]) -> bool {
    (1..=249).contains(&name.len())
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte))
}

/// Refuses a name that no broker takes. `otherwise` ends the advice.
pub(crate) fn check_name(name: &str, otherwise: &str) -> Result<(), Error> {
    if is_name(name.as_bytes()) {
        return Ok(());
    }
    Err(Error::config(format!(
        "{name:?} is not a topic's name; use up to 249 letters, digits, '.', '_' and '-'{otherwise}"
    )))
}

/// Describes topics that must all exist.
pub(crate) fn describe(cluster: &Cluster, topics: &[&str]) -> Result<Vec<TopicInfo>, Error> {
    let found =
        cluster.describe(topics).map_err(Error::during(format_args!("look up {}", topics.join(", "))))?;
    topics.iter().zip(found).map(|(name, info)| info.map_err(|error| Error::of_topic(name, error))).collect()
}

pub(crate) fn create(cluster: &Cluster, topic: &str, settings: &NewTopic) -> Result<bool, Error> {
    check_name(topic, "")?;
    // Asking first needs no right to create, where there is nothing to create.
    if describe(cluster, &[topic]).is_ok() {
        return Ok(false);
    }
    let created = match cluster.create_topic(topic, settings) {
        Err(error) if error.kind() == ErrorKind::TopicExists => false,
        result => result.map(|()| true).map_err(Error::during(format_args!("create topic {topic:?}")))?,
    };
    // Brokers learn of it a moment after the controller has answered.
    duly_kafka::insist(|| describe(cluster, &[topic]), |_, spent| spent.as_secs() < 10).map(|_| created)
}

/// The topics that a consumer reads.
///
/// Patterns are matched here and not by the client, whose syntax and anchoring differ between the
/// group protocols.
#[derive(Clone, Debug)]
pub(crate) struct Subscription {
    pub(crate) names: Vec<String>,
    patterns: Vec<Regex>,
}

impl Subscription {
    pub(crate) fn new(topics: &[String]) -> Result<Self, Error> {
        let (patterns, names): (Vec<_>, Vec<_>) =
            topics.iter().cloned().partition(|topic| topic.starts_with('^'));
        names.iter().try_for_each(|name| check_name(name, ", or start a pattern with ^"))?;
        let compile = |pattern: &String| {
            Regex::new(pattern)
                .map_err(|error| Error::config(format!("the pattern {pattern} is not valid: {error}")))
        };
        Ok(Self { names, patterns: patterns.iter().map(compile).collect::<Result<_, _>>()? })
    }

    pub(crate) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Kafka's internal topics are read only by name.
    pub(crate) fn includes(&self, topic: &str) -> bool {
        self.names.iter().any(|name| name == topic)
            || (!topic.starts_with("__") && self.patterns.iter().any(|pattern| pattern.is_match(topic)))
    }

    /// The names, and the topics that match now, in order.
    pub(crate) fn resolve(&self, cluster: &Cluster) -> Result<Vec<String>, Error> {
        let mut topics = self.names.clone();
        if self.has_patterns() {
            let all = cluster.topic_names().map_err(Error::during("list the topics"))?;
            topics.extend(all.into_iter().filter(|topic| self.includes(topic)));
        }
        topics.sort_unstable();
        topics.dedup();
        Ok(topics)
    }
}
