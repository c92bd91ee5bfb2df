use crate::{Failure, Message};

/// A handler's second argument under the sink `S`: an [`Outbox`](crate::Outbox), or a sink's own
/// handle to its transaction.
pub trait Handle<S>: Clone + Send + 'static {
    /// The handler writes into the sink's transaction by itself, so nothing comes to [`Sink::write`](crate::Sink::write).
    const DIRECT: bool;

    /// A handle for one call of the handler.
    fn begin(sink: &S) -> Self;

    /// Ends the call, given its result, and returns the outputs. A direct handle keeps what the handler
    /// wrote if it succeeded, and undoes it otherwise. If this is never called, an abort follows.
    fn end(self, result: Result<(), Failure>) -> impl Future<Output = Result<Vec<Message>, Failure>> + Send;
}
