//! Avro schemas.

use std::collections::HashMap;

use serde_json::Value;

use super::{Field, Format, Leaf, Meaning, Node, References, Schema, Struct, items, parse_json};
use crate::EpochUnit::{Days, Microseconds, Milliseconds, Nanoseconds};
use crate::convert::Clock;

pub(super) fn parse(text: &str, references: &References) -> Result<Schema, String> {
    let mut parser = Parser::default();
    for (name, text) in references {
        parser.node(&parse_json(text)?, "").map_err(|reason| format!("in {name}: {reason}"))?;
    }
    let root = parser.node(&parse_json(text)?, "")?;
    Ok(Schema::new(Format::Avro, root, parser.structs))
}

pub(super) fn is_record(text: &str) -> bool {
    parse_json(text).is_ok_and(|schema| schema["type"] == "record")
}

#[derive(Default)]
struct Parser {
    structs: Vec<Struct>,
    named: HashMap<String, Node>,
}

impl Parser {
    fn node(&mut self, schema: &Value, namespace: &str) -> Result<Node, String> {
        match schema {
            Value::String(name) => self.by_name(name, namespace),
            Value::Array(branches) if branches.iter().any(Value::is_array) => {
                Err("a union cannot hold another".into())
            }
            Value::Array(branches) => branches
                .iter()
                .map(|branch| self.node(branch, namespace))
                .collect::<Result<_, _>>()
                .map(Node::Union),
            Value::Object(_) => match schema["type"].as_str() {
                Some("record" | "error" | "enum" | "fixed") => self.define(schema, namespace),
                Some("array") => Ok(Node::List(self.node(&schema["items"], namespace)?.into())),
                Some("map") => Ok(Node::Map(
                    Node::plain(Leaf::Text).into(),
                    self.node(&schema["values"], namespace)?.into(),
                )),
                _ => Ok(annotated(self.node(&schema["type"], namespace)?, schema)),
            },
            _ => Err("a type is missing, or is not a name, an object or a union".into()),
        }
    }

    fn by_name(&self, name: &str, namespace: &str) -> Result<Node, String> {
        Ok(Node::plain(match name {
            "null" => return Ok(Node::Null),
            "boolean" => Leaf::Bool,
            "int" => Leaf::Int32,
            "long" => Leaf::Int64,
            "float" => Leaf::Float32,
            "double" => Leaf::Float64,
            "string" => Leaf::Text,
            "bytes" => Leaf::Bytes,
            _ => {
                let named = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                return named.cloned().ok_or_else(|| format!("the type {name:?} is not defined"));
            }
        }))
    }

    fn define(&mut self, schema: &Value, namespace: &str) -> Result<Node, String> {
        let name = schema["name"].as_str().ok_or("a record, enum or fixed has no name")?;
        let name = full_name(name, schema["namespace"].as_str().unwrap_or(namespace));
        let lacks = |what: &str| format!("{name:?} has no valid {what}");
        let node = match schema["type"].as_str() {
            Some("enum") => {
                let symbols = schema["symbols"].as_array().ok_or_else(|| lacks("symbols"))?;
                let labels = (0..).zip(symbols).map(|(index, symbol)| Some((index, symbol.as_str()?.into())));
                Node::Enum(labels.collect::<Option<_>>().ok_or_else(|| lacks("symbols"))?)
            }
            Some("fixed") => {
                let size = schema["size"].as_u64().and_then(|size| size.try_into().ok());
                annotated(Node::plain(Leaf::Fixed(size.ok_or_else(|| lacks("size"))?)), schema)
            }
            _ => {
                let index = self.structs.len();
                self.structs.push(Struct::new(Vec::new()));
                self.named.insert(name.clone(), Node::Struct(index));
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                for field in schema["fields"].as_array().ok_or_else(|| lacks("fields"))? {
                    let name = field["name"].as_str().ok_or_else(|| lacks("name for a field"))?;
                    let aliases = items(&field["aliases"]).iter().filter_map(Value::as_str).map(Into::into);
                    let field = Field {
                        aliases: aliases.collect(),
                        ..Field::new(name, self.node(&field["type"], namespace)?)
                    };
                    self.structs[index].fields.push(field);
                }
                match &self.structs[index].fields[..] {
                    [
                        Field { node: Node::Leaf(Leaf::Int32, _), .. },
                        Field { node: Node::Leaf(Leaf::Bytes, _), .. },
                    ] if name == super::connect::SCALED => Node::plain(Leaf::Scaled),
                    _ => Node::Struct(index),
                }
            }
        };
        self.named.insert(name, node.clone());
        Ok(node)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

/// A logical type that is unknown, or on the wrong type, is ignored, as Avro's specification asks.
fn annotated(node: Node, schema: &Value) -> Node {
    let Node::Leaf(leaf, before) = node else { return node };
    let meaning = match (schema["logicalType"].as_str().unwrap_or_default(), leaf) {
        ("date", Leaf::Int32) => Meaning::Time(Days, Clock::Local),
        ("time-millis", Leaf::Int32) => Meaning::Time(Milliseconds, Clock::OfDay),
        ("time-micros", Leaf::Int64) => Meaning::Time(Microseconds, Clock::OfDay),
        ("timestamp-millis", Leaf::Int64) => Meaning::Time(Milliseconds, Clock::Instant),
        ("timestamp-micros", Leaf::Int64) => Meaning::Time(Microseconds, Clock::Instant),
        ("timestamp-nanos", Leaf::Int64) => Meaning::Time(Nanoseconds, Clock::Instant),
        ("local-timestamp-millis", Leaf::Int64) => Meaning::Time(Milliseconds, Clock::Local),
        ("local-timestamp-micros", Leaf::Int64) => Meaning::Time(Microseconds, Clock::Local),
        ("local-timestamp-nanos", Leaf::Int64) => Meaning::Time(Nanoseconds, Clock::Local),
        ("uuid", Leaf::Text | Leaf::Fixed(16)) => Meaning::Uuid,
        ("duration", Leaf::Fixed(12)) => Meaning::Duration,
        ("big-decimal", Leaf::Bytes) => Meaning::BigDecimal,
        ("decimal", Leaf::Bytes | Leaf::Fixed(_)) => decimal(schema).unwrap_or(before),
        _ => Meaning::of_connect(&schema["connect.name"], &schema["connect.parameters"]).unwrap_or(before),
    };
    let is_short = leaf == Leaf::Int32 && schema["connect.type"] == "int16";
    Node::Leaf(if is_short { Leaf::Int16 } else { leaf }, meaning)
}

fn decimal(schema: &Value) -> Option<Meaning> {
    let scale = if schema["scale"].is_null() { 0 } else { schema["scale"].as_i64()?.try_into().ok()? };
    Some(Meaning::Decimal { precision: schema["precision"].as_u64()?.try_into().ok(), scale })
}
