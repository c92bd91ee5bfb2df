//! Mutations of valid inputs, for each parser. `DULY_FUZZ_CASES` says how many each test tries.

use duly_rows::{Column, Decoder, Error, Formats, Grain, Record, Sample, Settings, Source, Type};
use duly_rows::{Problem, Schema, protobuf_payload};
use protox::prost_reflect::prost::Message;
use protox::prost_reflect::{DynamicMessage, MessageDescriptor};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use testbed::fuzz::{fuzz, fuzz_text};

use crate::support::{decoder, list, map, nullable, settings, show};
use crate::wire::{Topic, long, number, record, sized, string};

/// A decoder that has seen earlier cases, beside one that has seen none.
struct Probe {
    used: Decoder,
    fresh: Decoder,
}

impl Probe {
    fn new(fresh: Decoder) -> Self {
        Self { used: fresh.clone(), fresh }
    }

    fn of(kind: Type, mapping: Value) -> Self {
        Self::new(decoder(&[("a", kind)], json!({ "a": mapping })))
    }

    /// The record's row, if it has one. Earlier records, good or bad, must make no difference to it.
    fn row(&mut self, record: &Record<'_>) -> Result<Option<Value>, Problem> {
        let push = |decoder: &mut Decoder| {
            let before = decoder.rows().len;
            let result = decoder.push(record).map_err(plain);
            let rows = decoder.rows();
            assert!(rows.columns.iter().all(|column| column.len == rows.len));
            assert!(result.is_ok() || rows.len == before);
            let row = || rows.columns.iter().map(|column| show(column, before)).collect::<Value>();
            result.map(|_| (rows.len > before).then(row))
        };
        if self.used.rows().len == 20 {
            self.used.truncate(3);
        }
        let mut fresh = self.fresh.clone();
        let row = push(&mut fresh);
        assert_eq!(push(&mut self.used).ok(), row.clone().ok());
        let size = record.value.unwrap_or_default().len() + record.key.unwrap_or_default().len();
        assert!(fresh.rows().size() <= 2_000_000 + 1024 * size, "{} bytes of rows", fresh.rows().size());
        row
    }

