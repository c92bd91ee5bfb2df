//! Reading application.yml or application.properties as Spring Boot does: flat keys, documents by
//! profile, and placeholders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use duly::Error;
use serde::Deserialize;
use serde_norway::Value;

use crate::input;

type Document = BTreeMap<String, String>;

/// How many placeholders may lead to each other, and how long a value may grow by them.
const MAX_DEPTH: usize = 8;
const MAX_VALUE: usize = 1 << 16;

/// The settings under `spring.kafka`, by the rest of their keys, with placeholders in duly's form.
pub(super) struct Spring {
    pub(super) kafka: Document,
    /// The profiles whose documents were not read.
    pub(super) other_profiles: Vec<String>,
}

/// Spring takes `group-id`, `groupId` and `group_id` for one key.
pub(super) fn relaxed(key: &str) -> String {
    key.chars().filter(|c| !"-_".contains(*c)).flat_map(char::to_lowercase).collect()
}

pub(super) fn read(path: &Path, profiles: &[String]) -> Result<Spring, Error> {
    let text = input::text(path)?;
    let is_properties =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("properties"));
    let documents = if is_properties { properties(&text) } else { yaml(&text) };
    let documents = documents.map_err(|cause| Error::config(format!("{}, {cause}", path.display())))?;
    let (mut all, mut other_profiles) = (Document::new(), Vec::new());
    let known: BTreeSet<_> = documents.iter().flat_map(profiles_of).collect();
    if let Some(unknown) = profiles.iter().find(|name| !known.contains(*name)) {
        let known = if known.is_empty() { "none".into() } else { Vec::from_iter(known).join(", ") };
        return Err(Error::config(format!(
            "{} has no document for the profile {unknown}, and other files are not read; it has {known}",
            path.display()
        )));
    }
    for document in documents {
        match profiles_of(&document) {
            own if own.is_empty() || own.iter().any(|name| profiles.contains(name)) => all.extend(document),
            own => other_profiles.extend(own),
        }
    }
    let own = |(key, value): (&String, &String)| {
        Some((key.strip_prefix("spring.kafka.")?.into(), resolve(value, &all, 0)))
    };
    let kafka: Document = all.iter().filter_map(own).collect();
    if kafka.is_empty() {
        let hint = other_profiles.first().map(|name| format!("; try --profile {name}")).unwrap_or_default();
        return Err(Error::config(format!("{} has nothing under spring.kafka{hint}", path.display())));
    }
    Ok(Spring { kafka, other_profiles })
}

/// A document with no profiles is for all.
fn profiles_of(document: &Document) -> Vec<String> {
    let is_guard =
        |key: &str| matches!(&*relaxed(key), "spring.config.activate.onprofile" | "spring.profiles");
    let guards = document.iter().filter(|(key, _)| is_guard(key));
    guards.flat_map(|(_, names)| names.split(',')).map(|name| name.trim().into()).collect()
}

fn properties(text: &str) -> Result<Vec<Document>, String> {
    let breaks: Vec<usize> =
        (1..).zip(text.lines()).filter(|(_, line)| line.trim_end() == "#---").map(|(n, _)| n).collect();
    let mut documents = vec![Document::new(); breaks.len() + 1];
    for (line, key, value) in duly::Properties::entries(text).map_err(|error| error.to_string())? {
        put(&mut documents[breaks.partition_point(|at| *at < line)], &key, &value);
    }
    Ok(documents)
}

fn yaml(text: &str) -> Result<Vec<Document>, String> {
    let parse = |document| {
        let mut value = Value::deserialize(document)?;
        value.apply_merge()?;
        let mut flat = Document::new();
        flatten(&mut flat, String::new(), value);
        Ok(flat)
    };
    serde_norway::Deserializer::from_str(text).map(parse).collect::<Result<_, serde_norway::Error>>().map_err(
        |error| {
            format!(
                "line {}: it is not valid YAML: {error}",
                error.location().map_or(1, |place| place.line())
            )
        },
    )
}

fn flatten(flat: &mut Document, key: String, value: Value) {
    let text = |value: &Value| match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        Value::Bool(truth) => truth.to_string(),
        _ => String::new(),
    };
    match value {
        Value::Mapping(entries) => {
            entries
                .into_iter()
                .for_each(|(name, value)| flatten(flat, format!("{key}.{}", text(&name)), value));
        }
        Value::Sequence(items) => put(flat, &key, &items.iter().map(text).collect::<Vec<_>>().join(",")),
        single => put(flat, &key, &text(&single)),
    }
}

/// `a[b.c]` is `a.b.c`, and `a[1]` goes on the list `a`.
fn put(document: &mut Document, key: &str, value: &str) {
    let key = key.replace(".[", ".").replace('[', ".").replace(']', "");
    let key = key.trim_start_matches('.');
    match key.rsplit_once('.').filter(|(_, index)| index.parse::<u16>().is_ok()) {
        Some((list, _)) => {
            document
                .entry(list.into())
                .and_modify(|items| items.extend([",", value]))
                .or_insert(value.into());
        }
        None => drop(document.insert(key.into(), value.into())),
    }
}

/// A placeholder for a key of the file becomes its value, and any other a variable of the environment.
fn resolve(mut text: &str, all: &Document, depth: usize) -> String {
    let mut resolved = String::new();
    while let Some((before, after)) = text.split_once("${").filter(|_| resolved.len() < MAX_VALUE) {
        let mut open = 1;
        let closes = |c: char| {
            open += i32::from(c == '{') - i32::from(c == '}');
            open == 0
        };
        let Some((inside, rest)) = after.split_once(closes) else { break };
        let (name, default) =
            inside.split_once(':').map_or((inside, None), |(name, default)| (name, Some(default)));
        let variable = name.replace('.', "_").replace('-', "").to_uppercase();
        resolved += before;
        resolved +=
            &match (all.get(name).filter(|_| depth < MAX_DEPTH), default.filter(|_| depth < MAX_DEPTH)) {
                (Some(value), _) => resolve(value, all, depth + 1),
                (None, default) => match default.map(|default| resolve(default, all, depth + 1)) {
                    // duly's defaults do not nest.
                    Some(default) if !default.contains('}') => format!("${{{variable}:-{default}}}"),
                    _ => format!("${{{variable}}}"),
                },
            };
        text = rest;
    }
    resolved + text
}
