//! Gathering what [`findings`](super::findings) judges.

use std::collections::HashMap;

use duly_kafka::TopicInfo;

use super::findings::{Finding, Level, Role, Topic};
use super::{Group, GroupStatus, Inner};
use crate::{Error, Position};

impl Group {
    /// Says whether the cluster can keep a promise to this group. Its output and dead letters may go to
    /// these topics, in Kafka's own transactions or not. The group's name may be empty, for topics alone.
    pub async fn examine(
        &self,
        output: Option<&str>,
        dead_letters: Option<&str>,
        transactions: bool,
    ) -> Result<Vec<Finding>, Error> {
        let survey = self.survey(Vec::new()).await?;
        let status = match self.name() {
            "" => None,
            _ => Some(self.status_of(&survey).await?),
        };
        let mut topics: Vec<_> = survey.topics.into_keys().map(|name| (name, Role::Source)).collect();
        topics.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let others = [
            (output, Role::Output),
            (dead_letters, Role::DeadLetters),
            (Some("__consumer_offsets"), Role::Internal),
            (transactions.then_some("__transaction_state"), Role::Internal),
        ];
        topics.extend(others.into_iter().filter_map(|(name, role)| Some((name?.to_owned(), role))));
        let in_group = self.store.is_none() && survey.places.iter().all(|place| place.copy.is_none());
        self.ask(move |inner| inner.examine(topics, status.as_ref(), in_group)).await
    }
}

impl Inner {
    fn examine(
        &self,
        topics: Vec<(String, Role)>,
        status: Option<&GroupStatus>,
        in_group: bool,
    ) -> Result<Vec<Finding>, Error> {
        let names: Vec<_> = topics.iter().map(|(name, _)| name.as_str()).collect();
        let infos = self.cluster.describe(&names).map_err(Error::during("look up the topics"))?;
        let (mut findings, mut largest) = (Vec::new(), 0);
        for ((name, role), info) in topics.into_iter().zip(infos) {
            let (TopicInfo { replicas, .. }, config) = match info {
                Ok(info) => (info, self.cluster.topic_config(&name)),
                Err(error) => {
                    findings.push(Finding::unseen(&name, role, &error));
                    continue;
                }
            };
            let config = config.unwrap_or_else(|error| {
                findings.push(Finding::unchecked(&name, &error, "DESCRIBE_CONFIGS on the topic"));
                HashMap::new()
            });
            let (topic, before) = (Topic { name, replicas, config }, findings.len());
            findings.extend(topic.durability());
            if role == Role::Source {
                largest = topic.number("max.message.bytes").unwrap_or(0).max(largest);
                let standings = status.iter().flat_map(|status| &status.partitions);
                let standings: Vec<_> = standings.filter(|standing| standing.topic == topic.name).collect();
                findings.extend(topic.expiry(&standings, self.settings.from == Position::Start));
            } else if role == Role::DeadLetters {
                findings.extend(topic.fitness_for_letters(largest));
            }
            if findings.len() == before && !topic.config.is_empty() {
                findings.push(Finding::new(Level::Ok, &topic.name, "replication", topic.summary(), ""));
            }
        }
        if let Some(status) = status.filter(|_| in_group) {
            findings.extend(match self.cluster.broker_config() {
                Ok(config) => Finding::offset_expiry(status, &config),
                Err(error) => {
                    Some(Finding::unchecked(&status.group, &error, "DESCRIBE_CONFIGS on the cluster"))
                }
            });
        }
        Ok(findings)
    }
}
