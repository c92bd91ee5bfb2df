//! What a Spring application's Kafka settings, and the connection's flags, come to in a pipeline file.
//! No secret is copied.

use std::collections::BTreeMap;

use duly::Error;

use super::spring::{Spring, relaxed};
use crate::connection::{BROKERS, Properties};

/// Spring's own keys, relaxed, and the client properties that they set.
const PROPERTIES: [(&str, &str); 21] = [
    ("bootstrapservers", BROKERS),
    ("clientid", "client.id"),
    ("groupid", "group.id"),
    ("autooffsetreset", "auto.offset.reset"),
    ("enableautocommit", "enable.auto.commit"),
    ("isolationlevel", "isolation.level"),
    ("security.protocol", "security.protocol"),
    ("ssl.bundle", "ssl.bundle"),
    ("ssl.protocol", "ssl.protocol"),
    ("ssl.keypassword", "ssl.key.password"),
    ("ssl.keystorelocation", "ssl.keystore.location"),
    ("ssl.keystorepassword", "ssl.keystore.password"),
    ("ssl.keystoretype", "ssl.keystore.type"),
    ("ssl.keystorekey", "ssl.keystore.key"),
    ("ssl.keystorecertificatechain", "ssl.keystore.certificate.chain"),
    ("ssl.truststorelocation", "ssl.truststore.location"),
    ("ssl.truststorepassword", "ssl.truststore.password"),
    ("ssl.truststoretype", "ssl.truststore.type"),
    ("ssl.truststorecertificates", "ssl.truststore.certificates"),
    ("jaas.options.username", "sasl.username"),
    ("jaas.options.password", "sasl.password"),
];

#[derive(Default)]
pub(super) struct Import {
    /// By their keys in the template.
    pub(super) settings: BTreeMap<&'static str, toml::Value>,
    pub(super) kafka: duly::Properties,
    /// What was left out or needs a look. They name keys and never values.
    pub(super) notes: Vec<String>,
}

impl Import {
    pub(super) fn set(&mut self, key: &'static str, value: impl Into<toml::Value>) {
        self.settings.insert(key, value.into());
    }

    pub(super) fn of(Spring { kafka, other_profiles }: Spring) -> Self {
        let mut import = Self::default();
        let mut entries: Vec<_> = kafka.iter().collect();
        // As in Spring, the consumer's settings win over the common ones, and `properties` over both.
        entries.sort_by_key(|(key, _)| (key.starts_with("consumer."), key.contains("properties.")));
        let mut left_out = Vec::new();
        for (key, value) in entries {
            match import.take(key, value) {
                Ok(true) => {}
                Ok(false) => left_out.push(key.as_str()),
                Err(reason) => import.notes.push(format!("left out spring.kafka.{key}: {reason}")),
            }
        }
        let output = kafka.iter().find(|(key, _)| relaxed(key) == "template.defaulttopic");
        if import.settings.contains_key("guarantee") {
            left_out.retain(|key| output.is_none_or(|(own, _)| own != key));
            import.set("to", format!("kafka:{}", output.map_or("${OUTPUT_TOPIC}", |(_, topic)| topic)));
        } else {
            import.set("guarantee", "at-least-once");
        }
        if !import.settings.contains_key("from") {
            import.notes.push(
                "where the group has no progress, Spring starts at the end and duly at the start; see `from`"
                    .into(),
            );
        }
        if import.kafka.get("partition.assignment.strategy").is_none() {
            import.notes.push(
                "a group cannot mix duly's assignor with Java's range; stop the Spring application first"
                    .into(),
            );
        }
        import.notes.extend(left_out.iter().map(|key| format!("left out spring.kafka.{key}")));
        import
            .notes
            .extend(other_profiles.iter().map(|name| format!("left out the profile {name}; see --profile")));
        import
    }

