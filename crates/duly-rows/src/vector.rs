//! The output, in Arrow's layout. Every row has a place in the values, a null one too.

use std::cmp::Ordering;

use crate::{Bits, Problem, Type};

/// Decoded records, one row each.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    /// The number of rows.
    pub len: usize,
    /// A vector for each column, in the order given to the decoder.
    pub columns: Vec<Vector>,
}

impl Rows {
    /// Keeps the first `len` rows, and the memory of the others.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.columns.iter_mut().for_each(|column| column.truncate(self.len));
    }

    /// The bytes that values and offsets take up, not counting spare capacity.
    pub fn size(&self) -> usize {
        self.columns.iter().map(Vector::size).sum()
    }
}

/// The rows of one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    /// The number of rows.
    pub len: usize,
    /// Cleared where a row is null or missing.
    pub validity: Bits,
    /// Cleared where a row is missing: the record did not mention it, not even as null.
    pub present: Bits,
    /// Cleared where an upsert must leave the column as it is. Such a row is missing too.
    pub changed: Bits,
    /// Zero or empty where a row is null or missing.
    pub values: Values,
}

/// A column's values.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Booleans.
    Bool(Bits),
    /// Integers of 8 bits.
    Int8(Vec<i8>),
    /// Integers of 16 bits.
    Int16(Vec<i16>),
    /// Integers of 32 bits, or dates as days since 1970.
    Int32(Vec<i32>),
    /// Integers of 64 bits, or microseconds: since 1970 for timestamps, since midnight for times.
    Int64(Vec<i64>),
    /// Floats of 32 bits.
    Float32(Vec<f32>),
    /// Floats of 64 bits.
    Float64(Vec<f64>),
    /// Decimals, times ten to the power of their scale.
    Decimal(Vec<i128>),
    /// UUIDs in network order.
    Uuid(Vec<[u8; 16]>),
    /// Bytes, or the UTF-8 of every type that is kept as text.
    Strings(Strings),
    /// Lists.
    List {
        /// Row `n` has the items from `offsets[n]` up to `offsets[n + 1]`.
        offsets: Vec<i32>,
        /// The items of all rows.
        items: Box<Vector>,
    },
    /// A vector for each field. Where the struct is null, so is every field.
    Struct(Vec<Vector>),
    /// Maps.
    Map {
        /// Row `n` has the entries from `offsets[n]` up to `offsets[n + 1]`.
        offsets: Vec<i32>,
        /// The keys of all rows.
        keys: Box<Vector>,
        /// The values of all rows.
        values: Box<Vector>,
    },
}

/// Byte strings, end to end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strings {
    /// Row `n` has the bytes from `offsets[n]` up to `offsets[n + 1]`.
    pub offsets: Vec<i32>,
    /// The bytes of all rows.
    pub data: Vec<u8>,
}

impl Strings {
    /// The bytes of a row. Panics if there is no such row.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }
}

/// Ends a row of strings, items or entries at `end`.
#[inline]
pub(crate) fn push_offset(offsets: &mut Vec<i32>, end: usize) -> Result<(), Problem> {
    offsets.push(i32::try_from(end).map_err(|_| Problem::TooLarge)?);
    Ok(())
}

