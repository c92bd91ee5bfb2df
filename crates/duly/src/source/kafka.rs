//! A Kafka consumer group as a source. Rebalances are answered one at a time and in order: an
//! assign once its progress is loaded, and a revoke once the engine has let go.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use duly_core::{CommitResult, Guarantee, Storage};
use duly_kafka::{Consumer, ErrorKind, Event, GroupOffset, Partition, Read};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::lookup::{Answer, Lookup};
use super::stamp::Stamps;
use super::watcher::{self, Watcher};
use super::{News, Source};
use crate::Error;
use crate::consumer::Settings;
use crate::topics::{self, Subscription};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// Long enough for a group's coordinator, or a partition's leader, to move.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);
const PATTERN_INTERVAL: Duration = Duration::from_secs(10);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) struct KafkaSource {
    consumer: Consumer,
    lookup: Arc<Lookup>,
    answers: mpsc::Receiver<Answer>,
    /// The first has been begun if `answering`.
    rebalances: VecDeque<Event>,
    answering: bool,
    /// The partitions of the commit in flight.
    committing: Vec<Partition>,
    has_committed: bool,
    /// Partitions are taken on paused, for [`Transacted`](super::Transacted) to say where they start.
    transactional: bool,
    /// An early rejoin has been reported.
    derailed: bool,
    /// Since when commits have been failing, or when that was last said.
    unstored_since: Option<Instant>,
    warned: Option<Instant>,
}

