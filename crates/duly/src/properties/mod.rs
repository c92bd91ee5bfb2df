//! Kafka client properties as people have them, and as librdkafka needs them.

mod file;
#[cfg(test)]
mod fuzz;
mod jaas;
mod java;
#[cfg(feature = "http")]
mod oidc;
mod stores;
mod token;

use std::path::Path;
use std::sync::{Arc, Once};

pub use duly_kafka::Token;

use crate::{BoxError, Error};

type Raw = duly_kafka::Properties;

/// Kafka client properties, by librdkafka's names or, for security, by Java's. Where both name one
/// thing, librdkafka's wins. `Debug` shows no values.
///
/// ```no_run
/// # fn example() -> Result<(), duly::Error> {
/// use duly::{Consumer, Properties};
///
/// let properties = Properties::read("client.properties")?;
/// let consumer = Consumer::new("kafka.example.com:9093", "billing").properties(&properties);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Properties(Raw);

impl Properties {
    /// Reads a Java `client.properties` or a kcat configuration. What only tunes a Java client is left
    /// out and logged. What would undo a guarantee or weaken security is refused, with its line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::read(path.as_ref(), false)
    }

    /// [`read`](Self::read) for a client that neither commits nor writes, so that what would undo a
    /// guarantee is left out too.
    pub fn read_to_look(path: impl AsRef<Path>) -> Result<Self, Error> {
        file::read(path.as_ref(), true)
    }

    /// The line number, name and value of each entry in the text of a Java properties file.
    pub fn entries(text: &str) -> Result<Vec<(usize, String, String)>, Error> {
        file::java(text).map_err(|(line, cause)| Error::config(format!("line {line}: {cause}")))
    }

    /// Whether duly has any use for a property by this name.
    pub fn knows(name: &str) -> bool {
        !java::is_needless(name, "") && (Raw::knows(name) || java::is_about_security(name))
    }

    /// Refuses a property that is not known, has a bad value or would undo a guarantee.
    pub fn check(name: &str, value: &str) -> Result<(), Error> {
        if java::check(name, value).map_err(Error::config)? || token::NAMES.contains(&Raw::canonical(name)) {
            return Ok(());
        }
        let is_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-,".contains(&byte));
        match Raw::check_one(name, value) {
            // The client would quote it, and it may be a secret in the wrong place, or two lines run together.
            Err(_) if !is_word => Err(match Raw::check_one(name, "…") {
                Err(error) => Error::kafka(error),
                Ok(()) => Error::config(format!("{name} does not take this value")),
            }),
            checked => checked.map_err(Error::kafka),
        }
    }

    /// Sets a property that was written for another client. Returns false, and leaves it out, if it
    /// means nothing to duly and has no bearing on security.
    pub fn adopt(&mut self, name: &str, value: &str) -> Result<bool, Error> {
        let kept = Self::knows(name) && !java::is_needless(name, value);
        if kept {
            Self::check(name, value)?;
            self.set(name, value);
        }
        Ok(kept)
    }

    /// Sets a property, in place of any earlier value.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.set(name, value);
    }

    /// The value of a property.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)
    }

    /// The names and values, which may be secrets.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter()
    }

    /// Authenticates by OAUTHBEARER with the tokens that `source` gives. It is called on a thread of
    /// its own, may block, and is called again before each token expires.
    pub fn token(mut self, source: impl Fn() -> Result<Token, BoxError> + Send + Sync + 'static) -> Self {
        self.set("sasl.mechanism", "OAUTHBEARER");
        self.0.tokens = Some(Arc::new(move || source().map_err(|error| error.to_string())));
        self
    }

    /// Puts these over `base`, but for the group, which a consumer is given by name.
    pub(crate) fn overlay(&self, base: &mut Raw) {
        self.iter().filter(|(name, _)| *name != "group.id").for_each(|(name, value)| base.set(name, value));
        base.tokens = self.0.tokens.clone().or(base.tokens.take());
    }
}

/// The properties that a client is made with. It reads the files that they name.
pub(crate) fn prepare(given: &Raw) -> Result<Raw, Error> {
    let mut all = given.clone();
    java::translate(&mut all).map_err(Error::config)?;
    let protocol = all.get("security.protocol").unwrap_or("plaintext").to_lowercase();
    let sasl = protocol.starts_with("sasl");
    let mechanism = all.get("sasl.mechanism").map(str::to_uppercase);
    if protocol.ends_with("ssl") {
        stores::trust_system(&mut all);
    }
    let source = token::take(&mut all, sasl && mechanism.as_deref() == Some("OAUTHBEARER"));
    all.tokens = source.map_err(Error::config)?;
    if let Some(mechanism) = &mechanism {
        all.set("sasl.mechanism", mechanism);
    }
    let lacks = |name| all.get(name).is_none();
    match mechanism.as_deref().filter(|_| sasl) {
        None if sasl => {
            Err("SASL needs a sasl.mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER")
        }
        Some("GSSAPI") => Err("duly has no Kerberos; use PLAIN, SCRAM, OAUTHBEARER or a client certificate"),
        Some("PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512")
            if lacks("sasl.username") || lacks("sasl.password") =>
        {
            Err("the credentials are missing; set sasl.username and sasl.password, or sasl.jaas.config")
        }
        _ => Ok(()),
    }
    .map_err(Error::config)?;
    static WARNED: Once = Once::new();
    let is = |name, value: &str| all.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value));
    let doubts = [
        (!sasl && mechanism.is_some(), "sasl.mechanism is not used, since security.protocol is not SASL_SSL"),
        (
            protocol.ends_with("ssl")
                && (is("ssl.endpoint.identification.algorithm", "none")
                    || is("enable.ssl.certificate.verification", "false")),
            "the brokers' certificates or host names are not checked, as the properties ask",
        ),
    ];
    if let Some((_, doubt)) = doubts.into_iter().find(|(holds, _)| *holds) {
        WARNED.call_once(|| tracing::warn!("{doubt}"));
    }
    Ok(all)
}
