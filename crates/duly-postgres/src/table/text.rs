//! Values in PostgreSQL's text form, for the parameters that have no binary one: arrays, which cannot
//! be the items of another, and types that are not built in.

use std::io::{Result, Write};

use duly_rows::{Type, Values, Vector};
use jiff::SignedDuration;
use jiff::civil::{DateTime, date};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// Appends a value that is not null.
pub(super) fn value(out: &mut Vec<u8>, kind: &Type, vector: &Vector, row: usize) {
    match &vector.values {
        Values::Strings(texts) => out.extend_from_slice(texts.get(row)),
        _ => item(out, kind, vector, row).expect("a vector takes any write"),
    }
}

/// Appends a value as an array spells it.
fn item(out: &mut Vec<u8>, kind: &Type, vector: &Vector, row: usize) -> Result<()> {
    let hex = |out: &mut Vec<u8>, bytes: &[u8]| bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"));
    let time = |micros: i64| EPOCH.saturating_add(SignedDuration::from_micros(micros));
    match (&vector.values, kind) {
        _ if vector.is_null(row) => write!(out, "NULL"),
        (Values::List { offsets, items }, Type::List(column)) => {
            out.push(b'{');
            for index in offsets[row]..offsets[row + 1] {
                out.extend((index > offsets[row]).then_some(b','));
                item(out, &column.kind, items, index as usize)?;
            }
            write!(out, "}}")
        }
        (Values::Strings(bytes), Type::Bytes) => write!(out, r"\\x").and_then(|()| hex(out, bytes.get(row))),
        (Values::Strings(texts), _) => {
            out.push(b'"');
            for byte in texts.get(row) {
                out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([*byte]));
            }
            write!(out, "\"")
        }
        (Values::Bool(bits), _) => write!(out, "{}", bits.get(row)),
        (Values::Int16(values), _) => write!(out, "{}", values[row]),
        (Values::Int32(days), Type::Date) => {
            write!(out, "{}", time(i64::from(days[row]) * 86_400_000_000).date())
        }
        (Values::Int32(values), _) => write!(out, "{}", values[row]),
        (Values::Int64(micros), Type::Time { .. }) => write!(out, "{}", time(micros[row]).time()),
        // A column with no zone ignores the Z.
        (Values::Int64(micros), Type::Timestamp { .. }) => write!(out, "{}Z", time(micros[row])),
        (Values::Int64(values), _) => write!(out, "{}", values[row]),
        (Values::Float32(values), _) => write!(out, "{:e}", values[row]),
        (Values::Float64(values), _) => write!(out, "{:e}", values[row]),
        (Values::Decimal(values), Type::Decimal { scale, .. }) => write!(out, "{}e{}", values[row], -scale),
        (Values::Uuid(values), _) => hex(out, &values[row]),
        _ => unreachable!("no column of {kind} has a text form"),
    }
}
