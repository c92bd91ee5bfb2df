//! The consumer groups of a topic.

use std::collections::HashMap;
use std::sync::Arc;

use duly_core::Progress;
use duly_kafka::{Cluster, ErrorKind, GroupOffset, Partition};

use crate::error::unblock;
use crate::{Error, Reader, reader, redrive, replay};

/// A group's progress on each partition of one topic.
pub(crate) type GroupProgress = HashMap<i32, Progress>;

impl Reader {
    /// The groups that have progress on the topic, in order, less those that the credentials may not
    /// see and those of redrives and replays.
    pub async fn groups(self) -> Result<Vec<String>, Error> {
        let is_live = |name: &str| !name.starts_with(redrive::PREFIX) && !name.starts_with(replay::PREFIX);
        unblock(move || {
            let client = reader::connect(&self.properties, Arc::default())?;
            let groups = progress(&client.cluster(), &self.topic, is_live, Cluster::group_offsets)?;
            Ok(groups.into_iter().map(|(name, _)| name).collect())
        })
        .await
    }
}

/// Those of the `wanted` groups that have progress on `topic`, in order. It blocks.
pub(crate) fn progress(
    cluster: &Cluster,
    topic: &str,
    wanted: impl Fn(&str) -> bool,
    offsets: impl Fn(&Cluster, &str) -> Result<HashMap<Partition, GroupOffset>, duly_kafka::Error>,
) -> Result<Vec<(String, GroupProgress)>, Error> {
    let mut names = cluster.groups().map_err(Error::during("list the groups"))?;
    names.retain(|name| wanted(name));
    names.sort_unstable();
    let mut groups = Vec::new();
    for name in names {
        let offsets = match offsets(cluster, &name) {
            Err(error) if error.kind() == ErrorKind::Denied => continue,
            offsets => offsets.map_err(Error::during(format_args!("load the progress of group {name}")))?,
        };
        let progress: GroupProgress = (offsets.iter().filter(|(partition, _)| *partition.topic == *topic))
            .map(|(partition, offset)| (partition.number, Progress::decode(offset.next, &offset.metadata)))
            .collect();
        groups.extend((!progress.is_empty()).then_some((name, progress)));
    }
    Ok(groups)
}
