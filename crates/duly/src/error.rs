use std::sync::Arc;

use duly_kafka::ErrorKind;

/// Why a consumer or a producer could not start or go on. Its text names the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: Arc<str>,
    config: bool,
}

impl Error {
    /// Something failed at run time.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into().into(), config: false }
    }

    /// The settings are wrong, so trying again with them is futile.
    pub fn config(message: impl Into<String>) -> Self {
        Self { config: true, ..Self::new(message) }
    }

    /// Whether the settings are at fault.
    pub fn is_config(&self) -> bool {
        self.config
    }

    pub(crate) fn kafka(error: duly_kafka::Error) -> Self {
        Self { config: error.kind() == ErrorKind::Config, ..Self::new(error.to_string()) }
    }

    /// For `map_err`: a client error, after what was being done.
    pub(crate) fn during(what: impl std::fmt::Display) -> impl FnOnce(duly_kafka::Error) -> Self {
        move |error| Self { message: format!("cannot {what}: {error}").into(), ..Self::kafka(error) }
    }

    /// An error in looking up `topic`.
    pub(crate) fn of_topic(topic: &str, error: duly_kafka::Error) -> Self {
        match error.kind() {
            ErrorKind::UnknownTopic => Self::new(format!(
                "topic {topic} does not exist; check its name, or create it with `duly produce {topic} --create`"
            )),
            _ => Self::during(format_args!("use topic {topic:?}"))(error),
        }
    }
}

/// Runs a call that blocks, such as a question to the cluster, off the async threads.
pub(crate) async fn unblock<T: Send + 'static>(
    call: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    // Unlike `spawn_blocking`, a plain thread does not hold up the runtime's shutdown.
    let (sender, result) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(call()));
    result.await.unwrap_or_else(|_| Err(Error::new("a call to the cluster panicked")))
}
