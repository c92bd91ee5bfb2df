//! Where a pipeline's schemas are: a registry, or files.

use std::path::PathBuf;
use std::sync::Arc;

use duly::Error;
use duly::schemas::{Access, Formats, Registry, Schema, SetupError};
use serde::Deserialize;

use super::replace;

/// It may hold secrets, so it has no `Debug`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Schemas {
    registry: Option<String>,
    user: Option<String>,
    password: Option<String>,
    token: Option<String>,
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    private_key: Option<PathBuf>,
    value: Option<PathBuf>,
    message: Option<String>,
    key: Option<PathBuf>,
    key_message: Option<String>,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Schemas")]
pub(crate) struct SchemaFlags {
    /// A Schema Registry, to read Avro and Protobuf: http(s)://[USER:PASSWORD@]HOST[:PORT]
    #[arg(short, long, global = true, value_name = "URL", alias = "schema-registry")]
    registry: Option<String>,
    /// The values' schema, in place of a registry: FILE.avsc, FILE.proto or FILE.json
    #[arg(long, global = true, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The message in that .proto file [default: the first]
    #[arg(long, global = true, value_name = "NAME")]
    message: Option<String>,
    /// The keys' schema
    #[arg(long, global = true, value_name = "FILE")]
    key_schema: Option<PathBuf>,
}

impl SchemaFlags {
    /// Puts the flags over `schemas`.
    pub(crate) fn apply(self, schemas: &mut Schemas) {
        replace(&mut schemas.registry, self.registry);
        replace(&mut schemas.value, self.schema);
        replace(&mut schemas.message, self.message);
        replace(&mut schemas.key, self.key_schema);
    }
}

impl Schemas {
    /// Reads the files. Nothing connects yet.
    pub(crate) fn formats(&self) -> Result<Formats, Error> {
        let has_access =
            self.user.is_some() || self.token.is_some() || self.ca.is_some() || self.certificate.is_some();
        let mistakes = [
            (self.user.is_some() != self.password.is_some(), "schema.user and schema.password go together"),
            (
                self.certificate.is_some() != self.private_key.is_some(),
                "schema.certificate and schema.private_key go together",
            ),
            (has_access && self.registry.is_none(), "a registry's credentials need --registry URL"),
            (self.message.is_some() && self.value.is_none(), "--message needs --schema FILE.proto"),
            (
                self.key_message.is_some() && self.key.is_none(),
                "schema.key_message needs --key-schema FILE.proto",
            ),
        ];
        if let Some((_, message)) = mistakes.into_iter().find(|(made, _)| *made) {
            return Err(Error::config(message));
        }
        let read = |path: &Option<PathBuf>| {
            let read = |path| {
                std::fs::read(path).map_err(|error| Error::config(format!("cannot read {path:?}: {error}")))
            };
            path.as_ref().map(read).transpose()
        };
        let access = Access {
            login: self.user.clone().zip(self.password.clone()),
            token: self.token.clone(),
            trust: read(&self.ca)?,
            identity: read(&self.certificate)?.zip(read(&self.private_key)?),
        };
        let wrong = |error: SetupError| Error::config(error.to_string());
        let load = |path: &Option<PathBuf>, message: &Option<String>| {
            path.as_ref()
                .map(|path| Schema::load(path, message.as_deref()).map(Arc::new))
                .transpose()
                .map_err(wrong)
        };
        Ok(Formats {
            registry: self
                .registry
                .as_ref()
                .map(|urls| Registry::with_access(urls, access))
                .transpose()
                .map_err(wrong)?,
            value: load(&self.value, &self.message)?,
            key: load(&self.key, &self.key_message)?,
        })
    }
}
