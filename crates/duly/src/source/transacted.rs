//! A Kafka group whose progress is committed through the sink's transaction.
//!
//! Partitions are taken on paused and claimed in the background, so a claim that has to wait for an
//! earlier owner silences no other partition.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use duly_core::{CommitResult, Kind};
use duly_kafka::{GroupOffset, Partition, Read};
use tokio::task::AbortHandle;

use super::copies::Copies;
use super::{KafkaSource, News, Source, Start, claim};
use crate::Error;
use crate::shared::Shared;
use crate::sink::{Stored, Transaction};
use crate::transactions::Transactions;
use crate::worker::guarded;

/// How long the copy in the group, or the last abort, may delay giving up partitions.
const PATIENCE: Duration = Duration::from_secs(2);
/// The client refuses to seek until it has started a partition, and for good once it has stopped one.
const SEEK_PATIENCE: Duration = Duration::from_secs(60);

enum Answer {
    /// The result of the claim with this number.
    Claimed(u64, Result<Vec<Start>, Error>),
    Committed(Vec<(Partition, GroupOffset)>, Result<(), crate::Failure>),
}

pub(crate) struct Transacted {
    group: KafkaSource,
    shared: Arc<Shared>,
    copies: Option<Copies>,
    /// The partitions that the group has given us, and their topics' ids once they are claimed.
    granted: HashMap<Partition, u128>,
    unclaimed: BTreeSet<Partition>,
    /// Claimed, but the client is not ready to read them yet.
    unsought: Vec<Start>,
    /// When the last of those was claimed.
    claimed_at: Instant,
    claim: Option<AbortHandle>,
    claims: u64,
    /// The open transaction is void and has not been aborted.
    void: Arc<AtomicBool>,
    /// Rewinds since the last commit of records.
    rewinds: u32,
    release_by: Option<Instant>,
    ends: Option<Ends>,
    news: VecDeque<News>,
    sender: mpsc::Sender<Answer>,
    answers: mpsc::Receiver<Answer>,
}

/// For `stop_at_end`. The group's word counts only for partitions that are not ours, since its copy
/// may be ahead of a sink that was restored.
struct Ends {
    all: HashMap<Partition, i64>,
    unreached: HashMap<Partition, i64>,
}

impl Transacted {
    pub(crate) fn new(group: KafkaSource, shared: Arc<Shared>) -> Self {
        let (sender, answers) = mpsc::channel();
        Self {
            group,
            copies: shared.transactions.as_ref().is_some_and(|t| t.in_sink).then(Copies::default),
            shared,
            granted: HashMap::new(),
            unclaimed: BTreeSet::new(),
            unsought: Vec::new(),
            claimed_at: Instant::now(),
            claim: None,
            claims: 0,
            void: Arc::default(),
            rewinds: 0,
            release_by: None,
            ends: None,
            news: VecDeque::new(),
            sender,
            answers,
        }
    }

    fn spawn(&self, task: impl Future<Output = Answer> + Send + 'static) -> AbortHandle {
        let (sender, driver) = (self.sender.clone(), self.shared.driver.clone());
        let answer = async move {
            let _ = sender.send(task.await);
            driver.notify_one();
        };
        self.shared.runtime.spawn(answer).abort_handle()
    }

