//! The properties of Kafka's Java client. One that bears on security is translated or refused, and
//! never dropped.

use super::{Raw, jaas, stores};

/// They have no effect that matters here. A name that ends in a dot stands for all that begin so.
const NEEDLESS: [&str; 16] = [
    "kcat.",
    "kafkacat.",
    "retries",
    "interceptor.classes",
    "max.poll.records",
    "sasl.kerberos.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.oauthbearer.header.urlencode",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
    "ssl.keymanager.algorithm",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
];

/// Nothing is passed on for these, once `check` has found that duly does as they say.
const CHECKED: [&str; 5] = [
    "sasl.client.callback.handler.class",
    "sasl.login.callback.handler.class",
    "sasl.oauthbearer.jwt.retriever.class",
    "ssl.enabled.protocols",
    "ssl.protocol",
];

const ASSIGNORS: [(&str, &str); 3] = [
    ("org.apache.kafka.clients.consumer.RangeAssignor", "range"),
    ("org.apache.kafka.clients.consumer.RoundRobinAssignor", "roundrobin"),
    ("org.apache.kafka.clients.consumer.CooperativeStickyAssignor", "cooperative-sticky"),
];

pub(super) fn is_needless(name: &str, value: &str) -> bool {
    // A group with no progress starts at the earliest record anyway.
    (name == "auto.offset.reset" && matches!(value, "earliest" | "smallest" | "beginning" | "none"))
        || (name == "sasl.oauthbearer.grant.type" && value == "client_credentials")
        || NEEDLESS.iter().any(|known| name == *known || (known.ends_with('.') && name.starts_with(known)))
}

pub(super) fn is_about_security(name: &str) -> bool {
    ["ssl.", "sasl.", "security.", "https.", "config.providers"].iter().any(|prefix| name.starts_with(prefix))
}

/// Returns whether the property is one that [`translate`] deals with.
pub(super) fn check(name: &str, value: &str) -> Result<bool, String> {
    let class = value.rsplit('.').next().unwrap_or_default();
    let is_standard = value.starts_with("org.apache.kafka.")
        && matches!(
            class,
            "OAuthBearerLoginCallbackHandler"
                | "ClientCredentialsJwtRetriever"
                | "DefaultJwtRetriever"
                | "FileJwtRetriever"
        );
    let fix = match name {
        "sasl.jaas.config" => return jaas::parse(value).map(|_| true),
        "ssl.endpoint.identification.algorithm" => return Ok(value.is_empty()),
        "partition.assignment.strategy" => return Ok(assignors(value).is_some()),
        "ssl.enabled.protocols" if !value.contains("TLSv1.2") => {
            "duly offers TLS 1.2 and 1.3; remove it, and let the broker refuse what it does not want"
        }
        "ssl.cipher.suites" if value.starts_with("TLS_") => {
            "it has Java's names; convert each with `openssl ciphers -convert NAME`, and join them with colons"
        }
        _ if name.ends_with(".class") && is_about_security(name) && !is_standard => {
            "duly runs no Java class; for a token, use sasl.mechanism=OAUTHBEARER with sasl.oauthbearer.token.command"
        }
        _ if name.starts_with("config.providers") => {
            "duly runs no Java class; use ${NAME} in a pipeline file"
        }
        _ if CHECKED.contains(&name) || stores::NAMES.contains(&name) => return Ok(true),
        _ if is_about_security(name)
            && !Raw::knows(name)
            && !super::token::NAMES.contains(&Raw::canonical(name)) =>
        {
            "duly has nothing like it; check its spelling, or remove it if the cluster does not need it"
        }
        _ => return Ok(false),
    };
    Err(format!("{name} cannot be honoured: {fix}"))
}

pub(super) fn translate(all: &mut Raw) -> Result<(), String> {
    all.iter().try_for_each(|(name, value)| check(name, value).map(drop))?;
    CHECKED.iter().for_each(|name| all.remove(name));
    for (name, value) in
        all.take("sasl.jaas.config").as_deref().map(jaas::parse).transpose()?.unwrap_or_default()
    {
        all.set_default(name, value);
    }
    if all.get("ssl.endpoint.identification.algorithm") == Some("") {
        all.set("ssl.endpoint.identification.algorithm", "none");
    }
    if let Some(names) = all.get("partition.assignment.strategy").and_then(assignors) {
        all.set("partition.assignment.strategy", names);
    }
    stores::translate(all)
}

/// librdkafka cannot mix eager and cooperative ones, and with both Java is eager too.
fn assignors(classes: &str) -> Option<String> {
    let name =
        |class: &str| ASSIGNORS.iter().find(|(known, _)| *known == class.trim()).map(|(_, name)| *name);
    let mut names = classes.split(',').map(name).collect::<Option<Vec<_>>>()?;
    let mixed = names.len() > 1;
    names.retain(|name| !mixed || *name != "cooperative-sticky");
    Some(names.join(","))
}
