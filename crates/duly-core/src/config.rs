use std::time::Duration;

/// When progress is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guarantee {
    /// Before the handler starts. A crash may lose records and never repeats one.
    AtMostOnce,
    /// After the handler and the sink have succeeded. A crash may repeat records and never loses one.
    #[default]
    AtLeastOnce,
}

/// Which records share a lane. Records of a lane never overlap and start in offset order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// A lane per partition.
    #[default]
    Partition,
    /// A lane per key of a partition. Records without a key share one.
    Key,
    /// A lane per record.
    None,
}

/// How often progress is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// At this interval, while there is something new.
    Every(Duration),
    /// A lane's next record, or batch, starts only once the last one's commit is acknowledged.
    Each,
}

/// What happens to a record that failed permanently or ran out of attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// Its lane waits and it is tried again now and then.
    Hold,
    /// It finishes once the dead-letter topic has it.
    DeadLetter,
    /// It is logged, counted and passed.
    Skip,
    /// The consumer stops with its offset unpassed.
    Stop,
}

/// How transient failures are retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    attempts: u32,
    backoff: Duration,
    max_backoff: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self::attempts(10)
    }
}

impl Retry {
    /// This many tries in all, the first included, with waits that double from 100 ms to 30 s.
    pub fn attempts(attempts: u32) -> Self {
        Self { attempts, backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(30) }
    }

    /// The first wait.
    pub fn backoff(self, backoff: Duration) -> Self {
        Self { backoff, ..self }
    }

    /// The longest wait, which is also the wait between tries of a held record.
    pub fn max_backoff(self, max_backoff: Duration) -> Self {
        Self { max_backoff, ..self }
    }

    /// The number of tries in all.
    pub fn limit(&self) -> u32 {
        self.attempts
    }

    /// The wait after this many failures, before jitter. It is never zero, which would spin.
    pub(crate) fn wait(&self, failures: u32) -> Duration {
        let doubled = self.backoff.saturating_mul(1 << failures.saturating_sub(1).min(31));
        doubled.min(self.longest()).max(Duration::from_millis(1))
    }

    pub(crate) fn longest(&self) -> Duration {
        self.max_backoff.max(self.backoff).max(Duration::from_millis(1))
    }
}

/// How a stage takes its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Records succeed or fail one by one.
    Records {
        /// The most lanes in hand at once.
        concurrency: usize,
    },
    /// A group succeeds or fails as a whole. The caller limits how many it has in hand.
    Batches {
        /// The most records in a group.
        size: usize,
        /// The most records of one lane in a group.
        depth: usize,
        /// How long a group waits to fill.
        wait: Duration,
    },
}

/// What progress is stored with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Nothing: a commit stands alone, and may be repeated.
    Apart,
    /// The last stage's writes, in one transaction. Commits and writes then never overlap, and
    /// whatever casts doubt on the transaction ends in [`Action::Rewind`](crate::Action::Rewind).
    Transaction,
    /// A transaction that stores only the next offset. The last stage gets each partition's records
    /// in offset order, so it needs partition order unless a handler is in front of it that does not
    /// wait for commits.
    TransactionOfOffsets,
}

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone, Debug)]
pub struct Config {
    /// When progress is stored.
    pub guarantee: Guarantee,
    /// Which records share a lane.
    pub order: Order,
    /// How often progress is stored.
    pub commit: Commit,
    /// The stage that records enter: the handler, or the sink when there is no handler.
    pub first: Shape,
    /// The sink behind a handler.
    pub second: Option<Shape>,
    /// The most bytes of records and outputs to hold.
    pub budget: usize,
    /// The most characters of progress that the store takes.
    pub room: usize,
    /// What progress is stored with.
    pub storage: Storage,
    /// How long running records get to end on a revoke or a stop.
    pub drain: Duration,
    /// How transient failures are retried.
    pub retry: Retry,
    /// What happens to a record that is given up on.
    pub on_failure: OnFailure,
    /// This many dead letters with no success between them stop the engine.
    pub stop_after: u64,
    /// The least time between two starts.
    pub spacing: Option<Duration>,
    /// The least time between two starts with one key.
    pub key_spacing: Option<Duration>,
    /// Seeds the jitter.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            guarantee: Guarantee::default(),
            order: Order::default(),
            commit: Commit::Every(Duration::from_millis(100)),
            first: Shape::Records { concurrency: 64 },
            second: None,
            budget: 24 << 20,
            room: 4000,
            storage: Storage::Apart,
            drain: Duration::from_secs(20),
            retry: Retry::default(),
            on_failure: OnFailure::Hold,
            stop_after: 1000,
            spacing: None,
            key_spacing: None,
            seed: 0,
        }
    }
}

impl Config {
    pub(crate) fn at_most_once(&self) -> bool {
        self.guarantee == Guarantee::AtMostOnce
    }

    pub(crate) fn transactional(&self) -> bool {
        self.storage != Storage::Apart
    }

    /// Whether handled records are put back in offset order for the second stage.
    pub(crate) fn resequences(&self) -> bool {
        self.storage == Storage::TransactionOfOffsets && self.order != Order::Partition
    }

    /// Whether a finished record keeps its lane until a commit is acknowledged.
    pub(crate) fn lanes_await_commit(&self) -> bool {
        self.commit == Commit::Each && !self.at_most_once()
    }
}
