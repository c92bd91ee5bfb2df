//! Protobuf files, compiled without `protoc`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::thread;

use protox::prost_reflect::{FieldDescriptor, FileDescriptor, Kind, MapKey, MessageDescriptor};

use super::imports::Files;
use super::{Field, Format, Known, Leaf, Meaning, Node, References, Schema, Struct, Tag};

/// The name of the file that is being compiled.
const MAIN: &str = "duly-schema.proto";

/// Unless it is optimised, the compiler recurses for each character of a comment, a string or a name.
const STACK: usize = 256 << 20;

/// Imports that are not among `references` are looked for near `path`.
pub(super) fn parse(
    text: &str,
    references: &References,
    path: Option<&Path>,
    message: Option<&str>,
) -> Result<Schema, String> {
    thread::scope(|scope| {
        let compile = || compile(text, references, path, message);
        let compiler = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, compile);
        compiler.map_err(|error| error.to_string())?.join().map_err(|_| "its compiler panicked")?
    })
}

fn compile(
    text: &str,
    references: &References,
    path: Option<&Path>,
    message: Option<&str>,
) -> Result<Schema, String> {
    let texts = references.iter().cloned().chain([(MAIN.into(), text.into())]).collect();
    let path = path.and_then(|path| std::path::absolute(path).ok());
    let directories = path.iter().flat_map(|path| path.ancestors().skip(1)).map(Into::into).collect();
    let mut compiler = protox::Compiler::with_file_resolver(Files { texts, directories });
    // Only the debug form says on which line.
    compiler.open_file(MAIN).map_err(|error| format!("{error:?}").replace(&format!("{MAIN}:"), "line "))?;
    let pool = compiler.descriptor_pool();
    let file = pool.get_file_by_name(MAIN).ok_or("it did not compile")?;

    let indexes: HashMap<_, _> =
        pool.all_messages().map(|message| message.full_name().to_owned()).zip(0..).collect();
    let structs = pool.all_messages().map(|message| fields(&message, &indexes)).collect();
    // Python's serializer counts the messages that stand for maps, and Java's counts those in the text.
    // A path that could mean either of two messages means none.
    let (names, counting_maps) = (paths(&file, false), paths(&file, true));
    let mut messages = foldhash::HashMap::default();
    for (path, name) in names.iter().chain(&counting_maps) {
        if [&names, &counting_maps].iter().all(|paths| paths.get(path).is_none_or(|other| other == name)) {
            messages.insert(path.clone(), Node::Struct(indexes[name]));
        }
    }
    let is_wanted = |name: &str| {
        message.is_none_or(|wanted| name == wanted || name == format!("{}.{wanted}", file.package_name()))
    };
    let Some(name) = names.values().find(|name| is_wanted(name)) else {
        let names: Vec<_> = names.into_values().collect();
        return Err(format!("it has no such message, only [{}]", names.join(", ")));
    };
    Ok(Schema { messages, ..Schema::new(Format::Protobuf, Node::Struct(indexes[name]), structs) })
}

/// The names of a file's messages, by the indexes that lead to them.
fn paths(file: &FileDescriptor, counts_maps: bool) -> BTreeMap<Vec<i64>, String> {
    let mut pending: Vec<_> = (0..).zip(file.messages()).map(|(index, top)| (vec![index], top)).collect();
    let mut names = BTreeMap::new();
    while let Some((path, message)) = pending.pop() {
        let children = message.child_messages().filter(|child| counts_maps || !child.is_map_entry());
        pending.extend((0..).zip(children).map(|(index, child)| ([&path[..], &[index]].concat(), child)));
        if !message.is_map_entry() {
            names.insert(path, message.full_name().to_owned());
        }
    }
    names
}