    /// Starts over on the partitions that are not claimed.
    fn restart_claim(&mut self) {
        self.claim.take().inspect(AbortHandle::abort);
        self.claims += 1;
        let (shared, lookup, void, number) =
            (self.shared.clone(), self.group.lookup(), self.void.clone(), self.claims);
        let partitions: Vec<_> = self.unclaimed.iter().cloned().collect();
        // Transactions that keep failing are not retried in a tight loop.
        let wait = Duration::from_millis(50 << self.rewinds.min(7)) * u32::from(self.rewinds > 1);
        self.claim = Some(self.spawn(async move {
            claim::abort(&shared, &void).await;
            tokio::time::sleep(wait).await;
            Answer::Claimed(number, claim::claim(&shared, lookup, partitions).await)
        }));
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Granted(partitions) => {
                self.shared.telemetry.set_joined(true);
                self.granted.extend(partitions.iter().map(|partition| (partition.clone(), 0)));
                self.unclaimed.extend(partitions);
                self.restart_claim();
                self.tell_ends();
            }
            News::Revoke { ref partitions, .. } => {
                self.unsought.retain(|start| !partitions.contains(&start.partition));
                let before = self.unclaimed.len();
                self.unclaimed.retain(|partition| !partitions.contains(partition));
                if self.unclaimed.len() < before {
                    self.restart_claim();
                }
                self.news.push_back(news);
            }
            News::Committed(results) => self.copies.iter_mut().for_each(|copies| copies.answered(&results)),
            News::Unreached(unreached) if self.copies.is_some() => {
                let all = self.ends.take().map_or_else(|| unreached.clone(), |ends| ends.all);
                self.ends = Some(Ends { all, unreached });
                self.tell_ends();
            }
            news => self.news.push_back(news),
        }
    }

    fn tell_ends(&mut self) {
        if let Some(Ends { all, unreached }) =
            self.ends.as_ref().filter(|ends| self.claims > 0 || ends.all.is_empty())
        {
            let open = all.iter().filter(|(p, _)| unreached.contains_key(p) || self.granted.contains_key(p));
            self.news.push_back(News::Unreached(open.map(|(p, end)| (p.clone(), *end)).collect()));
        }
    }

    fn take_answer(&mut self, answer: Answer) {
        match answer {
            Answer::Claimed(number, _) if number != self.claims => {}
            Answer::Claimed(_, Err(error)) => self.news.push_back(News::Failed(error)),
            Answer::Claimed(_, Ok(starts)) => {
                self.unclaimed.clear();
                self.granted.extend(starts.iter().map(|start| (start.partition.clone(), start.topic_id)));
                for start in starts.iter().filter(|start| start.stored) {
                    self.copies.iter_mut().for_each(|copies| copies.add(&start.partition, &start.offset));
                }
                self.unsought.extend(starts);
                self.claimed_at = Instant::now();
            }
            Answer::Committed(offsets, Ok(())) => {
                self.rewinds = 0;
                for (partition, offset) in &offsets {
                    self.forget_condemned(partition, offset.next);
                    self.copies.iter_mut().for_each(|copies| copies.add(partition, offset));
                }
                self.news.push_back(News::Committed(vec![CommitResult::Stored; offsets.len()]));
            }
            Answer::Committed(offsets, Err(failure)) => {
                if failure.kind() == Kind::Fatal {
                    self.news.push_back(News::Failed(Error::new(format!("cannot commit: {failure}"))));
                } else {
                    tracing::warn!("a commit was not confirmed, so progress is read back: {failure}");
                }
                let too_large = failure.error().downcast_ref::<duly_kafka::Error>();
                let too_large =
                    too_large.is_some_and(|error| error.kind() == duly_kafka::ErrorKind::TooLarge);
                let result = if too_large { CommitResult::TooLarge } else { CommitResult::Unconfirmed };
                self.news.push_back(News::Committed(vec![result; offsets.len()]));
            }
        }
    }

    fn forget_condemned(&self, partition: &Partition, next: i64) {
        self.shared.transactions.iter().for_each(|transactions| transactions.forget(partition, next));
    }

    /// Takes in all that is new, and does what was waiting for it.
    fn advance(&mut self) -> Result<(), Error> {
        while let Some(news) = self.group.poll() {
            self.hear(news);
        }
        while let Ok(answer) = self.answers.try_recv() {
            self.take_answer(answer);
        }
        let mut refusal = None;
        let sought = |start: &mut Start| {
            self.group
                .resume(&start.partition, &start.reading())
                .map_err(|error| refusal = Some(error))
                .is_ok()
        };
        let starts: Vec<_> = self.unsought.extract_if(.., sought).collect();
        if !starts.is_empty() {
            self.news.push_back(News::Assigned(starts));
        }
        if let Some(error) = refusal.filter(|_| self.claimed_at.elapsed() >= SEEK_PATIENCE) {
            self.unsought.clear();
            self.news.push_back(News::Failed(error));
        }
        if let Some(offsets) =
            self.copies.as_mut().and_then(|copies| copies.next(|p| self.granted.contains_key(p)))
        {
            self.group.commit(offsets);
        }
        if self
            .release_by
            .take_if(|by| *by <= Instant::now() || self.copies.as_ref().is_none_or(Copies::is_done))
            .is_some()
        {
            let revoked = self.group.revoking().to_vec();
            revoked.iter().for_each(|partition| self.forget_condemned(partition, i64::MAX));
            self.granted.retain(|partition, _| !revoked.contains(partition));
            self.group.release()?;
            self.tell_ends();
            self.shared.driver.notify_one();
        }
        Ok(())
    }
}

