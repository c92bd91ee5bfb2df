//! Asking a registry for a schema and all that it refers to. No message holds a URL or a credential.

use std::error::Error as _;
use std::fmt::Display;
use std::time::Duration;

use reqwest::{Certificate, Identity, Url};
use serde::Deserialize;
use tokio::runtime::Runtime;

use super::framing::Id;
use crate::error::one_line;
use crate::schema::{Format, Schema};
use crate::{Error, MAX_DEPTH, Problem};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const TIMEOUT: Duration = Duration::from_secs(30);
/// For a schema together with its references.
const MAX_BYTES: usize = 16 << 20;
const MAX_REFERENCES: usize = 1000;

/// How to get into a registry. It may hold secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Access {
    /// A user and password for basic authentication, in place of any in the URL.
    pub login: Option<(String, String)>,
    /// A bearer token.
    pub token: Option<String>,
    /// Certificates to trust beside the system's, as PEM.
    pub trust: Option<Vec<u8>>,
    /// The client's certificate and its PKCS #8 key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

pub(super) struct Client {
    urls: Vec<Url>,
    access: Access,
}

#[derive(Deserialize)]
struct Entry {
    schema: String,
    #[serde(rename = "schemaType")]
    kind: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Client {
    pub(super) fn new(urls: &str, access: Access) -> Result<Self, String> {
        let parse = |text: &str| {
            let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            // Part of such a password would be taken for the host, and shown as one.
            let stray = [url.path(), url.query().unwrap_or_default(), url.fragment().unwrap_or_default()];
            stray.iter().all(|part| !part.contains('@')).then_some(url)
        };
        let urls = urls.split(',').map(parse).collect::<Option<Vec<_>>>();
        let mut urls = urls
            .ok_or("URL must be http(s)://[USER:PASSWORD@]HOST[:PORT], with %XX for , / ? # in a password")?;
        if access.login.is_some() && access.token.is_some() {
            return Err("password and token cannot both be set".into());
        } else if access
            .token
            .as_ref()
            .is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(
                "token has a space, a line break or another character that HTTP does not allow".into()
            );
        } else if access.login.is_some() || access.token.is_some() {
            for url in &mut urls {
                let _ = (url.set_username(""), url.set_password(None));
            }
        }
        let client = Self { urls, access };
        client.http().map(|_| client)
    }

    /// Its hosts and ports, for messages.
    pub(super) fn address(&self) -> String {
        let address = |url: &Url| {
            format!(
                "{}:{}",
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or_default()
            )
        };
        self.urls.iter().map(address).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn down(&self, reason: impl Display) -> Error {
        Error::new(
            Problem::RegistryDown,
            format!("the schema registry at {} is down: {reason}", self.address()),
        )
    }

    fn refused(&self, reason: impl Display) -> Error {
        let message = format!("cannot use the schema registry at {}: {reason}", self.address());
        Error::new(Problem::RegistryRefused, message)
    }

    fn http(&self) -> Result<reqwest::Client, String> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("duly/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT);
        if let Some(pem) = &self.access.trust {
            let certificates = Certificate::from_pem_bundle(pem).ok().filter(|all| !all.is_empty());
            builder = builder.tls_certs_merge(certificates.ok_or("certificates to trust are not PEM")?);
        }
        if let Some((certificate, key)) = &self.access.identity {
            let identity = Identity::from_pkcs8_pem(certificate, key);
            builder =
                builder.identity(identity.map_err(|_| "client certificate and PKCS #8 key are not PEM")?);
        }
        builder.build().map_err(|error| format!("client cannot be set up: {}", cause(error)))
    }

    /// Blocks until it has the schema.
    pub(super) fn schema(&self, id: Id) -> Result<Schema, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let (runtime, http) = (runtime.map_err(|e| self.down(e))?, self.http().map_err(|e| self.down(e))?);
        let mut fetch = Fetch { client: self, id, http, runtime, bytes: 0, references: Vec::new() };
        let mut get = |kind, id: &dyn Display| fetch.entry(&["schemas", kind, &id.to_string()], 0);
        // Any bytes can look like framing, and a registry answers these as it does a wrong URL.
        let entry = match id {
            Id::Number(number) if i32::try_from(number).is_err() => None,
            Id::Number(_) => get("ids", &id)?,
            Id::Guid(_) => match get("guids", &id) {
                Err(error)
                    if error.problem() == Problem::RegistryRefused && get("ids", &i32::MAX)?.is_none() =>
                {
                    None
                }
                entry => entry?,
            },
        };
        let entry = entry.ok_or_else(|| {
            Error::new(
                Problem::UnknownSchema,
                format!("the schema registry at {} has no schema {id}", self.address()),
            )
        })?;
        let format = match entry.kind.as_deref() {
            None | Some("AVRO") => Format::Avro,
            Some("PROTOBUF") => Format::Protobuf,
            Some("JSON") => Format::Json,
            Some(_) => return Err(unusable(id, "it is not Avro, Protobuf or JSON Schema")),
        };
        Schema::parse(format, &entry.schema, &fetch.references).map_err(|reason| unusable(id, &reason))
    }
}

