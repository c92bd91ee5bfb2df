//! Kafka transactions. The calls block, but for `begin`.

use std::time::Duration;

use rdkafka_sys::{self as sys};

use crate::client::millis;
use crate::error::text;
use crate::list::List;
use crate::{Consumer, Error, GroupOffset, Partition, Producer};

/// A consumer's place in its group at one moment. The broker refuses offsets that are sent with an
/// outdated one, which is what fences a former owner.
pub struct Membership(*mut sys::rd_kafka_consumer_group_metadata_t);

// SAFETY: it is plain data that never changes.
unsafe impl Send for Membership {}
// SAFETY: as above.
unsafe impl Sync for Membership {}

impl Drop for Membership {
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { sys::rd_kafka_consumer_group_metadata_destroy(self.0) }
    }
}

impl Consumer {
    /// Its place in the group now, if it has one.
    ///
    /// A member that has been put out loses its id or its generation. Without both, a broker would
    /// take its offsets unchecked, as from a client too old to send either.
    pub fn membership(&self) -> Option<Membership> {
        // SAFETY: the handle is valid, and the result is null or ours.
        let raw = unsafe { sys::rd_kafka_consumer_group_metadata(self.client.raw()) };
        // SAFETY: it is valid, and owns the id.
        (!raw.is_null()).then(|| Membership(raw)).filter(|_| unsafe {
            sys::rd_kafka_consumer_group_metadata_generation_id(raw) > 0
                && !text(sys::rd_kafka_consumer_group_metadata_member_id(raw)).is_empty()
        })
    }
}

impl Producer {
    /// Fences every earlier producer with this one's id, and waits until its transaction has ended.
    pub fn init_transactions(&self, timeout: Duration) -> Result<(), Error> {
        // SAFETY: the handle is valid, and the error is ours.
        unsafe { Error::check_owned(sys::rd_kafka_init_transactions(self.client.raw(), millis(timeout))) }
    }

    /// Opens a transaction.
    pub fn begin(&self) -> Result<(), Error> {
        // SAFETY: the handle is valid, and the error is ours.
        unsafe { Error::check_owned(sys::rd_kafka_begin_transaction(self.client.raw())) }
    }

    /// Adds a group's offsets to the open transaction, once its records are delivered.
    pub fn send_offsets(
        &self,
        offsets: &[(Partition, GroupOffset)],
        membership: &Membership,
        timeout: Duration,
    ) -> Result<(), Error> {
        let (raw, timeout) = (self.client.raw(), millis(timeout));
        let list = List::with_offsets(offsets.iter().map(|(partition, offset)| (partition, offset)));
        // SAFETY: the handles are valid, and the error is ours.
        unsafe {
            // Offsets that are sent while the last transaction is still ending cost half a second.
            Error::check(sys::rd_kafka_flush(raw, timeout))?;
            Error::check_owned(sys::rd_kafka_send_offsets_to_transaction(
                raw,
                list.raw(),
                membership.0,
                timeout,
            ))
        }
    }

    /// Commits the open transaction. After an error its outcome is unknown.
    pub fn commit(&self, timeout: Duration) -> Result<(), Error> {
        // SAFETY: the handle is valid, and the error is ours.
        unsafe { Error::check_owned(sys::rd_kafka_commit_transaction(self.client.raw(), millis(timeout))) }
    }

    /// Aborts the open transaction, so that readers need not wait for its timeout.
    pub fn abort(&self, timeout: Duration) -> Result<(), Error> {
        // SAFETY: the handle is valid, and the error is ours.
        unsafe { Error::check_owned(sys::rd_kafka_abort_transaction(self.client.raw(), millis(timeout))) }
    }
}
