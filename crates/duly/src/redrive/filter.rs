//! Choosing dead letters, and naming a group after the choice.
//!
//! A redrive's progress is that of a group whose name spells out its filter. So any later redrive can
//! tell which dead letters it has sent: those that its filter matches and its progress covers.

use super::{DeadLetter, PREFIX};
use crate::Error;
use crate::topics::Subscription;

/// Which dead letters to take. The default is all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    error: Option<String>,
    key: Option<String>,
    pub(super) group: Option<String>,
    /// The topics and patterns as they were given, and compiled.
    topics: Option<(Vec<String>, Subscription)>,
}

impl Filter {
    /// Only those whose error contains this text.
    pub fn error(self, text: impl Into<String>) -> Self {
        Self { error: Some(text.into()), ..self }
    }

    /// Only those with this key.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Not those that name another group than this.
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    pub(super) fn topics(self, topics: Vec<String>) -> Result<Self, Error> {
        let subscription = Subscription::new(&topics)?;
        Ok(Self { topics: Some((topics, subscription)), ..self })
    }

    /// Whether it takes `letter`.
    pub fn matches(&self, letter: &DeadLetter) -> bool {
        let reads =
            |(_, topics): &(_, Subscription)| letter.topic.is_some_and(|topic| topics.includes(topic));
        self.key.as_ref().is_none_or(|key| letter.record().key() == Some(key.as_bytes()))
            && self.error.as_ref().is_none_or(|text| letter.error.contains(text))
            && self.group.as_ref().zip(letter.group.as_ref()).is_none_or(|(own, its)| own == its)
            && self.topics.as_ref().is_none_or(reads)
    }

    /// How the names of the groups that redrive `topic` begin. The number is the version of the rest.
    pub(super) fn stem(topic: &str) -> String {
        format!("{PREFIX}1:{topic}?")
    }

    /// The name of a group that redrives `topic` with this filter. `to` and `run` only tell groups apart.
    pub(super) fn name(&self, topic: &str, to: &str, run: usize) -> String {
        let single = [("error", &self.error), ("key", &self.key), ("group", &self.group)];
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(single.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
            .extend_pairs(self.topics.iter().flat_map(|(names, _)| names).map(|name| ("topic", name)))
            .append_pair("to", to)
            .append_pair("run", &run.to_string())
            .finish();
        Self::stem(topic) + &query
    }

    /// The filter in the name of a group, if that redrives `topic`.
    pub(super) fn of_name(topic: &str, name: &str) -> Option<Self> {
        let (mut filter, mut topics) = (Self::default(), Vec::new());
        for (name, value) in form_urlencoded::parse(name.strip_prefix(&Self::stem(topic))?.as_bytes()) {
            match &*name {
                "error" => filter = filter.error(value),
                "key" => filter = filter.key(value),
                "group" => filter = filter.group(value),
                "topic" => topics.push(value.into()),
                "to" | "run" => {}
                _ => return None,
            }
        }
        if topics.is_empty() { Some(filter) } else { filter.topics(topics).ok() }
    }
}

#[cfg(test)]
mod tests {
    use super::Filter;

    #[test]
    fn a_filter_comes_back_from_its_name() {
        let filter = Filter::default().error("a&key=b \0é").key("").topics(vec!["^or+".into(), "x".into()]);
        let name = filter.unwrap().name("dlq", "billing", 2);
        assert_eq!(
            name,
            "duly-redrive:1:dlq?error=a%26key%3Db+%00%C3%A9&key=&topic=%5Eor%2B&topic=x&to=billing&run=2"
        );
        assert_eq!(Filter::of_name("dlq", &name).unwrap().name("dlq", "billing", 2), name);
        assert!(Filter::of_name("dl", &name).is_none());
        assert!(Filter::of_name("dlq", &(name + "&newer=1")).is_none());
    }
}
