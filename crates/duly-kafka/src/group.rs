//! Questions and requests about a group that this client is no member of.

use std::collections::HashMap;
use std::ptr;
use std::time::Duration;

use rdkafka_sys::rd_kafka_consumer_group_state_t as State;
use rdkafka_sys::rd_kafka_resp_err_t as Code;
use rdkafka_sys::{self as sys};

use crate::admin::items;
use crate::client::c_string;
use crate::error::text;
use crate::list::{List, entries};
use crate::patience::{MOVE, within};
use crate::{Cluster, Error, GroupOffset, Partition};

/// Longer than it takes a broker to abort the transaction of a process that was killed, by default.
const TRANSACTION: Duration = Duration::from_secs(90);

/// Who is in a group. One that does not exist has no members.
#[derive(Clone, Debug, Default)]
pub struct GroupInfo {
    /// Its members.
    pub members: Vec<Member>,
    /// Partitions are changing hands.
    pub rebalancing: bool,
}

/// A member of a group.
#[derive(Clone, Debug)]
pub struct Member {
    /// The name that the broker gave it.
    pub id: String,
    /// Its `group.instance.id`, or else its `client.id`.
    pub name: String,
    /// The address that it connects from.
    pub host: String,
    /// What it owns.
    pub partitions: Vec<Partition>,
}

impl Cluster {
    /// The names of the consumer groups that the credentials may see.
    pub fn groups(&self) -> Result<Vec<String>, Error> {
        // SAFETY: the event owns the results until they are copied.
        within("list the groups", MOVE, || unsafe {
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_ListConsumerGroups(self.0.raw(), options, queue)
            })?;
            // The list lacks the groups of each broker that gave an error.
            for error in items(|count| sys::rd_kafka_ListConsumerGroups_result_errors(event.raw(), count)) {
                Error::check_borrowed(*error)?;
            }
            let groups = items(|count| sys::rd_kafka_ListConsumerGroups_result_valid(event.raw(), count));
            Ok(groups.iter().map(|group| text(sys::rd_kafka_ConsumerGroupListing_group_id(*group))).collect())
        })
    }

    /// Describes a group, under either protocol.
    pub fn describe_group(&self, group: &str) -> Result<GroupInfo, Error> {
        let group = c_string("a group's name", group)?;
        // SAFETY: the request copies the name, and the event owns the results until they are copied.
        within("describe a group", MOVE, || unsafe {
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_DescribeConsumerGroups(self.0.raw(), &mut group.as_ptr(), 1, options, queue)
            })?;
            let found = items(|count| sys::rd_kafka_DescribeConsumerGroups_result_groups(event.raw(), count));
            let Some(&found) = found.first() else { return Ok(GroupInfo::default()) };
            let error = sys::rd_kafka_ConsumerGroupDescription_error(found);
            if sys::rd_kafka_error_code(error) != Code::RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND {
                Error::check_borrowed(error)?;
            }
            let members = (0..sys::rd_kafka_ConsumerGroupDescription_member_count(found))
                .map(|index| member(sys::rd_kafka_ConsumerGroupDescription_member(found, index)));
            let rebalancing = matches!(
                sys::rd_kafka_ConsumerGroupDescription_state(found),
                State::RD_KAFKA_CONSUMER_GROUP_STATE_PREPARING_REBALANCE
                    | State::RD_KAFKA_CONSUMER_GROUP_STATE_COMPLETING_REBALANCE
            );
            Ok(GroupInfo { members: members.collect(), rebalancing })
        })
    }

    /// Every offset that a group has stored. Those in a transaction count only some time after its commit.
    pub fn group_offsets(&self, group: &str) -> Result<HashMap<Partition, GroupOffset>, Error> {
        within(&format!("load the progress of group {group}"), MOVE, || self.list_offsets(group, None))
    }

    /// What a group has stored for these partitions, once no transaction holds offsets for any.
    pub fn stable_offsets(
        &self,
        group: &str,
        partitions: &[Partition],
    ) -> Result<HashMap<Partition, GroupOffset>, Error> {
        let what = format!("load the progress of group {group}");
        within(&what, TRANSACTION, || self.list_offsets(group, Some(List::new(partitions))))
    }

    /// A broker looks for a group's first offset in transactions only if its partition is named.
    fn list_offsets(
        &self,
        group: &str,
        stable: Option<List>,
    ) -> Result<HashMap<Partition, GroupOffset>, Error> {
        let group = c_string("a group's name", group)?;
        let partitions = stable.as_ref().map_or(ptr::null_mut(), List::raw);
        // SAFETY: the request copies the query, and the event owns the results until they are copied.
        let mut offsets = unsafe {
            let event = self.request(None, |options, queue| {
                sys::rd_kafka_AdminOptions_set_require_stable_offsets(options, stable.is_some().into());
                let mut query = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), partitions);
                sys::rd_kafka_ListConsumerGroupOffsets(self.0.raw(), &mut query, 1, options, queue);
                sys::rd_kafka_ListConsumerGroupOffsets_destroy(query);
            })?;
            offsets(items(|count| sys::rd_kafka_ListConsumerGroupOffsets_result_groups(event.raw(), count)))?
        };
        offsets.retain(|_, offset| offset.next >= 0);
        Ok(offsets)
    }

    /// Replaces offsets of a group. If it has members, the broker refuses with
    /// [`Fenced`](crate::ErrorKind::Fenced).
    pub fn set_group_offsets(&self, group: &str, new: &[(Partition, GroupOffset)]) -> Result<(), Error> {
        let group = c_string("a group's name", group)?;
        let list = List::with_offsets(new.iter().map(|(partition, offset)| (partition, offset)));
        // SAFETY: the request copies the change, and the event owns the results until they are copied.
        unsafe {
            let event = self.request(None, |options, queue| {
                let mut change = sys::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), list.raw());
                sys::rd_kafka_AlterConsumerGroupOffsets(self.0.raw(), &mut change, 1, options, queue);
                sys::rd_kafka_AlterConsumerGroupOffsets_destroy(change);
            })?;
            offsets(items(|count| sys::rd_kafka_AlterConsumerGroupOffsets_result_groups(event.raw(), count)))
                .map(drop)
        }
    }
}

