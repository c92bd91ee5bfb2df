//! Handlers that are other programs. Keys and values reach them without passing through a shell.

mod answer;
mod command;
mod process;
mod program;
mod workers;

use duly::Failure;

pub(crate) use self::command::Command;
pub(crate) use self::program::Program;
pub(crate) use self::workers::Workers;

/// The most that a command may print for one record, and the longest line of a worker. A value of
/// 10 MB fits even if each byte needs a JSON escape.
const MAX_BYTES: u64 = 64 << 20;
/// The most outputs of one record. Each takes over 100 bytes, however short it is.
const MAX_OUTPUTS: usize = 1_000_000;

fn too_many_outputs() -> Failure {
    Failure::permanent("the handler's outputs are over the limit of 1,000,000 for one record")
}
