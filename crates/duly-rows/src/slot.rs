//! A column prepared for decoding, and the rules for nulls and missing fields.

use crate::convert::{self, Clock, Scalar};
use crate::names::Names;
use crate::schema::{Leaf, Meaning, Node, Schema};
use crate::{
    Column, EpochUnit, Error, MAX_DEPTH, Problem, Scale, SetupError, TimeRules, Type, Vector, debezium,
};

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// What errors call the column.
    pub(crate) name: String,
    /// Where in a record it is read from.
    pub(crate) path: String,
    pub(crate) kind: Type,
    pub(crate) time: TimeRules,
    /// What its values stand for where no schema says so.
    pub(crate) stated: Meaning,
    /// What they stand for in the JSON at hand.
    pub(crate) meaning: Meaning,
    /// A struct's fields, a list's item, or a map's key and value.
    pub(crate) children: Vec<Slot>,
    /// The names of a struct's fields.
    pub(crate) names: Names,
    /// How many values it holds for one row, even a null one.
    pub(crate) width: u64,
    nullable: bool,
    has_default: bool,
}

impl Slot {
    pub(crate) fn new(column: &Column, path: String, time: TimeRules) -> Result<Self, SetupError> {
        Self::nested(column, column.name.clone(), path, time, 0)
    }

    fn nested(
        column: &Column,
        name: String,
        path: String,
        time: TimeRules,
        depth: usize,
    ) -> Result<Self, SetupError> {
        let refuse = |reason: &str| Err(SetupError::column(&name, reason));
        let child = |column: &Column, suffix: &str| {
            Self::nested(column, format!("{name}{suffix}"), format!("{path}{suffix}"), time, depth + 1)
        };
        let mut names = Names::default();
        let children = match &column.kind {
            kind if kind.is_nested() && depth == MAX_DEPTH => return refuse(&Problem::TooDeep.to_string()),
            Type::Decimal { precision: 0 | 39.., .. } => return refuse("precision must be from 1 to 38"),
            kind if kind.second_digits() > Some(6) => {
                return refuse("at most 6 digits after the second can be kept");
            }
            Type::List(item) => vec![child(item, "[]")?],
            Type::Map { key, .. } if key.is_nested() || **key == Type::Json => {
                return refuse("a map's keys cannot be JSON or nested");
            }
            Type::Map { key, value } => {
                vec![child(&Column::new("", (**key).clone()).not_null(), "[key]")?, child(value, "[]")?]
            }
            Type::Struct(fields) => {
                if let Some(field) = fields.iter().find(|field| names.add(&field.name).is_none()) {
                    return refuse(&format!("two fields are named `{}`", field.name));
                }
                fields
                    .iter()
                    .map(|field| child(field, &format!(".{}", field.name)))
                    .collect::<Result<_, _>>()?
            }
            _ => Vec::new(),
        };
        let Column { nullable, has_default, .. } = *column;
        let (kind, stated, meaning) = (column.kind.clone(), Meaning::Plain, Meaning::Plain);
        let width =
            if let Type::Struct(_) = kind { children.iter().map(|field| field.width).sum() } else { 1 };
        Ok(Self { name, path, kind, time, stated, meaning, children, names, width, nullable, has_default })
    }

    /// Takes in the column's `scale`, and how Debezium writes its type.
    pub(crate) fn state(&mut self, scale: Option<Scale>, debezium: bool) {
        self.stated = match (scale, &self.kind) {
            (Some(Scale::Digits(scale)), kind) if !kind.is_nested() => {
                Meaning::Decimal { precision: None, scale }
            }
            _ if !debezium => Meaning::Plain,
            (None, kind) if kind.is_number() => Meaning::Unscaled,
            (_, Type::Date) if self.time.epoch.is_none() => Meaning::Time(EpochUnit::Days, Clock::Local),
            (_, Type::Json) => Meaning::Json,
            _ => Meaning::Plain,
        };
        self.meaning = self.stated;
        self.children.iter_mut().for_each(|child| child.state(scale, debezium));
    }

    /// Takes in what the schema of some JSON says about the column's field, or that it says nothing.
    pub(crate) fn learn(&mut self, field: Option<(&Schema, &Node)>) {
        let node = field.map(|(_, node)| node.sole());
        self.meaning = match node {
            Some(Node::Leaf(Leaf::Scaled, _)) => Meaning::Unscaled,
            Some(Node::Leaf(_, Meaning::Plain)) if self.stated == Meaning::Unscaled => Meaning::Plain,
            Some(Node::Leaf(_, meaning)) if *meaning != Meaning::Plain => *meaning,
            _ => self.stated,
        };
        self.children.iter_mut().for_each(|child| child.learn(None));
        let Some((schema, parent)) = field else { return };
        match (&self.kind, node, self.children.last_mut()) {
            (Type::List(_), Some(Node::List(inner)), Some(last))
            | (Type::Map { .. }, Some(Node::Map(_, inner)), Some(last)) => last.learn(Some((schema, inner))),
            _ => {
                for field in schema.fields(parent) {
                    if let Some(index) = self.names.find(&field.name, 0, &mut String::new()) {
                        self.children[index].learn(Some((schema, &field.node)));
                    }
                }
            }
        }
    }

    /// For Debezium's placeholder. Where rows are only appended, text keeps it, to tell it from a null.
    pub(crate) fn push_unchanged(&self, vector: &mut Vector, upserts: bool) -> Result<(), Error> {
        if upserts {
            vector.changed.clear(vector.len);
            vector.present.clear(vector.len);
            vector.push_null();
            Ok(())
        } else if self.kind == Type::TEXT {
            convert::push(self, None, Scalar::Text(debezium::PLACEHOLDER), vector)
        } else {
            self.push_null(vector)
        }
    }

    pub(crate) fn holds_time(&self) -> bool {
        self.kind.is_time() || self.children.iter().any(Self::holds_time)
    }

    pub(crate) fn push_null(&self, vector: &mut Vector) -> Result<(), Error> {
        if !self.nullable {
            return Err(Error::refused(self, "null", Problem::Null));
        }
        vector.push_null();
        Ok(())
    }

    /// Fails if `row` has its value already. Keeping either of the two would lose the other.
    #[inline]
    pub(crate) fn check_vacant(&self, vector: &Vector, row: usize) -> Result<(), Error> {
        if vector.len > row { Err(Error::in_column(self, Problem::Repeated)) } else { Ok(()) }
    }
}

/// Ends `row` of a table or struct by marking as missing what the record did not fill.
#[inline]
pub(crate) fn finish_row(slots: &[Slot], vectors: &mut [Vector], row: usize) -> Result<(), Error> {
    for (slot, vector) in slots.iter().zip(vectors).filter(|(_, vector)| vector.len == row) {
        if !slot.nullable && !slot.has_default {
            return Err(Error::in_column(slot, Problem::Missing));
        }
        vector.present.clear(row);
        vector.push_null();
    }
    Ok(())
}
