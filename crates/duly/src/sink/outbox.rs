use std::sync::Arc;

use parking_lot::Mutex;

use super::Handle;
use crate::message::is_own_header;
use crate::{Encode, Failure, Message};

/// Collects what a handler makes of one record. It goes to the sink if the handler returns `Ok`, and
/// is discarded otherwise.
#[derive(Clone, Debug)]
pub struct Outbox(Arc<Mutex<Option<Vec<Message>>>>);

impl Outbox {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// Adds an output with this key and value. `()` is null.
    pub fn send(&self, key: impl Encode, value: impl Encode) -> Result<(), Failure> {
        self.push(Message::new(key, value)?)
    }

    /// Adds an output, less any `duly.*` headers. It fails once the handler has returned.
    pub fn push(&self, mut message: Message) -> Result<(), Failure> {
        message.headers.retain(|(name, _)| !is_own_header(name));
        let mut messages = self.0.lock();
        let messages = messages.as_mut().ok_or_else(|| Failure::fatal("the Outbox outlived its handler"))?;
        // Most handlers make one output, and `push` alone would allocate for four.
        messages.reserve_exact(usize::from(messages.is_empty()));
        messages.push(message);
        Ok(())
    }

    pub(crate) fn close(&self) -> Vec<Message> {
        self.0.lock().take().unwrap_or_default()
    }
}

impl<S> Handle<S> for Outbox {
    const DIRECT: bool = false;

    fn begin(_: &S) -> Self {
        Self::new()
    }

    fn end(self, result: Result<(), Failure>) -> impl Future<Output = Result<Vec<Message>, Failure>> + Send {
        let messages = self.close();
        std::future::ready(result.map(|()| messages))
    }
}
