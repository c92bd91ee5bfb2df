//! Properties files. No message quotes more of a value than a plain word, or a name that may be a stray
//! piece of one.

use std::path::Path;

use super::Properties;
use crate::Error;

type Entry = (usize, String, String);
/// A line's number, and what is wrong with it.
type Mistake = (usize, &'static str);

/// Only a file for librdkafka has these. In such a file a backslash is a plain character.
const NOT_JAVA: [&str; 7] = [
    "sasl.username",
    "sasl.password",
    "sasl.mechanisms",
    "sasl.oauthbearer.method",
    "ssl.ca.location",
    "ssl.key.location",
    "metadata.broker.list",
];

pub(super) fn read(path: &Path, only_looks: bool) -> Result<Properties, Error> {
    let name = path.display();
    let text = std::fs::read_to_string(path).map_err(|error| {
        let fix = if error.kind() == std::io::ErrorKind::InvalidData { "; save it as UTF-8" } else { "" };
        Error::config(format!("cannot read {name}: {error}{fix}"))
    })?;
    parse(&name.to_string(), &text, only_looks)
}

/// `name` is the file's, for messages.
pub(super) fn parse(name: &str, text: &str, only_looks: bool) -> Result<Properties, Error> {
    let at =
        |line: usize, cause: &dyn std::fmt::Display| Error::config(format!("{name}, line {line}: {cause}"));
    let has = |names: &[&str]| lines(text).any(|(_, line)| names.contains(&split(line).0));
    let entries = if has(&NOT_JAVA) && !has(&["sasl.jaas.config"]) { Ok(kcat(text)) } else { java(text) };
    let (mut properties, mut needless) = (Properties::default(), Vec::new());
    for (line, name, value) in entries.map_err(|(line, cause)| at(line, &cause))? {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        // What is not a name may be part of a password, so it is never quoted.
        let is_dotted = name
            .split_once('.')
            .is_some_and(|(first, _)| first.bytes().all(|byte| byte.is_ascii_lowercase()));
        if !(name.bytes().all(legal) && (is_dotted || super::Raw::knows(&name))) {
            return Err(at(
                line,
                &"this is not NAME=VALUE; a value that goes on needs a \\ as the last character of its line",
            ));
        } else if (only_looks && super::Raw::is_locked(&name))
            || !properties.adopt(&name, &value).map_err(|error| at(line, &error))?
        {
            needless.push(name);
        } else if ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote)) {
            tracing::warn!("{}", at(line, &format_args!("the quotes are part of the value of {name}")));
        }
    }
    if !needless.is_empty() {
        tracing::info!("{name}: ignoring what means nothing to duly: {}", needless.join(", "));
    }
    Ok(properties)
}

/// Numbered and trimmed, whichever way they end. Files that were joined have a byte order mark inside.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}').trim()))
}

fn is_entry(line: &str) -> bool {
    !line.is_empty() && !line.starts_with(['#', '!'])
}

/// At the first `=`, `:` or space that has no backslash before it.
fn split(line: &str) -> (&str, &str) {
    let mut separators = line.match_indices(|c: char| matches!(c, '=' | ':') || c.is_whitespace());
    let end = separators.find(|(at, _)| !line[..*at].ends_with('\\')).map_or(line.len(), |(at, _)| at);
    let rest = line[end..].trim_start();
    (&line[..end], rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn kcat(text: &str) -> Vec<Entry> {
    let entry = |(number, line)| (number, split(line).0.into(), split(line).1.into());
    lines(text).filter(|(_, line)| is_entry(line)).map(entry).collect()
}

/// As `java.util.Properties` reads it, with values trimmed as Kafka trims them.
pub(super) fn java(text: &str) -> Result<Vec<Entry>, Mistake> {
    let (mut lines, mut entries) = (lines(text), Vec::new());
    while let Some((number, mut line)) = lines.find(|(_, line)| is_entry(line)) {
        let mut whole = String::new();
        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            whole += &line[..line.len() - 1];
            line = lines.next().map_or("", |(_, line)| line);
        }
        whole += line;
        let (name, value) = split(whole.trim_end());
        let bad = (number, "\\u needs four hexadecimal digits; write \\\\ for a backslash");
        entries.push((number, unescape(name).ok_or(bad)?, unescape(value).ok_or(bad)?));
    }
    Ok(entries)
}

fn unescape(text: &str) -> Option<String> {
    let (mut units, mut characters) = (Vec::new(), text.chars());
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next()? {
                'u' => {
                    let digits = characters.as_str().get(..4).filter(|digits| !digits.starts_with('+'))?;
                    units.push(u16::from_str_radix(digits, 16).ok()?);
                    characters.nth(3);
                    continue;
                }
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                other => other,
            };
        }
        units.extend(character.encode_utf16(&mut [0; 2]).iter());
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_entries_are_joined_and_unescaped() {
        let text = "\u{feff}# note \\\r\n a.b = x \\\r\n\t y\\\\\r\n\r\n!c\r\nc.d:caf\\u00e9 \\uD83D\\uDE00\\:\nlast";
        let entry = |line, name: &str, value: &str| (line, name.to_owned(), value.to_owned());
        assert_eq!(
            java(text).unwrap(),
            [entry(2, "a.b", "x y\\"), entry(6, "c.d", "café 😀:"), entry(7, "last", "")]
        );
        assert_eq!(java("\na=C:\\users").unwrap_err().0, 2);
        assert_eq!(kcat("sasl.password = a\\b=c \r\n"), [entry(1, "sasl.password", "a\\b=c")]);
    }
}
