//! Some records of a bounded range, in place of a consumer's own.
//!
//! They are read in a group of their own, so the consumer's progress stays put. That group's progress
//! passes the records that are not taken, and never the end of the range.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use duly_kafka::{BatchBuilder, GroupOffset, Partition, Read};

use super::{News, Source, Start};
use crate::chunk::{Chunk, Origin};
use crate::consumer::Settings;
use crate::{Error, Position, Record, Span};

/// Adds a record to the batch, at the same offset, or leaves it out.
pub(crate) type Take = Arc<dyn Fn(&Record, &mut BatchBuilder) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Selection {
    /// The group that keeps its progress.
    pub(crate) group: String,
    pub(crate) spans: Vec<Span>,
    /// What the spans' starts were found from.
    pub(crate) from: Position,
    pub(crate) take: Take,
}

impl Selection {
    /// Turns a consumer's settings into those for reading the selection.
    pub(crate) fn redirect(&self, mut settings: Settings) -> Settings {
        settings.group.clone_from(&self.group);
        settings.topics = self.spans.iter().map(|span| span.topic.clone()).collect();
        settings.topics.dedup();
        (settings.from, settings.stop_at_end) = (self.from, true);
        // The group has one static member: a new run fences the last, and need not wait for a dead one.
        settings.properties.set("group.instance.id", "duly");
        settings.properties.set("group.protocol", "classic");
        settings.properties.remove("group.remote.assignor");
        settings.properties.remove("group.id");
        settings
    }
}

pub(crate) struct Selected {
    inner: Box<dyn Source>,
    take: Take,
    spans: HashMap<Partition, Range<i64>>,
    origins: HashMap<Partition, Arc<Origin>>,
    /// Partitions that the client did not start at their span, since `from` has moved on.
    astray: HashSet<Partition>,
}

impl Selected {
    pub(crate) fn wrap(inner: Box<dyn Source>, selection: Selection) -> Box<dyn Source> {
        let spans = selection.spans.iter().map(|span| (span.place(), span.offsets.clone())).collect();
        Box::new(Self { inner, take: selection.take, spans, origins: HashMap::new(), astray: HashSet::new() })
    }

    fn assign(&mut self, start: &mut Start) {
        let partition = &start.partition;
        let first = self.spans.get(partition).map(|span| span.start);
        if let Some(first) = first.filter(|first| start.fresh && *first != start.offset.next) {
            start.offset = GroupOffset::at(first);
            self.astray.insert(partition.clone());
        } else {
            self.astray.remove(partition);
        }
        let origin = Origin::new(partition.clone(), start.topic_id, "".into(), Default::default());
        self.origins.insert(partition.clone(), origin);
    }
}

impl Source for Selected {
    fn poll(&mut self) -> Option<News> {
        let mut news = self.inner.poll()?;
        match &mut news {
            News::Assigned(starts) => starts.iter_mut().for_each(|start| self.assign(start)),
            News::Unreached(ends) => {
                ends.retain(|partition, end| self.spans.get(partition).map(|span| *end = span.end).is_some());
            }
            _ => {}
        }
        Some(news)
    }

    fn read(&mut self, each: &mut dyn FnMut(&str, i32, Read)) -> Result<bool, Error> {
        let (mut ended, mut ready) = (HashSet::new(), HashSet::new());
        let more = self.inner.read(&mut |topic, number, read| {
            let partition = Partition { topic: topic.into(), number };
            let Some(origin) = self.origins.get(&partition) else { return };
            let end = self.spans.get(&partition).map_or(0, |span| span.end);
            let next = match read {
                // The client can seek only once it is fetching.
                _ if self.astray.contains(&partition) => {
                    ready.insert(partition);
                    return;
                }
                Read::Records(batch) => {
                    let (next, epoch) = (batch.offset(batch.count() - 1) + 1, batch.leader_epoch());
                    let mut taken = BatchBuilder::default();
                    Record::all(Chunk::new(origin.clone(), batch, false))
                        .filter(|record| record.offset() < end)
                        .for_each(|record| (self.take)(&record, &mut taken));
                    each(topic, number, Read::Records(taken.finish(epoch)));
                    next
                }
                Read::End(next) => next,
                error => return each(topic, number, error),
            };
            each(topic, number, Read::End(next.min(end)));
            ended.extend((next >= end).then_some(partition));
        })?;
        for partition in ready {
            self.astray.remove(&partition);
            self.inner.resume(&partition, &GroupOffset::at(self.spans[&partition].start))?;
        }
        ended.iter().try_for_each(|partition| self.inner.pause(partition)).map(|()| more)
    }

    fn commit(&mut self, offsets: Vec<(Partition, GroupOffset)>) {
        self.inner.commit(offsets);
    }

    fn pause(&mut self, partition: &Partition) -> Result<(), Error> {
        self.inner.pause(partition)
    }

    fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        self.inner.resume(partition, offset)
    }

    fn release(&mut self) -> Result<(), Error> {
        self.inner.release()
    }

    fn rewind(&mut self, stopping: bool) -> Result<(), Error> {
        self.inner.rewind(stopping)
    }

    fn close(self: Box<Self>) -> Result<(), Error> {
        self.inner.close()
    }
}
