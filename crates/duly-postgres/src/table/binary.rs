//! Values in PostgreSQL's binary form, for `COPY` and for parameters.

use bytes::BufMut;
use duly_rows::{Type, Values, Vector};

use super::types::Form;

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// Appends a length and what `write` appends.
#[inline]
pub(super) fn framed(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_i32(0);
    write(out);
    let length = i32::try_from(out.len() - start - 4).unwrap_or(i32::MAX);
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

#[inline]
fn sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Appends one value with its length.
#[inline]
pub(super) fn field(out: &mut Vec<u8>, kind: &Type, form: &Form, vector: &Vector, row: usize) {
    if vector.is_null(row) {
        return out.put_i32(-1);
    }
    match (&vector.values, kind, form) {
        (Values::Strings(texts), Type::Numeric { .. }, _) => {
            let text = texts.get(row);
            let unsigned = text.strip_prefix(b"-").unwrap_or(text);
            let mut parts = unsigned.splitn(2, |byte| *byte == b'.');
            let (whole, fraction) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            numeric(
                out,
                unsigned.len() < text.len(),
                whole.iter().chain(fraction),
                whole.len() + fraction.len(),
                fraction.len(),
            );
        }
        (Values::Strings(texts), _, Form::Jsonb) => framed(out, |out| {
            out.push(1);
            out.extend_from_slice(texts.get(row));
        }),
        (Values::Strings(texts), ..) => sized(out, texts.get(row)),
        (Values::Bool(bits), ..) => sized(out, &[u8::from(bits.get(row))]),
        (Values::Int16(values), ..) => sized(out, &values[row].to_be_bytes()),
        (Values::Int32(values), Type::Date, _) => sized(out, &(values[row] - EPOCH_DAYS).to_be_bytes()),
        (Values::Int32(values), ..) => sized(out, &values[row].to_be_bytes()),
        (Values::Int64(values), Type::Timestamp { .. }, _) => {
            sized(out, &(values[row] - EPOCH_MICROS).to_be_bytes());
        }
        (Values::Int64(values), ..) => sized(out, &values[row].to_be_bytes()),
        (Values::Float32(values), ..) => sized(out, &values[row].to_be_bytes()),
        (Values::Float64(values), ..) => sized(out, &values[row].to_be_bytes()),
        (Values::Uuid(values), ..) => sized(out, &values[row]),
        (Values::Decimal(values), Type::Decimal { scale, .. }, _) => {
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(values[row].unsigned_abs()).as_bytes();
            numeric(out, values[row] < 0, digits.iter(), digits.len(), *scale as usize);
        }
        (Values::List { offsets, items }, Type::List(item), Form::Array(oid, form)) => framed(out, |out| {
            let rows = offsets[row] as usize..offsets[row + 1] as usize;
            array_header(out, *oid, rows.len());
            rows.for_each(|row| field(out, &item.kind, form, items, row));
        }),
        _ => unreachable!("no column of {kind} has a binary form"),
    }
}

/// Starts an array of one dimension. The server finds out by itself whether it has nulls.
pub(super) fn array_header(out: &mut Vec<u8>, oid: u32, len: usize) {
    [1, 0, oid, len as u32, 1].into_iter().for_each(|word| out.put_u32(word));
}

/// Appends a number of `count` ASCII digits, the last `scale` places being after the point, in base 10,000.
/// The server strips zeros at either end.
fn numeric<'a>(
    out: &mut Vec<u8>,
    negative: bool,
    digits: impl Iterator<Item = &'a u8>,
    count: usize,
    scale: usize,
) {
    let padding = scale.next_multiple_of(4) - scale;
    let groups = (count + padding).div_ceil(4);
    let weight = groups as i64 - scale.div_ceil(4) as i64 - 1;
    let (Ok(groups), Ok(weight), Ok(scale)) =
        (u16::try_from(groups), i16::try_from(weight), u16::try_from(scale))
    else {
        // Beyond what the type holds. The server rejects this scale, and so the row.
        return sized(out, &[0, 0, 0, 0, 0, 0, 0xff, 0xff]);
    };
    out.put_i32(8 + 2 * i32::from(groups));
    for word in [groups, weight as u16, if negative { 0x4000 } else { 0 }, scale] {
        out.extend_from_slice(&word.to_be_bytes());
    }
    let (mut group, mut left) = (0u16, count + padding);
    for digit in digits.chain(&b"000"[..padding]) {
        (group, left) = (group * 10 + u16::from(digit - b'0'), left - 1);
        if left % 4 == 0 {
            out.extend_from_slice(&std::mem::take(&mut group).to_be_bytes());
        }
    }
}