impl Vector {
    /// Whether a row has no value, because it is null or missing.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        !self.validity.get(row)
    }

    /// Whether a row's record left this column out.
    #[inline]
    pub fn is_missing(&self, row: usize) -> bool {
        !self.present.get(row)
    }

    pub(crate) fn new(kind: &Type) -> Self {
        let boxed = |kind| Box::new(Self::new(kind));
        let values = match kind {
            Type::Bool => Values::Bool(Bits::default()),
            Type::Int8 => Values::Int8(Vec::new()),
            Type::Int16 => Values::Int16(Vec::new()),
            Type::Int32 | Type::Date => Values::Int32(Vec::new()),
            Type::Int64 | Type::Time { .. } | Type::Timestamp { .. } => Values::Int64(Vec::new()),
            Type::Float32 => Values::Float32(Vec::new()),
            Type::Float64 => Values::Float64(Vec::new()),
            Type::Decimal { .. } => Values::Decimal(Vec::new()),
            Type::Uuid => Values::Uuid(Vec::new()),
            Type::Numeric { .. }
            | Type::Text { .. }
            | Type::Bytes
            | Type::Json
            | Type::ShortText { .. }
            | Type::ZonedTime { .. }
            | Type::Interval(_)
            | Type::Literal(_)
            | Type::Other => Values::Strings(Strings { offsets: vec![0], data: Vec::new() }),
            Type::List(item) => Values::List { offsets: vec![0], items: boxed(&item.kind) },
            Type::Struct(fields) => {
                Values::Struct(fields.iter().map(|field| Self::new(&field.kind)).collect())
            }
            Type::Map { key, value } => {
                Values::Map { offsets: vec![0], keys: boxed(key), values: boxed(&value.kind) }
            }
        };
        Self { len: 0, validity: Bits::default(), present: Bits::default(), changed: Bits::default(), values }
    }

    pub(crate) fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(bits) => bits.clear(self.len),
            Values::Int8(values) => values.push(0),
            Values::Int16(values) => values.push(0),
            Values::Int32(values) => values.push(0),
            Values::Int64(values) => values.push(0),
            Values::Float32(values) => values.push(0.0),
            Values::Float64(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::Uuid(values) => values.push([0; 16]),
            Values::Strings(Strings { offsets, .. })
            | Values::List { offsets, .. }
            | Values::Map { offsets, .. } => {
                offsets.push(offsets[self.len]);
            }
            Values::Struct(fields) => fields.iter_mut().for_each(Self::push_null),
        }
        self.validity.clear(self.len);
        self.len += 1;
    }

    /// Also discards whatever a half-written row left behind, so it has work to do even at its own length.
    fn truncate(&mut self, len: usize) {
        let cut = |offsets: &mut Vec<i32>| {
            offsets.truncate(len + 1);
            offsets[len] as usize
        };
        match &mut self.values {
            Values::Bool(bits) => bits.truncate(len),
            Values::Int8(values) => values.truncate(len),
            Values::Int16(values) => values.truncate(len),
            Values::Int32(values) => values.truncate(len),
            Values::Int64(values) => values.truncate(len),
            Values::Float32(values) => values.truncate(len),
            Values::Float64(values) => values.truncate(len),
            Values::Decimal(values) => values.truncate(len),
            Values::Uuid(values) => values.truncate(len),
            Values::Strings(Strings { offsets, data }) => data.truncate(cut(offsets)),
            Values::List { offsets, items } => items.truncate(cut(offsets)),
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(len)),
            Values::Map { offsets, keys, values } => {
                keys.truncate(cut(offsets));
                values.truncate(keys.len);
            }
        }
        self.validity.truncate(len);
        self.present.truncate(len);
        self.changed.truncate(len);
        self.len = len;
    }

    fn size(&self) -> usize {
        match &self.values {
            Values::Bool(_) => self.len.div_ceil(8),
            Values::Int8(_) => self.len,
            Values::Int16(_) => self.len * 2,
            Values::Int32(_) | Values::Float32(_) => self.len * 4,
            Values::Int64(_) | Values::Float64(_) => self.len * 8,
            Values::Decimal(_) | Values::Uuid(_) => self.len * 16,
            Values::Strings(strings) => self.len * 4 + strings.data.len(),
            Values::List { items, .. } => self.len * 4 + items.size(),
            Values::Struct(fields) => fields.iter().map(Self::size).sum(),
            Values::Map { keys, values, .. } => self.len * 4 + keys.size() + values.size(),
        }
    }

    /// Whether two rows from `start` on are equal. Sorts, so that a huge map cannot take quadratic time.
    pub(crate) fn repeats_from(&self, start: usize, order: &mut Vec<usize>) -> bool {
        order.clear();
        order.extend(start..self.len);
        order.sort_unstable_by(|&a, &b| self.compare(a, b));
        order.windows(2).any(|pair| self.compare(pair[0], pair[1]).is_eq())
    }

    fn compare(&self, a: usize, b: usize) -> Ordering {
        match &self.values {
            Values::Bool(bits) => bits.get(a).cmp(&bits.get(b)),
            Values::Int8(values) => values[a].cmp(&values[b]),
            Values::Int16(values) => values[a].cmp(&values[b]),
            Values::Int32(values) => values[a].cmp(&values[b]),
            Values::Int64(values) => values[a].cmp(&values[b]),
            Values::Float32(values) => values[a].total_cmp(&values[b]),
            Values::Float64(values) => values[a].total_cmp(&values[b]),
            Values::Decimal(values) => values[a].cmp(&values[b]),
            Values::Uuid(values) => values[a].cmp(&values[b]),
            Values::Strings(strings) => strings.get(a).cmp(strings.get(b)),
            // Never the keys of a map.
            Values::List { .. } | Values::Struct(_) | Values::Map { .. } => a.cmp(&b),
        }
    }
}
