//! The columns that would hold a schema's records.

use super::{Known, Leaf, Meaning, Node, Schema};
use crate::convert::Clock;
use crate::{Column, EpochUnit, MAX_DEPTH, OPERATION, Settings, Type};

/// Named types can multiply a small schema. Past so many fields, structs stay JSON.
const MAX_FIELDS: usize = 10_000;

impl Schema {
    /// A column for each field of `root`, or nothing if it has no fields.
    pub(crate) fn columns_of(&self, root: &Node, settings: &Settings) -> Option<Vec<Column>> {
        let row = if settings.unwrap.is_some() { self.field(root, "after")? } else { root };
        let Type::Struct(mut columns) = (Mapper { schema: self, open: Vec::new(), fields: 0 }).kind(row, 0)
        else {
            return None;
        };
        if settings.unwrap.is_some() && !settings.maps_operation() {
            columns.push(Column::new(OPERATION, Type::TEXT));
        }
        Some(columns)
    }
}

struct Mapper<'a> {
    schema: &'a Schema,
    /// The structs that enclose the type being mapped. One that contains itself is JSON from there on.
    open: Vec<usize>,
    fields: usize,
}

impl Mapper<'_> {
    fn kind(&mut self, node: &Node, depth: usize) -> Type {
        let mut inner = |node| Box::new(Column::new("", self.kind(node, depth + 1)));
        match node.sole() {
            Node::Leaf(leaf, meaning) => scalar(*leaf, *meaning),
            Node::Null | Node::Enum(_) => Type::TEXT,
            _ if depth == MAX_DEPTH => Type::Json,
            Node::List(item) => Type::List(inner(item)),
            Node::Map(key, value) => Type::Map { key: inner(key).kind.into(), value: inner(value) },
            Node::Struct(index) => self.of_struct(*index, depth),
            Node::Union(_) | Node::Any => Type::Json,
        }
    }

    fn of_struct(&mut self, index: usize, depth: usize) -> Type {
        let of = &self.schema.structs[index];
        match (of.known, &of.fields[..]) {
            (Some(Known::Timestamp), _) => Type::TIMESTAMP_TZ,
            (Some(Known::Duration), _) => Type::TEXT,
            (Some(Known::Date), _) => Type::Date,
            (Some(Known::TimeOfDay), _) => Type::TIME,
            (Some(Known::Decimal), _) => Type::NUMERIC,
            (Some(Known::Wrapper), [super::Field { node: Node::Leaf(leaf, meaning), .. }]) => {
                scalar(*leaf, *meaning)
            }
            (Some(Known::Wrapper), _) | (None, []) => Type::Json,
            _ if self.open.contains(&index) || self.fields > MAX_FIELDS => Type::Json,
            (None, fields) => {
                self.open.push(index);
                self.fields += fields.len();
                let columns =
                    fields.iter().map(|field| Column::new(&field.name, self.kind(&field.node, depth + 1)));
                let kind = Type::Struct(columns.collect());
                self.open.pop();
                kind
            }
        }
    }
}

fn scalar(leaf: Leaf, meaning: Meaning) -> Type {
    match (meaning, leaf) {
        (Meaning::Time(EpochUnit::Days, _), _) => Type::Date,
        (Meaning::Time(_, Clock::OfDay), _) => Type::TIME,
        (Meaning::Time(_, Clock::Local), _) => Type::TIMESTAMP,
        (Meaning::Time(_, Clock::Instant), _) => Type::TIMESTAMP_TZ,
        (Meaning::Decimal { precision: Some(precision @ 1..=38), scale }, _)
            if (0..=precision.into()).contains(&scale) =>
        {
            Type::Decimal { precision: precision as u8, scale: scale as i8 }
        }
        (Meaning::Decimal { .. } | Meaning::BigDecimal | Meaning::Unscaled, _) | (_, Leaf::Scaled) => {
            Type::NUMERIC
        }
        (Meaning::Uuid, _) => Type::Uuid,
        (Meaning::Json, _) => Type::Json,
        (Meaning::Span(_) | Meaning::Duration, _) | (_, Leaf::Text) => Type::TEXT,
        (_, Leaf::Bool) => Type::Bool,
        (_, Leaf::Int16) => Type::Int16,
        (_, Leaf::Int32 | Leaf::SInt32 | Leaf::SFixed32) => Type::Int32,
        (_, Leaf::Int64 | Leaf::SInt64 | Leaf::SFixed64 | Leaf::UInt32 | Leaf::Fixed32) => Type::Int64,
        (_, Leaf::UInt64 | Leaf::Fixed64) => Type::Decimal { precision: 20, scale: 0 },
        (_, Leaf::Float32) => Type::Float32,
        (_, Leaf::Float64) => Type::Float64,
        (_, Leaf::Bytes | Leaf::Fixed(_)) => Type::Bytes,
    }
}
