//! What the engine and the driver of the Kafka client tell each other.

use std::time::Duration;

use crate::{Offset, Progress};

/// One assignment of one partition. Whatever names an epoch that has ended is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch {
    pub(crate) slot: u32,
    pub(crate) serial: u32,
}

/// A place to read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The next offset to read.
    pub next: Offset,
    /// The leader epoch there, which lets the client notice a truncated log.
    pub leader_epoch: Option<i32>,
}

/// A partition as it is handed to the engine.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// Where it stands.
    pub progress: Progress,
    /// The leader epoch stored with the progress.
    pub leader_epoch: Option<i32>,
    /// Whether the store has this progress. A fresh start is stored at once, so that it cannot move.
    pub stored: bool,
    /// Offsets to pass without running them.
    pub skip: Vec<Offset>,
}

/// Something that happened outside the engine.
#[derive(Debug)]
pub enum Event<B> {
    /// Records arrived. Those that were accepted before are dropped.
    Records(Epoch, B),
    /// The partition has no records below this offset but those already read.
    End(Epoch, Offset),
    /// These partitions are to be given up. One [`Action::Release`] answers it.
    Revoke {
        /// The partitions.
        epochs: Vec<Epoch>,
        /// They may have another owner already, so nothing more is stored for them.
        lost: bool,
    },
    /// The answer to [`Action::Commit`]: a result for each partition, in the same order.
    Committed(Vec<CommitResult>),
    /// Every partition ends now, as if it were lost. No [`Action::Release`] answers it, but with a
    /// transaction [`Action::Rewind`] does.
    Abandon,
    /// Give running records this long to end, store progress and stop.
    Stop(Duration),
    /// Time has passed. Send it after other events and at [`poll_deadline`](crate::Engine::poll_deadline).
    Tick,
}

/// What became of one partition's part of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitResult {
    /// The store has it.
    Stored,
    /// It failed, or its outcome is unknown. Fresh progress is sent again.
    Unconfirmed,
    /// The group does not know this member in this generation.
    Fenced,
    /// The store takes less text than was sent.
    TooLarge,
}

/// One partition's part of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    /// The partition.
    pub epoch: Epoch,
    /// The offset to commit.
    pub position: Position,
    /// The encoded progress.
    pub metadata: String,
}

/// Something for the driver to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Store this progress. No other commit is asked for until this one is answered.
    Commit(Vec<Store>),
    /// Stop fetching the partition. Its records are ignored until it is resumed.
    Pause(Epoch),
    /// Fetch the partition again, from here.
    Resume(Epoch, Position),
    /// The engine has forgotten the partition.
    Closed {
        /// The partition.
        epoch: Epoch,
        /// Whether the store has all of its progress.
        stored: bool,
    },
    /// Every partition has been closed, because the open transaction cannot be trusted. Abort it,
    /// read back the progress of the partitions that are not revoked, and assign them anew.
    Rewind,
    /// The revoked partitions may go.
    Release,
    /// The engine has stopped.
    Stopped,
}
