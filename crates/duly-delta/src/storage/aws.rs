//! An S3 client. Highest first, its settings come from the options, the environment and the AWS profile.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use delta_kernel::object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use delta_kernel::object_store::{ClientConfigKey, RetryConfig};
use duly::Failure;
use url::Url;

use crate::error::misconfigured;

type Config = HashMap<Key, String>;

/// A profile's keys for credentials that only AWS's own tools can get.
const LOGINS: [&str; 4] = ["sso_session", "sso_start_url", "role_arn", "credential_process"];

/// `location` is `BUCKET/PREFIX`.
pub(super) fn connect(
    location: &str,
    options: &BTreeMap<String, String>,
) -> Result<(Url, AmazonS3), Failure> {
    let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
    let is_name =
        !bucket.is_empty() && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    // It is not repeated, since what is wrong with it may be a key.
    if !is_name || prefix.contains(['%', '?', '#']) {
        return Err(misconfigured(
            "a table in S3 is at s3://BUCKET/PATH, with no keys and none of % ? #; set AWS_ACCESS_KEY_ID and \
             AWS_SECRET_ACCESS_KEY for the keys",
        ));
    }
    let root = Url::parse(format!("s3://{bucket}/{prefix}").trim_end_matches('/'))?;
    let root = Url::parse(&format!("{root}/"))?;

    let mut config = Config::new();
    for (name, value) in options {
        let unknown =
            |_| misconfigured(format!("{name} is not an S3 option; try endpoint, region or access_key_id"));
        config.insert(name.to_ascii_lowercase().parse().map_err(unknown)?, value.clone());
    }
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    fall_back(&mut config, known(variables.filter(|(name, _)| name.starts_with("AWS_"))));
    if !config.contains_key(&Key::AccessKeyId) && !config.contains_key(&Key::WebIdentityTokenFile) {
        fall_back(&mut config, profile()?);
    }

    let endpoint = config.get(&Key::S3Endpoint).or(config.get(&Key::Endpoint));
    if let Some(endpoint) = endpoint {
        let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
        let url = url.ok_or_else(|| misconfigured("the S3 endpoint must be http(s)://HOST[:PORT]"))?;
        config.entry(Key::Client(ClientConfigKey::AllowHttp)).or_insert((url.scheme() == "http").to_string());
    }
    // Longer outages are waited out by the consumer, which says so.
    let retry =
        RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
    let builder =
        config.into_iter().fold(AmazonS3Builder::new(), |all, (key, value)| all.with_config(key, value));
    let store = builder.with_bucket_name(bucket).with_retry(retry).build();
    Ok((root, store.map_err(|error| misconfigured(format!("cannot set up S3: {error}")))?))
}

fn known(settings: impl Iterator<Item = (String, String)>) -> Config {
    let given = settings.filter(|(_, value)| !value.is_empty());
    given.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value))).collect()
}

/// Adds what `config` leaves open. Keys that only make sense together are taken from one source.
fn fall_back(config: &mut Config, mut lower: Config) {
    let sets: [&[Key]; 3] = [
        &[Key::AccessKeyId, Key::SecretAccessKey, Key::Token],
        &[Key::Endpoint, Key::S3Endpoint],
        &[Key::Region, Key::DefaultRegion],
    ];
    for set in sets.iter().filter(|set| set.iter().any(|key| config.contains_key(key))) {
        lower.retain(|key, _| !set.contains(key));
    }
    lower.extend(config.drain());
    *config = lower;
}

fn profile() -> Result<Config, Failure> {
    let chosen = env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty());
    let name = chosen.as_deref().unwrap_or("default");
    let read = |variable: &str, file: &str| {
        let path = env::var_os(variable)
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".aws").join(file)));
        path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default()
    };
    let texts = [read("AWS_CONFIG_FILE", "config"), read("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
    let settings: HashMap<_, _> = texts.iter().flat_map(|text| section(text, name)).collect();
    if let Some(login) = LOGINS.iter().find(|login| settings.contains_key(**login)) {
        Err(misconfigured(format!(
            "AWS profile {name} uses {login}, which duly cannot; set its keys with \
             `eval \"$(aws configure export-credentials --format env)\"`"
        )))
    } else if chosen.is_some() && settings.is_empty() {
        Err(misconfigured(format!("AWS_PROFILE is {name}, but there is no such profile")))
    } else {
        Ok(known(settings.into_iter()))
    }
}

/// One profile's settings in either of AWS's two files.
fn section(text: &str, profile: &str) -> Vec<(String, String)> {
    let (mut inside, mut settings) = (false, Vec::new());
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = name.strip_prefix("profile ").unwrap_or(name).trim() == profile;
        } else if let Some((name, value)) = line.split_once('=').filter(|_| inside) {
            settings.push((name.trim().into(), value.trim().into()));
        }
    }
    settings
}
