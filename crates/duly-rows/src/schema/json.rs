//! JSON Schema, as far as it tells the types of fields. What is too loose for a type is any JSON.

use std::collections::HashMap;

use serde_json::Value;

use super::{Field, Format, Leaf, Meaning, Node, References, Schema, Struct, connect, items, parse_json};
use crate::EpochUnit::{Days, Microseconds};
use crate::MAX_DEPTH;
use crate::convert::Clock;

/// References can multiply a small schema, so only so many types are followed.
const MAX_NODES: usize = 100_000;

pub(super) fn parse(text: &str, references: &References) -> Result<Schema, String> {
    let documents = references.iter().map(|(name, text)| Ok((name.as_str(), parse_json(text)?)));
    let (documents, root) = (documents.collect::<Result<_, String>>()?, parse_json(text)?);
    let mut parser = Parser { documents: &documents, structs: Vec::new(), open: Vec::new(), nodes: 0 };
    let root = parser.node(&root, &root);
    Ok(Schema::new(Format::Json, root, parser.structs))
}

struct Parser<'a> {
    documents: &'a HashMap<&'a str, Value>,
    structs: Vec<Struct>,
    /// The schemas that enclose the one being read.
    open: Vec<&'a Value>,
    nodes: usize,
}

impl<'a> Parser<'a> {
    fn node(&mut self, schema: &'a Value, document: &'a Value) -> Node {
        self.nodes += 1;
        let recurs = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if recurs || self.open.len() == MAX_DEPTH || self.nodes > MAX_NODES {
            return Node::Any;
        }
        self.open.push(schema);
        let node = self.read(schema, document).unwrap_or(Node::Any);
        self.open.pop();
        node
    }

    fn read(&mut self, schema: &'a Value, document: &'a Value) -> Option<Node> {
        if let Some(reference) = schema["$ref"].as_str() {
            let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            let document = if name.is_empty() { document } else { self.documents.get(name)? };
            return Some(self.node(document.pointer(pointer)?, document));
        }
        if let Some(branches) = schema["oneOf"].as_array().or(schema["anyOf"].as_array())
            && schema["properties"].is_null()
        {
            return Some(Node::Union(branches.iter().map(|branch| self.node(branch, document)).collect()));
        }
        let kinds: Vec<_> = items(&schema["type"]).iter().filter(|kind| *kind != "null").collect();
        let kind = if let [only] = kinds[..] { only } else { &schema["type"] };
        let leaf = match kind.as_str() {
            _ if schema["title"] == connect::SCALED => Leaf::Scaled,
            Some("null") => return Some(Node::Null),
            Some("boolean") => Leaf::Bool,
            Some("integer") => Leaf::Int64,
            Some("number") => Leaf::Float64,
            Some("string") => Leaf::Text,
            None if schema["enum"].as_array().is_some_and(|all| all.iter().all(Value::is_string)) => {
                Leaf::Text
            }
            Some("array") => return Some(Node::List(self.node(&schema["items"], document).into())),
            _ => return self.object(schema, document),
        };
        let meaning = match schema["format"].as_str().filter(|_| leaf == Leaf::Text) {
            Some("date-time") => Meaning::Time(Microseconds, Clock::Instant),
            Some("date") => Meaning::Time(Days, Clock::Local),
            Some("uuid") => Meaning::Uuid,
            _ => {
                Meaning::of_connect(&schema["title"], &schema["connect.parameters"]).unwrap_or(Meaning::Plain)
            }
        };
        Some(Node::Leaf(connect::leaf(&schema["connect.type"]).unwrap_or(leaf), meaning))
    }

    fn object(&mut self, schema: &'a Value, document: &'a Value) -> Option<Node> {
        let Some(properties) = schema["properties"].as_object() else {
            let values = Some(&schema["additionalProperties"]).filter(|values| values.is_object())?;
            return Some(Node::Map(Node::plain(Leaf::Text).into(), self.node(values, document).into()));
        };
        let mut properties: Vec<_> = properties.iter().collect();
        properties.sort_by_key(|(_, schema)| schema["connect.index"].as_u64());
        let fields =
            properties.into_iter().map(|(name, schema)| Field::new(name, self.node(schema, document)));
        let fields = fields.collect();
        self.structs.push(Struct::new(fields));
        Some(Node::Struct(self.structs.len() - 1))
    }
}
