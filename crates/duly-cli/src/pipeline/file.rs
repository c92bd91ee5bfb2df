//! Reading a pipeline file: TOML, with `${NAME}` in strings and `--set` on top.

use std::path::Path;

use duly::Error;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::variables::{Lookup, UNSET, environment, expand};

/// Reads the file, if there is one, and puts each `KEY=VALUE` of `sets` over it. If it is `lenient`, a
/// variable that is not set gets a stand-in.
pub(super) fn read<T: DeserializeOwned>(
    path: Option<&Path>,
    sets: &[String],
    lenient: bool,
) -> Result<T, Error> {
    let text = path.map(crate::input::text).transpose()?.unwrap_or_default();
    let name = path.map_or("--set".into(), Path::to_string_lossy);
    parse(&name, &text, sets, &|name, default| environment(name, default, lenient))
}

fn parse<T: DeserializeOwned>(
    name: &str,
    text: &str,
    sets: &[String],
    lookup: Lookup<'_>,
) -> Result<T, Error> {
    let sets = sets.iter().map(|set| set.split_once('=')).collect::<Option<Vec<_>>>();
    let sets = sets.ok_or_else(|| Error::config("--set takes KEY=VALUE"))?;
    // Each of the sets has a place of its own, behind the text.
    let first_set = text.len() + 1;
    // The line itself is not quoted, since it may hold a secret.
    let locate = |at: Option<usize>, message: &str| {
        let set = at.and_then(|at| sets.get(at.checked_sub(first_set)?));
        Error::config(match (set, at.and_then(|at| text.as_bytes().get(..at))) {
            (Some((key, _)), _) => format!("--set {key}: {message}"),
            (_, Some(before)) => {
                format!("{name}, line {}: {message}", memchr::memchr_iter(b'\n', before).count() + 1)
            }
            _ => format!("{name}: {message}"),
        })
    };
    let located =
        |error: toml::de::Error| locate(error.span().map(|span| span.start), &unquoted(error.message()));
    let mut table = DeTable::parse(text).map_err(located)?;
    for (_, value) in table.get_mut().iter_mut() {
        expand_all(value, lookup).map_err(|(at, message)| locate(Some(at), &message))?;
    }
    for (at, (key, value)) in (first_set..).zip(&sets) {
        put(table.get_mut(), key.trim(), value, at);
    }
    let sink = table.get_ref().get("sink").and_then(|sink| sink.get_ref().get("kafka"));
    for properties in table.get_ref().get("kafka").into_iter().chain(sink) {
        check_properties("", properties).map_err(|(at, error)| locate(Some(at), &error.to_string()))?;
    }
    T::deserialize(toml::de::Deserializer::from(table)).map_err(located)
}

/// serde quotes a string that is in the wrong place, which may be a URL with its password.
fn unquoted(message: &str) -> String {
    let expected = |lead| Some(message.strip_prefix(lead)?.rsplit_once(", expected ")?.1);
    match (expected("invalid type: string "), expected("unknown variant ")) {
        (Some(expected), _) if expected.starts_with("struct") || expected.contains("map") => {
            "this is a table of settings and not a text, as in sink = { to = \"…\" }".into()
        }
        (Some(expected), _) => format!("expected {expected}, and not a text"),
        (_, Some(expected)) => format!("expected {expected}"),
        _ => message.into(),
    }
}

/// Checks the Kafka properties at or under `name` while their places are known.
fn check_properties(name: &str, value: &Spanned<DeValue<'_>>) -> Result<(), (usize, Error)> {
    let text = match value.get_ref() {
        DeValue::Table(table) => {
            return table
                .iter()
                .try_for_each(|(rest, value)| check_properties(&format!("{name}.{rest}"), value));
        }
        DeValue::String(text) if !text.contains(UNSET) => text.to_string(),
        DeValue::Integer(number) if number.radix() == 10 => number.as_str().into(),
        DeValue::Boolean(truth) => truth.to_string(),
        _ => return Ok(()),
    };
    let checked = name.strip_prefix('.').map_or(Ok(()), |name| duly::Properties::check(name, &text));
    checked.map_err(|error| (value.span().start, error))
}

