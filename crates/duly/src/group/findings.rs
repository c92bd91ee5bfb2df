//! Judging whether topics and a group's place in them can keep a promise.

use std::collections::HashMap;

use duly_kafka::{ErrorKind, Replicas};
use serde::Serialize;

use super::{GroupStatus, Standing, Verdict};

/// The shares of a limit at which an approach to it is a warning, and a risk.
const WARNING: f64 = 0.5;
const RISK: f64 = 0.8;

/// One thing that [`Group::examine`](super::Group::examine) has found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// The topic, partition or group.
    pub subject: String,
    /// A fixed name for its kind, such as `replication`.
    pub check: &'static str,
    /// What is so, and what follows.
    pub text: String,
    /// What to do. It is empty if nothing is to be done.
    pub fix: String,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// All is well.
    Ok,
    /// It may become a risk, or could not be checked.
    Warning,
    /// Records can be lost or repeated, or the pipeline cannot run.
    Risk,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Source,
    Output,
    DeadLetters,
    Internal,
}

pub(super) struct Topic {
    pub(super) name: String,
    pub(super) replicas: Vec<Replicas>,
    /// Empty if it could not be read.
    pub(super) config: HashMap<String, String>,
}

impl Finding {
    pub(super) fn new(
        level: Level,
        subject: &str,
        check: &'static str,
        text: impl Into<String>,
        fix: &str,
    ) -> Self {
        Self { level, subject: subject.into(), check, text: text.into(), fix: fix.into() }
    }

    pub(super) fn unseen(topic: &str, role: Role, error: &duly_kafka::Error) -> Self {
        match (error.kind(), role) {
            (ErrorKind::UnknownTopic, Role::Internal) => Self::new(
                Level::Warning,
                topic,
                "unchecked",
                "the brokers have not made it yet",
                "look again after a first run",
            ),
            (ErrorKind::UnknownTopic, _) => {
                let fix = format!("duly produce {topic} --create --replicas 3 </dev/null");
                Self::new(Level::Risk, topic, "missing", "it does not exist", &fix)
            }
            _ => Self::unchecked(topic, error, "DESCRIBE on the topic"),
        }
    }

    pub(super) fn unchecked(subject: &str, error: &duly_kafka::Error, right: &str) -> Self {
        let (text, fix) = match error.kind() {
            ErrorKind::Denied => {
                ("it may not be checked with these credentials".into(), format!("grant {right}"))
            }
            _ => (format!("it could not be checked: {error}"), "try again".into()),
        };
        Self::new(Level::Warning, subject, "unchecked", text, &fix)
    }

    /// Kafka does not say since when a group is empty. The oldest unread record's age is the best guess.
    pub(super) fn offset_expiry(status: &GroupStatus, broker: &HashMap<String, String>) -> Option<Self> {
        let limit = broker.get("offsets.retention.minutes")?.parse::<f64>().ok()? * 60.0;
        let stored = || status.partitions.iter().filter(|standing| standing.committed.is_some());
        stored().next().filter(|_| status.members == 0)?;
        let away = stored().filter_map(|standing| standing.lag_seconds).fold(0.0, f64::max);
        let text = format!(
            "it has no members, and its offsets expire {} after the last one left; its oldest unread record is {} old",
            words(limit),
            words(away)
        );
        let fix = "start a member, or raise the brokers' offsets.retention.minutes";
        Some(Self::new(
            nearness(away, limit).unwrap_or(Level::Warning),
            &status.group,
            "offset-expiry",
            text,
            fix,
        ))
    }
}

impl Topic {
    pub(super) fn number(&self, name: &str) -> Option<i64> {
        self.config.get(name)?.parse().ok()
    }

    fn has_policy(&self, policy: &str) -> bool {
        self.config.get("cleanup.policy").is_some_and(|policies| policies.contains(policy))
    }

    fn factor(&self) -> usize {
        self.replicas.iter().map(|replicas| replicas.all).min().unwrap_or(0)
    }

    fn alter(&self, setting: &str) -> String {
        format!("kafka-configs --alter --topic {} --add-config {setting}", self.name)
    }

