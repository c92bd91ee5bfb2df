//! Topics unlike the one that duly was tuned on, and some at ten times what users usually bring.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use serde_json::{Value, json};

pub(super) struct Shape {
    pub(super) name: &'static str,
    pub(super) records: u64,
    pub(super) partitions: u64,
    /// The envelope of the record with this number.
    pub(super) record: fn(u64) -> Value,
    /// Of a PostgreSQL table that takes every field.
    pub(super) columns: fn() -> String,
    /// More arguments for `duly produce`, and for what reads.
    pub(super) producing: &'static str,
    pub(super) reading: &'static str,
}

const ORDERS: Shape = Shape {
    name: "orders",
    records: 1_000_000,
    partitions: 8,
    record: |id| keyed(id, order(id)),
    columns: || "id bigint, customer text, quantity int, price float8, note text".into(),
    producing: "",
    reading: "",
};
const NOTES: Shape = Shape { columns: || "id bigint, note text".into(), ..ORDERS };
const IDS: Shape = Shape { columns: || "id bigint".into(), ..ORDERS };
const WIDTH: u64 = 200;

pub(super) const SHAPES: &[Shape] = &[
    Shape { name: "one-record", records: 1, partitions: 1, ..ORDERS },
    ORDERS,
    Shape { name: "20-bytes", record: |id| keyed(id, format!("{{\"id\":{}}}", id + (1 << 40))), ..IDS },
    Shape { name: "100-KB", records: 2_000, record: |id| note(id, &noise(id, 100_000)), ..NOTES },
    Shape { name: "unbatched", records: 100_000, producing: "-X batch.num.messages=1", ..ORDERS },
    Shape { name: "1-partition", partitions: 1, ..ORDERS },
    Shape { name: "200-partitions", partitions: 200, ..ORDERS },
    Shape { name: "hot-key", partitions: 1, record: |id| keyed(0, order(id)), ..ORDERS },
    Shape { name: "headers", record: with_headers, ..ORDERS },
    Shape { name: "zstd", producing: "-X compression.type=zstd", ..ORDERS },
    Shape { name: "wide", records: 50_000, record: wide, columns: wide_columns, ..ORDERS },
    Shape {
        name: "nested",
        records: 500_000,
        record: nested,
        columns: || "id bigint, customer jsonb, lines jsonb, tags text[]".into(),
        ..ORDERS
    },
    Shape { name: "avro", record: avro, reading: "--schema bench/schemas/order.avsc", ..ORDERS },
    Shape { name: "protobuf", record: protobuf, reading: "--schema bench/schemas/order.proto", ..ORDERS },
    Shape { name: "1000-partitions", partitions: 1000, ..ORDERS },
    Shape { name: "10-MB", records: 48, record: |id| note(id, &noise(id, 10_000_000)), ..NOTES },
    Shape {
        name: "10M-keys",
        records: 10_000_000,
        record: |id| json!({"key": id.to_string(), "value": format!("{{\"id\":{id}}}")}),
        ..IDS
    },
    Shape {
        name: "compressed",
        records: 50_000,
        record: |id| note(id, &"a".repeat(10_000)),
        producing: "-X compression.type=zstd -X linger.ms=100",
        ..NOTES
    },
];

const NOTE: &str = "leave it at the front door, please";

fn keyed(id: u64, value: impl Into<Value>) -> Value {
    json!({"key": format!("customer-{}", id * 7919 % 100_000), "value": value.into()})
}

fn order(id: u64) -> String {
    let (customer, quantity, cents) = (id * 7919 % 100_000, id % 9, id % 10_000);
    format!(
        r#"{{"id":{id},"customer":"c{customer}","quantity":{quantity},"price":{cents}.25,"note":"{NOTE}"}}"#
    )
}

fn note(id: u64, note: &str) -> Value {
    keyed(id, format!(r#"{{"id":{id},"note":"{note}"}}"#))
}

fn noise(seed: u64, length: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn with_headers(id: u64) -> Value {
    let trace = format!("00-{:032x}-{:016x}-01", id + 1, id + 1);
    let mut record = keyed(id, order(id));
    record["headers"] = json!([
        ["traceparent", trace],
        ["type", "order"],
        ["source", "shop"],
        ["version", "2"],
        ["region", "eu"]
    ]);
    record
}

fn wide(id: u64) -> Value {
    let field = |n: u64| {
        format!("\"f{n}\":{}", if n.is_multiple_of(2) { json!(id * n) } else { json!(noise(id + n, 8)) })
    };
    keyed(id, format!("{{{}}}", (0..WIDTH).map(field).collect::<Vec<_>>().join(",")))
}

fn wide_columns() -> String {
    (0..WIDTH).map(|n| format!("f{n} {}", ["bigint", "text"][n as usize % 2])).collect::<Vec<_>>().join(", ")
}

fn nested(id: u64) -> Value {
    let line =
        |n| json!({"sku": format!("s{}", (id + n) % 5000), "price": {"cents": id % 9999, "currency": "EUR"}});
    let customer =
        json!({"name": noise(id, 12), "address": {"city": "Lyon", "place": {"x": 4.5, "y": 45.75}}});
    let lines: Vec<_> = (0..=id % 5).map(line).collect();
    keyed(id, json!({"id": id, "customer": customer, "lines": lines, "tags": ["new", "web"]}).to_string())
}

fn avro(id: u64) -> Value {
    // No number here is negative, so its zigzag form is its double.
    let text = |text: &str| [varint(text.len() as u64 * 2), text.into()].concat();
    let price = (id % 10_000) as f64 + 0.25;
    let customer = text(&format!("c{}", id * 7919 % 100_000));
    binary(id, &[varint(id * 2), customer, varint(id % 9 * 2), price.to_le_bytes().into(), text(NOTE)])
}

fn protobuf(id: u64) -> Value {
    let text = |text: &str| [varint(text.len() as u64), text.into()].concat();
    let field = |number: u8, wire_type: u8, bytes: Vec<u8>| [vec![number << 3 | wire_type], bytes].concat();
    let price = (id % 10_000) as f64 + 0.25;
    let fields = [
        field(1, 0, varint(id)),
        field(2, 2, text(&format!("c{}", id * 7919 % 100_000))),
        field(3, 0, varint(id % 9)),
        field(4, 1, price.to_le_bytes().into()),
        field(5, 2, text(NOTE)),
    ];
    binary(id, &fields)
}

fn binary(id: u64, fields: &[Vec<u8>]) -> Value {
    keyed(id, json!({"base64": BASE64_STANDARD.encode(fields.concat())}))
}

fn varint(number: u64) -> Vec<u8> {
    match number >> 7 {
        0 => vec![number as u8],
        rest => [vec![number as u8 | 0x80], varint(rest)].concat(),
    }
}