    /// What its one column makes of a JSON value.
    fn cell(&mut self, value: impl std::fmt::Display) -> Option<Value> {
        let row = self.row(&Record::new(format!(r#"{{"a":{value}}}"#).as_bytes()));
        Some(row.ok()??[0].take())
    }
}

/// Checks that a message is one short line.
fn plain(error: Error) -> Problem {
    let message = error.to_string();
    assert!(message.len() < 1000 && !message.contains(char::is_control), "{message:?}");
    error.problem()
}

const JSON: [&str; 3] = [
    r#"{"id":12,"note":"a\n\u00e9\ud83d\ude00é","ok":true,"to":{"zip":1,"x":null},"at":"2026-01-31T09:00:00Z"}"#,
    r#"{"items": [{"sku": "a", "price": 1.25e1}, null, {}], "id": -7, "tags": {"1": [false], "2": []}}"#,
    "\u{feff} {\"NOTE\" : \"\", \"other\":[[{\"a\":[0.5,-0,1E+2]}]],\"to\":null}\r\n",
];

/// The bytes less a byte order mark, or the framing in front of an object.
fn json_in(bytes: &[u8]) -> &[u8] {
    match bytes {
        [0, ..] if bytes.get(5) == Some(&b'{') => &bytes[5..],
        [1, ..] if bytes.get(17) == Some(&b'{') => &bytes[17..],
        _ => bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes),
    }
}

#[test]
fn fuzz_json_is_valid_where_serde_json_says_so() {
    let mut probe = Probe::of(Type::Json, json!("value"));
    fuzz(&[JSON[0], JSON[1], JSON[2], "[1,\"\\\\\",null]", "-1.5e-3"], |bytes| {
        let text = json_in(bytes);
        match (probe.row(&Record::new(bytes)), serde_json::from_slice::<Value>(text)) {
            (Ok(row), Ok(value)) => {
                assert_eq!(row.unwrap()[0].as_str().unwrap_or("null").parse::<Value>().unwrap(), value);
            }
            // serde_json has limits of its own.
            (Ok(_), Err(error)) => {
                assert!(["out of range", "recursion"].iter().any(|limit| error.to_string().contains(limit)));
                serde_json::from_slice::<IgnoredAny>(text).unwrap();
            }
            (Err(problem), value) => assert!(value.is_err(), "{problem}"),
        }
    });
}

#[test]
fn fuzz_json_rows_have_what_serde_json_finds() {
    let item = nullable(&[("sku", Type::TEXT), ("price", Type::Decimal { precision: 9, scale: 2 })]);
    let columns = [
        ("id", Type::Int64),
        ("note", Type::TEXT),
        ("ok", Type::Bool),
        ("zip", Type::Int16),
        ("to", Type::Json),
        ("at", Type::TIMESTAMP_TZ),
        ("day", Type::Date),
        ("items", list(Type::Struct(item))),
        ("tags", map(Type::Int8, list(Type::Bool))),
    ];
    let mut probe = Probe::new(decoder(&columns, json!({ "zip": "value.to.zip", "day": "date(value.at)" })));
    fuzz(&JSON, |bytes| {
        let text = json_in(bytes);
        describe(&Record::new(bytes), &Settings::default());
        let Ok(Some(row)) = probe.row(&Record::new(bytes)) else { return };
        serde_json::from_slice::<IgnoredAny>(text).unwrap();
        let value: Value = serde_json::from_slice(text).unwrap_or_default();
        assert!(!value["id"].is_i64() || row[0] == value["id"]);
        assert!(!value["note"].is_string() || row[1] == value["note"]);
        assert!(!value["ok"].is_boolean() || row[2] == value["ok"]);
        assert!(!value["to"]["zip"].is_i64() || row[3] == value["to"]["zip"]);
    });
}

/// Makes a table for the record, as the Delta Lake sink does, and tries to fill it.
fn describe(record: &Record<'_>, settings: &Settings) {
    let mut sample = Sample::new(settings);
    let _ = sample.add(record);
    if let Ok(mut decoder) = Decoder::new(&sample.extend(&[]), settings) {
        let _ = decoder.push(record);
    }
}

/// Fuzzes a binary format. A value that makes a row has JSON that makes the same, which goes to `check`.
fn fuzz_binary(topic: &Topic, samples: &[Vec<u8>], check: impl Fn(&[u8], &str)) {
    let columns = topic.record(b"").columns(&Settings::default()).unwrap().unwrap();
    let mut probe = Probe::new(Decoder::new(&columns, &Settings::default()).unwrap());
    samples.iter().for_each(|sample| _ = probe.row(&topic.record(sample)).unwrap());
    fuzz(samples, |bytes| {
        let (row, json) = (probe.row(&topic.record(bytes)), topic.json(bytes));
        json.iter().for_each(|json| _ = serde_json::from_str::<IgnoredAny>(json).unwrap());
        if row.is_ok() {
            let json = json.unwrap();
            assert_eq!(probe.row(&Record::new(json.as_bytes())), row, "{json}");
            check(bytes, &json);
        }
    });
}

fn avro_schema() -> Value {
    let logical = |kind: &str, name: &str| json!({ "type": kind, "logicalType": name });
    let inner = record("I", &[("s", json!("string")), ("t", logical("long", "timestamp-micros"))]);
    let decimal = json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 });
    record(
        "R",
        &[
            ("l", json!({ "type": "array", "items": ["null", inner] })),
            ("d", decimal),
            ("m", json!({ "type": "map", "values": ["boolean", "I", "null"] })),
            ("e", json!({ "type": "enum", "name": "E", "symbols": ["A", "B"] })),
            ("f", json!("float")),
            ("g", json!("double")),
            ("day", logical("int", "date")),
            ("time", logical("long", "time-micros")),
            ("big", logical("bytes", "big-decimal")),
            ("span", json!({ "type": "fixed", "name": "S", "size": 12, "logicalType": "duration" })),
            ("next", json!(["null", "R"])),
        ],
    )
}

