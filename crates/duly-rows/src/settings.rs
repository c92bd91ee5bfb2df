//! What a user can say about how records become rows.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{SetupError, Source};

/// The settings that every table sink shares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Mappings by column name. Other columns match the value's fields by name.
    pub columns: BTreeMap<String, Mapping>,
    /// What to do about a field that no column takes.
    pub unknown_fields: UnknownFields,
    /// The envelope to take rows out of.
    pub unwrap: Option<Unwrap>,
}

impl Settings {
    /// Whether `columns` has one that takes a change event's operation.
    pub fn maps_operation(&self) -> bool {
        self.columns.values().any(|mapping| mapping.from == Some(Source::operation()))
    }
}

/// An envelope around rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unwrap {
    /// Debezium's change events.
    Debezium,
}

/// How a decimal is written where no schema says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum Scale {
    /// As the bytes of an integer, in JSON base64, with so many of its digits after the point.
    Digits(i32),
    /// `"text"`: spelled out.
    Text,
}

impl TryFrom<serde_json::Value> for Scale {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let digits = value.as_str().map_or_else(|| value.to_string(), Into::into).parse().map(Self::Digits);
        digits.or_else(|_| (value == "text").then_some(Self::Text).ok_or("a scale is a number, or \"text\""))
    }
}

/// What to do about a field that no column takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnknownFields {
    /// Drop it, count it and report its name once.
    #[default]
    Report,
    /// Fail the record.
    Refuse,
}

/// How one column is filled: `"date(timestamp)"`, or `{ from = "value.at", epoch = "ms" }`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    /// Where the value comes from, if not from the field with the column's name.
    pub from: Option<Source>,
    /// How times are read, those in nested fields too.
    pub time: TimeRules,
    /// How decimals are read, those in nested fields too.
    pub scale: Option<Scale>,
}

/// What would have to be guessed about a time, and so must be stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeRules {
    /// The unit of a time that is given as a number.
    pub epoch: Option<EpochUnit>,
    /// The zone of times that have none, in the record or in the column.
    pub zone: Option<Zone>,
    /// Whether to round down a time that is more precise than the column.
    pub truncate: bool,
}

/// The unit of a number that counts from 1970, or from midnight for a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum EpochUnit {
    /// `"days"`
    #[serde(rename = "days")]
    Days,
    /// `"s"`
    #[serde(rename = "s", alias = "seconds")]
    Seconds,
    /// `"ms"`
    #[serde(rename = "ms", alias = "milliseconds")]
    Milliseconds,
    /// `"us"`
    #[serde(rename = "us", alias = "microseconds")]
    Microseconds,
    /// `"ns"`
    #[serde(rename = "ns", alias = "nanoseconds")]
    Nanoseconds,
}

/// A time zone. Only UTC is offered: elsewhere a clock reading can be ambiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Zone {
    /// `"UTC"`
    #[serde(rename = "UTC", alias = "utc")]
    Utc,
}

impl std::str::FromStr for Mapping {
    type Err = SetupError;

    fn from_str(text: &str) -> Result<Self, SetupError> {
        Ok(Self { from: Some(text.parse()?), ..Self::default() })
    }
}

// Not an untagged enum, whose errors would hide what is wrong with either form.
impl<'de> Deserialize<'de> for Mapping {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MappingVisitor)
    }
}

struct MappingVisitor;

impl<'de> Visitor<'de> for MappingVisitor {
    type Value = Mapping;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a field such as \"value.a.b\", or a table with `from`, `epoch`, `zone`, `truncate` or `scale`",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Mapping, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Mapping, A::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Table {
            from: Option<Source>,
            epoch: Option<EpochUnit>,
            zone: Option<Zone>,
            truncate: bool,
            scale: Option<Scale>,
        }
        let Table { from, epoch, zone, truncate, scale } =
            Table::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Mapping { from, time: TimeRules { epoch, zone, truncate }, scale })
    }
}
