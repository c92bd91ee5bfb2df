//! The columns that JSON records call for, where no schema says.

use jiter::Peek;

use super::cursor::Cursor;
use super::document::{is_object, without_bom};
use crate::convert::Scalar;
use crate::names::Names;
use crate::{Column, Error, Type};

/// What the values of a field have been.
#[derive(Default)]
pub(crate) enum Shape {
    /// Null, if anything.
    #[default]
    Unknown,
    Scalar(Type),
    List(Box<Shape>),
    Object(Box<Names>, Vec<(String, Shape)>),
}

/// For whole numbers beyond 64 bits, such as unsigned ids.
const LARGE: Type = Type::Decimal { precision: 38, scale: 0 };

impl Shape {
    /// Takes in a JSON object. Anything else is left for a decoder to refuse.
    pub(crate) fn add(&mut self, json: &[u8]) {
        if is_object(json) {
            let _ = self.observe(&mut Cursor::new(without_bom(json), Vec::new()));
        }
    }

    /// A column for each field. Its type is that of its first value, but a number's widens to hold later
    /// ones. A field that is only ever null or empty has no type, and gets no column.
    pub(crate) fn into_columns(self) -> Vec<Column> {
        match self.into_type() {
            Some(Type::Struct(columns)) => columns,
            _ => Vec::new(),
        }
    }

    fn observe(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Error> {
        let peek = cursor.peek()?;
        if let Self::Unknown = self {
            *self = match peek {
                Peek::Null => Self::Unknown,
                Peek::Object => Self::Object(Box::default(), Vec::new()),
                Peek::Array => Self::List(Box::default()),
                Peek::String => Self::Scalar(Type::TEXT),
                Peek::True | Peek::False => Self::Scalar(Type::Bool),
                _ => Self::Scalar(Type::Int64),
            };
        }
        match (self, peek) {
            (Self::Object(names, fields), Peek::Object) => {
                let (mut next, mut guess) = (cursor.first_key()?, 0);
                while let Some(name) = next {
                    let index = names.find(name, guess, &mut String::new()).unwrap_or_else(|| {
                        names.add(name);
                        fields.push((name.into(), Self::Unknown));
                        fields.len() - 1
                    });
                    fields[index].1.observe(cursor)?;
                    (next, guess) = (cursor.next_key()?, index + 1);
                }
            }
            (Self::List(item), Peek::Array) => {
                let mut more = cursor.first_item()?;
                while more {
                    item.observe(cursor)?;
                    more = cursor.next_item()?;
                }
            }
            (Self::Scalar(kind @ (Type::Int64 | Type::Decimal { .. })), _) if peek != Peek::Null => {
                match cursor.scalar(peek)? {
                    Scalar::Number(text) if text.iter().any(|byte| b".eE".contains(byte)) => {
                        *kind = Type::Float64
                    }
                    Scalar::Number(text)
                        if str::from_utf8(text).is_ok_and(|text| text.parse::<i64>().is_err()) =>
                    {
                        *kind = LARGE;
                    }
                    _ => {}
                }
            }
            _ => _ = cursor.skip()?,
        }
        Ok(())
    }

    fn into_type(self) -> Option<Type> {
        match self {
            Self::Unknown => None,
            Self::Scalar(kind) => Some(kind),
            Self::List(item) => Some(Type::List(Box::new(Column::new("", item.into_type()?)))),
            Self::Object(_, fields) => {
                let column = |(name, shape): (String, Self)| Some(Column::new(name, shape.into_type()?));
                let columns: Vec<_> = fields.into_iter().filter_map(column).collect();
                (!columns.is_empty()).then_some(Type::Struct(columns))
            }
        }
    }
}
