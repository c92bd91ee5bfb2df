//! `sasl.jaas.config`: a login module, a flag, options and a semicolon. No message quotes any of it.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

static OPTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))"#));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The librdkafka properties that it comes to.
pub(super) fn parse(config: &str) -> Result<Vec<(&'static str, String)>, String> {
    let refuse = |cause: &str| format!("sasl.jaas.config cannot be honoured: {cause}");
    let module = config.split_whitespace().next().unwrap_or_default().rsplit('.').next();
    let names: &[_] = match module.unwrap_or_default() {
        "PlainLoginModule" | "ScramLoginModule" => {
            &[("username", "sasl.username"), ("password", "sasl.password")]
        }
        "OAuthBearerLoginModule" => &[
            ("clientId", "sasl.oauthbearer.client.id"),
            ("clientSecret", "sasl.oauthbearer.client.secret"),
            ("scope", "sasl.oauthbearer.scope"),
        ],
        "Krb5LoginModule" => {
            return Err(refuse(
                "duly has no Kerberos; use PLAIN, SCRAM, OAUTHBEARER or a client certificate",
            ));
        }
        _ => {
            return Err(refuse(
                "its login module is not PLAIN's, SCRAM's or OAUTHBEARER's; for another, such as AWS IAM, use \
                 sasl.mechanism=OAUTHBEARER with sasl.oauthbearer.token.command",
            ));
        }
    };
    if OPTION.replace_all(config, "").replace(';', " ").split_whitespace().count() != 2 {
        return Err(refuse(r#"it is not of the form MODULE required NAME="VALUE" …; check its quotes"#));
    }
    let (mut properties, mut extensions) = (Vec::new(), Vec::new());
    for option in OPTION.captures_iter(config) {
        let value = unescape(option.iter().skip(2).flatten().next().map_or("", |value| value.as_str()));
        match (names.iter().find(|(known, _)| *known == &option[1]), option[1].strip_prefix("extension_")) {
            (Some((_, property)), _) => properties.push((*property, value)),
            (None, Some(name)) => extensions.push(format!("{name}={value}")),
            (None, None) if option[1].eq_ignore_ascii_case("tokenauth") && value != "false" => {
                return Err(refuse("duly cannot use delegation tokens; give it a SCRAM user"));
            }
            (None, None) if option[1].starts_with("ssl.") => {
                return Err(refuse(
                    "it has TLS options for the token endpoint; name a PEM file with https.ca.location instead",
                ));
            }
            (None, None) => {}
        }
    }
    properties
        .extend((!extensions.is_empty()).then(|| ("sasl.oauthbearer.extensions", extensions.join(","))));
    Ok(properties)
}

/// As Java's `StreamTokenizer` does, which is what Kafka reads it with.
fn unescape(value: &str) -> String {
    let plain = |escape: &Captures<'_>| match &escape[1] {
        "a" => "\x07".into(),
        "b" => "\x08".into(),
        "f" => "\x0c".into(),
        "n" => "\n".into(),
        "r" => "\r".into(),
        "t" => "\t".into(),
        "v" => "\x0b".into(),
        other => u8::from_str_radix(other, 8).map_or(other.to_owned(), |code| char::from(code).into()),
    };
    ESCAPE.replace_all(value, plain).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_may_be_quoted_in_any_way() {
        let config =
            r#"a.ScramLoginModule required username = 'al ice' password="p\"=;\\ x='y'" serviceName=kafka;"#;
        let expected =
            [("sasl.username", "al ice".to_owned()), ("sasl.password", r#"p"=;\ x='y'"#.to_owned())];
        assert_eq!(super::parse(config).unwrap(), expected);
        assert_eq!(super::unescape(r"a\tb\101\477\q\\n"), "a\tbA'7q\\n");
        let error =
            super::parse(r#"a.PlainLoginModule required username="a" password="hunter2;"#).unwrap_err();
        assert!(error.contains("quotes") && !error.contains("hunter2"), "{error}");
    }
}
