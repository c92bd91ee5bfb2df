//! The schemas that Kafka Connect's JSON converter puts beside each payload.

use serde_json::Value;

use super::{Field, Format, Leaf, Meaning, Node, Schema, Struct, items};

/// The name of Debezium's decimal that carries its own scale.
pub(super) const SCALED: &str = "io.debezium.data.VariableScaleDecimal";

pub(super) fn parse(json: &[u8]) -> Result<Schema, String> {
    let schema: Value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let mut structs = Vec::new();
    let root = node(&schema, &mut structs);
    Ok(Schema::new(Format::Json, root, structs))
}

pub(super) fn leaf(name: &Value) -> Option<Leaf> {
    Some(match name.as_str()? {
        "boolean" => Leaf::Bool,
        "int8" | "int16" => Leaf::Int16,
        "int32" => Leaf::Int32,
        "int64" => Leaf::Int64,
        "float" | "float32" => Leaf::Float32,
        "double" | "float64" => Leaf::Float64,
        "string" => Leaf::Text,
        "bytes" => Leaf::Bytes,
        _ => return None,
    })
}

fn node(schema: &Value, structs: &mut Vec<Struct>) -> Node {
    match schema["type"].as_str() {
        Some("struct") if schema["name"] == SCALED => Node::plain(Leaf::Scaled),
        Some("struct") => {
            let field = |field: &Value| Some(Field::new(field["field"].as_str()?, node(field, structs)));
            let fields = items(&schema["fields"]).iter().filter_map(field).collect();
            structs.push(Struct::new(fields));
            Node::Struct(structs.len() - 1)
        }
        Some("array") => Node::List(node(&schema["items"], structs).into()),
        // With other keys, a map is written as an array of pairs.
        Some("map") if schema["keys"]["type"] == "string" => {
            Node::Map(Node::plain(Leaf::Text).into(), node(&schema["values"], structs).into())
        }
        _ => {
            let meaning =
                Meaning::of_connect(&schema["name"], &schema["parameters"]).unwrap_or(Meaning::Plain);
            leaf(&schema["type"]).map_or(Node::Any, |leaf| Node::Leaf(leaf, meaning))
        }
    }
}
