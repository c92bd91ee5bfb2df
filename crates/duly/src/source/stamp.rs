//! Naming the topic that a commit was meant for.
//!
//! Deleting a topic erases its offsets, but a commit names its topic only by name. So a member that has
//! not noticed yet can store an old offset under a new topic, and its successor would skip records.

use duly_core::Progress;
use duly_kafka::GroupOffset;
use siphasher::sip::SipHasher13;

/// Writes and checks `CLUSTER.TOPIC`. A mirror has other topic ids, so another cluster's stamp says nothing.
pub(super) struct Stamps {
    cluster: String,
}

impl Stamps {
    pub(super) fn new(cluster_id: &str) -> Self {
        Self { cluster: format!("{:08x}.", SipHasher13::new().hash(cluster_id.as_bytes()) as u32) }
    }

    fn of(&self, topic_id: u128) -> Option<String> {
        (topic_id != 0).then(|| format!("{}{:08x}", self.cluster, topic_id as u32))
    }

    pub(super) fn add(&self, offset: &mut GroupOffset, topic_id: u128) {
        let stamped =
            self.of(topic_id).and_then(|log| Progress::with_log(offset.next, &offset.metadata, &log));
        if let Some(text) = stamped {
            offset.metadata = text.into();
        }
    }

    pub(super) fn is_stray(&self, offset: &GroupOffset, topic_id: u128) -> bool {
        let stamp = Progress::log(offset.next, &offset.metadata).filter(|log| log.starts_with(&self.cluster));
        stamp.zip(self.of(topic_id)).is_some_and(|(stamp, own)| stamp != own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_topic_of_the_same_cluster_is_a_stray() {
        let (here, mirror) = (Stamps::new("MkU3OEVBNTcwNTJENDM2Qk"), Stamps::new("mirror"));
        let mut offset = GroupOffset { metadata: "duly1;7;rBB;;3".into(), ..GroupOffset::at(7) };
        assert!(!here.is_stray(&offset, 2));
        here.add(&mut offset, 1);
        assert_eq!(
            str::from_utf8(&offset.metadata).unwrap(),
            format!("duly1;7;rBB;;3@{}00000001", here.cluster)
        );
        assert!(Progress::decode(7, &offset.metadata).covers(8));
        assert_eq!(Progress::first_of_window(7, &offset.metadata), Some(3));
        assert!(here.is_stray(&offset, 2));
        assert!(!here.is_stray(&offset, 1) && !here.is_stray(&offset, 0) && !mirror.is_stray(&offset, 2));
    }
}
