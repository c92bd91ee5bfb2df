//! Delivering a range again.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crate::error::unblock;
use crate::source::Selection;
use crate::topics::{self, Subscription};
use crate::{Consumer, Error, Position, Span, again, reader};

/// How the names of the replays' groups begin.
pub(crate) const PREFIX: &str = "duly-replay:";

/// A range of a consumer's topics, to be delivered again while its live progress stays put.
///
/// ```no_run
/// # async fn example(consumer: duly::Consumer) -> Result<(), duly::Error> {
/// use duly::{Position, Replay, Stdout};
///
/// let replay = Replay::plan(&consumer, Position::Last(100), Position::End).await?;
/// replay.feed(consumer).sink(Stdout::values()).forward().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Replay {
    name: String,
    from: Position,
    spans: Vec<Span>,
}

impl Replay {
    /// Finds the offsets from `from` up to, and not including, `until`. It changes nothing.
    pub async fn plan<S, M>(
        consumer: &Consumer<S, M>,
        from: Position,
        until: Position,
    ) -> Result<Self, Error> {
        let settings = consumer.setup.settings.clone();
        let spans = unblock(move || {
            let subscription = Subscription::new(&settings.topics)?;
            let client = reader::connect(&settings.properties, Arc::default())?;
            let cluster = client.cluster();
            let names = subscription.resolve(&cluster)?;
            let infos = topics::describe(&cluster, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
            let partitions: Vec<_> = infos.into_iter().flat_map(|info| info.partitions).collect();
            Span::find(&cluster, &partitions, from, Some(until))
        });
        let name = format!("{:012x}", RandomState::new().hash_one(()) >> 16);
        Ok(Self { name, from, spans: spans.await? })
    }

    /// The range of each partition, in order.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// What its own progress is kept under. Each plan has a new one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Goes on from the progress of the earlier replay with this name, if there was one.
    pub fn resume(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Makes `consumer` read the range and then stop. Records keep their [`id`](crate::Record::id).
    pub fn feed<S, M>(&self, mut consumer: Consumer<S, M>) -> Consumer<S, M> {
        consumer.setup.selection = Some(Selection {
            group: format!("{PREFIX}{}:{}", consumer.setup.settings.group, self.name),
            spans: self.spans.clone(),
            from: self.from,
            take: Arc::new(|record, batch| again::push_replayed(batch, record)),
        });
        consumer
    }
}
