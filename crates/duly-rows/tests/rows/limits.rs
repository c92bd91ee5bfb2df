//! The limits on a record, and that time grows no faster than its size. `DULY_TEST_RECORD_BYTES` says how large
//! the large records are.

use duly_rows::{Column, Decoder, Grain, MAX_DEPTH, Record, Sample, Settings, Type};
use serde_json::{Value, json};
use testbed::{cpu_time, setting};

use crate::support::{decoder, list, map};
use crate::wire::{Topic, long, number, record, sized, string};

fn message(decoder: &mut Decoder, record: &Record<'_>) -> String {
    decoder.push(record).unwrap_err().to_string()
}

/// A test's thread has the stack of one of tokio's, and a debug build takes more of it.
#[test]
fn every_format_nests_to_the_limit_and_no_further() {
    let avro = Topic::avro(&record("R", &[("a", json!(["null", "R"]))]));
    let protobuf = Topic::protobuf("message M { M a = 1; }");
    let plain = Topic(Default::default());
    type Nest = fn(usize) -> Vec<u8>;
    let formats: [(_, Nest); 3] = [
        (plain, |depth| format!("{}null{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)).into()),
        (avro, |depth| [vec![2; depth - 1], vec![0]].concat()),
        (protobuf, |depth| (1..depth).fold(Vec::new(), |inner, _| sized(1, inner))),
    ];
    let structs = (0..MAX_DEPTH).fold(Type::TEXT, |kind, _| Type::Struct(vec![Column::new("a", kind)]));
    let path = format!("value{}", ".a".repeat(MAX_DEPTH));
    for (topic, nest) in formats {
        for (kind, mapping) in [(Type::Json, "value.a"), (structs.clone(), "value"), (Type::TEXT, &path)] {
            let mut decoder = decoder(&[("a", kind)], json!({ "a": mapping }));
            decoder.push(&topic.record(&nest(MAX_DEPTH))).unwrap();
            for depth in [MAX_DEPTH + 1, 5000] {
                let error = message(&mut decoder, &topic.record(&nest(depth)));
                assert!(error.contains("nested more than 128 levels deep"), "{error}");
            }
        }
        Sample::new(&Settings::default()).add(&topic.record(&nest(5000))).unwrap();
    }
}

#[test]
fn a_small_record_cannot_fill_memory_with_nulls() {
    let wide = Type::Struct((0..1000).map(|n| Column::new(format!("f{n}"), Type::Int64)).collect());
    let avro = Topic::avro(&record("R", &[("a", json!({ "type": "array", "items": "null" }))]));
    let (json, nulls) = (format!(r#"{{"a":[{}{{}}]}}"#, "{},".repeat(999)), [long(1000), long(0)].concat());
    let mut decoder = decoder(&[("a", list(wide))], json!({}));
    for record in [Record::new(json.as_bytes()), avro.record(&nulls), avro.record(&long(1 << 60))] {
        let error = message(&mut decoder, &record);
        assert_eq!(error, "column `a` (list): it stands for far more values than its size allows");
    }
    decoder.push(&avro.record(&[long(100), long(0)].concat())).unwrap();
}

#[test]
fn a_number_has_at_most_4300_digits_before_its_point() {
    let mut decoder = decoder(&[("a", Type::NUMERIC)], json!({}));
    let value = |digits| format!(r#"{{"a":{}}}"#, "9".repeat(digits));
    decoder.push(&Record::new(value(4300).as_bytes())).unwrap();
    let error = message(&mut decoder, &Record::new(value(4301).as_bytes()));
    assert!(error.contains("a number has more than 4300 digits before its point"), "{error}");
}

/// Asserts that ten times the size takes less than thirty times as long, where quadratic work takes a hundred.
/// `prepare` gives the work for a size.
fn assert_linear<W: FnMut()>(name: &str, size: usize, prepare: impl Fn(usize) -> W) {
    let [small, large] = [size / 10, size].map(|size| cpu_time(prepare(size)));
    println!("{name}: {small:?} for a tenth, {large:?} for {size}");
    assert!(large < small * 30 + std::time::Duration::from_millis(5), "{name}: {small:?} and {large:?}");
}

/// So many bytes of `part`, which is given a number, with commas between.
fn parts(bytes: usize, part: impl Fn(usize) -> String) -> String {
    (0..bytes / (part(99_999).len() + 1)).map(part).collect::<Vec<_>>().join(",")
}

fn record_bytes() -> usize {
    setting("DULY_TEST_RECORD_BYTES", 500_000) as usize
}

#[test]
fn time_is_linear_in_the_size_of_json() {
    type Make = fn(usize) -> String;
    let keys: Make = |n| format!("{{{}}}", parts(n, |key| format!(r#""{}":1"#, key * 7919 % 9_999_991)));
    let (fraction, exponent): (Make, Make) =
        (|n| format!("0.{}", "1".repeat(n)), |n| format!("1e{}", "9".repeat(n)));
    let cases: [(_, _, Make, _); 13] = [
        ("escapes", Type::TEXT, |n| format!(r#""{}""#, r"\u00e9\n".repeat(n / 8)), true),
        ("items", list(Type::Int8), |n| format!("[{}]", parts(n, |_| "1".into())), true),
        ("objects", Type::Json, |n| format!("[{}]", parts(n, |_| r#"{"a":[]}"#.into())), true),
        ("keys", map(Type::TEXT, Type::Int8), keys, true),
        ("unknown fields", Type::Struct(vec![Column::new("x", Type::Int8)]), keys, true),
        ("digits for a numeric", Type::NUMERIC, fraction, true),
        ("digits for a float", Type::Float64, fraction, true),
        ("digits for a decimal", Type::Decimal { precision: 38, scale: 2 }, fraction, false),
        ("quoted digits", Type::Float64, |n| format!(r#""{}""#, "9".repeat(n)), false),
        ("an exponent for an integer", Type::Int64, exponent, false),
        ("an exponent for a numeric", Type::NUMERIC, exponent, false),
        ("an interval", Type::Interval(Grain::Day), |n| format!(r#""{}""#, "1 day ".repeat(n / 6)), true),
        (
            "ranges",
            Type::Literal(vec![Type::Date]),
            |n| format!(r#""{}""#, "2026-01-31,".repeat(n / 11)),
            true,
        ),
    ];
    for (name, kind, make, fits) in cases {
        assert_linear(name, record_bytes(), |size| {
            let (mut decoder, value) =
                (decoder(&[("a", kind.clone())], json!({})), format!(r#"{{"a":{}}}"#, make(size)));
            move || assert_eq!(decoder.push(&Record::new(value.as_bytes())).is_ok(), fits, "{name}")
        });
    }
}

#[test]
fn time_is_linear_in_the_size_of_binary_values() {
    let array =
        |items: Value| Topic::avro(&record("R", &[("a", json!({ "type": "array", "items": items }))]));
    let decimal = json!({ "type": "bytes", "logicalType": "decimal", "precision": 2500 });
    type Make = fn(usize) -> Vec<u8>;
    let cases: [(_, _, _, Make); 4] = [
        ("Avro items", array(json!("int")), list(Type::Int8), |n| {
            [long(n as i64), vec![2; n], long(0)].concat()
        }),
        ("Avro decimals", array(decimal), list(Type::NUMERIC), |n| {
            [long(n as i64 / 1000), string([1; 1000]).repeat(n / 1000), long(0)].concat()
        }),
        ("Protobuf items", Topic::protobuf("message M { repeated int32 a = 1; }"), Type::Json, |n| {
            number(1, 1).repeat(n / 2)
        }),
        ("Protobuf merges", Topic::protobuf("message M { M a = 1; int32 b = 2; }"), Type::Json, |n| {
            sized(1, sized(1, number(2, 1))).repeat(n / 6)
        }),
    ];
    for (name, topic, kind, make) in &cases {
        assert_linear(name, record_bytes(), |size| {
            let (mut decoder, value) = (decoder(&[("a", kind.clone())], json!({})), make(size));
            move || _ = decoder.push(&topic.record(&value)).unwrap()
        });
    }
}

#[test]
fn time_is_linear_in_the_number_of_columns() {
    for (name, path) in [("columns", ""), ("columns with paths", ".x")] {
        assert_linear(name, 2000, |count| {
            let columns: Vec<_> = (0..count).map(|n| Column::new(format!("c{n}"), Type::Int32)).collect();
            let mapping = |n| (format!("c{n}"), format!("value.f{n}{path}").parse().unwrap());
            let settings = Settings { columns: (0..count).map(mapping).collect(), ..Settings::default() };
            let field = |n| (format!("F{n}"), if path.is_empty() { json!(n) } else { json!({ "x": n }) });
            let value = (0..count).map(field).collect::<Value>().to_string();
            let mut decoder = Decoder::new(&columns, &settings).unwrap();
            move || (0..20).for_each(|_| _ = decoder.push(&Record::new(value.as_bytes())).unwrap())
        });
    }
}

#[test]
fn time_to_find_new_columns_is_linear() {
    assert_linear("a map of structs", record_bytes() / 5, |size| {
        let value = format!(r#"{{"a":{{{}}}}}"#, parts(size, |n| format!(r#""{n}":{{"f{n}":1}}"#)));
        let columns = [Column::new("a", map(Type::TEXT, Type::Struct(Vec::new())))];
        move || {
            let settings = Settings::default();
            let mut sample = Sample::new(&settings);
            sample.add(&Record::new(value.as_bytes())).unwrap();
            assert_ne!(sample.extend(&columns), columns);
        }
    });
}
