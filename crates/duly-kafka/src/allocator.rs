//! librdkafka allocates on one thread and frees on another, which the system's allocator does slowly.

use std::ffi::c_long;
use std::sync::Once;

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings leave out. mimalloc never renumbers its options.
const PURGE_DELAY: mi_option_t = 15;
/// How long freed memory is kept. mimalloc's own second doubles the peak of a Delta Lake sink, and
/// a few milliseconds cost a tenth more CPU.
const KEEP_MILLIS: c_long = 200;

/// `MIMALLOC_PURGE_DELAY` still overrides it.
pub(crate) fn tune() {
    static TUNED: Once = Once::new();
    // SAFETY: it stores one aligned integer, whose old and new values are both valid.
    TUNED.call_once(|| unsafe { mi_option_set_default(PURGE_DELAY, KEEP_MILLIS) });
}
