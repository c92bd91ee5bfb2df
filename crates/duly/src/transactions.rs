//! What workers and the driver share when progress is stored in the sink's transaction.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use duly_core::Ticket;
use duly_kafka::Partition;
use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockReadGuard};

use crate::shared::Shared;
use crate::sink::AnyTransactional;
use crate::{Failure, Record};

pub(crate) struct Transactions {
    pub(crate) sink: Arc<dyn AnyTransactional>,
    /// The sink keeps the progress, and the group gets a copy. Otherwise it commits to the group.
    pub(crate) in_sink: bool,
    /// Dead letters are written in the transaction too.
    pub(crate) dead_letters: bool,
    /// Writes read it and an abort writes it, so a write that was cut short has really ended before
    /// the next transaction begins.
    pub(crate) gate: RwLock<()>,
    condemned: Mutex<Condemned>,
}

/// Records whose write voided a transaction for good. Writing them again would void the next one too,
/// so each is remembered until stored progress has passed it.
#[derive(Default)]
struct Condemned {
    /// By topic, and then by partition and offset.
    records: HashMap<String, BTreeMap<(i32, i64), Sentence>>,
    /// One has been added since the last rewind.
    grown: bool,
}

struct Sentence {
    reason: String,
    /// Its failure has been reported since the last rewind, so what comes next is a held record's retry.
    pardoned: bool,
}

impl Transactions {
    pub(crate) fn new(sink: Arc<dyn AnyTransactional>, in_sink: bool, dead_letters: bool) -> Self {
        Self { sink, in_sink, dead_letters, gate: RwLock::new(()), condemned: Mutex::default() }
    }

    pub(crate) fn condemn(&self, record: &Record, reason: String) {
        let mut condemned = self.condemned.lock();
        condemned.grown = true;
        let records = condemned.records.entry(record.topic().into()).or_default();
        records.insert(place(record), Sentence { reason, pardoned: false });
    }

    /// Lets the record be written again, until the next rewind.
    pub(crate) fn pardon(&self, record: &Record) {
        let records = &mut self.condemned.lock().records;
        if let Some(sentence) = records.get_mut(record.topic()).and_then(|all| all.get_mut(&place(record))) {
            sentence.pardoned = true;
        }
    }

    /// Takes back every pardon, for a rewind. Returns whether a record was condemned since the last.
    pub(crate) fn reinstate(&self) -> bool {
        let mut condemned = self.condemned.lock();
        condemned.records.values_mut().flat_map(BTreeMap::values_mut).for_each(|s| s.pardoned = false);
        std::mem::take(&mut condemned.grown)
    }

    /// Forgets the partition's records below `next`.
    pub(crate) fn forget(&self, partition: &Partition, next: i64) {
        self.condemned.lock().records.retain(|topic, records| {
            if *topic == *partition.topic {
                records
                    .extract_if((partition.number, 0)..(partition.number, next), |_, _| true)
                    .for_each(drop);
            }
            !records.is_empty()
        });
    }

    /// The first of `records` that is condemned, and its failure.
    pub(crate) fn first_condemned<'a>(
        &self,
        records: impl Iterator<Item = &'a Record>,
    ) -> Option<(usize, Failure)> {
        let condemned = &self.condemned.lock().records;
        records.take_while(|_| !condemned.is_empty()).enumerate().find_map(|(index, record)| {
            let sentence = condemned.get(record.topic())?.get(&place(record)).filter(|s| !s.pardoned)?;
            Some((index, Failure::permanent(sentence.reason.clone())))
        })
    }
}

fn place(record: &Record) -> (i32, i64) {
    (record.partition(), record.offset())
}

/// Leave to write into the open transaction. Dropping it asks for a commit if the sink is full.
pub(crate) struct Entry<'a> {
    shared: &'a Shared,
    _gate: Option<RwLockReadGuard<'a, ()>>,
}

impl Shared {
    /// Fails if the job belongs to a transaction that is void. The engine ignores that failure.
    pub(crate) async fn enter(&self, ticket: &Ticket) -> Result<Entry<'_>, Failure> {
        let Some(transactions) = &self.transactions else { return Ok(Entry { shared: self, _gate: None }) };
        let gate = transactions.gate.read().await;
        if !self.with(|state| state.engine.is_current(ticket)) {
            return Err(Failure::transient("its transaction was aborted"));
        }
        Ok(Entry { shared: self, _gate: Some(gate) })
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if self.shared.transactions.as_ref().is_some_and(|transactions| transactions.sink.is_full()) {
            self.shared.with(|state| state.engine.flush());
        }
    }
}
