//! The flags that say how to reach Kafka.

use std::collections::BTreeMap;
use std::path::PathBuf;

use duly::{Error, Producer, Reader};

pub(crate) const BROKERS: &str = "bootstrap.servers";

/// Kafka client properties. They may hold secrets, so this has no `Debug`.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Properties(
    #[serde(deserialize_with = "crate::pipeline::read::pairs")] pub(crate) BTreeMap<String, String>,
);

#[derive(clap::Args)]
#[command(next_help_heading = "Everywhere")]
pub(crate) struct Connection {
    /// Brokers, as HOST:PORT with commas [default: localhost:9092]
    #[arg(short, long, global = true, alias = "bootstrap-server")]
    brokers: Option<String>,
    /// A Java client.properties or a kcat configuration
    #[arg(short = 'F', long = "command-config", global = true, value_name = "PROPERTIES_FILE")]
    properties_file: Option<PathBuf>,
    /// A Kafka client property
    #[arg(short = 'X', global = true, value_name = "PROPERTY=VALUE")]
    properties: Vec<String>,
    /// A key of the pipeline file, such as retry.attempts=3
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    pub(crate) sets: Vec<String>,
    /// The command neither runs a pipeline nor writes records.
    #[arg(skip)]
    pub(crate) only_looks: bool,
    #[command(flatten)]
    pub(crate) schemas: crate::pipeline::SchemaFlags,
}

impl Connection {
    /// Puts the flags around `properties`, which have `--set` in them already. From the lowest up, the
    /// order is `-F`, the pipeline file, `-X`, `--set` and `-b`.
    pub(crate) fn apply(&self, properties: &mut Properties) -> Result<(), Error> {
        let read = if self.only_looks { duly::Properties::read_to_look } else { duly::Properties::read };
        let mut all = self.properties_file.as_ref().map(read).transpose()?.unwrap_or_default();
        let mut flags = Properties::default();
        flags.extend("-X", &self.properties)?;
        let keys: Vec<_> =
            self.sets.iter().filter_map(|set| set.split('=').next()?.trim().strip_prefix("kafka.")).collect();
        let sets = properties.0.iter().filter(|(name, _)| keys.contains(&name.as_str()));
        // The library knows which names are one property's.
        properties.0.iter().chain(&flags.0).chain(sets).for_each(|(name, value)| all.set(name, value));
        self.brokers.iter().for_each(|brokers| all.set(BROKERS, brokers));
        properties.0 = all.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(())
    }

    pub(crate) fn properties(&self) -> Result<Properties, Error> {
        crate::pipeline::Pipeline::load(None, self).map(|pipeline| pipeline.kafka)
    }
}

impl Properties {
    /// Adds `NAME=VALUE` pairs. They are split here, since clap's error would quote a secret.
    pub(crate) fn extend(&mut self, flag: &str, pairs: &[String]) -> Result<(), Error> {
        for pair in pairs {
            let (name, value) =
                pair.split_once('=').ok_or_else(|| Error::config(format!("{flag} takes NAME=VALUE")))?;
            let name = if name.trim() == "metadata.broker.list" { BROKERS } else { name.trim() };
            self.0.insert(name.into(), value.into());
        }
        Ok(())
    }

    pub(crate) fn brokers(&self) -> &str {
        self.0.get(BROKERS).map_or("localhost:9092", String::as_str)
    }

    pub(crate) fn reader(&self, topic: &str) -> Reader {
        let reader = Reader::new(self.brokers(), topic);
        self.0.iter().fold(reader, |reader, (name, value)| reader.property(name, value))
    }

    pub(crate) async fn producer(&self) -> Result<Producer, Error> {
        let builder = Producer::builder(self.brokers());
        self.0.iter().fold(builder, |builder, (name, value)| builder.property(name, value)).connect().await
    }
}