struct Fetch<'a> {
    client: &'a Client,
    id: Id,
    http: reqwest::Client,
    runtime: Runtime,
    bytes: usize,
    references: Vec<(String, String)>,
}

impl Fetch<'_> {
    /// Gets the schema at `path`, if there is one, after adding its references.
    fn entry(&mut self, path: &[&str], depth: usize) -> Result<Option<Entry>, Error> {
        let mut result = Ok(None);
        for url in &self.client.urls {
            result = self.runtime.block_on(self.get(url.clone(), path));
            if !result.as_ref().is_err_and(|error| error.problem() == Problem::RegistryDown) {
                break;
            }
        }
        let Some(entry) = result? else { return Ok(None) };
        self.bytes += entry.schema.len();
        for Reference { name, subject, version } in entry.references.iter().flatten() {
            if self.references.iter().any(|(known, _)| known == name) {
                continue;
            } else if depth == MAX_DEPTH || self.references.len() >= MAX_REFERENCES {
                return Err(unusable(self.id, "its references are too many, too deep or circular"));
            }
            let referred = self.entry(&["subjects", subject, "versions", &version.to_string()], depth + 1)?;
            let missing =
                || unusable(self.id, &format!("version {version} of {subject:?} is not in the registry"));
            self.references.push((name.clone(), referred.ok_or_else(missing)?.schema));
        }
        Ok(Some(entry))
    }

    async fn get(&self, mut url: Url, path: &[&str]) -> Result<Option<Entry>, Error> {
        let Self { client, id, .. } = *self;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        if path[0] == "subjects" {
            // Old records still refer to a version that was deleted softly.
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        let mut request =
            self.http.get(url).header("accept", "application/vnd.schemaregistry.v1+json, application/json");
        if let Some((user, password)) = &client.access.login {
            request = request.basic_auth(user, Some(password));
        } else if let Some(token) = &client.access.token {
            request = request.bearer_auth(token);
        }
        let failed = |error| match cause(error) {
            cause if cause.contains("certificate") => {
                client.refused(format_args!("{cause}; check its certificates"))
            }
            cause => client.down(cause),
        };
        let (mut reply, mut body) = (request.send().await.map_err(failed)?, Vec::new());
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if self.bytes + body.len() > MAX_BYTES {
                return Err(unusable(id, "it has more than 16 MiB"));
            }
        }
        let code = || serde_json::from_slice::<serde_json::Value>(&body).ok()?["error_code"].as_u64();
        match (reply.status().as_u16(), reply.status()) {
            (200, _) => {
                serde_json::from_slice(&body).map(Some).map_err(|_| client.down("its answer is not a schema"))
            }
            // Only the registry's own codes say that a schema is missing. A bare 404 is a wrong path.
            (404, _) if matches!(code(), Some(40401..=40499)) => Ok(None),
            (401 | 403, status) => {
                Err(client.refused(format_args!("it answered {status}; check the credentials")))
            }
            (408 | 429 | 500.., status) => Err(client.down(format_args!("it answered {status}"))),
            (_, status) => {
                Err(client.refused(format_args!("it answered {status} for schema {id}; check the URL")))
            }
        }
    }
}

pub(super) fn unusable(id: Id, reason: &str) -> Error {
    Error::new(Problem::BadSchema, format!("schema {id} cannot be used: {}", one_line(reason)))
}

/// The root cause, which does not name the URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    one_line(&root.map_or_else(|| error.to_string(), ToString::to_string))
}
