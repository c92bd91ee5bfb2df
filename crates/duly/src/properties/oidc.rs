//! OAuth's client credentials grant (RFC 6749, section 4.4). No message has the URL, which may hold a
//! secret, or more of an answer than its error code.

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Client, Url};

use super::token::{MAX_BYTES, TIMEOUT};
use crate::Failure;

pub(super) struct Endpoint {
    url: Url,
    client: (String, String),
    form: String,
    authorities: Vec<Certificate>,
}

impl Endpoint {
    /// `client` is its id and secret, and `authority` the path of certificates to trust beside the system's.
    pub(super) fn new(
        url: &str,
        client: Option<(String, String)>,
        scope: Option<String>,
        authority: Option<String>,
    ) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials")
            .extend_pairs(scope.map(|scope| ("scope", scope)));
        let read = |path: String| {
            let pem = std::fs::read(&path)
                .map_err(|error| format!("cannot read https.ca.location {path}: {error}"))?;
            Certificate::from_pem_bundle(&pem).map_err(|_| format!("https.ca.location {path} is not PEM"))
        };
        Ok(Self {
            url: url.ok_or("sasl.oauthbearer.token.endpoint.url is not an https, http or file URL")?,
            client: client.ok_or(
                "a token endpoint needs sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret",
            )?,
            form: form.finish(),
            authorities: authority.filter(|path| path != "probe").map(read).transpose()?.unwrap_or_default(),
        })
    }

    /// The endpoint's answer. It blocks.
    pub(super) fn ask(&self) -> Result<String, String> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|e| e.to_string())?;
        let answer = runtime.block_on(self.post());
        runtime.shutdown_background();
        let (status, body) = answer.map_err(|error| {
            format!("the token endpoint cannot be reached: {}", Failure::from(error.without_url()))
        })?;
        if status.is_success() {
            return Ok(String::from_utf8_lossy(&body).into());
        }
        let json: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let code =
            json["error"].as_str().filter(|code| code.bytes().all(|b| b.is_ascii_lowercase() || b == b'_'));
        let code = code.map(|code| format!(" ({code:.40})")).unwrap_or_default();
        Err(format!(
            "the token endpoint answered {status}{code}; check its URL, and the client's id, secret and scope"
        ))
    }

    async fn post(&self) -> reqwest::Result<(reqwest::StatusCode, Vec<u8>)> {
        let client = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let request = client.tls_certs_merge(self.authorities.clone()).build()?.post(self.url.clone());
        let mut reply = (request.basic_auth(&self.client.0, Some(&self.client.1)))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json")
            .body(self.form.clone())
            .send()
            .await?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await?.filter(|_| (body.len() as u64) < MAX_BYTES) {
            body.extend_from_slice(&chunk);
        }
        Ok((reply.status(), body))
    }
}
