//! Where OAUTHBEARER tokens come from: a callback, a command, a file or an OIDC endpoint.

use std::fs::File;
use std::io::{Read, read_to_string};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use duly_kafka::{Token, TokenSource};
use serde_json::Value;

use super::Raw;

/// The properties that duly acts on in librdkafka's place, which is built without an HTTP client.
pub(super) const NAMES: [&str; 8] = [
    "sasl.oauthbearer.token.command",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.extensions",
    "sasl.oauthbearer.method",
    "https.ca.location",
];

/// Just under the time that connecting may take, so that a slow source is named as the cause.
pub(super) const TIMEOUT: Duration = Duration::from_secs(8);
pub(super) const MAX_BYTES: u64 = 1 << 20;
/// For a token that does not say.
const LIFETIME: Duration = Duration::from_secs(300);

/// Takes the properties about tokens out of `all`, and gives their source if tokens are `wanted`.
pub(super) fn take(all: &mut Raw, wanted: bool) -> Result<Option<TokenSource>, String> {
    let [command, url, id, secret, scope, extensions, _, authority] = NAMES.map(|name| all.take(name));
    let source: TokenSource = match (all.tokens.take(), command, url) {
        _ if !wanted || all.get("enable.sasl.oauthbearer.unsecure.jwt") == Some("true") => return Ok(None),
        (Some(source), ..) => source,
        (_, Some(command), _) => {
            let words = shlex::split(&command).filter(|words| !words.is_empty());
            let words = words.ok_or("sasl.oauthbearer.token.command is empty, or has an unclosed quote")?;
            Arc::new(move || parse(&run(&words)?))
        }
        (_, _, Some(url)) if url.starts_with("file:") => {
            let path = format!("/{}", url["file:".len()..].trim_start_matches('/'));
            Arc::new(move || {
                let text = File::open(&path).and_then(|file| read_to_string(file.take(MAX_BYTES)));
                parse(&text.map_err(|error| format!("cannot read {path}: {error}"))?)
            })
        }
        #[cfg(feature = "http")]
        (_, _, Some(url)) => {
            let endpoint = super::oidc::Endpoint::new(&url, id.zip(secret), scope, authority)?;
            Arc::new(move || parse(&endpoint.ask()?))
        }
        #[cfg(not(feature = "http"))]
        (_, _, Some(_)) => {
            drop((id, secret, scope, authority));
            return Err("a token endpoint needs duly to be built with its `http` feature".into());
        }
        _ => {
            return Err(
                "OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url or sasl.oauthbearer.token.command"
                    .into(),
            );
        }
    };
    let pair = |pair: &str| {
        pair.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
    };
    let extensions =
        extensions.iter().flat_map(|all| all.split_terminator(',')).map(pair).collect::<Option<Vec<_>>>();
    let extensions = extensions.ok_or("sasl.oauthbearer.extensions takes NAME=VALUE with commas")?;
    Ok(Some(Arc::new(move || {
        let mut token = source()?;
        token.extensions.extend_from_slice(&extensions);
        Ok(token)
    })))
}

/// What the command prints. It runs without a shell, and its stderr is ours.
fn run(words: &[String]) -> Result<String, String> {
    let failed = |error| format!("cannot run the token command {}: {error}", words[0]);
    let mut command = Command::new(&words[0]);
    let mut child =
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().map_err(failed)?;
    let (stdout, (sender, printed)) =
        (child.stdout.take().ok_or("the command has no pipe")?, mpsc::channel());
    std::thread::spawn(move || sender.send(read_to_string(stdout.take(MAX_BYTES))));
    let printed = printed.recv_timeout(TIMEOUT).inspect_err(|_| drop(child.kill()));
    match (printed, child.wait().map_err(failed)?) {
        (Err(_), _) => Err(format!("the token command took more than {TIMEOUT:?}")),
        // It has ended of the pipe that was closed at the limit.
        (Ok(Ok(printed)), _) if printed.len() as u64 == MAX_BYTES => Ok(printed),
        (Ok(printed), status) if status.success() => printed.map_err(failed),
        (_, status) => Err(format!("the token command ended ({status})")),
    }
}

/// A bare token, or JSON with `access_token` and perhaps `expires_in`. It expires at the earlier of
/// that and a JWT's own `exp`.
fn parse(text: &str) -> Result<Token, String> {
    if text.len() as u64 >= MAX_BYTES {
        return Err("the answer is over the limit of 1 MiB".into());
    }
    let json = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    let value = json.as_ref().map_or(Some(text.trim()), |json| json["access_token"].as_str());
    let value = value.filter(|value| !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic()));
    let value = value.ok_or("the answer is neither a bare token nor JSON with an access_token")?;
    let after = |start: SystemTime, seconds: &Value| {
        let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.parse().ok())?;
        start.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
    };
    let claims = value.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let claims = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok());
    let ends = [
        json.as_ref().and_then(|json| after(SystemTime::now(), &json["expires_in"])),
        claims.and_then(|claims| after(SystemTime::UNIX_EPOCH, &claims["exp"])),
    ];
    let expires = ends.into_iter().flatten().min().unwrap_or(SystemTime::now() + LIFETIME);
    Ok(Token { value: value.into(), expires, extensions: Vec::new() })
}