    /// Puts the properties of `-b`, `-F` and `-X` over those that it has.
    pub(super) fn connect(&mut self, Properties(properties): &Properties) -> Result<(), Error> {
        for (name, value) in properties {
            // A variable's value is not known here.
            if !(value.contains("${") && duly::Properties::knows(name)) {
                duly::Properties::check(name, value)?;
            }
            match name.as_str() {
                "group.id" => self.set("group", value.as_str()),
                _ => self.keep(name, value),
            }
        }
        Ok(())
    }

    /// Returns whether the setting has a counterpart.
    fn take(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let own = key.strip_prefix("consumer.").unwrap_or(key);
        let known =
            PROPERTIES.iter().find(|(known, _)| *known == relaxed(own)).map(|(_, property)| *property);
        if let Some(property) = own.strip_prefix("properties.").or(known) {
            return self.take_property(property, value);
        }
        match (&*relaxed(key), &*relaxed(value)) {
            ("producer.transactionidprefix", _) => self.set("guarantee", "exactly-once"),
            ("listener.ackmode", "record" | "manualimmediate") => self.set("commit", "each"),
            ("listener.ackmode", _) => {}
            ("retry.topic.attempts", _) => self.set("retry.attempts", value),
            ("listener.concurrency", _) => return Err("duly runs all of its partitions at once".into()),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_property(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match name {
            "group.id" => self.set("group", value),
            "auto.offset.reset" if value.eq_ignore_ascii_case("earliest") => self.set("from", "start"),
            "auto.offset.reset" if value.eq_ignore_ascii_case("latest") => self.set("from", "end"),
            "enable.auto.commit" if value == "false" => {}
            "enable.auto.commit" => return Err("duly commits only records that are finished".into()),
            "isolation.level" => self.kafka.set(name, value.to_lowercase().replace('-', "_")),
            _ if name.ends_with("store.location") => {
                if value.starts_with("classpath:") {
                    self.notes.push(format!("{name} was on the class path; make it the file's path"));
                }
                let path = value
                    .strip_prefix("file://")
                    .or(value.strip_prefix("file:"))
                    .or(value.strip_prefix("classpath:"));
                self.kafka.set(name, path.unwrap_or(value));
            }
            // A variable's value is not known here, so only the name can be judged.
            _ if value.contains("${") && duly::Properties::knows(name) => self.keep(name, value),
            _ if duly::Properties::default().adopt(name, value).map_err(|error| error.to_string())? => {
                self.keep(name, value)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn keep(&mut self, name: &str, value: &str) {
        if !has_secret(name, value) {
            return self.kafka.set(name, value);
        }
        let variable = format!("KAFKA_{}", name.replace('.', "_").to_uppercase());
        self.notes
            .push(format!("{name} is a secret, so it was not copied; put it in the variable {variable}"));
        self.kafka.set(name, format!("${{{variable}}}"));
    }
}

/// Whether the value spells out a secret, and does not only name variables that have no default.
fn has_secret(name: &str, value: &str) -> bool {
    // What follows the variable that `text` starts with.
    fn after_variable(text: &str) -> Option<&str> {
        let (name, rest) = text.strip_prefix("${")?.split_once('}')?;
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(rest)
    }
    if name == "sasl.jaas.config" && after_variable(value) != Some("") {
        let text = value.to_lowercase();
        let secrets = ["password", "secret"].into_iter().flat_map(|word| text.match_indices(word));
        let mut values =
            secrets.filter_map(|(at, word)| text[at + word.len()..].trim_start().strip_prefix('='));
        return values.any(|value| {
            let rest = after_variable(value.trim_start_matches([' ', '"', '\'']));
            !rest.is_some_and(|rest| rest.starts_with(['"', '\'', ';', ' ']))
        });
    }
    let endings = [".password", ".passphrase", ".secret", ".config", ".command", "keystore.key", "key.pem"];
    let is_url_with_secret = value.contains("://") && value.contains(['@', '?']);
    (is_url_with_secret || endings.iter().any(|ending| name.ends_with(ending)))
        && after_variable(value) != Some("")
}
