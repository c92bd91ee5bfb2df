//! Seeded random tests. A failure prints the seed or the input that repeats it.

use duly_rows::{Decoder, Problem, Record, Type};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{MISSING, cell, cell_with, decoder, list, map, nullable, row, settings};

fn random_type(rng: &mut Rng, depth: usize) -> Type {
    match rng.usize(..if depth == 0 { 8 } else { 11 }) {
        0 => Type::Bool,
        1 => Type::Int64,
        2 => Type::Float64,
        3 => Type::Decimal { precision: 20, scale: 2 },
        4 => Type::TEXT,
        5 => Type::Json,
        6 => Type::Uuid,
        7 => Type::TIMESTAMP_TZ,
        8 => list(random_type(rng, depth - 1)),
        9 => map(Type::TEXT, random_type(rng, depth - 1)),
        _ => Type::Struct(nullable(&["a", "b"].map(|name| (name, random_type(rng, depth - 1))))),
    }
}

/// A value that fits the type, and how it should read back.
fn random_value(rng: &mut Rng, kind: &Type) -> (Value, Value) {
    let same = |value: Value| (value.clone(), value);
    match kind {
        _ if rng.u8(..8) == 0 => same(Value::Null),
        Type::Bool => same(json!(rng.bool())),
        Type::Int64 => same(json!(rng.i64(..) >> rng.u8(..64))),
        Type::Float64 => {
            let value = rng.f64() * 10_f64.powi(rng.i32(-30..30));
            (json!(value), json!(value.to_string()))
        }
        Type::Decimal { .. } => {
            let cents = rng.u64(..);
            (json!(format!("{}.{:02}", cents / 100, cents % 100)), json!(cents.to_string()))
        }
        Type::Json => {
            let kind = random_type(rng, 1);
            let value = json!([random_value(rng, &kind).0]);
            (value.clone(), json!(value.to_string()))
        }
        Type::Uuid => same(json!(format!("{:032x}", rng.u128(..)))),
        Type::Timestamp { .. } => {
            let micros = rng.i64(-62_000_000_000_000_000..253_000_000_000_000_000);
            let offset = jiff::tz::Offset::from_seconds(rng.i32(-56..=56) * 900).unwrap();
            let instant = jiff::Timestamp::from_microsecond(micros).unwrap();
            (json!(instant.display_with_offset(offset).to_string()), json!(micros))
        }
        Type::List(item) => {
            let (given, shown): (Vec<_>, Vec<_>) =
                (0..rng.u8(..4)).map(|_| random_value(rng, &item.kind)).unzip();
            (given.into(), shown.into())
        }
        Type::Map { value, .. } => {
            let (mut given, mut shown) = (json!({}), Vec::new());
            for key in (0..rng.u8(..4)).map(|key| key.to_string()) {
                let entry = random_value(rng, &value.kind);
                shown.push(json!([key, entry.1]));
                given[key] = entry.0;
            }
            (given, shown.into())
        }
        Type::Struct(fields) => {
            let (mut given, mut shown) = (json!({}), vec![json!(MISSING); fields.len()]);
            for (field, shown) in fields.iter().zip(&mut shown) {
                if rng.u8(..6) > 0 {
                    (given[&field.name], *shown) = random_value(rng, &field.kind);
                }
            }
            (given, shown.into())
        }
        _ => same(
            (0..rng.u8(..6))
                .map(|_| rng.choice(['a', '"', '\\', '\n', 'é', '😀']).unwrap())
                .collect::<String>()
                .into(),
        ),
    }
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..bytes.len());
    let byte = if rng.bool() { rng.u8(..) } else { *rng.choice(b"{}[]\",:\\-.e09nt").unwrap() };
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 => _ = bytes.remove(at),
        2 => bytes.insert(at, byte),
        _ => bytes[at] = byte,
    }
}

#[test]
fn good_records_read_back_and_failures_and_truncation_leave_no_trace() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let columns = ["a", "b", "c"].map(|name| (name, random_type(rng, 3)));
        let mut tested = decoder(&columns, json!({}));
        let mut clean = tested.clone();
        let mut accepted = Vec::new();
        for _ in 0..60 {
            let [a, b, c] = columns.each_ref().map(|(_, kind)| random_value(rng, kind));
            let mut bytes = json!({ "a": a.0, "b": b.0, "c": c.0 }).to_string().into_bytes();
            if rng.bool() {
                assert_eq!(row(&mut tested, &bytes), Ok(json!([a.1, b.1, c.1])), "seed {seed}");
                accepted.push(bytes);
            } else {
                damage(rng, &mut bytes);
                if row(&mut tested, &bytes).is_ok() {
                    assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok(), "seed {seed}");
                    accepted.push(bytes);
                }
            }
            if rng.u8(..25) == 0 {
                let len = rng.usize(..accepted.len() + 2);
                tested.truncate(len);
                accepted.truncate(len);
            }
        }
        accepted.iter().for_each(|bytes| _ = clean.push(&Record::new(bytes)).unwrap());
        assert_eq!(tested.rows(), clean.rows(), "seed {seed}");
    }
}

