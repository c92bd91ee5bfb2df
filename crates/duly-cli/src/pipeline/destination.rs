//! A pipeline's sink: its settings and its flags.

use std::collections::BTreeMap;
use std::time::Duration;

use duly::Error;
#[cfg(all(feature = "delta", not(feature = "postgres")))]
use duly_delta::{Mapping, UnknownFields, Unwrap};
#[cfg(feature = "postgres")]
use duly_postgres::{Mapping, Mode, UnknownFields, Unwrap};
use serde::Deserialize;
// A build without table sinks still reads their settings, to say which feature it lacks.
#[cfg(not(feature = "postgres"))]
use serde::de::IgnoredAny as Mode;
#[cfg(not(any(feature = "delta", feature = "postgres")))]
use serde::de::{IgnoredAny as Mapping, IgnoredAny as UnknownFields, IgnoredAny as Unwrap};

use super::{read, replace, replace_all};
use crate::connection::Properties;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Destination {
    pub(crate) to: Option<String>,
    pub(crate) json: bool,
    pub(crate) format: Option<String>,
    #[serde(deserialize_with = "read::pairs")]
    pub(crate) headers: BTreeMap<String, String>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) timeout: Option<Duration>,
    pub(crate) kafka: Properties,
    pub(crate) table: Option<String>,
    pub(crate) columns: BTreeMap<String, Mapping>,
    pub(crate) unknown_fields: Option<UnknownFields>,
    pub(crate) unwrap: Option<Unwrap>,
    pub(crate) mode: Option<Mode>,
    #[serde(deserialize_with = "read::list")]
    pub(crate) key: Vec<String>,
    pub(crate) version: Option<String>,
    pub(crate) progress_table: Option<String>,
    #[serde(deserialize_with = "read::duration")]
    pub(crate) idle_timeout: Option<Duration>,
    #[serde(deserialize_with = "read::list")]
    pub(crate) partition_by: Vec<String>,
    pub(crate) add_columns: Option<bool>,
    #[serde(deserialize_with = "read::bytes")]
    pub(crate) commit_size: Option<usize>,
    #[serde(deserialize_with = "read::pairs")]
    pub(crate) storage: BTreeMap<String, String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sink")]
pub(crate) struct DestinationFlags {
    /// stdout, http(s)://…, kafka:TOPIC, postgres://…, delta:PATH or delta:s3://… [default: stdout]
    #[arg(long, value_name = "SINK")]
    to: Option<String>,
    /// The PostgreSQL table, which makes exactly-once the default
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// What to do about a key that the table has already: insert, ignore or upsert [default: insert]
    #[arg(long, value_parser = word::<Mode>)]
    mode: Option<Mode>,
    /// Take a table's rows out of this envelope: debezium
    #[arg(long, value_name = "ENVELOPE", value_parser = word::<Unwrap>)]
    unwrap: Option<Unwrap>,
    /// A partition column of a new Delta table: a field, or NAME=FIELD as in 'day=date(timestamp)'
    #[arg(long, value_name = "COLUMN")]
    partition_by: Vec<String>,
    /// Print each record as a JSON envelope
    #[arg(long, short_alias = 'J')]
    json: bool,
    /// Print each record in this layout: %s value, %k key, %t topic, %p partition, %o offset,
    /// %T timestamp, %h headers, %i id, \n newline
    #[arg(short, long, conflicts_with = "json")]
    format: Option<String>,
    /// A header for HTTP requests
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// A librdkafka property of the Kafka sink. With bootstrap.servers, it writes to another cluster
    #[arg(long = "sink-property", value_name = "PROPERTY=VALUE")]
    sink_properties: Vec<String>,
}

fn word<T: serde::de::DeserializeOwned>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StrDeserializer::new(word))
}

