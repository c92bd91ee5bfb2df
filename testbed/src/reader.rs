//! Whole topics, through Kafka's Java consumer.

use crate::setup::output;
use crate::{java, must};

/// The committed values of each topic, which must be single lines, with each partition's in order.
///
/// It waits for transactions that are open, so that none can commit unseen.
#[track_caller]
pub fn read_committed<const N: usize>(brokers: &str, topics: [&str; N]) -> [Vec<String>; N] {
    read_partitions(brokers, topics).map(|records| records.into_iter().map(|(_, value)| value).collect())
}

/// [`read_committed`], with each value's partition.
#[track_caller]
pub fn read_partitions<const N: usize>(brokers: &str, topics: [&str; N]) -> [Vec<(i32, String)>; N] {
    let lines = must(output(java("ReadCommitted").arg(brokers).args(topics)));
    topics.map(|topic| {
        let record = |line: &str| {
            let (partition, value) = line.strip_prefix(topic)?.strip_prefix(' ')?.split_once(' ')?;
            Some((partition.parse().ok()?, value.into()))
        };
        lines.lines().filter_map(record).collect()
    })
}