fn fields(message: &MessageDescriptor, indexes: &HashMap<String, usize>) -> Struct {
    let (mut fields, mut tags) = (Vec::new(), Vec::new());
    for field in message.fields() {
        let node = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let [key, value] = [entry.map_entry_key_field(), entry.map_entry_value_field()];
                Node::Map(node(&key, indexes).into(), node(&value, indexes).into())
            }
            _ if field.is_list() => Node::List(node(&field, indexes).into()),
            _ => node(&field, indexes),
        };
        let oneof = field.field_descriptor_proto().oneof_index.and_then(|index| index.try_into().ok());
        tags.push(Tag { number: field.number(), field: fields.len(), oneof });
        let (aliases, optional) = (vec![field.json_name().into()], field.supports_presence());
        fields.push(Field { aliases, optional, ..Field::new(field.name(), node) });
    }
    tags.sort_by_key(|tag| tag.number);
    let known = match (message.package_name(), message.name()) {
        ("google.protobuf", "Timestamp") => Some(Known::Timestamp),
        ("google.protobuf", "Duration") => Some(Known::Duration),
        ("google.protobuf", name) if name == "Struct" || is_wrapper(name) => Some(Known::Wrapper),
        ("google.type", "Decimal") => Some(Known::Wrapper),
        ("google.type", "Date") => Some(Known::Date),
        ("google.type", "TimeOfDay") => Some(Known::TimeOfDay),

        (_, "VariableScaleDecimal") if fields.iter().map(|field| &field.name).eq(["scale", "value"]) => {
            Some(Known::Decimal)
        }
        _ => None,
    };
    Struct { tags, oneofs: message.oneofs().len(), known, ..Struct::new(fields) }
}

fn is_wrapper(name: &str) -> bool {
    let kinds =
        ["", "List", "Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"];
    name.strip_suffix("Value").is_some_and(|kind| kinds.contains(&kind))
}

fn node(field: &FieldDescriptor, indexes: &HashMap<String, usize>) -> Node {
    Node::plain(match field.kind() {
        Kind::Double => Leaf::Float64,
        Kind::Float => Leaf::Float32,
        Kind::Int32 => Leaf::Int32,
        Kind::Int64 => Leaf::Int64,
        Kind::Uint32 => Leaf::UInt32,
        Kind::Uint64 => Leaf::UInt64,
        Kind::Sint32 => Leaf::SInt32,
        Kind::Sint64 => Leaf::SInt64,
        Kind::Fixed32 => Leaf::Fixed32,
        Kind::Fixed64 => Leaf::Fixed64,
        Kind::Sfixed32 => Leaf::SFixed32,
        Kind::Sfixed64 => Leaf::SFixed64,
        Kind::Bool => Leaf::Bool,
        Kind::String => Leaf::Text,
        Kind::Bytes => Leaf::Bytes,
        Kind::Message(message) if message.full_name() == "confluent.type.Decimal" => {
            return Node::Leaf(Leaf::Scaled, stated_decimal(field).unwrap_or(Meaning::Plain));
        }
        Kind::Message(message) => return Node::Struct(indexes[message.full_name()]),
        Kind::Enum(labels) if labels.full_name() == "google.protobuf.NullValue" => return Node::Null,
        Kind::Enum(labels) => {
            let mut labels: Vec<_> =
                labels.values().map(|label| (label.number().into(), label.name().into())).collect();
            labels.sort_by_key(|(number, _)| *number);
            labels.dedup_by_key(|(number, _)| *number);
            return Node::Enum(labels.into());
        }
    })
}

/// The precision and scale in a field's `confluent.field_meta`.
fn stated_decimal(field: &FieldDescriptor) -> Option<Meaning> {
    let (options, meta) =
        (field.options(), field.parent_pool().get_extension_by_name("confluent.field_meta")?);
    let meta = options.extensions().find(|(extension, _)| *extension == meta)?.1.as_message()?;
    let parameters = meta.get_field_by_name("params")?;
    let number =
        |name: &str| parameters.as_map()?.get(&MapKey::String(name.into()))?.as_str()?.parse::<u16>().ok();
    Some(Meaning::Decimal { precision: number("precision"), scale: number("scale")?.into() })
}
