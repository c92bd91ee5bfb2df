//! One worker process, and the lines that go to it and come back.
//!
//! Any breach of the protocol breaks it for good: it is killed, and every open question fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use duly::{Envelope, Failure, Kind, Readable, Record};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::MAX_BYTES;
use super::answer::Answer;
use super::program::{Program, Running, relay};

/// How long a worker that is ending gets to exit by itself.
const EXIT_WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Question<'a> {
    ticket: u64,
    attempt: u32,
    #[serde(flatten)]
    envelope: Envelope<'a>,
}

/// Why a process broke.
#[derive(Clone)]
pub(super) struct Breach {
    pub(super) kind: Kind,
    pub(super) text: String,
    /// How long it had run.
    pub(super) age: Duration,
}

pub(super) struct Process {
    state: Mutex<State>,
    unsent: Notify,
    closing: Notify,
    breach: watch::Sender<Option<Breach>>,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    open: BTreeMap<u64, oneshot::Sender<Answer>>,
    asked: u64,
    ended: bool,
}

impl Process {
    pub(super) fn start(program: &Arc<Program>, limit: Option<Duration>) -> Result<Arc<Self>, Failure> {
        let process = Arc::new(Self {
            state: Mutex::default(),
            unsent: Notify::new(),
            closing: Notify::new(),
            breach: watch::Sender::new(None),
        });
        tokio::spawn(process.clone().supervise(program.clone(), program.start(|_| {})?, limit));
        Ok(process)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().ended
    }

    /// How many records it has been given.
    pub(super) fn asked(&self) -> u64 {
        self.state.lock().asked
    }

    pub(super) async fn ask(
        &self,
        ticket: u64,
        record: &Record,
        readable: Readable<'_>,
    ) -> Result<Answer, Breach> {
        let (sender, answer) = oneshot::channel();
        let question =
            Question { ticket, attempt: record.attempt(), envelope: Envelope::of(record).with(readable) };
        {
            let state = &mut *self.state.lock();
            if !state.ended && serde_json::to_writer(&mut state.lines, &question).is_ok() {
                state.lines.push(b'\n');
                state.open.insert(ticket, sender);
                state.asked += 1;
            } else {
                drop(sender);
            }
        }
        self.unsent.notify_one();
        match answer.await {
            Ok(answer) => Ok(answer),
            Err(_) => Err(self.ended().await),
        }
    }

    /// Waits until it has ended and its process group is killed.
    pub(super) async fn ended(&self) -> Breach {
        let breach =
            self.breach.subscribe().wait_for(Option::is_some).await.ok().and_then(|breach| breach.clone());
        breach.unwrap_or_else(|| Breach {
            kind: Kind::Transient,
            text: "the worker is gone".into(),
            age: Duration::ZERO,
        })
    }

    /// Closes its stdin, gives it a moment to exit, and ends its process group.
    pub(super) async fn close(&self) {
        self.state.lock().ended = true;
        self.closing.notify_one();
        self.ended().await;
    }

    async fn supervise(self: Arc<Self>, program: Arc<Program>, running: Running, limit: Option<Duration>) {
        let Running { group, mut child, stdin, stdout, stderr } = running;
        let (started, last_words) = (Instant::now(), tokio::spawn(relay(stderr)));
        let mut read = std::pin::pin!(self.read(stdout));
        let fault = tokio::select! {
            fault = &mut read => fault,
            fault = self.watch(limit) => Some(fault.into()),
            // Answers may still be on their way.
            () = self.write(stdin) => timeout(EXIT_WAIT, read).await.ok().flatten(),
            _ = child.wait() => timeout(Duration::from_millis(200), read).await.ok().flatten(),
        };
        let (age, ended) = (started.elapsed(), std::mem::replace(&mut self.state.lock().ended, true));
        let status = if fault.is_none() {
            timeout(EXIT_WAIT, child.wait()).await.ok().and_then(Result::ok)
        } else {
            None
        };
        drop(group);
        let last_words = timeout(EXIT_WAIT, last_words).await.ok().and_then(Result::ok).unwrap_or_default();
        let failure = match status {
            Some(status) => program.failure(status, &last_words),
            None => fault.unwrap_or_else(|| "the worker closed its stdin or stdout".into()),
        };
        if !ended {
            let open = self.state.lock().open.len();
            tracing::warn!("a worker broke (unanswered records: {open}): {failure}");
        }
        self.breach.send_replace(Some(Breach { kind: failure.kind(), text: failure.to_string(), age }));
        self.state.lock().open.clear();
    }

    async fn write(&self, mut stdin: ChildStdin) {
        let mut lines = Vec::new();
        let feed = async {
            while stdin.write_all(&lines).await.is_ok() {
                lines.clear();
                self.unsent.notified().await;
                std::mem::swap(&mut lines, &mut self.state.lock().lines);
            }
        };
        // A worker that has stopped reading keeps a write waiting for ever.
        tokio::select! {
            () = feed => {}
            () = self.closing.notified() => {}
        }
    }

    /// Passes answers on. Returns what was wrong with one, or nothing at the end of the output.
    async fn read(&self, stdout: ChildStdout) -> Option<Failure> {
        let (mut stdout, mut line) = (BufReader::with_capacity(64 << 10, stdout), Vec::new());
        loop {
            line.clear();
            match (&mut stdout).take(MAX_BYTES + 1).read_until(b'\n', &mut line).await.ok()? {
                0 => return None,
                length if length as u64 > MAX_BYTES && !line.ends_with(b"\n") => {
                    return Some(Failure::permanent("the worker's line is over the limit of 64 MiB"));
                }
                _ if line.trim_ascii().is_empty() => continue,
                _ => {}
            }
            let answer = match Answer::parse(&line) {
                Ok(answer) => answer,
                Err(failure) => return Some(failure),
            };
            let Some(asker) = self.state.lock().open.remove(&answer.ticket) else {
                return Some(
                    format!("the worker answered ticket {}, which is not open", answer.ticket).into(),
                );
            };
            let _ = asker.send(answer);
        }
    }

    /// Only the oldest question is timed, so that waiting behind others in a pipe does not count.
    async fn watch(&self, limit: Option<Duration>) -> String {
        let Some(limit) = limit else { return std::future::pending().await };
        let (mut oldest, mut since) = (None, Instant::now());
        while oldest.is_none() || since.elapsed() < limit {
            sleep((limit / 8).max(Duration::from_millis(1))).await;
            let now_oldest = self.state.lock().open.keys().next().copied();
            if now_oldest != oldest {
                (oldest, since) = (now_oldest, Instant::now());
            }
        }
        format!("the worker did not answer within {limit:?}; does it flush its output?")
    }
}