impl KafkaSource {
    /// Connects, checks the topics and joins the group. It blocks.
    pub(crate) fn open(
        settings: &Settings,
        subscription: Subscription,
        driver: Arc<Notify>,
    ) -> Result<Self, Error> {
        let wake = driver.clone();
        let (properties, group) = (&crate::properties::prepare(&settings.properties)?, &settings.group);
        let consumer = Consumer::new(properties, group, settings.prefetch(), move || wake.notify_one());
        let consumer = consumer.map_err(Error::kafka)?;
        let cluster = consumer.cluster();
        cluster.connect().map_err(Error::kafka)?;
        let names = subscription.resolve(&cluster)?;
        let infos = topics::describe(&cluster, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (sender, answers) = mpsc::channel();
        let lookup = Arc::new(Lookup {
            stamps: Stamps::new(&cluster.id()),
            may_repeat: settings.guarantee == Guarantee::AtLeastOnce && settings.storage == Storage::Apart,
            cluster,
            group: group.clone(),
            from: settings.from,
            reads_back: settings.dedupe.is_some() && !settings.embedded,
            original: infos.iter().flat_map(|info| info.partitions.clone()).collect(),
            topics: Mutex::new(names.iter().cloned().zip(infos).collect()),
            answers: sender,
            driver,
            closed: AtomicBool::new(false),
        });
        let mut unreached = HashMap::new();
        if settings.stop_at_end {
            // Asking for the offsets of a group that is denied only times out.
            if let Some(denied) =
                lookup.cluster.describe_group(group).err().filter(|e| e.kind() == ErrorKind::Denied)
            {
                return Err(Error::during(format_args!("consume in group {group}"))(denied));
            }
            let ends = || watcher::ends(&lookup, !settings.in_sink);
            unreached = lookup.insist("find the end of the topics", OPEN_PATIENCE, ends)?;
            lookup.answer(Answer::News(News::Unreached(unreached.clone())));
        }
        if names.is_empty() {
            tracing::warn!("no topic matches {} yet", settings.topics.join(" or "));
        } else if !settings.stop_at_end || !unreached.is_empty() {
            consumer.subscribe(&names).map_err(Error::during("subscribe"))?;
        }
        let interval = properties.get("topic.metadata.refresh.interval.ms").and_then(|ms| ms.parse().ok());
        let pattern_interval = interval.map_or(PATTERN_INTERVAL, Duration::from_millis);
        let watcher = Watcher { subscription, topics: names, pattern_interval, unreached };
        lookup.spawn(move |lookup| watcher.run(lookup));
        let (rebalances, committing) = (VecDeque::new(), Vec::new());
        Ok(Self {
            consumer,
            lookup,
            answers,
            rebalances,
            answering: false,
            committing,
            has_committed: settings.storage != Storage::Apart,
            transactional: settings.storage != Storage::Apart,
            derailed: false,
            unstored_since: None,
            warned: None,
        })
    }

    pub(super) fn lookup(&self) -> Arc<Lookup> {
        self.lookup.clone()
    }

    pub(crate) fn cluster(&self) -> duly_kafka::Cluster {
        self.consumer.cluster()
    }

    pub(super) fn membership(&self) -> Option<Arc<duly_kafka::Membership>> {
        self.consumer.membership().map(Arc::new)
    }

    /// The partitions of the revoke that is being answered.
    pub(super) fn revoking(&self) -> &[Partition] {
        match self.rebalances.front() {
            Some(Event::Revoke { partitions, .. }) if self.answering => partitions,
            _ => &[],
        }
    }

    fn take_answer(&mut self, answer: Answer) -> Result<Option<News>, Error> {
        match answer {
            Answer::Loaded(starts) => {
                let offsets: Vec<_> = starts.iter().map(|s| (s.partition.clone(), s.reading())).collect();
                self.answered();
                self.lookup.announce(&starts);
                self.consumer.assign(&offsets).map_err(Error::during("take on partitions"))?;
                Ok(Some(News::Assigned(starts)))
            }
            Answer::Topics(topics) if topics.is_empty() => Ok(None),
            Answer::Topics(topics) => {
                tracing::info!("the topics are now {}", topics.join(" "));
                self.consumer.subscribe(&topics).map(|()| None).map_err(Error::during("subscribe"))
            }
            Answer::News(news) => Ok(Some(news)),
        }
    }

    fn answered(&mut self) -> Option<Event> {
        self.answering = false;
        self.rebalances.pop_front()
    }

    fn next(&mut self) -> Result<Option<News>, Error> {
        if self.consumer.has_rejoined_early() && !std::mem::replace(&mut self.derailed, true) {
            return Ok(Some(News::Void(Error::new(format!(
                "a topic of group {} changed while this member was giving up partitions, which the Kafka client \
                 cannot recover from; start it again",
                self.lookup.group
            )))));
        }
        while let Ok(answer) = self.answers.try_recv() {
            if let Some(news) = self.take_answer(answer)? {
                return Ok(Some(news));
            }
        }
        while let Some(event) = self.consumer.poll() {
            match event {
                Event::Committed(results) => return Ok(Some(self.committed(results))),
                Event::Error(error) => self.check(&error)?,
                rebalance => self.rebalances.push_back(rebalance),
            }
        }
        let Some(rebalance) = self.rebalances.front().filter(|_| !self.answering) else { return Ok(None) };
        self.answering = true;
        if let Event::Revoke { partitions, lost } = rebalance {
            return Ok(Some(News::Revoke { partitions: partitions.clone(), lost: *lost }));
        } else if let Event::Assign(partitions) = rebalance {
            let partitions = partitions.clone();
            if self.transactional {
                self.answered();
                self.consumer.assign_paused(&partitions).map_err(Error::during("take on partitions"))?;
                return Ok(Some(News::Granted(partitions)));
            }
            self.lookup.spawn(move |lookup| {
                Some(
                    lookup
                        .load(&partitions)
                        .map_or_else(|error| Answer::News(News::Void(error)), Answer::Loaded),
                )
            });
        }
        Ok(None)
    }

    fn committed(&mut self, results: Vec<(Partition, Result<(), duly_kafka::Error>)>) -> News {
        match results.iter().find_map(|(_, result)| result.as_ref().err()) {
            Some(error)
                if self.unstored_since.get_or_insert_with(Instant::now).elapsed() >= WARNING_INTERVAL =>
            {
                self.unstored_since = Some(Instant::now());
                tracing::warn!("group {} keeps refusing progress: {error}", self.lookup.group);
            }
            Some(_) => {}
            None => self.unstored_since = None,
        }
        let mut results: HashMap<_, _> = results.into_iter().collect();
        let result = |partition| match results.remove(&partition) {
            Some(Ok(())) => CommitResult::Stored,
            Some(Err(error)) if error.kind() == ErrorKind::Fenced => CommitResult::Fenced,
            Some(Err(error)) if error.kind() == ErrorKind::TooLarge => CommitResult::TooLarge,
            Some(Err(error)) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Fatal) => {
                let error = Error::during(format_args!(
                    "store the progress of group {} in {partition}",
                    self.lookup.group
                ))(error);
                self.lookup.answer(Answer::News(News::Void(error)));
                CommitResult::Unconfirmed
            }
            unconfirmed => {
                tracing::debug!("the commit of {partition} is unconfirmed: {unconfirmed:?}");
                CommitResult::Unconfirmed
            }
        };
        News::Committed(std::mem::take(&mut self.committing).into_iter().map(result).collect())
    }

