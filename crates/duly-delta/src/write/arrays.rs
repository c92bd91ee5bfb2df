//! Decoded rows to Arrow. They are copied, so that arrays have no spare room and a decoder keeps its own.

use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayData, ArrayRef, BooleanArray, ListArray, MapArray, RecordBatch, StringArray, StructArray, make_array,
};
use delta_kernel::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use delta_kernel::arrow::datatypes::{DataType, Fields, SchemaRef};
use delta_kernel::arrow::error::ArrowError;
use duly_rows::{Bits, Rows, Values, Vector};

pub(super) fn batch(rows: &Rows, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_new(schema.clone(), arrays(&rows.columns, schema.fields())?)
}

fn arrays<'a>(
    vectors: impl IntoIterator<Item = &'a Vector>,
    fields: &Fields,
) -> Result<Vec<ArrayRef>, ArrowError> {
    vectors.into_iter().zip(fields).map(|(vector, field)| array(vector, field.data_type())).collect()
}

fn array(vector: &Vector, kind: &DataType) -> Result<ArrayRef, ArrowError> {
    let bits = |bits: &Bits| BooleanBuffer::new(bits.clone().into_bytes(vector.len).into(), 0, vector.len);
    let offsets = |offsets: &[i32]| OffsetBuffer::new(offsets.to_vec().into());
    let nulls = (!vector.validity.all()).then(|| NullBuffer::new(bits(&vector.validity)));
    let mismatch = || ArrowError::SchemaError(format!("a column of {kind} was decoded as another type"));
    let buffers = match (&vector.values, kind) {
        (Values::Bool(values), _) => return Ok(Arc::new(BooleanArray::new(bits(values), nulls))),
        (Values::Int8(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Int16(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Int32(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Int64(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Float32(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Float64(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Decimal(values), _) => vec![Buffer::from_slice_ref(values)],
        (Values::Strings(text), DataType::Utf8) => {
            let data = Buffer::from_slice_ref(&text.data);
            return Ok(Arc::new(StringArray::try_new(offsets(&text.offsets), data, nulls)?));
        }
        (Values::Strings(bytes), _) => {
            vec![Buffer::from_slice_ref(&bytes.offsets), Buffer::from_slice_ref(&bytes.data)]
        }
        (Values::Struct(vectors), DataType::Struct(fields)) => {
            return Ok(Arc::new(StructArray::try_new(fields.clone(), arrays(vectors, fields)?, nulls)?));
        }
        (Values::List { offsets: ends, items }, DataType::List(item)) => {
            let items = array(items, item.data_type())?;
            return Ok(Arc::new(ListArray::try_new(item.clone(), offsets(ends), items, nulls)?));
        }
        (Values::Map { offsets: ends, keys, values }, DataType::Map(entry, sorted)) => {
            let DataType::Struct(fields) = entry.data_type() else { return Err(mismatch()) };
            let entries = StructArray::try_new(fields.clone(), arrays([&**keys, &**values], fields)?, None)?;
            return Ok(Arc::new(MapArray::try_new(entry.clone(), offsets(ends), entries, nulls, *sorted)?));
        }
        _ => return Err(mismatch()),
    };
    ArrayData::builder(kind.clone()).len(vector.len).buffers(buffers).nulls(nulls).build().map(make_array)
}
