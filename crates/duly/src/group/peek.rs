//! Reading one record from each of many partitions. These calls block.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use duly_kafka::{Cluster, GroupOffset, Partition, Properties, Read};
use parking_lot::Mutex;

use crate::{Error, Oldest, reader};

const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Peek(Mutex<duly_kafka::Consumer>);

/// The first committed record at or after an offset.
pub(super) enum Glimpse {
    Record(Oldest),
    /// There are only markers, aborted records and gaps up to the readable end.
    Nothing,
}

impl Glimpse {
    pub(super) fn record(self) -> Option<Oldest> {
        if let Self::Record(record) = self { Some(record) } else { None }
    }
}

impl Peek {
    pub(super) fn connect(properties: &Properties) -> Result<Self, Error> {
        let mut properties = properties.clone();
        properties.set("max.partition.fetch.bytes", "65536");
        properties.set("fetch.wait.max.ms", "10");
        reader::connect(&properties, Arc::default()).map(|client| Self(client.into()))
    }

    pub(super) fn cluster(&self) -> Cluster {
        self.0.lock().cluster()
    }

    /// A partition that cannot be read in time, or with these credentials, is left out.
    pub(super) fn at(&self, mut wanted: HashMap<Partition, i64>) -> HashMap<Partition, Glimpse> {
        if wanted.is_empty() {
            return HashMap::new();
        }
        let (mut client, mut found, began) = (self.0.lock(), HashMap::new(), Instant::now());
        let starts: Vec<_> = wanted.iter().map(|(p, offset)| (p.clone(), GroupOffset::at(*offset))).collect();
        let mut result = client.assign(&starts);
        while result.is_ok() && !wanted.is_empty() && began.elapsed() < TIMEOUT {
            while client.poll().is_some() {}
            let mut done = Vec::new();
            let more = client.read(|topic, number, read| {
                let partition = Partition { topic: topic.into(), number };
                if wanted.remove(&partition).is_none() {
                    return;
                }
                done.push(partition.clone());
                let glimpse = match read {
                    Read::Records(batch) => Glimpse::Record(Oldest {
                        offset: batch.offset(0),
                        key: batch.key(0).map(Bytes::copy_from_slice),
                        timestamp: batch.timestamp(0),
                    }),
                    Read::End(_) => Glimpse::Nothing,
                    Read::Error(_, error) => return tracing::debug!("cannot read {partition}: {error}"),
                };
                found.insert(partition, glimpse);
            });
            result = done.iter().try_for_each(|partition| client.pause(partition));
            if !more {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        if let Err(error) = result.and(client.unassign(&starts.into_iter().map(|s| s.0).collect::<Vec<_>>()))
        {
            tracing::debug!("cannot look at the oldest records: {error}");
        }
        found
    }
}