    pub(super) fn summary(&self) -> String {
        let least = self.number("min.insync.replicas").unwrap_or(0);
        format!("{} replicas, all in sync, and a write needs {least}", self.factor())
    }

    /// Whether an acknowledged record survives the loss of a broker.
    pub(super) fn durability(&self) -> Vec<Finding> {
        use Level::{Risk, Warning};
        let mut found = Vec::new();
        let mut say = |level, check, text: &str, fix: &str| {
            found.push(Finding::new(level, &self.name, check, text, fix))
        };
        let (factor, least) = (self.factor(), self.number("min.insync.replicas").map(|least| least as usize));
        let grow = "give it 3 replicas with kafka-reassign-partitions, and set min.insync.replicas=2";
        match least {
            _ if factor < 2 => {
                say(Risk, "replication", "it has one replica, so a lost disk loses its records", grow)
            }
            Some(..2) => say(
                Risk,
                "min-insync",
                "min.insync.replicas is 1, so a record that one broker alone has can be acknowledged",
                &if factor > 2 { self.alter("min.insync.replicas=2") } else { grow.into() },
            ),
            Some(least) if least >= factor => say(
                Warning,
                "min-insync",
                &format!("a write needs {least} of its {factor} replicas, so it stops when any broker does"),
                &if factor > 2 {
                    self.alter(&format!("min.insync.replicas={}", factor - 1))
                } else {
                    grow.into()
                },
            ),
            _ => {}
        }
        if self.config.get("unclean.leader.election.enable").is_some_and(|enabled| enabled == "true") {
            let text = "a replica that lacks acknowledged records may become its leader";
            say(Risk, "unclean-election", text, &self.alter("unclean.leader.election.enable=false"));
        }
        let count = |wanted: &dyn Fn(&Replicas) -> bool| self.replicas.iter().filter(|r| wanted(r)).count();
        let down =
            count(&|replicas| !replicas.led || replicas.in_sync < least.unwrap_or(1).min(replicas.all));
        let (short, total) = (count(&|replicas| replicas.in_sync < replicas.all), self.replicas.len());
        let mend = "bring back the brokers that kafka-topics --describe --under-replicated-partitions names";
        if down > 0 {
            let text = format!(
                "{down} of its {total} partitions have no leader, or too few replicas in sync for a write"
            );
            say(Risk, "under-replicated", &text, mend);
        } else if short > 0 {
            say(
                Warning,
                "under-replicated",
                &format!("{short} of its {total} partitions have replicas out of sync"),
                mend,
            );
        }
        found
    }

    /// Whether records go before the group has read them. Each check names its worst partition.
    ///
    /// Partitions with no progress count if they will be read `from_start`, but only for a warning: the
    /// start of a log that has reached its retention is always about to go.
    pub(super) fn expiry(&self, standings: &[&Standing], from_start: bool) -> Vec<Finding> {
        let (begun, fresh): (Vec<_>, Vec<_>) = standings
            .iter()
            .partition(|standing| standing.committed.is_some() || standing.verdict == Verdict::OutOfRange);
        let soften = |finding: Finding| Finding {
            level: Level::Warning,
            text: format!("the group will begin at the start; {}", finding.text),
            ..finding
        };
        let fresh = self.expiry_of(if from_start { &fresh } else { &[] });
        self.expiry_of(&begun).into_iter().chain(fresh.into_iter().map(soften)).collect()
    }

