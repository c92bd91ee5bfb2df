//! All state of one assignment of one partition. It is dropped whole when the assignment ends.

use crate::lanes::{Lanes, Trouble};
use crate::rate::Pace;
use crate::sequence::Sequence;
use crate::stage::Stage;
use crate::window::Window;
use crate::{Assignment, Batch, Epoch, Map, Note, Offset, Position, Progress, StageId, Time, encoding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Active,
    /// No new record starts. Those in hand may end until then.
    Draining(Time),
    /// Jobs no longer count. The last commit may be tried until then.
    Closing(Time),
}

pub(crate) struct Partition<B: Batch> {
    pub(crate) epoch: Epoch,
    pub(crate) phase: Phase,
    pub(crate) revoked: bool,
    pub(crate) lost: bool,
    /// While fetching is paused, the size of the records that did not fit.
    pub(crate) paused: Option<usize>,
    pub(crate) window: Window<B>,
    /// By stage.
    pub(crate) lanes: [Lanes; 2],
    /// Jobs that have had no report.
    pub(crate) in_hand: usize,
    pub(crate) paces: Map<u64, Pace>,
    pub(crate) skip: Vec<Offset>,
    /// Lanes that wait for the next commit.
    pub(crate) awaiting: Vec<u64>,
    pub(crate) sequence: Sequence,
    /// The open transaction has writes of its records.
    pub(crate) written: bool,
    /// Progress may differ from what was last sent to the store.
    pub(crate) dirty: bool,
    /// What the store has. Unknown while a commit is unanswered or unconfirmed.
    pub(crate) stored: Option<Progress>,
    /// The offset of the last commit that was acknowledged.
    pub(crate) committed: Option<Offset>,
}

impl<B: Batch> Partition<B> {
    pub(crate) fn new(epoch: Epoch, assignment: Assignment, stages: &[Stage<B>]) -> Self {
        let mut lanes = <[Lanes; 2]>::default();
        for note in &assignment.progress.notes {
            if let Some(stage) = stages.get(note.stage as usize) {
                let trouble = Trouble::new(note.attempts, note.kind, stage.group);
                lanes[note.stage as usize].troubles.insert(note.offset, trouble);
            }
        }
        Self {
            epoch,
            phase: Phase::Active,
            revoked: false,
            lost: false,
            paused: None,
            window: Window::new(&assignment),
            lanes,
            in_hand: 0,
            paces: Map::default(),
            awaiting: Vec::new(),
            sequence: Sequence::default(),
            written: false,
            dirty: !assignment.stored,
            committed: assignment.stored.then_some(assignment.progress.next),
            stored: assignment.stored.then_some(assignment.progress),
            skip: assignment.skip,
        }
    }

    pub(crate) fn takes_reports(&self) -> bool {
        !matches!(self.phase, Phase::Closing(_))
    }

    pub(crate) fn progress(&mut self) -> (Progress, Position) {
        let (mut progress, position) = self.window.progress();
        let mut notes = Vec::new();
        for (lanes, stage) in self.lanes.iter_mut().zip([StageId::First, StageId::Second]) {
            // An inherited note may name a record that has since been compacted away or skipped.
            lanes.troubles.retain(|offset, _| *offset >= progress.next);
            for (&offset, &Trouble { attempts, kind, .. }) in &lanes.troubles {
                notes.push(Note { offset, attempts, kind, stage });
            }
        }
        notes.sort_unstable_by_key(|note| note.offset);
        notes.into_iter().take(encoding::NOTES).for_each(|note| progress.note(note));
        (progress, position)
    }
}
