use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use duly_kafka::{Cluster, Mark, Partition};

/// A place in each partition. One outside a partition's log means the nearer end of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Position {
    /// The earliest record that is still there.
    #[default]
    Start,
    /// After the last record.
    End,
    /// This offset.
    Offset(i64),
    /// This many offsets before the end.
    Last(u64),
    /// The first record stamped at or after this time.
    Time(SystemTime),
}

impl Position {
    pub(crate) fn resolve(
        self,
        cluster: &Cluster,
        partitions: &[Partition],
    ) -> Result<HashMap<Partition, i64>, duly_kafka::Error> {
        let within = |pick: &dyn Fn(i64) -> i64| {
            let starts = cluster.offsets(partitions, Mark::Start)?;
            let ends = cluster.offsets(partitions, Mark::End)?;
            let clamp = |(partition, end)| {
                let offset = pick(end).min(end).max(starts[&partition]);
                (partition, offset)
            };
            Ok(ends.into_iter().map(clamp).collect())
        };
        match self {
            Self::Start => cluster.offsets(partitions, Mark::Start),
            Self::End => cluster.offsets(partitions, Mark::End),
            Self::Offset(offset) => within(&|_| offset),
            Self::Last(count) => within(&|end| end.saturating_sub_unsigned(count)),
            Self::Time(time) => cluster.offsets(partitions, Mark::Time(unix_millis(time))),
        }
    }
}

pub(crate) fn unix_millis(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO);
    since.as_millis().try_into().unwrap_or(i64::MAX)
}