impl Source for Transacted {
    fn poll(&mut self) -> Option<News> {
        if self.news.is_empty()
            && let Err(error) = self.advance()
        {
            self.news.push_back(News::Failed(error));
        }
        self.news.pop_front()
    }

    fn read(&mut self, each: &mut dyn FnMut(&str, i32, Read)) -> Result<bool, Error> {
        self.group.read(each)
    }

    fn commit(&mut self, mut offsets: Vec<(Partition, GroupOffset)>) {
        let stored = |(partition, offset): &(Partition, GroupOffset)| {
            let (next, text) = (offset.next, String::from_utf8_lossy(&offset.metadata).into());
            (
                claim::of(partition),
                Stored { next, text, topic_id: self.granted.get(partition).copied().unwrap_or(0) },
            )
        };
        let progress = offsets.iter().map(stored).collect();
        self.group.lookup().stamp(&mut offsets);
        // As of now, while the engine's partitions are known to be those of this generation.
        let membership = self.copies.is_none().then(|| self.group.membership()).flatten();
        let (commit, shared) = (Transaction { progress, offsets, membership }, self.shared.clone());
        self.spawn(async move {
            let Some(transactions) = &shared.transactions else {
                return Answer::Committed(commit.offsets, Ok(()));
            };
            let result = guarded(transactions.sink.commit(&commit), None).await;
            Answer::Committed(commit.offsets, result)
        });
    }

    fn pause(&mut self, partition: &Partition) -> Result<(), Error> {
        self.group.pause(partition)
    }

    fn resume(&mut self, partition: &Partition, offset: &GroupOffset) -> Result<(), Error> {
        self.group.resume(partition, offset)
    }

    fn release(&mut self) -> Result<(), Error> {
        self.release_by = Some(Instant::now() + PATIENCE);
        Ok(())
    }

    fn rewind(&mut self, stopping: bool) -> Result<(), Error> {
        self.void.store(true, SeqCst);
        // To have found a bad record is progress, and no reason to back off.
        let explained = self.shared.transactions.as_ref().is_some_and(Transactions::reinstate);
        self.rewinds = if explained { 0 } else { self.rewinds + 1 };
        self.unsought.clear();
        self.news.retain(|news| !matches!(news, News::Assigned(_)));
        let revoked = self.group.revoking();
        self.unclaimed = self.granted.keys().filter(|p| !stopping && !revoked.contains(p)).cloned().collect();
        self.restart_claim();
        self.unclaimed.iter().try_for_each(|partition| self.group.pause(partition))
    }

    fn close(mut self: Box<Self>) -> Result<(), Error> {
        let start = Instant::now();
        let busy = |this: &Self| this.void.load(SeqCst) || this.copies.as_ref().is_some_and(|c| !c.is_done());
        while busy(&self) && start.elapsed() < PATIENCE && self.advance().is_ok() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.claim.take().inspect(AbortHandle::abort);
        Box::new(self.group).close()
    }
}
