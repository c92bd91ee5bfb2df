use std::collections::HashMap;

use duly::Error;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use super::tls;
use crate::SqlError;

/// What the client makes of a URL, and all the options after its `?`.
pub(super) fn parse(url: &str) -> Result<(Config, HashMap<String, String>), Error> {
    let invalid = |reason: &str| Error::config(format!("the PostgreSQL URL is not valid: {reason}"));
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.ok_or_else(|| invalid("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE"))?;
    // Part of such a password would be taken for the host, and shown as one.
    if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?'])) {
        return Err(invalid("in a password or an option, write @ as %40, / as %2F and ? as %3F"));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut options, mut passed) = (HashMap::new(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').ok_or_else(|| invalid("an option has no ="))?;
        options.insert(name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned());
        if !tls::OPTIONS.contains(&name) {
            passed.push(option);
        }
    }
    let config = format!("{base}?{}", passed.join("&")).parse::<Config>();
    let config = config.map_err(|error| invalid(&SqlError::from(error).to_string()))?;
    if config.get_hosts().is_empty() {
        return Err(invalid("it names no host"));
    }
    Ok((config, options))
}
