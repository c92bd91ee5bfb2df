use std::time::{Duration, SystemTime};

use duly_core::Kind;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};

use super::{Context, Output, Plan, Sink};
use crate::failure::clip;
use crate::{Classify, Error, Failure};

/// How much of a reply is read, so that its connection can be used again.
const REPLY_BYTES: usize = 64 << 10;
/// How much of a reply goes into an error.
const QUOTED_BYTES: usize = 200;
/// Shorter parts of the URL or of a header are taken for ordinary words.
const SECRET_BYTES: usize = 8;
/// The longest `Retry-After` that is honoured, so that one wrong header cannot stall a consumer for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// POSTs each value to a URL, with `Idempotency-Key`, `Duly-Topic`, `Duly-Partition` and `Duly-Offset`.
///
/// | Reply | Means |
/// |---|---|
/// | 2xx | finished |
/// | 408, other 5xx, a timeout, a broken connection | transient |
/// | no connection, 429, 502, 503 | unavailable, honouring `Retry-After` |
/// | 401, 403, 404, 405, a redirect | fatal |
/// | other 4xx | permanent |
pub struct Http {
    url: String,
    headers: Vec<(String, String)>,
    timeout: Duration,
    certificates: Option<Vec<u8>>,
    open: Option<(Client, Url)>,
}

impl Http {
    /// A sink for this `http` or `https` URL.
    pub fn post(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            headers: Vec::new(),
            timeout: Duration::from_secs(30),
            certificates: None,
            open: None,
        }
    }

    /// Adds a header to every request. `Content-Type` is `application/json` unless it is set.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// How long a request may take. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Trusts the certificates in this PEM text, beside the system's.
    pub fn trust(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { certificates: Some(pem.into()), ..self }
    }

    fn prepare(&self) -> Result<(Client, Url), Error> {
        let url = Url::parse(&self.url)
            .map_err(|error| Error::config(format!("the sink's URL is not valid: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::config("the sink's URL must start with http:// or https://"));
        } else if self.timeout.is_zero() {
            return Err(Error::config("the sink's timeout must be above zero"));
        }
        Ok((self.client().map_err(|failure| Error::config(failure.to_string()))?, url))
    }

    fn client(&self) -> Result<Client, Failure> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            // A bad name may be a whole header that lacks its colon, so it is not quoted.
            let name = HeaderName::try_from(name)
                .map_err(|_| "a header's name has a character that HTTP does not allow, such as a space")?;
            let mut value = HeaderValue::from_str(value)
                .map_err(|_| format!("the header {name} has a character that HTTP does not allow"))?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        let certificates =
            self.certificates.as_deref().map(reqwest::Certificate::from_pem_bundle).transpose()?;
        if certificates.as_ref().is_some_and(Vec::is_empty) {
            return Err("the certificates to trust are not PEM".into());
        }
        let client = Client::builder()
            .user_agent(concat!("duly/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(self.timeout.min(Duration::from_secs(10)) / 2)
            .timeout(self.timeout)
            .tls_certs_merge(certificates.unwrap_or_default());
        Ok(client.build()?)
    }

    async fn send(&self, output: &Output) -> Result<(), Failure> {
        let (client, url) = self.open.as_ref().ok_or("the sink is not open").fatal()?;
        let source = output.source();
        let value = output.readable()?.value.unwrap_or_default();
        let mut request = client
            .post(url.clone())
            .header("idempotency-key", output.id())
            .header("duly-topic", source.topic())
            .header("duly-partition", source.partition())
            .header("duly-offset", source.offset())
            // The client leaves it out for an empty body, which many servers refuse.
            .header(CONTENT_LENGTH, value.len())
            .body(value.into_owned());
        for (name, value) in output.trace() {
            request = request.header(name, value);
        }
        if output.value().is_none() {
            request = request.header("duly-tombstone", "1");
        }
        // A URL may hold a secret, so no error names it.
        let mut reply = request.send().await.map_err(|error| {
            let kind = if error.is_connect() { Kind::Unavailable } else { Kind::Transient };
            Failure::from(error.without_url()).with_kind(kind)
        })?;
        let body = read(&mut reply).await;
        let Some(kind) = classify(reply.status()) else { return Ok(()) };
        let text = format!("the endpoint answered {} {}", reply.status(), self.quote(&body));
        let failure = Failure::from(text.trim_end()).with_kind(kind);
        Err(match retry_after(&reply) {
            Some(delay) => failure.retry_after(delay),
            None => failure,
        })
    }

    /// The start of a reply, less any secret of ours: servers repeat the path or the key in their errors.
    fn quote(&self, body: &[u8]) -> String {
        let headers = self.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        let words = headers.map(|(_, value)| value).chain([&self.url]).flat_map(|text| text.split(' '));
        let parts = words.clone().flat_map(|word| word.split(['/', '?', '&', '=', ':', '@', ';', ',']));
        let secrets = words.chain(parts).filter(|secret| secret.len() >= SECRET_BYTES);
        let text = String::from_utf8_lossy(body).trim().to_owned();
        clip(&secrets.fold(text, |text, secret| text.replace(secret, "***")), QUOTED_BYTES).into()
    }
}

impl Sink for Http {
    fn plan(&self) -> Plan {
        Plan::records()
    }

    fn check(&self, _: &Context) -> Result<(), Error> {
        self.prepare().map(drop)
    }

    async fn open(&mut self, _: &Context) -> Result<(), Error> {
        self.open = Some(self.prepare()?);
        Ok(())
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        for output in outputs {
            self.send(output).await?;
        }
        Ok(())
    }
}

fn classify(status: StatusCode) -> Option<Kind> {
    match status.as_u16() {
        200..=299 => None,
        429 | 502 | 503 => Some(Kind::Unavailable),
        300..=399 | 401 | 403 | 404 | 405 => Some(Kind::Fatal),
        408 => Some(Kind::Transient),
        400..=499 => Some(Kind::Permanent),
        _ => Some(Kind::Transient),
    }
}

/// The start of the body. The status has decided already, so a failure here changes nothing.
async fn read(reply: &mut Response) -> Vec<u8> {
    let mut start = Vec::new();
    while start.len() < REPLY_BYTES
        && let Ok(Some(chunk)) = reply.chunk().await
    {
        start.extend_from_slice(&chunk);
    }
    start
}

fn retry_after(reply: &Response) -> Option<Duration> {
    let text = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    let delay = text.parse().ok().map(Duration::from_secs).or_else(date)?;
    Some(delay.min(MAX_RETRY_AFTER)).filter(|delay| !delay.is_zero())
}
