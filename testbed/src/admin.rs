//! Topics and groups, through Kafka's own admin client and tools.

use crate::jvm::setting_args;
use crate::setup::output;
use crate::{java, must};

/// Creates a topic with these topic configs, and waits until every partition has a leader.
#[track_caller]
pub fn create_topic(brokers: &str, topic: &str, partitions: u32, configs: &[(&str, &str)]) {
    let args = [brokers, "create", topic, &partitions.to_string()];
    must(output(java("Topics").args(args).args(setting_args(configs))));
}

/// Deletes a topic, and waits until the broker no longer lists it.
#[track_caller]
pub fn delete_topic(brokers: &str, topic: &str) {
    must(output(java("Topics").args([brokers, "delete", topic])));
}

/// Removes a partition's records below `offset`, as retention would.
#[track_caller]
pub fn delete_records(brokers: &str, topic: &str, partition: i32, offset: i64) {
    let args = [brokers, "delete-records", topic, &partition.to_string(), &offset.to_string()];
    must(output(java("Topics").args(args)));
}

/// The group's total lag by Kafka's `ConsumerGroupCommand`, or `None` if that shows no partition, or one with
/// no committed offset.
#[track_caller]
pub fn group_lag(brokers: &str, group: &str) -> Option<i64> {
    let mut command = java("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand");
    command.args(["--bootstrap-server", brokers, "--describe", "--group", group, "--timeout", "30000"]);
    let lag = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_group, _topic, partition, _committed, _end, lag, ..] = fields[..] else { return None };
        partition.parse::<i32>().is_ok().then(|| lag.parse::<i64>().ok())
    };
    let lags: Vec<_> = must(output(&mut command)).lines().filter_map(lag).collect();
    if lags.is_empty() { None } else { lags.into_iter().sum() }
}
