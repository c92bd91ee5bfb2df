//! A consumer group from the outside: where it stands, moving it, and whether its cluster is sound.

mod examine;
mod findings;
pub(crate) mod of_topic;
mod peek;
mod seek;
mod standing;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use duly_core::Progress;
use duly_kafka::{Cluster, ErrorKind, GroupInfo, Mark, Partition, TopicInfo};

pub use self::findings::{Finding, Level};
use self::peek::Peek;
pub use self::seek::{Move, Seek};
pub(crate) use self::standing::age;
pub use self::standing::{GroupStatus, Oldest, Owner, Standing, Verdict};
use crate::consumer::Settings;
use crate::error::unblock;
use crate::sink::{BoxFuture, Claim, ProgressStore, Stored};
use crate::source::{claim, copies};
use crate::topics::{self, Subscription};
use crate::{Consumer, Error};

/// A consumer group, duly's or any other, seen without joining it.
///
/// ```no_run
/// # async fn example() -> Result<(), duly::Error> {
/// use duly::{Consumer, Group, Position};
///
/// let group = Group::connect(&Consumer::new("localhost:9092", "billing").topic("orders")).await?;
/// println!("lag: {}", group.status().await?.lag);
/// group.seek(|_, _| Some(Position::Last(100))).await?.execute().await?;
/// # Ok(()) }
/// ```
pub struct Group {
    inner: Arc<Inner>,
    store: Option<Box<dyn AnyStore>>,
}

struct Inner {
    settings: Settings,
    cluster: Cluster,
    peek: Peek,
}

/// The group and its logs at one moment.
struct Survey {
    info: GroupInfo,
    /// In order.
    places: Vec<Place>,
    topics: HashMap<String, TopicInfo>,
}

/// One partition's log, and the group's place in it.
struct Place {
    partition: Partition,
    topic_id: u128,
    progress: Option<Progress>,
    /// The group's copy of the progress in a sink.
    copy: Option<Progress>,
    /// The sink's progress cannot be used: it is of another topic by this name, or only its copy is left.
    astray: bool,
    start: i64,
    /// The end for a reader of committed records. It is below `end` while a transaction is open.
    readable: i64,
    end: i64,
}

impl Group {
    /// Connects to the consumer's cluster. If the consumer has no topics, they are those that the group
    /// reads or has progress on.
    pub async fn connect<S, M>(consumer: &Consumer<S, M>) -> Result<Self, Error> {
        let settings = consumer.setup.settings.clone();
        unblock(move || {
            let peek = Peek::connect(&settings.properties)?;
            Ok(Self { inner: Arc::new(Inner { settings, cluster: peek.cluster(), peek }), store: None })
        })
        .await
    }

    /// Says that the progress is in this table sink, and that the group has only a copy.
    pub fn stored_in(self, store: impl ProgressStore) -> Self {
        Self { store: Some(Box::new(store)), ..self }
    }

    /// The group's name.
    pub fn name(&self) -> &str {
        &self.inner.settings.group
    }

    /// Asks the cluster, off the async threads.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Inner) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let inner = self.inner.clone();
        unblock(move || question(&inner)).await
    }

    /// `otherwise` are the topics for a consumer that has none, in place of the group's.
    async fn survey(&self, otherwise: Vec<String>) -> Result<Survey, Error> {
        // Progress is read before the logs' ends, so that it is never found beyond them.
        let stored = match &self.store {
            Some(store) => Some(store.read().await?.into_iter().collect()),
            None => None,
        };
        self.ask(move |inner| inner.survey(stored, otherwise)).await
    }
}

impl Inner {
    fn survey(
        &self,
        stored: Option<HashMap<Claim, Stored>>,
        otherwise: Vec<String>,
    ) -> Result<Survey, Error> {
        let (cluster, group) = (&self.cluster, &self.settings.group);
        let (mut info, mut offsets) = Default::default();
        if !group.is_empty() {
            info = looked_up(group, cluster.describe_group(group))?;
            offsets = looked_up(group, cluster.group_offsets(group))?;
        }
        let mut names = Subscription::new(&self.settings.topics)?.resolve(cluster)?;
        if self.settings.topics.is_empty() {
            let known = info.members.iter().flat_map(|member| &member.partitions).chain(offsets.keys());
            let known = known.map(|partition| partition.topic.to_string());
            let known = known.chain(stored.iter().flat_map(HashMap::keys).map(|claim| claim.topic.clone()));
            let all: BTreeSet<_> =
                if otherwise.is_empty() { known.collect() } else { otherwise.into_iter().collect() };
            names = all.into_iter().collect();
        }
        if names.is_empty() {
            return Err(Error::new(match &self.settings.topics[..] {
                [] => {
                    format!("group {group} has no members and no progress; check its name, or name a topic")
                }
                patterns => format!("no topic matches {}", patterns.join(" or ")),
            }));
        }
        let infos = topics::describe(cluster, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let partitions: Vec<_> = infos.iter().flat_map(|info| info.partitions.clone()).collect();
        let topics: HashMap<_, _> = names.into_iter().zip(infos).collect();

        let failed = || Error::during("find the ends of the logs");
        let starts = cluster.offsets(&partitions, Mark::Start).map_err(failed())?;
        let readable = cluster.offsets(&partitions, Mark::End).map_err(failed())?;
        let ends = cluster.log_ends(&partitions).map_err(failed())?;
        let place = |partition: Partition| {
            let (offset, topic_id) = (offsets.get(&partition), topics[&*partition.topic].id);
            let copied = offset.and_then(copies::decode);
            let in_group = offset.map(|offset| Progress::decode(offset.next, &offset.metadata));
            let (progress, astray) = match stored.as_ref().map(|stored| stored.get(&claim::of(&partition))) {
                Some(Some(own)) if claim::is_of_another(own, topic_id) => (None, true),
                Some(Some(own)) => (Some(Progress::decode(own.next, own.text.as_bytes())), false),
                Some(None) if copied.is_some() => (None, true),
                _ => (copied.clone().or(in_group), false),
            };
            let (start, readable) = (starts[&partition], readable[&partition]);
            let end = ends.get(&partition).map_or(readable, |end| readable.max(*end));
            Place { partition, topic_id, progress, copy: copied, astray, start, readable, end }
        };
        Ok(Survey { info, places: partitions.into_iter().map(place).collect(), topics })
    }
}

fn looked_up<T>(group: &str, answer: Result<T, duly_kafka::Error>) -> Result<T, Error> {
    answer.map_err(|error| match error.kind() {
        // The client's own advice is for members, which need READ.
        ErrorKind::Denied => Error::new(format!(
            "cannot look up group {group}: it needs the ACL DESCRIBE on the group, and to move it READ"
        )),
        _ => Error::during(format_args!("look up group {group}"))(error),
    })
}

/// A [`ProgressStore`] behind a pointer.
trait AnyStore: Send + Sync {
    fn read(&self) -> BoxFuture<'_, Result<Vec<(Claim, Stored)>, Error>>;
    fn overwrite<'a>(&'a self, progress: &'a [(Claim, Stored)]) -> BoxFuture<'a, Result<(), Error>>;
}

impl<P: ProgressStore> AnyStore for P {
    fn read(&self) -> BoxFuture<'_, Result<Vec<(Claim, Stored)>, Error>> {
        Box::pin(ProgressStore::read(self))
    }

    fn overwrite<'a>(&'a self, progress: &'a [(Claim, Stored)]) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(ProgressStore::overwrite(self, progress))
    }
}
