//! Outputs to Arrow, on as many threads as they are worth. A record gives all of its rows or none.

use std::ops::Range;
use std::sync::Arc;

use duly::{Classify, Failure, Kind, Output};
use duly_rows::{Decoder, Pushed, Settings, Values};

use super::arrays;
use super::buffer::Piece;
use crate::runtime::{CORES, join, spawn};
use crate::table::{Layout, grow};

/// Fewer outputs than this take less time than handing them to a thread.
const SLICE: usize = 1024;
/// The most values to decode at once. Even a null takes up to 16 bytes, whatever the size of its record.
const CELLS: usize = 1 << 19;

/// Why a slice ended before the record at its `end`.
pub(super) enum Halt {
    Failed(Failure),
    NewField,
}

/// What became of consecutive records.
pub(super) struct Slice {
    pub(super) piece: Piece,
    pub(super) end: usize,
    pub(super) halt: Option<Halt>,
    pub(super) tombstones: u64,
    /// How many fields were dropped, and those whose names are new to its decoder.
    pub(super) fields: u64,
    pub(super) names: Vec<String>,
}

pub(super) struct Decoders {
    pub(super) layout: Arc<Layout>,
    settings: Arc<Settings>,
    idle: Vec<Decoder>,
    /// The most outputs to decode at once.
    stride: usize,
}

impl Decoders {
    pub(super) fn new(layout: Layout, settings: &Settings) -> Self {
        let stride = CELLS / layout.schema.flattened_fields().len();
        Self { stride, layout: Arc::new(layout), settings: Arc::new(settings.clone()), idle: Vec::new() }
    }

    /// Decodes some of the outputs from `start` on. Only the last slice may have halted.
    pub(super) fn decode(&mut self, outputs: &Arc<[Output]>, start: usize) -> Result<Vec<Slice>, Failure> {
        let len = (outputs.len() - start).min(self.stride).max(Output::first_record_len(&outputs[start..]));
        let count = (len / SLICE).clamp(1, *CORES);
        let bound = |number: usize| {
            let index = start + len * number / count;
            index - outputs.get(index).map_or(0, Output::index)
        };
        let mut work = |number: usize| {
            let mut decoder = self.idle.pop().unwrap_or_else(|| self.layout.decoder.clone());
            let (layout, settings, outputs) = (self.layout.clone(), self.settings.clone(), outputs.clone());
            let range = bound(number)..bound(number + 1);
            move || Ok((decode(&mut decoder, &layout, &settings, &outputs, range)?, decoder))
        };
        let others: Vec<_> = (1..count).map(|number| spawn(work(number))).collect();
        let mut slices = Vec::<Slice>::new();
        for result in std::iter::once(work(0)()).chain(others.into_iter().map(join)) {
            let (mut slice, decoder) = result?;
            self.idle.push(decoder);
            match slices.last_mut().filter(|last| last.halt.is_some()) {
                // Its decoder will not name them again.
                Some(last) => last.names.append(&mut slice.names),
                None => slices.push(slice),
            }
        }
        Ok(slices)
    }
}

fn decode(
    decoder: &mut Decoder,
    layout: &Layout,
    settings: &Settings,
    outputs: &[Output],
    range: Range<usize>,
) -> Result<Slice, Failure> {
    decoder.truncate(0);
    let (mut end, mut halt, mut tombstones, mut fields) = (range.start, None, 0, 0);
    let mut names = Vec::new();
    for record in Output::by_record(&outputs[range]) {
        let (rows, unknown, blank) =
            (decoder.rows().len, decoder.unknown_field_count(), decoder.blank_field_count());
        let mut values = record.iter().filter(|output| output.value().is_some());
        let pushed = values.try_for_each(|output| match output.read(|record| decoder.push(record))? {
            Pushed::Row => check_partition(decoder, layout).permanent(),
            Pushed::Delete => Ok(()),
        });
        let dropped = decoder.unknown_field_count() - unknown;
        let may_be_new = match &pushed {
            Ok(()) => dropped > decoder.blank_field_count() - blank,
            Err(failure) => failure.kind() == Kind::Permanent,
        };
        let is_new =
            || grow::extended(&layout.columns, record, settings).is_ok_and(|all| all != layout.columns);
        halt = if layout.adds_columns && may_be_new && is_new() {
            Some(Halt::NewField)
        } else {
            pushed.err().map(Halt::Failed)
        };
        if dropped > 0 {
            // Where columns are added, a field that is null or empty only waits for its type.
            let is_lost = halt.is_none() && may_be_new;
            names
                .extend(decoder.new_unknown_fields().into_iter().filter(|_| is_lost || !layout.adds_columns));
        }
        if halt.is_some() {
            decoder.truncate(rows);
            break;
        }
        end += record.len();
        tombstones += (rows + record.len() - decoder.rows().len) as u64;
        fields += dropped;
    }
    let piece =
        arrays::batch(decoder.rows(), &layout.schema).and_then(|batch| Piece::new(batch, layout)).fatal()?;
    Ok(Slice { piece, end, halt, tombstones, fields, names })
}

/// Refuses a last row that would read back as another.
#[inline]
fn check_partition(decoder: &Decoder, layout: &Layout) -> Result<(), Failure> {
    let (rows, row) = (decoder.rows(), decoder.rows().len - 1);
    for index in &layout.partitions {
        let vector = &rows.columns[*index];
        if matches!(&vector.values, Values::Strings(text) if text.get(row).is_empty() && !vector.is_null(row))
        {
            let name = &layout.columns[*index].name;
            return Err(format!(
                "partition column `{name}` cannot take \"\": Delta Lake would turn it into null"
            )
            .into());
        }
    }
    Ok(())
}
