//! TLS, with the meanings that libpq gives its options.

use std::path::{Path, PathBuf};

use duly::Error;
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::SslMode;

/// The options of a URL that are read here, and not by the client.
pub(super) const OPTIONS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

enum Roots {
    System,
    File(PathBuf),
}

pub(super) struct Tls {
    mode: Mode,
    /// Where there are any, the server's certificate is checked in every mode.
    roots: Option<Roots>,
    /// The client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub(super) fn none() -> Self {
        Self { mode: Mode::Disable, roots: None, identity: None }
    }

    pub(super) fn new(option: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let file = |name: &str, usual: &str| {
            let usual = std::env::home_dir().map(|home| home.join(".postgresql").join(usual));
            option(name).map(PathBuf::from).or(usual.filter(|path| path.exists()))
        };
        let system = option("sslrootcert").as_deref() == Some("system");
        let mode = match option("sslmode").as_deref() {
            None if system => Mode::VerifyFull,
            Some("verify-full") => Mode::VerifyFull,
            _ if system => return Err(Error::config("sslrootcert=system needs sslmode=verify-full")),
            Some("disable") => return Ok(Self::none()),
            Some("allow") => Mode::Allow,
            None | Some("prefer") => Mode::Prefer,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some(_) => {
                return Err(Error::config(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let roots =
            if system { Some(Roots::System) } else { file("sslrootcert", "root.crt").map(Roots::File) };
        if roots.is_none() && mode >= Mode::VerifyCa {
            return Err(Error::config(
                "there is no certificate to verify PostgreSQL with; add sslrootcert=FILE to the URL, or \
                 sslrootcert=system for the system's",
            ));
        }
        let identity = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(_), None) => {
                return Err(Error::config("sslcert needs its key; add sslkey=FILE to the URL"));
            }
            (certificate, key) => certificate.zip(key),
        };
        Ok(Self { mode, roots, identity })
    }

    /// How to connect, and how to try again if the server turns that down.
    pub(super) fn attempts(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        }
    }

    /// Reads the files afresh, since certificates are renewed.
    pub(super) fn connector(&self) -> Result<MakeTlsConnector, Error> {
        let broken = |error: ErrorStack| Error::new(format!("cannot set up TLS: {error}"));
        let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(broken)?;
        builder.set_min_proto_version(Some(SslVersion::TLS1_2)).map_err(broken)?;
        postgres_openssl::set_postgresql_alpn(&mut builder).map_err(broken)?;
        builder.set_cert_store(X509StoreBuilder::new().map_err(broken)?.build());
        match &self.roots {
            None => builder.set_verify(SslVerifyMode::NONE),
            Some(Roots::File(path)) => load("sslrootcert", path, |path| builder.set_ca_file(path))?,
            Some(Roots::System) => {
                let bundle = openssl_probe::probe().cert_file.ok_or_else(|| {
                    Error::config("the system's certificates were not found; set SSL_CERT_FILE")
                })?;
                load("sslrootcert", &bundle, |path| builder.set_ca_file(path))?;
            }
        }
        if let Some((certificate, key)) = &self.identity {
            load("sslcert", certificate, |path| builder.set_certificate_chain_file(path))?;
            load("sslkey", key, |path| builder.set_private_key_file(path, SslFiletype::PEM))?;
        }
        let (mut connector, full) = (MakeTlsConnector::new(builder.build()), self.mode == Mode::VerifyFull);
        connector.set_callback(move |connection, host| {
            connection.set_verify_hostname(full);
            connection.set_use_server_name_indication(!host.is_empty());
            Ok(())
        });
        Ok(connector)
    }
}

fn load(option: &str, path: &Path, load: impl FnOnce(&Path) -> Result<(), ErrorStack>) -> Result<(), Error> {
    let unusable = |reason: &str| Error::config(format!("cannot use {option} {path:?}: {reason}"));
    // This also keeps from OpenSSL the paths that its wrapper panics on.
    std::fs::File::open(path).map_err(|error| unusable(&error.to_string()))?;
    path.to_str().ok_or_else(|| unusable("its path is not UTF-8"))?;
    load(path)
        .map_err(|errors| unusable(errors.errors().first().and_then(|e| e.reason()).unwrap_or("not PEM")))
}