/// Sets a dotted key. A list or a table is TOML, and anything else is text.
fn put<'a>(table: &mut DeTable<'a>, key: &'a str, value: &'a str, at: usize) {
    let (name, rest) = key.split_once('.').map_or((key, None), |(name, rest)| (name, Some(rest)));
    let name = Spanned::new(at..at, name.into());
    // A key with dots of its own, such as a Kafka property, may be there whole.
    table.remove(key);
    let value = match rest {
        Some(rest) => {
            let mut inner = match table.remove(&name).map(Spanned::into_inner) {
                Some(DeValue::Table(inner)) => inner,
                _ => DeTable::new(),
            };
            put(&mut inner, rest, value, at);
            DeValue::Table(inner)
        }
        None => match DeValue::parse(value).map(Spanned::into_inner) {
            Ok(parsed @ (DeValue::Array(_) | DeValue::Table(_) | DeValue::Boolean(_))) => placed(parsed, at),
            _ => DeValue::String(value.into()),
        },
    };
    table.insert(name, Spanned::new(at..at, value));
}

/// The value with all of its parts at one place, so that none is taken for a line of the file.
fn placed(value: DeValue<'_>, at: usize) -> DeValue<'_> {
    let part = |part| Spanned::new(at..at, placed(Spanned::into_inner(part), at));
    match value {
        DeValue::Array(items) => DeValue::Array(items.into_iter().map(part).collect()),
        DeValue::Table(table) => DeValue::Table(
            table
                .into_iter()
                .map(|(key, value)| (Spanned::new(at..at, key.into_inner()), part(value)))
                .collect(),
        ),
        single => single,
    }
}

fn expand_all(value: &mut Spanned<DeValue<'_>>, lookup: Lookup<'_>) -> Result<(), (usize, String)> {
    let at = value.span().start;
    match value.get_mut() {
        DeValue::String(text) => {
            *text = expand(text, lookup).map_err(|message| (at, message))?.into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand_all(item, lookup)),
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, value)| expand_all(value, lookup)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::pipeline::Pipeline;

    /// Only the variable `N` is no secret.
    fn error(text: &str, sets: &[String]) -> Option<String> {
        let lookup = |name: &str, _: Option<&str>| {
            Ok(if name == "N" { "64" } else { "postgres://me:s3cr3t@h/" }.into())
        };
        parse::<Pipeline>("p", text, sets, &lookup).err().map(|error| error.to_string())
    }

    #[test]
    fn a_mistake_in_a_set_is_not_put_down_to_the_file() {
        let error = error("group = 'a group with a long name'", &["retry={attempts='x'}".into()]).unwrap();
        assert!(error.starts_with("--set retry: the value is not valid"), "{error}");
    }

    #[test]
    fn fuzz_pipeline_files() {
        let files = [
            "topics = ['a', '^b']\ngroup = '${G}'\nguarantee = 'exactly-once'\nconcurrency = '${N}'\nfrom = '-2h'\n\
             buffer = '32MiB'\nstop_at_end = true\nskip = 'a:0:1'\nretry = { attempts = '${N:-3}', backoff = '1s' }\n",
            "[kafka]\n'security.protocol' = 'SSL'\nsasl.password = \"${P}\"\nlinger.ms = '${N}'\nacks = -1\n\
             [sink]\nto = '${URL}'\nmode = 'upsert'\nheaders = { Authorization = '${T}' }\njson = false\n",
        ];
        assert_eq!(files.map(|text| error(text, &[])), [None, None]);
        testbed::fuzz::fuzz_text(&files, |text| {
            let Some(error) = error(text, &[]) else { return };
            assert!(error.starts_with("p") && !error.contains("s3cr3t"), "{error}");
        });
    }
}