    fn expiry_of(&self, standings: &[&Standing]) -> Vec<Finding> {
        let mut found = Vec::new();
        let mut say = |level, standing: &Standing, check, text: String, fix: String| {
            found.push(Finding::new(
                level,
                &format!("{}:{}", self.name, standing.partition),
                check,
                text,
                &fix,
            ));
        };
        if let Some(lost) = standings.iter().find(|standing| standing.verdict == Verdict::OutOfRange) {
            let text =
                format!("the group's progress is not within its offsets {} to {}", lost.start, lost.end);
            say(Level::Risk, lost, "out-of-range", text, "say where to go on with duly seek".into());
        }
        let reading = || standings.iter().filter(|standing| standing.lag > 0);
        let ages = reading().filter_map(|standing| Some((standing, standing.lag_seconds?)));
        let oldest = ages.max_by(|a, b| a.1.total_cmp(&b.1));
        let limits = [
            ("delete", "retention.ms", "retention", "records"),
            ("compact", "delete.retention.ms", "tombstones", "tombstones"),
        ];
        for (policy, setting, check, what) in limits {
            if let Some(((standing, age), limit @ 0..)) =
                oldest.zip(self.number(setting).filter(|_| self.has_policy(policy)))
                && let Some(level) = nearness(age, limit as f64 / 1e3)
            {
                let (kept, raised) =
                    (words(limit as f64 / 1e3), format!("{setting}={:.0}", age.ceil() * 4e3));
                let text =
                    format!("its oldest unread record is {} old, and {what} may go after {kept}", words(age));
                say(level, standing, check, text, format!("catch up, or {}", self.alter(&raised)));
            }
        }
        // A log that has lost its first records under a size limit is taken to be at that limit.
        let shares = reading().filter(|s| s.start > 0).map(|s| (s, s.lag as f64 / (s.end - s.start) as f64));
        if let Some(bytes @ 0..) = self.number("retention.bytes").filter(|_| self.has_policy("delete"))
            && let Some((standing, share)) = shares.max_by(|a, b| a.1.total_cmp(&b.1))
            && let Some(level) = nearness(share, 1.0)
        {
            let text =
                format!("{:.0}% of its log is unread, and retention.bytes cuts the log", share * 100.0);
            let raised = format!("retention.bytes={}", bytes.saturating_mul(4));
            say(level, standing, "retention", text, format!("catch up, or {}", self.alter(&raised)));
        }
        found
    }

    /// `largest` is the most that a source topic takes in one batch.
    pub(super) fn fitness_for_letters(&self, largest: i64) -> Vec<Finding> {
        let mut found = Vec::new();
        if self.has_policy("compact") {
            let text = "it is compacted, so a dead letter replaces earlier ones with its key";
            found.push(Finding::new(
                Level::Risk,
                &self.name,
                "dead-letters",
                text,
                &self.alter("cleanup.policy=delete"),
            ));
        }
        if self.number("max.message.bytes").is_some_and(|own| own < largest) {
            let text = "it takes smaller records than the source, so a large bad one would stop the pipeline";
            let fix = self.alter(&format!("max.message.bytes={}", largest + 4096));
            found.push(Finding::new(Level::Warning, &self.name, "dead-letters", text, &fix));
        }
        found
    }
}

fn nearness(value: f64, limit: f64) -> Option<Level> {
    let level = [(RISK, Level::Risk), (WARNING, Level::Warning)]
        .into_iter()
        .find(|(share, _)| value >= limit * share);
    level.map(|(_, level)| level)
}

fn words(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= size * 2.0).unwrap_or((1.0, "seconds"));
    format!("{:.0} {unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(all: usize, in_sync: usize, least: usize) -> Vec<(Level, &'static str)> {
        let replicas =
            vec![Replicas { all, in_sync: all, led: true }, Replicas { all, in_sync, led: in_sync > 0 }];
        let topic = Topic {
            name: "t".into(),
            replicas,
            config: [("min.insync.replicas".into(), least.to_string())].into(),
        };
        topic.durability().iter().map(|finding| (finding.level, finding.check)).collect()
    }

    #[test]
    fn replication_is_judged_by_what_one_lost_broker_would_do() {
        assert_eq!(judge(3, 3, 2), []);
        assert_eq!(judge(1, 1, 1), [(Level::Risk, "replication")]);
        assert_eq!(judge(3, 3, 1), [(Level::Risk, "min-insync")]);
        assert_eq!(judge(3, 3, 3), [(Level::Warning, "min-insync")]);
        assert_eq!(judge(3, 2, 2), [(Level::Warning, "under-replicated")]);
        assert_eq!(judge(3, 1, 2), [(Level::Risk, "under-replicated")]);
        assert_eq!(judge(3, 0, 2), [(Level::Risk, "under-replicated")]);
    }
}