#[test]
fn every_spelling_of_a_number_converts_exactly_or_not_at_all() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..3000 {
        // The number is `units` times ten to the power of `power`.
        let units = i128::from(rng.i64(..) >> rng.u8(..64)) * 10_i128.pow(rng.u32(..4));
        let (power, point) = (rng.i32(-8..4), rng.u32(1..20));
        let (size, sign) = (units.abs(), if units < 0 { "-" } else { "" });
        let (whole, fraction, width) = (size / 10_i128.pow(point), size % 10_i128.pow(point), point as usize);
        let text = format!("{sign}{whole}.{fraction:0width$}e{}", power + point as i32);

        let (precision, scale) = (rng.u8(1..=30), rng.i8(-3..8));
        let shift = power + i32::from(scale);
        let factor = 10_i128.pow(shift.unsigned_abs());
        let expected = match if shift < 0 { units / factor } else { units * factor } {
            _ if shift < 0 && units % factor != 0 => Err(Problem::Inexact),
            scaled if scaled.abs() >= 10_i128.pow(precision.into()) => Err(Problem::OutOfRange),
            scaled => Ok(json!(scaled.to_string())),
        };
        let decimal = Type::Decimal { precision, scale };
        assert_eq!(cell(&decimal, &text), expected, "{text} into {decimal}");

        let numeric = cell(&Type::Numeric { bounds: Some((precision.into(), scale.into())) }, &text);
        assert_eq!(numeric.and_then(|plain| cell(&decimal, plain.as_str().unwrap())), expected, "{text}");
    }
}

#[test]
fn no_input_panics_in_any_column() {
    let kinds = [
        Type::Int8,
        Type::Float32,
        Type::Decimal { precision: 38, scale: i8::MIN },
        Type::Decimal { precision: 38, scale: i8::MAX },
        Type::Numeric { bounds: Some((u16::MAX, i16::MIN)) },
        Type::NUMERIC,
        Type::Text { max_chars: Some(0) },
        Type::Bytes,
        Type::Uuid,
        Type::Json,
        Type::Date,
        Type::TIME,
        Type::TIMESTAMP,
        map(Type::Date, list(Type::Other)),
    ];
    let rng = &mut Rng::with_seed(2);
    for kind in kinds {
        let columns = nullable(&[("a", kind)]);
        for from in
            ["value.a", "value", "key", "key.a", "header.a", "timestamp", "date(key)", "hour(value.a)"]
        {
            for epoch in [None, Some("days"), Some("s"), Some("ns")] {
                let settings = settings(json!({ "columns": { "a": { "from": from, "epoch": epoch } } }));
                let decoders = [Decoder::new(&columns, &settings), Decoder::for_keys(&columns, &settings)];
                decoders.into_iter().flatten().for_each(|decoder| feed_extremes(rng, decoder));
            }
        }
    }
}

fn feed_extremes(rng: &mut Rng, mut decoder: Decoder) {
    let samples = [
        r#""9999-12-31T23:59:59.999999999-23:59""#,
        r#""0001-01-01 00:00+25:59[a/b]""#,
        r#""23:59:59.5""#,
        "-170141183460469231731687303715884105727.5",
        "1.5e-9223372036854775808",
        "9223372036854775807",
        r#""67e55044-10b1-426f-9247-bb680e5fe0c8""#,
        r#"{"a":["\u0000é",{"a":null}]}"#,
    ];
    for _ in 0..100 {
        let sample = rng.choice(samples).unwrap();
        let mut bytes = if rng.bool() { sample.into() } else { format!(r#"{{"a":{sample}}}"#) }.into_bytes();
        if rng.bool() {
            damage(rng, &mut bytes);
        }
        let (key, timestamp) = (Some(bytes.as_slice()), Some(rng.i64(..) >> rng.u8(..64)));
        let _ = decoder.push(&Record { key, header: &|_| Some(key), timestamp, ..Record::new(&bytes) });
        assert_eq!(decoder.rows().columns[0].len, decoder.rows().len);
    }
}

#[test]
fn date_parts_agree_with_the_calendar() {
    let rng = &mut Rng::with_seed(3);
    for _ in 0..500 {
        let millis = rng.i64(-62_000_000_000_000..253_000_000_000_000);
        let time = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(millis).unwrap());
        let parts = [
            ("date", time.date().to_string()),
            ("year", time.year().to_string()),
            ("month", time.month().to_string()),
            ("hour", time.hour().to_string()),
        ];
        for (function, expected) in parts {
            let mapping = json!({ "from": format!("{function}(value.a)"), "epoch": "ms" });
            assert_eq!(cell_with(&Type::TEXT, mapping, &millis.to_string()), Ok(json!(expected)), "{millis}");
        }
    }
}

/// An exponent or a lower-case `z` changes nothing, but is left to the general code.
#[test]
fn shortcuts_agree_with_the_general_code() {
    let rng = &mut Rng::with_seed(4);
    let kinds = [Type::Int64, Type::Decimal { precision: 20, scale: 4 }, Type::Float32, Type::Float64];
    for _ in 0..3000 {
        let number: String = (0..rng.u8(..21))
            .map(|_| rng.choice("001234567899.-".as_bytes()).map_or('0', |&byte| byte.into()))
            .collect();
        for kind in &kinds {
            let short = cell(kind, &format!(r#""{number}""#));
            assert_eq!(short, cell(kind, &format!(r#""{number}e0""#)), "{number} into {kind}");
        }
        let mut time = b"2024-02-29T23:59:59.123456000"[..rng.usize(18..=29)].to_vec();
        let at = rng.usize(..time.len());
        time[at] = *rng.choice(b"0123456789-:.").unwrap();
        let time = String::from_utf8(time).unwrap();
        let read = |zone| cell(&Type::TIMESTAMP_TZ, &format!(r#""{time}{zone}""#));
        assert_eq!(read('Z'), read('z'), "{time}");
    }
}
