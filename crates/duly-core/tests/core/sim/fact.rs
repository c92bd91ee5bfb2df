//! What the checkers get to see.

use duly_core::{PartitionState, Progress, StageId, Want};

use super::log::Id;

/// One process, from its start to its crash or stop.
pub(super) type Life = usize;

/// One assignment of one partition to one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tenure {
    pub(super) number: usize,
    pub(super) life: Life,
    pub(super) partition: usize,
}

/// One try of one record in one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub(super) tenure: Tenure,
    pub(super) id: Id,
    pub(super) stage: StageId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Done,
    DeadLettered,
    Skipped,
    /// It is to run again.
    Failed,
    /// Its job no longer counted.
    Cut,
}

impl End {
    /// Whether the record is past the stage.
    pub(super) fn passes(self) -> bool {
        matches!(self, Self::Done | Self::DeadLettered | Self::Skipped)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fact<'a> {
    Assigned(Tenure, &'a Progress),
    /// A worker was handed a group.
    Taken(&'a [Run], Want),
    /// A record, or a batch, began to run.
    Started(&'a [Run]),
    Ended(Run, End),
    /// A failure has stopped its engine, as the settings say that it should.
    Halted,
    /// A commit left the process.
    Sent(&'a [(Tenure, Progress)]),
    /// The store has this, as the next owner would read it.
    Stored(Tenure, &'a Progress),
    /// A transaction's writes became visible, with the progress that was just stored.
    Landed(&'a [Run]),
    /// The group has given the process up, though it may not know yet.
    Evicted(Life),
    /// The partition was revoked, or its engine began to stop.
    Draining(Tenure),
    /// The engine let a partition go, and said whether its progress is stored.
    Closed {
        tenure: Tenure,
        stored: bool,
    },
    /// A process took a step. `held` is what its engine counts, and `alive` what really is.
    Stepped {
        life: Life,
        held: usize,
        alive: usize,
        partitions: usize,
        idle: bool,
    },
    /// Faults have ended, and nothing has moved for long. Bad records are still bad.
    Settled(&'a [Option<PartitionState>]),
    /// The bad records were mended too, and nothing more will happen.
    Over,
}