fn avro_samples() -> [Vec<u8>; 2] {
    let fields = [
        [long(2), long(0), long(1), string("abc"), long(99), long(0), string([1, 2])].concat(),
        [long(-1), long(4), string("k"), vec![0, 1], long(0), long(1)].concat(),
        [&1.5_f32.to_le_bytes()[..], &0.1_f64.to_le_bytes(), &long(20_484), &long(1 << 30)].concat(),
        [string([string([0x87; 18]), long(3)].concat()), vec![1; 12]].concat(),
    ]
    .concat();
    [[&fields[..], &[0]].concat(), [&fields[..], &[2], &fields, &[0]].concat()]
}

#[test]
fn fuzz_avro_fills_columns_as_its_json_does() {
    fuzz_binary(&Topic::avro(&avro_schema()), &avro_samples(), |_, _| {});
}

const PROTO: &str = "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/struct.proto';
    message M {
        repeated sint64 l = 1; map<string, M> m = 2; E e = 5; optional uint64 u = 6; repeated float f = 7; bytes b = 8;
        oneof o { google.protobuf.Timestamp t = 3; google.protobuf.Value v = 4; }
        enum E { A = 0; B = 1; }
        message N { string s = 1; }
    }";

fn protobuf_samples() -> [Vec<u8>; 3] {
    let nested = sized(2, [sized(1, "k"), sized(2, sized(3, number(1, 9)))].concat());
    [
        [sized(1, [1, 2]), nested, sized(4, sized(6, sized(1, number(4, 1))))].concat(),
        [number(5, 1), number(6, -1), sized(7, 1.5_f32.to_le_bytes()), sized(8, [0, 255]), number(1, 3)]
            .concat(),
        [sized(3, number(1, 1 << 30)), sized(3, number(2, 5000)), number(99, 1)].concat(),
    ]
}

fn descriptor() -> MessageDescriptor {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("m.proto"), format!("syntax = 'proto3'; {PROTO}")).unwrap();
    let mut compiler = protox::Compiler::new([&directory]).unwrap();
    compiler.open_file("m.proto").unwrap().descriptor_pool().get_message_by_name("M").unwrap()
}

#[test]
fn fuzz_protobuf_reads_as_prost_rewrites_it() {
    let (topic, descriptor) = (Topic::protobuf(PROTO), descriptor());
    fuzz_binary(&topic, &protobuf_samples(), |bytes, json| {
        // prost also checks the values that later ones replace.
        if let Ok(message) = DynamicMessage::decode(descriptor.clone(), bytes) {
            let rewritten = topic.json(&message.encode_to_vec()).unwrap();
            assert_eq!(json.parse::<Value>().unwrap(), rewritten.parse::<Value>().unwrap());
        }
    });
}

#[test]
fn fuzz_framing_in_a_prefix_or_a_header() {
    let frames = [&[0, 0, 0, 0, 7, 0][..], &[0, 0, 0, 0, 7, 4, 0, 0], &[&[1; 17][..], &[2, 0]].concat()];
    let mut samples = frames.map(|frame| [frame, &sized(1, [2])].concat()).to_vec();
    samples.push(b"\0\0\0\0\x07{\"l\":[1]}".into());
    let (topic, mut probe) = (Topic::protobuf(PROTO), Probe::of(Type::Json, json!("value")));
    fuzz(&samples, |bytes| {
        let (frame, payload) = bytes.split_at(bytes.strip_suffix(protobuf_payload(bytes)).unwrap().len());
        let prefixed = probe.row(&topic.record(bytes));
        if !frame.is_empty() {
            let header = |_: &str| Some(Some(frame));
            assert_eq!(probe.row(&Record { header: &header, ..topic.record(payload) }), prefixed);
        }
        let _ = probe.row(&Record { header: &|_| Some(Some(bytes)), ..topic.record(payload) });
        let _ = probe.row(&Record::new(bytes));
    });
}

