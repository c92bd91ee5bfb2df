//! Outputs to statements, in order. A run of rows that give the same columns makes one statement, so
//! the result does not depend on where batches end.

use std::ops::Range;

use duly::{Failure, Output};
use duly_rows::{Decoder, Pushed, Rows, Settings, SetupError};
use foldhash::HashSet;

use super::Mode;
use super::catalog::Layout;
use super::pipe::Pipe;
use super::statements::tuples;
use crate::error::misconfigured;

/// Records that are decoded before any is sent.
const CHUNK: usize = 512;
/// A shorter run is not worth the round trips that start and end a `COPY`.
const COPY_FROM: usize = 64;

/// Why outputs were not all sent.
pub(super) enum Halt {
    /// The output with this index does not fit the table. Those before it were sent.
    Unfit(usize, Failure),
    Server(tokio_postgres::Error),
}

impl From<tokio_postgres::Error> for Halt {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Server(error)
    }
}

pub(super) struct Encoder {
    pub(super) layout: Layout,
    pub(super) rows: Decoder,
    /// For the deletes of an upsert.
    keys: Option<Decoder>,
    /// The deletes in the last outputs that were left out, since the mode only appends.
    pub(super) dropped: u64,
}

impl Encoder {
    pub(super) fn new(layout: Layout, settings: &Settings) -> Result<Self, Failure> {
        let unfit = |error: SetupError| misconfigured(format!("cannot fill table {}: {error}", layout.name));
        let columns: Vec<_> = layout.columns.iter().map(|column| column.rows.clone()).collect();
        let key: Vec<_> = layout.key.iter().map(|index| columns[*index].clone()).collect();
        let upserts = layout.mode == Mode::Upsert;
        let rows =
            if upserts { Decoder::for_upserts } else { Decoder::new }(&columns, settings).map_err(unfit)?;
        let keys = upserts.then(|| Decoder::for_keys(&key, settings));
        Ok(Self { rows, keys: keys.transpose().map_err(unfit)?, layout, dropped: 0 })
    }

    /// Sends the outputs, or exactly those before the one that is unfit.
    pub(super) async fn send(&mut self, pipe: &mut Pipe<'_>, outputs: &[Output]) -> Result<(), Halt> {
        self.clear();
        for (index, output) in outputs.iter().enumerate() {
            let pushed = match output.value() {
                Some(_) => output.read(|record| self.rows.push(record)),
                None => Ok(Pushed::Delete),
            };
            // Rows and deletes never wait together, so that they are sent in their order.
            let result = match (pushed, &mut self.keys) {
                (Ok(Pushed::Row), Some(keys)) if keys.rows().len > 0 => {
                    Ok(delete(pipe, &self.layout, keys).await?)
                }
                (Ok(Pushed::Delete), Some(keys)) => {
                    insert(pipe, &self.layout, &mut self.rows).await?;
                    output.read(|record| keys.push(record)).map(drop)
                }
                (Ok(Pushed::Delete), None) => {
                    self.dropped += 1;
                    Ok(())
                }
                (pushed, _) => pushed.map(drop),
            };
            if let Err(failure) = result {
                self.flush(pipe).await?;
                return Err(Halt::Unfit(index, failure));
            } else if (index + 1) % CHUNK == 0 {
                self.flush(pipe).await?;
                // The connection's task may be waiting for this thread.
                tokio::task::yield_now().await;
            }
        }
        self.flush(pipe).await
    }

    fn clear(&mut self) {
        self.keys.iter_mut().chain([&mut self.rows]).for_each(|decoder| decoder.truncate(0));
        self.dropped = 0;
    }

    async fn flush(&mut self, pipe: &mut Pipe<'_>) -> Result<(), Halt> {
        if let Some(keys) = self.keys.as_mut().filter(|keys| keys.rows().len > 0) {
            delete(pipe, &self.layout, keys).await?;
        }
        insert(pipe, &self.layout, &mut self.rows).await
    }
}

/// Sends the decoder's keys, and empties it.
async fn delete(pipe: &mut Pipe<'_>, layout: &Layout, keys: &mut Decoder) -> Result<(), Halt> {
    let rows: Vec<_> = (0..keys.rows().len).collect();
    let columns = layout.key.iter().zip(&keys.rows().columns);
    let arrays = columns.map(|(index, vector)| layout.columns[*index].array(vector, &rows)).collect();
    keys.truncate(0);
    Ok(pipe.execute(&layout.delete(), arrays).await?)
}

/// Sends the decoder's rows, and empties it.
async fn insert(pipe: &mut Pipe<'_>, layout: &Layout, decoder: &mut Decoder) -> Result<(), Halt> {
    let rows = decoder.rows();
    let all = || layout.columns.iter().zip(&rows.columns).enumerate();
    // For each column, the bits that are cleared where a statement leaves it out. No row is found without its key.
    let bits = all().map(|(index, (column, vector))| match column.rows.has_default {
        _ if layout.key.iter().chain(&layout.version).any(|key| *key == index)
            && layout.mode == Mode::Upsert =>
        {
            None
        }
        true => Some(&vector.present).filter(|bits| !bits.all()),
        false => Some(&vector.changed).filter(|bits| !bits.all()),
    });
    let bits: Vec<_> = bits.collect();
    let optional: Vec<_> = bits.iter().flatten().collect();
    let mut run = 0..0;
    while run.end < rows.len {
        let first = run.end;
        let differs = |row: &usize| optional.iter().any(|bits| bits.get(*row) != bits.get(first));
        run = first..(first + 1..rows.len).find(differs).unwrap_or(rows.len);
        let given = all().filter(|(index, _)| bits[*index].is_none_or(|bits| bits.get(first)));
        let (given, columns): (Vec<_>, Vec<_>) = given.unzip();
        match layout.copy(&given).filter(|sql| run.len() >= COPY_FROM || pipe.is_copying(sql)) {
            Some(sql) => {
                let size = (rows.size() / rows.len + 4 * columns.len() + 16) * run.len();
                pipe.copy(sql, tuples(&columns, run.clone(), size)).await?;
            }
            None if given.is_empty() => {
                for _ in run.clone() {
                    pipe.execute(&layout.insert_defaults(), Vec::new()).await?;
                }
            }
            None => {
                let kept = survivors(layout, rows, run.clone());
                let arrays = columns.iter().map(|(column, vector)| column.array(vector, &kept)).collect();
                pipe.execute(&layout.insert(&given), arrays).await?;
            }
        }
    }
    decoder.truncate(0);
    Ok(())
}

/// The rows of a run that no later one replaces, since one statement cannot update a row twice. Keys that
/// only the server knows to be equal fail the statement, and are then parted like a bad row from good ones.
fn survivors(layout: &Layout, rows: &Rows, run: Range<usize>) -> Vec<usize> {
    if layout.mode != Mode::Upsert || layout.version.is_some() {
        return run.collect();
    }
    let (mut keys, mut ends) = (Vec::new(), vec![0]);
    for row in run.clone() {
        layout
            .key
            .iter()
            .for_each(|index| layout.columns[*index].item(&mut keys, &rows.columns[*index], row));
        ends.push(keys.len());
    }
    let mut seen = HashSet::with_capacity_and_hasher(run.len(), Default::default());
    let last = run.zip(ends.windows(2)).rev().filter(|(_, key)| seen.insert(&keys[key[0]..key[1]]));
    let mut kept: Vec<_> = last.map(|(row, _)| row).collect();
    kept.reverse();
    kept
}
