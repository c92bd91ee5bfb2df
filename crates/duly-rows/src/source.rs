//! The expressions in `columns`: a field of the record, or a function of one.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::{MAX_DEPTH, SetupError};

/// Where a column's value comes from, parsed from text such as `key.id` or `date(timestamp)`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Source {
    pub(crate) field: Field,
    pub(crate) function: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Key(Vec<String>),
    Value(Vec<String>),
    /// Of the envelope that the value was taken out of.
    Envelope(Vec<String>),
    Meta(Meta),
}

/// What a record has besides key and value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Meta {
    Header(String),
    Topic,
    Partition,
    Offset,
    Timestamp,
}

/// A part of a time, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Date,
    Year,
    Month,
    Hour,
}

impl Function {
    const ALL: [Self; 4] = [Self::Date, Self::Year, Self::Month, Self::Hour];

    fn name(self) -> &'static str {
        match self {
            Self::Date => "date",
            Self::Year => "year",
            Self::Month => "month",
            Self::Hour => "hour",
        }
    }
}

impl Source {
    pub(crate) fn operation() -> Self {
        Self { field: Field::Envelope(vec!["op".into()]), function: None }
    }
}

impl FromStr for Source {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        let text = text.trim();
        let call = Function::ALL.into_iter().find_map(|function| {
            let argument = text.strip_prefix(function.name())?.strip_prefix('(')?.strip_suffix(')')?;
            Some((argument.trim(), Some(function)))
        });
        let (field, function) = call.unwrap_or((text, None));
        let field = parse_field(field).ok_or_else(|| {
            SetupError(format!(
                "`{text}` is not a field; use key, key.a.b, value, value.a.b, envelope.a.b, header.NAME, topic, \
                 partition, offset or timestamp, alone or inside date(), year(), month() or hour()"
            ))
        })?;
        if function.is_some() && matches!(field, Field::Meta(Meta::Topic | Meta::Partition | Meta::Offset)) {
            return Err(SetupError(format!("`{text}` needs a time as its argument")));
        }
        Ok(Self { field, function })
    }
}

impl TryFrom<String> for Source {
    type Error = SetupError;

    fn try_from(text: String) -> Result<Self, SetupError> {
        text.parse()
    }
}

fn parse_field(text: &str) -> Option<Field> {
    let path = |rest: &str| {
        let names: Vec<String> = rest.split('.').map(String::from).collect();
        (names.len() <= MAX_DEPTH && names.iter().all(|name| !name.is_empty())).then_some(names)
    };
    Some(match text.split_once('.') {
        Some(("key", rest)) => Field::Key(path(rest)?),
        Some(("value", rest)) => Field::Value(path(rest)?),
        Some(("envelope", rest)) => Field::Envelope(path(rest)?),
        Some(("header", name)) if !name.is_empty() => Field::Meta(Meta::Header(name.into())),
        _ => match text {
            "key" => Field::Key(Vec::new()),
            "value" => Field::Value(Vec::new()),
            "topic" => Field::Meta(Meta::Topic),
            "partition" => Field::Meta(Meta::Partition),
            "offset" => Field::Meta(Meta::Offset),
            "timestamp" => Field::Meta(Meta::Timestamp),
            _ => return None,
        },
    })
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (root, path) = match self {
            Self::Key(path) => ("key", path.as_slice()),
            Self::Value(path) => ("value", path.as_slice()),
            Self::Envelope(path) => ("envelope", path.as_slice()),
            Self::Meta(Meta::Header(name)) => ("header", std::slice::from_ref(name)),
            Self::Meta(Meta::Topic) => return f.write_str("topic"),
            Self::Meta(Meta::Partition) => return f.write_str("partition"),
            Self::Meta(Meta::Offset) => return f.write_str("offset"),
            Self::Meta(Meta::Timestamp) => return f.write_str("timestamp"),
        };
        f.write_str(root)?;
        path.iter().try_for_each(|name| write!(f, ".{name}"))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function {
            Some(function) => write!(f, "{}({})", function.name(), self.field),
            None => self.field.fmt(f),
        }
    }
}