#[test]
fn fuzz_debezium_events() {
    let fields = json!([
        { "field": "id", "type": "int32" },
        { "field": "day", "type": "int32", "name": "io.debezium.time.Date" },
        { "field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": { "scale": "2" } },
    ]);
    let schema =
        json!({ "type": "struct", "fields": [{ "field": "after", "type": "struct", "fields": fields }] });
    let events = [
        format!(r#"{{"schema":{schema},"payload":{{"op":"c","after":{{"id":1,"day":3,"price":"BNI="}}}}}}"#),
        r#"{"op":"u","before":null,"after":{"id":2,"note":"__debezium_unavailable_value","doc":"[1]"}}"#
            .into(),
        r#"{"schema":null,"payload":{"op":"d","before":{"id":3,"price":{"scale":1,"value":"+y4="}}}}"#.into(),
    ];
    let row = record("V", &[("id", json!("int")), ("note", json!("string"))]);
    let envelope =
        [("before", json!(["null", row])), ("after", json!(["null", "V"])), ("op", json!("string"))];
    let (avro, mut samples) = (Topic::avro(&record("E", &envelope)), events.map(String::into_bytes).to_vec());
    samples.push([long(0), long(1), long(4), string("__debezium_unavailable_value"), string("u")].concat());

    let kinds = [("day", Type::Date), ("price", Type::NUMERIC), ("note", Type::TEXT), ("doc", Type::Json)];
    let columns = [nullable(&[("id", Type::Int32), ("__op", Type::TEXT)]), nullable(&kinds)].concat();
    let settings = settings(json!({ "unwrap": "debezium" }));
    let decoders = [
        Decoder::new(&columns, &settings),
        Decoder::for_upserts(&columns, &settings),
        Decoder::for_keys(&columns[..1], &settings),
    ];
    let mut probes = decoders.map(|decoder| Probe::new(decoder.unwrap()));
    fuzz(&samples, |bytes| {
        for formats in [Formats::NONE, &avro.0] {
            let record = Record { key: Some(b"5"), formats, ..Record::new(bytes) };
            describe(&record, &settings);
            if let [Ok(Some(appended)), Ok(Some(upserted)), _] =
                probes.each_mut().map(|probe| probe.row(&record))
            {
                assert!(appended[0] == upserted[0] && appended[1] == upserted[1]);
                let json = record.row_json(&settings).unwrap().unwrap();
                serde_json::from_slice::<IgnoredAny>(&json).unwrap();
            }
        }
    });
}

#[test]
fn fuzz_numbers_agree_with_the_standard_library() {
    let decimal = Type::Decimal { precision: 38, scale: 6 };
    let kinds = [Type::Int64, Type::Float32, Type::Float64, decimal, Type::NUMERIC];
    let mut probes = kinds.map(|kind| Probe::of(kind, json!({})));
    let samples =
        ["12", "-0.000125", "1.5e3", "9007199254740993", "-9223372036854775808", "16777216.0", "3E-38"];
    fuzz_text(&samples, |text| {
        let [int, single, double, decimal, numeric] = probes.each_mut().map(|probe| probe.cell(json!(text)));
        let float =
            |cell: Value, power: &str| format!("{}{power}", cell.as_str().unwrap()).parse::<f64>().unwrap();
        if let Some(whole) = text.parse::<i64>().ok().filter(|whole| whole.to_string() == text) {
            assert_eq!(int, Some(json!(whole)));
        }
        single.inspect(|cell| assert_eq!(*cell, text.parse::<f32>().unwrap().to_string()));
        double.inspect(|cell| assert_eq!(*cell, text.parse::<f64>().unwrap().to_string()));
        let exact = [
            int.map(|cell| cell.as_f64().unwrap()),
            decimal.map(|cell| float(cell, "e-6")),
            numeric.map(|cell| float(cell, "")),
        ];
        // Its parser loses track of an exponent that makes up for very many digits.
        if text.len() < 10_000 {
            exact.into_iter().flatten().for_each(|value| assert_eq!(value, text.parse::<f64>().unwrap()));
        }
    });
}

#[test]
fn fuzz_times_agree_with_jiff_or_read_back() {
    let mut instants = Probe::of(Type::TIMESTAMP_TZ, json!({}));
    let texts =
        [Type::ZonedTime { digits: 3 }, Type::Interval(Grain::Second(6)), Type::Literal(vec![Type::Date])];
    let mut texts = texts.map(|kind| Probe::of(kind, json!({})));
    let lenient = [
        (Type::Date, "days"),
        (Type::TIME, "ns"),
        (Type::TIMESTAMP, "s"),
        (Type::Interval(Grain::Year), "ms"),
    ];
    let mut lenient = lenient
        .map(|(kind, unit)| Probe::of(kind, json!({ "epoch": unit, "zone": "UTC", "truncate": true })));
    let samples = [
        "2024-02-29T23:59:59.123456Z",
        "0001-01-01 00:00:59-05:30[a/b]",
        "99991231T235959,5+01",
        "23:59:59.5+02",
        "1769850000.5",
        "P1Y2M-3DT4H5M6.5S",
        "1 year -3 days +04:05:06.5",
        r#"["2026-01-31",infinity)"#,
    ];
    fuzz_text(&samples, |text| {
        if let (Some(micros), Ok(instant)) = (instants.cell(json!(text)), text.parse::<jiff::Timestamp>()) {
            assert_eq!(i128::from(micros.as_i64().unwrap()) * 1000, instant.as_nanosecond());
        }
        for probe in &mut texts {
            probe
                .cell(json!(text))
                .inspect(|written| assert_eq!(probe.cell(written).as_ref(), Some(written)));
        }
        lenient.iter_mut().for_each(|probe| _ = probe.cell(json!(text)));
    });
}

#[test]
fn fuzz_mappings_read_back_and_fill_or_fail() {
    let samples = [
        "date(value.at)",
        " hour( key.to.zip )",
        "header.trace.id",
        "envelope.source.lsn",
        r#"{"a":{"from":"value.to.zip","epoch":"ms","zone":"UTC","truncate":true},"ID":"offset"}"#,
        r#"{"a":"year(timestamp)","id":{"scale":2}}"#,
    ];
    let columns = [Column::new("a", Type::TIMESTAMP), Column::new("id", Type::NUMERIC)];
    fuzz_text(&samples, |text| {
        if let Ok(source) = text.parse::<Source>() {
            assert_eq!(source.to_string().parse(), Ok(source));
        }
        let mappings = text.parse().unwrap_or_else(|_| json!({ "a": text }));
        let Ok(settings) = serde_json::from_value(json!({ "columns": mappings })) else { return };
        let record = Record { key: Some(JSON[0].as_bytes()), ..Record::new(JSON[0].as_bytes()) };
        describe(&record, &settings);
        for decoder in
            [Decoder::new(&columns, &settings), Decoder::for_keys(&columns, &settings)].into_iter().flatten()
        {
            let _ = Probe::new(decoder).row(&record);
        }
    });
}

#[test]
fn fuzz_schemas_compile_or_fail() {
    let json_schema = json!({
        "definitions": { "n": { "properties": { "zip": { "$ref": "#/definitions/n" } } } },
        "properties": {
            "id": { "type": ["integer", "null"] },
            "to": { "oneOf": [{ "type": "null" }, { "$ref": "#/definitions/n" }] },
            "at": { "type": "string", "format": "date-time" },
        },
    });
    let proto =
        "syntax = 'proto3'; package p; /* } */ message M { repeated sint64 l = 1; map<string, M> m = 2;
        oneof o { N t = 3; E e = 5 [json_name = \"x\"]; } enum E { A = 0; } message N { int64 s = 1; } }";
    let values = [avro_samples()[1].clone(), JSON[0].into(), protobuf_samples().concat()];
    fuzz_text(&[avro_schema().to_string(), json_schema.to_string(), proto.into()], |text| {
        // protox takes time in the square of the number of mistakes in a file.
        let start = &text[..text.floor_char_boundary(4000)];
        let schemas = [Schema::avro(text), Schema::json(text), Schema::protobuf(start, None)];
        for (topic, value) in
            schemas.into_iter().zip(&values).filter_map(|(s, v)| Some((Topic::of(s.ok()?), v)))
        {
            describe(&topic.record(value), &Settings::default());
            topic.json(value).iter().for_each(|json| _ = serde_json::from_str::<IgnoredAny>(json).unwrap());
        }
    });
}
