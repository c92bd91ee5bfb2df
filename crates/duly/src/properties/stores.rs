//! Java's trust stores and key stores, and the system's certificates.
//!
//! A store's format is told from its content, as Java tells JKS from PKCS12 whatever the type says.

use openssl::pkcs12::Pkcs12;
use regex_lite::{Captures, Regex};

use super::Raw;

pub(super) const NAMES: [&str; 7] = [
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
    "ssl.truststore.certificates",
    "ssl.keystore.type",
    "ssl.keystore.key",
    "ssl.keystore.certificate.chain",
];

enum Store {
    Pem,
    Jks,
    Pkcs12(Vec<u8>),
}

fn open(property: &str, path: &str) -> Result<Store, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {property} {path}: {error}"))?;
    Ok(match bytes[..] {
        [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => Store::Jks,
        _ if bytes.windows(10).any(|window| window == b"-----BEGIN") => Store::Pem,
        _ => Store::Pkcs12(bytes),
    })
}

pub(super) fn translate(all: &mut Raw) -> Result<(), String> {
    let [location, password, _, certificates, _, key, chain] =
        NAMES.map(|name| all.take(name).filter(|value| !value.is_empty()));
    let has = |all: &Raw, names: [&str; 2]| names.iter().any(|name| all.get(name).is_some());
    let uses_tls =
        all.get("security.protocol").is_some_and(|protocol| protocol.to_lowercase().ends_with("ssl"));
    if uses_tls && !has(all, ["ssl.ca.location", "ssl.ca.pem"]) {
        if let Some(certificates) = certificates {
            all.set("ssl.ca.pem", rewrap(&certificates)?);
        } else if let Some(path) = location {
            trust(all, &path, &password.unwrap_or_default())?;
        }
    }
    let location = all.take("ssl.keystore.location").filter(|path| !path.is_empty());
    if uses_tls && !has(all, ["ssl.key.location", "ssl.key.pem"]) {
        if let (Some(key), Some(chain)) = (&key, &chain) {
            all.set("ssl.key.pem", rewrap(key)?);
            all.set("ssl.certificate.pem", rewrap(chain)?);
        } else if key.or(chain).is_some() {
            return Err("ssl.keystore.key and ssl.keystore.certificate.chain need each other".into());
        } else if let Some(path) = location {
            identify(all, &path)?;
        }
    }
    Ok(())
}

fn trust(all: &mut Raw, path: &str, password: &str) -> Result<(), String> {
    let cause = match open("ssl.truststore.location", path)? {
        Store::Pem => {
            all.set("ssl.ca.location", path);
            return Ok(());
        }
        Store::Jks => "is a JKS store, which only Java reads",
        Store::Pkcs12(bytes) => {
            let parsed = Pkcs12::from_der(&bytes).and_then(|store| store.parse2(password));
            let certificates =
                parsed.into_iter().flat_map(|store| store.ca.into_iter().flatten().chain(store.cert));
            let pem: Vec<u8> = certificates.flat_map(|certificate| certificate.to_pem()).flatten().collect();
            if !pem.is_empty() {
                all.set("ssl.ca.pem", String::from_utf8_lossy(&pem));
                return Ok(());
            }
            "gives no certificate: ssl.truststore.password is wrong, or its format is too old"
        }
    };
    Err(format!(
        "ssl.truststore.location {cause}; convert it with `keytool -list -rfc -keystore {} > ca.pem`, and add \
         ssl.ca.location=ca.pem",
        quoted(path)
    ))
}

fn identify(all: &mut Raw, path: &str) -> Result<(), String> {
    let cause = match open("ssl.keystore.location", path)? {
        Store::Pem => {
            ["ssl.key.location", "ssl.certificate.location"].into_iter().for_each(|name| all.set(name, path));
            return Ok(());
        }
        Store::Jks => "is a JKS store, which only Java reads",
        Store::Pkcs12(bytes) => {
            let password = all.get("ssl.keystore.password").unwrap_or_default();
            if Pkcs12::from_der(&bytes).and_then(|store| store.parse2(password)).is_ok() {
                all.set("ssl.keystore.location", path);
                return Ok(());
            }
            "cannot be opened: ssl.keystore.password is wrong, or its format is too old"
        }
    };
    Err(format!(
        "ssl.keystore.location {cause}; convert it with `keytool -importkeystore -srckeystore {} -destkeystore \
         client.p12 -deststoretype PKCS12`, and set ssl.keystore.location=client.p12",
        quoted(path)
    ))
}

fn quoted(path: &str) -> String {
    shlex::try_quote(path).unwrap_or_default().into()
}

/// Puts back the line breaks that a properties file loses, and that OpenSSL needs.
fn rewrap(pem: &str) -> Result<String, String> {
    let block =
        Regex::new(r"\s*(-----BEGIN [^-]+-----)([^-]*)(-----END [^-]+-----)").map_err(|e| e.to_string())?;
    let wrap = |parts: &Captures<'_>| {
        let digits: Vec<_> = parts[2].chars().filter(|digit| !digit.is_whitespace()).collect();
        let lines: String = digits.chunks(64).flat_map(|line| line.iter().chain(&['\n'])).collect();
        format!("{}\n{lines}{}\n", &parts[1], &parts[3])
    };
    Ok(block.replace_all(pem, wrap).into())
}

/// OpenSSL is built in, so its own idea of where the certificates are is not this system's.
pub(super) fn trust_system(all: &mut Raw) {
    if all.get("ssl.ca.pem").is_none() {
        let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
            .into_iter()
            .flat_map(std::env::var)
            .find(|path| !path.is_empty());
        all.set_default("ssl.ca.location", named.unwrap_or("probe".into()));
    }
}
