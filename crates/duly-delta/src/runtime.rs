//! The threads that do the sink's work.
//!
//! Delta Kernel blocks, and needs a runtime with several threads, which the caller's may not be. So all
//! work is plain blocking code on a runtime of our own, and dropping a future never cuts it short.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use duly::Failure;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Mutex;
use tokio::task::{JoinError, JoinHandle};

use crate::error::classify;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(2).thread_name("duly-delta").enable_all().build();
    runtime.expect("cannot start the Delta Lake sink's threads")
});

pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

pub(crate) type Task<T> = JoinHandle<Result<T, Failure>>;

pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Task<T> {
    RUNTIME.spawn_blocking(work)
}

/// Waits for a future, from within a task.
pub(crate) fn wait<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(future)
}

/// Waits for a task, from within another.
pub(crate) fn join<T>(task: Task<T>) -> Result<T, Failure> {
    wait(task).map_err(panicked)?
}

/// Runs `work` from async code.
pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    spawn(work).await.map_err(panicked)?.map_err(classify)
}

/// [`run`], with sole use of `value`. Calls take effect in the order in which they were made.
pub(crate) async fn run_on<V: Send + 'static, T: Send + 'static>(
    value: &Arc<Mutex<V>>,
    work: impl FnOnce(&mut V) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let mut value = value.clone().lock_owned().await;
    run(move || work(&mut value)).await
}

fn panicked(error: JoinError) -> Failure {
    Failure::fatal(error).voids_transaction()
}
