//! Decoders for values that have a schema.
#![cfg(all(feature = "schemas", feature = "testing"))]

use std::sync::Arc;

use duly::schemas::{Decoded, Formats, Protobuf, Schema};
use duly::testing::Log;
use duly::{Decode, Json, Message, OnFailure, Record};
use parking_lot::Mutex;
use serde::Deserialize;

#[derive(Clone, PartialEq, Deserialize, prost::Message)]
struct Order {
    #[prost(int64, tag = "1")]
    id: i64,
    #[prost(string, optional, tag = "2")]
    note: Option<String>,
}

fn order(id: i64, note: Option<&str>) -> Order {
    Order { id, note: note.map(Into::into) }
}

/// The values that reach a handler, and how many were skipped.
async fn decode<T: Decode>(schema: Option<Schema>, values: &[&[u8]]) -> (Vec<T>, u64) {
    let (log, seen) = (Log::new(), Arc::new(Mutex::new(Vec::new())));
    for value in values {
        log.push("orders", 0, Message::new((), *value).unwrap());
    }
    let (formats, kept) = (Formats { value: schema.map(Arc::new), ..Formats::default() }, seen.clone());
    let consumer = log.consumer("group").topic("orders").on_failure(OnFailure::Skip).formats(formats);
    let counts = consumer.run(move |record: Record<T>| {
        kept.lock().push(record.into_value());
        async { Ok(()) }
    });
    let skipped = counts.await.unwrap().skipped;
    (std::mem::take(&mut seen.lock()), skipped)
}

#[tokio::test(start_paused = true)]
async fn one_type_is_read_from_avro_and_protobuf() {
    let avro = r#"{"type":"record","name":"Order","fields":[
        {"name":"new","type":"boolean"},{"name":"id","type":"int"},{"name":"note","type":["null","string"]}]}"#;
    let protobuf = "syntax = 'proto3'; message Order { int64 id = 1; optional string note = 2; }";
    for (schema, values) in [
        (Schema::avro(avro), [&b"\x01\x0e\x02\x02x"[..], b"\x01", b"\0\0\0"]),
        (Schema::protobuf(protobuf, None), [b"\x12\x01x\x08\x07", b"\x08", b""]),
    ] {
        let decoded = decode::<Decoded<Order>>(Some(schema.unwrap()), &values).await;
        assert_eq!(decoded, (vec![Decoded(order(7, Some("x"))), Decoded(order(0, None))], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn generated_types_and_json_need_no_schema() {
    let messages =
        decode(None, &[b"\x08\x01", b"\0\0\0\0\x09\0\x08\x02", b"\0\0\0\0\x09\x04\x02\x02\x08\x03", b"\x08"]);
    assert_eq!(messages.await, ([1, 2, 3].map(|id| Protobuf(order(id, None))).into(), 1));
    let framed = decode(None, &[b"\0\0\0\0\xff{\"id\":1}", &[&[1; 17], &b"{\"id\":2}"[..]].concat()]).await;
    assert_eq!(framed, ([1, 2].map(|id| Json(order(id, None))).into(), 0));
}
