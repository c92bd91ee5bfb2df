//! SIGINT and SIGTERM: the first drains, and the second aborts.

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub(crate) struct Signals(watch::Receiver<u32>);

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (count, receiver) = watch::channel(0);
        tokio::spawn(async move {
            for nth in 1..=2 {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                if nth == 1 {
                    tracing::info!("stopping; signal again to abort");
                }
                count.send_replace(nth);
            }
        });
        Ok(Self(receiver))
    }

    pub(crate) fn first(&self) -> impl Future<Output = ()> + use<> {
        self.nth(1)
    }

    pub(crate) fn second(&self) -> impl Future<Output = ()> + use<> {
        self.nth(2)
    }

    /// Runs `work`, or gives it up at the first signal. For work that has nothing to drain.
    pub(crate) async fn unless_first<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = tokio::task::coop::unconstrained(self.first()) => None,
            result = work => Some(result),
        }
    }

    fn nth(&self, nth: u32) -> impl Future<Output = ()> + use<> {
        let mut count = self.0.clone();
        async move { drop(count.wait_for(|count| *count >= nth).await) }
    }
}
