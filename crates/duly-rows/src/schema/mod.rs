//! What a writer's schema says, in one model for Avro, Protobuf, JSON Schema and Kafka Connect.

mod avro;
mod columns;
mod connect;
mod imports;
mod json;
mod meaning;
mod protobuf;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use serde_json::Value;

pub(crate) use self::meaning::Meaning;
use crate::SetupError;

/// The schemas that another refers to, by the names that it uses for them.
pub(crate) type References = [(String, String)];

/// A writer's schema.
#[derive(Debug)]
pub struct Schema {
    /// Unique in this process.
    pub(crate) id: u64,
    pub(crate) format: Format,
    pub(crate) root: Node,
    pub(crate) structs: Vec<Struct>,
    /// A Protobuf file's messages, by the indexes that a record's framing names them with.
    pub(crate) messages: HashMap<Vec<i64>, Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Avro,
    Protobuf,
    Json,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Null,
    Leaf(Leaf, Meaning),
    /// Numbers and their labels, sorted.
    Enum(Arc<[(i64, String)]>),
    /// An index into the schema's structs, which lets a type contain itself.
    Struct(usize),
    List(Box<Node>),
    Map(Box<Node>, Box<Node>),
    Union(Vec<Node>),
    /// Any JSON.
    Any,
}

/// How a scalar is written. The last eight are Protobuf's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leaf {
    Bool,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Text,
    Bytes,
    Fixed(usize),
    /// A struct with a decimal's bytes and its scale: Confluent's in Protobuf, and else Debezium's.
    Scaled,
    UInt32,
    UInt64,
    SInt32,
    SInt64,
    Fixed32,
    Fixed64,
    SFixed32,
    SFixed64,
}

#[derive(Debug)]
pub(crate) struct Struct {
    /// Unique in this process.
    pub(crate) id: u64,
    pub(crate) fields: Vec<Field>,
    /// For Protobuf, sorted by number.
    pub(crate) tags: Vec<Tag>,
    pub(crate) oneofs: usize,
    pub(crate) known: Option<Known>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    /// Names to try if no column has the first.
    pub(crate) aliases: Vec<String>,
    pub(crate) node: Node,
    /// For Protobuf: when it is absent it is null, not zero.
    pub(crate) optional: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tag {
    pub(crate) number: u32,
    pub(crate) field: usize,
    pub(crate) oneof: Option<usize>,
}

/// A Protobuf message that stands for a simpler value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Known {
    /// It is its only field, or the one that is set.
    Wrapper,
    Timestamp,
    Duration,
    Date,
    TimeOfDay,
    /// Debezium's.
    Decimal,
}

pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Node {
    fn plain(leaf: Leaf) -> Self {
        Self::Leaf(leaf, Meaning::Plain)
    }

    /// Itself, or the one branch of a union that is not null.
    pub(crate) fn sole(&self) -> &Self {
        let Self::Union(branches) = self else { return self };
        let mut others = branches.iter().filter(|branch| !matches!(branch, Self::Null));
        match (others.next(), others.next()) {
            (Some(only), None) => only.sole(),
            _ => self,
        }
    }
}

impl Struct {
    fn new(fields: Vec<Field>) -> Self {
        Self { id: unique_id(), fields, tags: Vec::new(), oneofs: 0, known: None }
    }
}

impl Field {
    fn new(name: &str, node: Node) -> Self {
        Self { name: name.into(), aliases: Vec::new(), node, optional: false }
    }
}

impl Schema {
    /// Reads an Avro schema (`.avsc`), a JSON Schema (`.json`) or a Protobuf file (`.proto`), whose imports
    /// are looked for in its directory and those above. `message` picks a message other than the first.
    pub fn load(path: impl AsRef<Path>, message: Option<&str>) -> Result<Self, SetupError> {
        let path = path.as_ref();
        let load = || {
            let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
            match (path.extension().and_then(|end| end.to_str()).map(str::to_lowercase).as_deref(), message) {
                (Some("proto"), _) => protobuf::parse(&text, &[], Some(path), message),
                (_, Some(_)) => Err("only a .proto file has messages to choose from".into()),
                (Some("avsc" | "avro"), _) => avro::parse(&text, &[]),
                (Some("json"), _) if avro::is_record(&text) => avro::parse(&text, &[]),
                (Some("json"), _) => json::parse(&text, &[]),
                _ => Err("its name must end in .avsc, .proto or .json".into()),
            }
        };
        load().map_err(|reason| SetupError(format!("cannot use the schema file {path:?}: {reason}")))
    }

    /// Parses an Avro schema.
    pub fn avro(text: &str) -> Result<Self, SetupError> {
        Self::parse(Format::Avro, text, &[]).map_err(SetupError)
    }

    /// Parses a Protobuf file. `message` picks a message other than the first.
    pub fn protobuf(text: &str, message: Option<&str>) -> Result<Self, SetupError> {
        protobuf::parse(text, &[], None, message).map_err(SetupError)
    }

    /// Parses a JSON Schema. It describes columns, and records are not validated against it.
    pub fn json(text: &str) -> Result<Self, SetupError> {
        Self::parse(Format::Json, text, &[]).map_err(SetupError)
    }

    /// Each of `references` comes after those that it needs itself.
    pub(crate) fn parse(format: Format, text: &str, references: &References) -> Result<Self, String> {
        match format {
            Format::Avro => avro::parse(text, references),
            Format::Protobuf => protobuf::parse(text, references, None, None),
            Format::Json => json::parse(text, references),
        }
    }

    /// Parses the schema that Kafka Connect's JSON converter puts in each record.
    pub(crate) fn connect(json: &[u8]) -> Result<Self, String> {
        connect::parse(json)
    }

    fn new(format: Format, root: Node, structs: Vec<Struct>) -> Self {
        Self { id: unique_id(), format, root, structs, messages: HashMap::default() }
    }

    /// The fields of `node`, if it is a struct or an optional one.
    pub(crate) fn fields(&self, node: &Node) -> &[Field] {
        match node.sole() {
            Node::Struct(index) => &self.structs[*index].fields,
            _ => &[],
        }
    }

    pub(crate) fn field(&self, node: &Node, name: &str) -> Option<&Node> {
        self.fields(node).iter().find(|field| field.name == name).map(|field| &field.node)
    }
}

fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| format!("not JSON: {error}"))
}

/// The items of an array. Anything else has none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
