//! A process per record.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use duly::{Bytes, Failure, Message, Outbox, Record};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::program::{Program, Running, relay};
use super::{MAX_BYTES, MAX_OUTPUTS, too_many_outputs};

/// Linux takes 128 KiB in one variable, and base64 adds a third.
const MAX_KEY: usize = 96_000;

pub(crate) struct Command(pub(crate) Program);

impl Command {
    pub(crate) async fn handle(self: Arc<Self>, record: Record, outbox: Outbox) -> Result<(), Failure> {
        let readable = record.readable()?;
        if let Some(key) = readable.key.as_deref().filter(|key| key.len() > MAX_KEY) {
            let text = format!("its key has {} bytes, too many for the environment; use --worker", key.len());
            return Err(Failure::permanent(text));
        }
        let Running { group, mut child, mut stdin, stdout, stderr } =
            self.0.start(|command| describe(&record, readable.key.as_deref(), command))?;
        let value = readable.value.as_deref().unwrap_or_default();
        // A command need not read its input.
        let feed = async move { stdin.write_all(value).await.or(Ok::<_, Failure>(())) };
        let collect = async {
            let mut printed = Vec::new();
            if stdout.take(MAX_BYTES + 1).read_to_end(&mut printed).await? as u64 > MAX_BYTES {
                return Err(Failure::permanent("the command printed more than the limit of 64 MiB"));
            }
            Ok(Bytes::from(printed))
        };
        let ((), printed, last_words) = tokio::try_join!(feed, collect, async { Ok(relay(stderr).await) })?;
        let status = child.wait().await?;
        group.release();
        if !status.success() {
            return Err(self.0.failure(status, &last_words));
        }
        let mut lines = printed.split_inclusive(|byte| *byte == b'\n');
        if printed.len() > MAX_OUTPUTS && lines.clone().nth(MAX_OUTPUTS).is_some() {
            return Err(too_many_outputs());
        }
        // Outputs keep the key, so that they keep its order in a partitioned sink.
        let key = record.key().map(Bytes::copy_from_slice);
        lines.try_for_each(|line| {
            let value = printed.slice_ref(line.strip_suffix(b"\n").unwrap_or(line));
            outbox.push(Message { key: key.clone(), value: Some(value), ..Message::default() })
        })
    }
}

fn describe(record: &Record, key: Option<&[u8]>, command: &mut tokio::process::Command) {
    // A duly that runs inside a handler must not pass on the outer record's.
    command.env_remove("DULY_KEY").env_remove("DULY_KEY_BASE64").env_remove("DULY_TOMBSTONE");
    command
        .env("DULY_ID", record.id())
        .env("DULY_TOPIC", record.topic())
        .env("DULY_PARTITION", record.partition().to_string())
        .env("DULY_OFFSET", record.offset().to_string())
        .env("DULY_ATTEMPT", record.attempt().to_string());
    command.env_remove("TRACEPARENT").env_remove("TRACESTATE");
    command.envs(record.trace().map(|(name, value)| (name.to_uppercase(), value)));
    match key {
        Some(key) if key.contains(&0) => command.env("DULY_KEY_BASE64", BASE64_STANDARD.encode(key)),
        Some(key) => command.env("DULY_KEY", OsStr::from_bytes(key)),
        None => command,
    };
    if record.bytes().is_none() {
        command.env("DULY_TOMBSTONE", "1");
    }
}