/// # Safety
///
/// The results are valid.
unsafe fn offsets(
    results: &[*const sys::rd_kafka_group_result_t],
) -> Result<HashMap<Partition, GroupOffset>, Error> {
    let mut offsets = HashMap::new();
    for &result in results {
        // SAFETY: the caller vouches for the result, which owns its error and its list.
        unsafe {
            Error::check_borrowed(sys::rd_kafka_group_result_error(result))?;
            for (partition, offset) in entries(sys::rd_kafka_group_result_partitions(result)) {
                offsets.insert(partition, offset?);
            }
        }
    }
    Ok(offsets)
}

/// # Safety
///
/// `member` is valid.
unsafe fn member(member: *const sys::rd_kafka_MemberDescription_t) -> Member {
    // SAFETY: the caller vouches for the description, which owns all that is read here.
    unsafe {
        let owned =
            sys::rd_kafka_MemberAssignment_partitions(sys::rd_kafka_MemberDescription_assignment(member));
        let instance = Some(text(sys::rd_kafka_MemberDescription_group_instance_id(member)));
        Member {
            id: text(sys::rd_kafka_MemberDescription_consumer_id(member)),
            name: (instance.filter(|name| !name.is_empty()))
                .unwrap_or_else(|| text(sys::rd_kafka_MemberDescription_client_id(member))),
            host: text(sys::rd_kafka_MemberDescription_host(member)).trim_start_matches('/').into(),
            partitions: entries(owned).into_iter().map(|(partition, _)| partition).collect(),
        }
    }
}
