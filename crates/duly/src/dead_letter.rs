//! Writing dead letters. A record's offset passes only once its dead letter is confirmed.

use std::sync::Arc;
use std::time::Duration;

use duly_core::{Kind, Outcome, StageId, Ticket};

use crate::chunk::Outputs;
use crate::failure::{KEPT_BYTES, clip};
use crate::message::is_own_header;
use crate::shared::Shared;
use crate::{Failure, Message, Output, Record};

const RETRY_WAIT: Duration = Duration::from_secs(1);

pub(crate) async fn send(shared: Arc<Shared>, ticket: Ticket, record: Record, error: String) {
    let letter = Outputs::from([letter(&record, &error)]);
    let in_transaction = shared.transactions.as_ref().is_some_and(|transactions| transactions.dead_letters);
    // Only the last stage may write into a transaction, so a handler's dead letter is its output.
    if in_transaction && ticket.stage == StageId::First && shared.config.second.is_some() {
        shared.with(|state| state.engine.finish(ticket, Outcome::DeadLettered(Some(letter))));
        return;
    }
    let Some(sink) = &shared.dead_letters else { return };
    let outputs: Vec<_> = Output::made(record.clone(), letter).collect();
    let attempt = async || {
        let _entry = if in_transaction { Some(shared.enter(&ticket).await?) } else { None };
        crate::worker::guarded(sink.write(&outputs), None).await
    };
    let write = async {
        while let Err(failure) = attempt().await {
            if matches!(failure.kind(), Kind::Permanent | Kind::Fatal) {
                return shared.judge(&[ticket], &unwritable(&failure));
            } else if in_transaction {
                return shared.judge(&[ticket], &failure);
            }
            tracing::warn!("the dead letter of {record} is not written yet: {failure}");
            tokio::time::sleep(RETRY_WAIT).await;
            if !shared.with(|state| state.engine.is_current(&ticket)) {
                return;
            }
        }
        shared.with(|state| state.engine.finish(ticket, Outcome::DeadLettered(None)));
    };
    tokio::select! {
        () = write => {}
        _ = shared.end() => {}
    }
}

/// A record that can be neither handled nor dead-lettered stops the consumer.
pub(crate) fn unwritable(cause: &Failure) -> Failure {
    const LEAD: &str = "its dead letter cannot be written";
    let text = match cause.to_string() {
        text if text.starts_with(LEAD) => text,
        text => format!("{LEAD}: {text}; or pass the record with --skip"),
    };
    cause.restated(text).with_kind(Kind::Fatal)
}

/// It has no timestamp, so it gets the present: an old one would invite retention.
pub(crate) fn letter(record: &Record, error: &str) -> Message {
    let kept = record.headers().filter(|(name, _)| !is_own_header(name));
    Message::copied(record.key(), record.shared_bytes(), kept)
        .header("duly.id", record.id())
        .header("duly.topic", record.topic().to_owned())
        .header("duly.partition", record.partition().to_string())
        .header("duly.offset", record.offset().to_string())
        .header("duly.timestamp", record.timestamp().unwrap_or(-1).to_string())
        .header("duly.group", record.group().to_owned())
        .header("duly.attempts", record.attempt().to_string())
        .header("duly.error", clip(error, KEPT_BYTES).to_owned())
}
