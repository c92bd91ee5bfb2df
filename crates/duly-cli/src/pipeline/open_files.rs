//! Room for the pipes and sockets that a concurrency takes. Without it records fail that never ran, and
//! at most once they are lost.

use duly::Error;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A command's three pipes, and the handle by which it is waited for.
pub(super) const COMMAND: u64 = 4;
pub(super) const REQUEST: u64 = 1;
/// For Kafka's connections, a table's files and the like.
const OWN: u64 = 256;

/// Raises the process's limit if it has to, so that each running record can have this many.
pub(super) fn reserve(concurrency: usize, each: u64) -> Result<(), Error> {
    let needed = (concurrency as u64).saturating_mul(each).saturating_add(OWN);
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if each == 0 || current.is_none_or(|current| current >= needed) {
        return Ok(());
    }
    setrlimit(Resource::Nofile, Rlimit { current: Some(needed), maximum }).map_err(|_| {
        Error::config(format!(
            "a concurrency of {concurrency} may take {needed} open files, more than the system allows; lower it, \
             or raise the limit that `ulimit -Hn` shows"
        ))
    })
}
