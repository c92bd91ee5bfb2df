//! Reading the values of a pipeline file's keys, for `deserialize_with`.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::UNSET;

/// The text of a string, a number, a boolean or a time.
fn text_of(value: toml::Value) -> Result<String, &'static str> {
    match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Array(_) | toml::Value::Table(_) => Err("expected a single value"),
        toml::Value::Integer(number) => Ok(number.to_string()),
        toml::Value::Float(number) => Ok(number.to_string()),
        toml::Value::Boolean(truth) => Ok(truth.to_string()),
        toml::Value::Datetime(time) => Ok(time.to_string()),
    }
}

/// Reads a value as its flag would be read, so that `64` and `"${CONCURRENCY}"` both work.
fn parsed<'de, D: Deserializer<'de>, T, E: std::fmt::Display>(
    deserializer: D,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, D::Error> {
    let Some(text) = text(deserializer)?.filter(|text| !text.contains(UNSET)) else { return Ok(None) };
    // The value is not quoted, since a variable may have put a secret there.
    parse(&text).map(Some).map_err(|error| D::Error::custom(format!("the value is not valid: {error}")))
}

pub(super) fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    text_of(toml::Value::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

pub(super) fn truth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    number(deserializer).map(Option::unwrap_or_default)
}

/// Reads a list, or a single value as a list of one.
pub(super) fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let items = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(items) => items,
        single => vec![single],
    };
    items.into_iter().map(text_of).collect::<Result<_, _>>().map_err(D::Error::custom)
}

/// Reads names and values. A name's dots need no quotes, though TOML takes them for nesting.
pub(crate) fn pairs<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let (mut pairs, mut pending) = (BTreeMap::new(), Vec::from_iter(toml::Table::deserialize(deserializer)?));
    while let Some((name, value)) = pending.pop() {
        match value {
            toml::Value::Table(inner) => {
                pending.extend(inner.into_iter().map(|(rest, v)| (format!("{name}.{rest}"), v)))
            }
            value => drop(pairs.insert(name, text_of(value).map_err(D::Error::custom)?)),
        }
    }
    Ok(pairs)
}

macro_rules! readers {
    ($($name:ident: $type:ty),*) => {$(
        pub(super) fn $name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<$type>, D::Error> {
            parsed(deserializer, crate::values::$name)
        }
    )*};
}

readers! {
    guarantee: crate::values::Guarantee, order: duly::Order, on_failure: duly::OnFailure, commit: duly::Commit,
    position: duly::Position, duration: std::time::Duration, bytes: usize
}

pub(super) fn number<'de, D: Deserializer<'de>, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    parsed(deserializer, |text| text.trim().parse())
}

pub(super) fn coordinates<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<crate::values::Coordinates>, D::Error> {
    list(deserializer)?
        .iter()
        .map(|text| crate::values::coordinates(text).map_err(D::Error::custom))
        .collect()
}
