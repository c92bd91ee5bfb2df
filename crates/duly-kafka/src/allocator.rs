//! librdkafka allocates on one thread and frees on another, which the system's allocator does slowly.

use std::ffi::c_long;
use std::sync::Once;

use mimalloc::sys::{mi_option_purge_delay, mi_option_set_default};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory is kept. mimalloc's own second doubles the peak of a Delta Lake sink, and
/// a few milliseconds cost a tenth more CPU.
const KEEP_MILLIS: c_long = 200;

/// `MIMALLOC_PURGE_DELAY` still overrides it.
pub(crate) fn tune() {
    static TUNED: Once = Once::new();
    // SAFETY: it stores one aligned integer, whose old and new values are both valid.
    TUNED.call_once(|| unsafe { mi_option_set_default(mi_option_purge_delay, KEEP_MILLIS) });
}