/// The kind of sink that `to` names, with its URL, topic or location.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "a build without a sink does not read its address")]
pub(crate) enum Target<'a> {
    Stdout,
    Http(&'a str),
    Kafka(&'a str),
    Postgres(&'a str),
    Delta(&'a str),
    /// Only its first word, since the rest may hold a password.
    Unknown(&'a str),
}

impl Target<'_> {
    /// Why this build has no such sink.
    pub(super) fn missing(self) -> Error {
        let lacks =
            |sink, feature| format!("this duly has no {sink} sink; build it with --features {feature}");
        let known = "use stdout, http(s)://…, kafka:TOPIC, postgres://… or delta:PATH";
        Error::config(match self {
            Self::Http(_) => lacks("HTTP", "http"),
            Self::Postgres(_) => lacks("PostgreSQL", "postgres"),
            Self::Delta(_) => lacks("Delta Lake", "delta"),
            Self::Unknown(word) => format!("{word} is not a sink; {known}"),
            Self::Stdout | Self::Kafka(_) => unreachable!("every build has these"),
        })
    }
}

impl Destination {
    pub(crate) fn target(&self) -> Target<'_> {
        let to = self.to.as_deref().unwrap_or("stdout");
        match to.split_once(':') {
            None if to == "stdout" => Target::Stdout,
            Some(("http" | "https", _)) => Target::Http(to),
            Some(("kafka", topic)) => Target::Kafka(topic),
            Some(("postgres" | "postgresql", _)) => Target::Postgres(to),
            Some(("delta", location)) => Target::Delta(location),
            _ => Target::Unknown(to.split([':', ' ', '=', '@']).next().unwrap_or_default()),
        }
    }

    /// Refuses a setting that its kind of sink would not read.
    pub(super) fn check(&self) -> Result<(), Error> {
        use Target::{Delta, Http, Kafka, Postgres, Stdout};
        let names = [&self.table, &self.version, &self.progress_table];
        let of_postgres = names.iter().any(|name| name.is_some())
            || self.mode.is_some()
            || self.idle_timeout.is_some()
            || !self.key.is_empty();
        let of_delta = self.add_columns.is_some()
            || self.commit_size.is_some()
            || !(self.partition_by.is_empty() && self.storage.is_empty());
        let of_tables = self.unknown_fields.is_some() || self.unwrap.is_some() || !self.columns.is_empty();
        let to = self.target();
        if let Target::Unknown(_) = to {
            return Err(to.missing());
        }
        let strays = [
            (of_postgres, matches!(to, Postgres(_)), "--table and its settings need --to postgres://…"),
            (of_delta, matches!(to, Delta(_)), "--partition-by and Delta's settings need --to delta:…"),
            (
                of_tables,
                matches!(to, Postgres(_) | Delta(_)),
                "columns and --unwrap need --to postgres://… or delta:…",
            ),
            (self.json || self.format.is_some(), matches!(to, Stdout), "--json and -f apply only to stdout"),
            (!self.headers.is_empty(), matches!(to, Http(_)), "--header applies only to an HTTP sink"),
            (self.timeout.is_some(), matches!(to, Http(_)), "--timeout needs a command or an HTTP sink"),
            (
                !self.kafka.0.is_empty(),
                matches!(to, Kafka(_)),
                "--sink-property applies only to a Kafka sink",
            ),
        ];
        let stray = strays.into_iter().find(|(set, applies, _)| *set && !applies);
        stray.map_or(Ok(()), |(.., message)| Err(Error::config(message)))
    }
}

impl DestinationFlags {
    /// Puts the flags over `destination`.
    pub(crate) fn apply(self, destination: &mut Destination) -> Result<(), Error> {
        replace(&mut destination.to, self.to);
        replace(&mut destination.table, self.table);
        replace(&mut destination.mode, self.mode);
        replace(&mut destination.unwrap, self.unwrap);
        replace_all(&mut destination.partition_by, self.partition_by);
        destination.json |= self.json;
        replace(&mut destination.format, self.format);
        for header in &self.headers {
            let (name, value) =
                header.split_once(':').ok_or_else(|| Error::config("--header takes 'NAME: VALUE'"))?;
            destination.headers.insert(name.trim().into(), value.trim().into());
        }
        destination.kafka.extend("--sink-property", &self.sink_properties)
    }
}
