//! Rows that wait to be encoded. They stay in the batches that they came in, whatever their table
//! partitions, so that a partition costs little more than its rows' numbers.

use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::arrow::compute::interleave_record_batch;
use delta_kernel::arrow::error::ArrowError;
use foldhash::HashMap;

use crate::table::Layout;

/// Batches with fewer rows than this are joined before they are encoded.
const SMALL: usize = 512;

/// The values of a row's partition columns.
pub(super) type Key = Box<[u8]>;

/// A batch, and its rows' numbers by table partition.
pub(super) struct Piece {
    batch: Arc<RecordBatch>,
    groups: Vec<(Key, Vec<u32>)>,
}

impl Piece {
    pub(super) fn new(batch: RecordBatch, layout: &Layout) -> Result<Self, ArrowError> {
        let numbers = 0..batch.num_rows() as u32;
        let groups = if numbers.is_empty() {
            Vec::new()
        } else if layout.partitions.is_empty() {
            vec![(Key::default(), numbers.collect())]
        } else {
            let keys = layout.keys.convert_columns(batch.project(&layout.partitions)?.columns())?;
            let mut groups = HashMap::<_, Vec<_>>::default();
            keys.iter()
                .zip(numbers)
                .for_each(|(key, number)| groups.entry(key.data()).or_default().push(number));
            groups.into_iter().map(|(key, rows)| (key.into(), rows)).collect()
        };
        Ok(Self { batch: Arc::new(batch), groups })
    }
}

/// One table partition's rows.
#[derive(Default)]
pub(super) struct Group(Vec<(Arc<RecordBatch>, Vec<u32>)>);

impl Group {
    pub(super) fn into_batches(self) -> Result<Vec<RecordBatch>, ArrowError> {
        let count: usize = self.0.iter().map(|(_, rows)| rows.len()).sum();
        if count >= SMALL * self.0.len() && self.0.iter().all(|(batch, rows)| rows.len() == batch.num_rows())
        {
            return Ok(self.0.into_iter().map(|(batch, _)| Arc::unwrap_or_clone(batch)).collect());
        }
        let mut places = Vec::with_capacity(count);
        for (index, (_, rows)) in self.0.iter().enumerate() {
            places.extend(rows.iter().map(|row| (index, *row as usize)));
        }
        let batches: Vec<_> = self.0.iter().map(|(batch, _)| &**batch).collect();
        Ok(vec![interleave_record_batch(&batches, &places)?])
    }
}

#[derive(Default)]
pub(super) struct Buffer {
    pub(super) groups: HashMap<Key, Group>,
    /// The memory that it takes.
    pub(super) size: usize,
}

impl Buffer {
    pub(super) fn add(&mut self, Piece { batch, groups }: Piece) {
        if !groups.is_empty() {
            self.size += batch.get_array_memory_size() + batch.num_rows() * 4 + groups.len() * 64;
        }
        for (key, rows) in groups {
            self.groups.entry(key).or_default().0.push((batch.clone(), rows));
        }
    }
}
