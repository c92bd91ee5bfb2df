//! Writes a batch in steps, and finds the record that the server rejects.
//!
//! A step that is rejected is halved until one record is left. Steps then start small and double, so
//! the work that a bad record wastes is in proportion to the good ones before it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use duly::{Failure, Kind, Output};
use tokio_postgres::Client;

use super::catalog::{Layout, pin};
use super::encoder::{Encoder, Halt};
use super::pipe::Pipe;
use super::{Dropped, Options};
use crate::SqlError;
use crate::error::misconfigured;
use crate::session::Session;

const SMALL_STEP: usize = 32;

pub(super) struct Writer {
    options: Options,
    encoder: Encoder,
    /// What starts a transaction, and what it selected when the layout was last read.
    pin: String,
    pinned: Option<String>,
    /// The most outputs in the next step.
    stride: usize,
    dropped: Arc<Dropped>,
    steps: Arc<AtomicUsize>,
}

/// How a step ended, if the transaction can go on.
enum Step {
    Kept,
    /// The outputs before this index are kept, and it is the first of a record that does not fit.
    Unfit(usize, Failure),
    /// Nothing is kept, and the fault is with a record before this index.
    Rejected(usize, Failure),
}

impl Writer {
    pub(super) async fn open(
        client: &Client,
        options: Options,
        dropped: Arc<Dropped>,
        steps: Arc<AtomicUsize>,
    ) -> Result<Self, Failure> {
        let encoder = Encoder::new(Layout::load(client, &options).await?, &options.rows)?;
        let (name, pin) = (&encoder.layout.name, pin(&encoder.layout.name));
        // From here on the search path cannot give the name another meaning.
        let options = Options { name: name.clone(), ..options };
        client.batch_execute(&format!("{pin}; {}", encoder.layout.rehearsal())).await.map_err(|error| {
            match SqlError::from(error) {
                error if error.judge().0 == Kind::Fatal => {
                    misconfigured(format!("cannot write to {name}: {error}"))
                }
                error => error.blameless(),
            }
        })?;
        Ok(Self { options, encoder, pin, pinned: None, stride: usize::MAX, dropped, steps })
    }

    /// `table` is the OID of the table whose progress was claimed.
    pub(super) async fn write(
        &mut self,
        session: &mut Session,
        table: u32,
        outputs: &[Output],
    ) -> Result<(), Failure> {
        // The outputs before `done` are written, and one before `suspect` is bad.
        let (mut done, mut suspect) = (0, 0);
        while done < outputs.len() {
            let rest = &outputs[done..];
            let size = if suspect > done { (suspect - done) / 2 } else { self.stride }.min(rest.len());
            let size = record_start(rest, size).max(Output::first_record_len(rest));
            self.begin(session, table).await?;
            match self.step(session, &rest[..size]).await {
                Ok(Step::Kept) => {
                    self.stride = self.stride.max(size.saturating_mul(2));
                    done += size;
                }
                Ok(Step::Unfit(index, failure)) => return Err(failure.at(done + index)),
                Ok(Step::Rejected(end, failure)) if end <= Output::first_record_len(rest) => {
                    return Err(failure.at(done));
                }
                Ok(Step::Rejected(end, _)) => suspect = done + end,
                // Without a culprit, what is written would come again.
                Err(failure) if done > 0 => return Err(failure.at(done)),
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// Starts a step. If that opens a transaction, the table is checked for changes.
    async fn begin(&mut self, session: &mut Session, table: u32) -> Result<(), Failure> {
        let Some(pinned) = session.step(&self.pin).await? else { return Ok(()) };
        if !pinned.starts_with(&format!("{table} ")) {
            let message = format!("table {} has been replaced", self.encoder.layout.name);
            return Err(Failure::transient(message).voids_transaction());
        }
        if self.pinned.as_ref() != Some(&pinned) {
            let layout = Layout::load(&session.connection()?.client, &self.options).await?;
            self.encoder = Encoder::new(layout, &self.options.rows)?;
            self.pinned = Some(pinned);
        }
        Ok(())
    }

    async fn step(&mut self, session: &mut Session, outputs: &[Output]) -> Result<Step, Failure> {
        let unknown = self.encoder.rows.unknown_field_count();
        let mut pipe = Pipe::new(session.connection()?);
        let (end, step, result) = match self.encoder.send(&mut pipe, outputs).await {
            Ok(()) => (outputs.len(), Step::Kept, pipe.finish().await),
            Err(Halt::Unfit(index, failure)) if outputs[index].index() == 0 => {
                (index, Step::Unfit(index, failure), pipe.finish().await)
            }
            // The record's earlier outputs have been sent, and must not stay.
            Err(Halt::Unfit(index, failure)) => {
                drop(pipe);
                return session.undo().await.map(|()| Step::Rejected(index + 1, failure));
            }
            Err(Halt::Server(error)) => {
                drop(pipe);
                (outputs.len(), Step::Kept, Err(error))
            }
        };
        match session.settle(result.map_err(SqlError::from)).await {
            Ok(()) => self.count(unknown),
            Err(failure) if failure.kind() == Kind::Permanent => {
                self.stride = SMALL_STEP;
                return Ok(Step::Rejected(end, failure));
            }
            Err(failure) => return Err(failure),
        }
        Ok(step)
    }

    /// Counts a step that is kept, before which the decoder had dropped `unknown` fields.
    fn count(&mut self, unknown: u64) {
        let Encoder { layout, rows, dropped, .. } = &mut self.encoder;
        self.steps.fetch_add(1, Relaxed);
        self.dropped.add_fields(rows.unknown_field_count() - unknown);
        for field in rows.new_unknown_fields() {
            tracing::warn!("table {} has no column for `{field}`, so that field is dropped", layout.name);
        }
        if self.dropped.add_tombstones(*dropped) {
            tracing::warn!(
                "tombstones and deletes are counted and dropped; to delete their rows, use the mode upsert"
            );
        }
    }
}

/// The start of the record that has the output at `index`.
fn record_start(outputs: &[Output], index: usize) -> usize {
    index - outputs.get(index).map_or(0, Output::index)
}