    /// Fails for an error that will not pass, and logs the others.
    fn check(&mut self, error: &duly_kafka::Error) -> Result<(), Error> {
        let group = &self.lookup.group;
        match error.kind() {
            ErrorKind::Incompatible => Err(Error::new(format!(
                "the live members of group {group} use an assignor or a protocol that this one does not \
                 ({error}); match theirs, as with -X partition.assignment.strategy=range, or stop them first"
            ))),
            ErrorKind::Denied | ErrorKind::Invalid | ErrorKind::Fatal => {
                Err(Error::new(format!("cannot consume in group {group}: {error}")))
            }
            _ => {
                if self.warned.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
                    self.warned = Some(Instant::now());
                    tracing::warn!("{error}");
                }
                Ok(())
            }
        }
    }
}

impl Source for KafkaSource {
    fn poll(&mut self) -> Option<News> {
        self.next().unwrap_or_else(|error| Some(News::Failed(error)))
    }

    fn read(&mut self, each: &mut dyn FnMut(&str, i32, Read)) -> Result<bool, Error> {
        let mut errors = Vec::new();
        let more = self.consumer.read(|topic, number, read| match read {
            Read::Error(offset, error)
                if !matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::TooLarge) =>
            {
                errors.push((Partition { topic: topic.into(), number }, offset, error));
            }
            read => each(topic, number, read),
        });
        for (partition, offset, error) in errors {
            if error.kind() != ErrorKind::OutOfRange {
                self.check(&error).map_err(|error| Error::new(format!("at {partition}: {error}")))?;
                continue;
            }
            self.lookup.spawn(move |lookup| {
                Some(Answer::News(match lookup.out_of_range(&partition, offset) {
                    News::Failed(error) => News::Unreadable(partition, error),
                    void => void,
                }))
            });
        }
        Ok(more)
    }

    fn commit(&mut self, mut offsets: Vec<(Partition, GroupOffset)>) {
        self.lookup.stamp(&mut offsets);
        self.has_committed = true;
        self.committing = offsets.iter().map(|(partition, _)| partition.clone()).collect();
        if self.consumer.commit(&offsets).is_err() {
            let news = self.committed(Vec::new());
            self.lookup.answer(Answer::News(news));
        }
    }

    fn pause(&mut self, partition: &Partition) -> Result<(), Error> {
        self.consumer.pause(partition).map_err(Error::during(format_args!("pause {partition}")))
    }

    fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        self.consumer.resume(partition, offset).map_err(Error::during(format_args!("resume {partition}")))
    }

    fn release(&mut self) -> Result<(), Error> {
        let Some(Event::Revoke { partitions, .. }) = self.answered() else { return Ok(()) };
        self.consumer.unassign(&partitions).map_err(Error::during("give up partitions"))
    }

    fn close(mut self: Box<Self>) -> Result<(), Error> {
        self.lookup.closed.store(true, Relaxed);
        // A topic that was replaced since the last look has been given offsets that are not its own.
        let (sender, checked) = mpsc::channel();
        if self.has_committed {
            self.lookup.spawn(move |lookup| sender.send(lookup.check_ids()).ok().and(None));
        } else {
            drop(sender);
        }
        while let Some(rebalance) = self.answered() {
            let _ = match rebalance {
                Event::Revoke { partitions, .. } => self.consumer.unassign(&partitions),
                _ => self.consumer.assign(&[]),
            };
        }
        self.consumer.close(CLOSE_TIMEOUT);
        checked.recv_timeout(Duration::from_secs(1)).map_or(Ok(()), |checked| checked.map(drop))
    }
}
