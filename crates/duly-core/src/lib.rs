//! The state machine inside duly. It decides what may run, what is stored and when to read, and
//! does none of it: there is no I/O, clock or async code here. [`Engine`] is the entry point.

mod config;
mod dedupe;
mod encoding;
mod engine;
mod event;
mod job;
mod lanes;
mod outage;
mod partition;
mod progress;
mod rate;
mod sequence;
mod stage;
mod time;
mod window;

pub use config::{Commit, Config, Guarantee, OnFailure, Order, Retry, Shape, Storage};
pub use dedupe::{Full, IdHash, Seen, Sighting};
pub use engine::{Counts, Engine, PartitionState};
pub use event::{Action, Assignment, CommitResult, Epoch, Event, Position, Store};
pub use job::{Batch, Fault, Job, Kind, Outcome, StageId, Streak, Ticket, Verdict, Want};
pub use progress::{Note, Progress};
pub use time::Time;

/// A record's position in its partition.
pub type Offset = i64;

type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
