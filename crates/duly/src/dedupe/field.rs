//! Finding an id in a record.

use std::str::FromStr;

use jiter::{Jiter, Peek};

use crate::{Error, Failure, Kind, Readable, Record};

/// A key or a value comes with a path into its JSON, which may be empty.
pub(super) enum Field {
    Key(Vec<String>),
    Value(Vec<String>),
    Header(String),
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts: Vec<_> = text.trim().split('.').map(String::from).collect();
        match (parts[0].as_str(), &parts[1..]) {
            _ if parts.iter().any(String::is_empty) => None,
            ("key", path) => Some(Self::Key(path.into())),
            ("value", path) => Some(Self::Value(path.into())),
            ("header", name @ [_, ..]) => Some(Self::Header(name.join("."))),
            _ => None,
        }
        .ok_or_else(|| {
            Error::config(format!(
                "cannot deduplicate by {text:?}; use key, header.NAME or a field such as value.order_id"
            ))
        })
    }
}

impl Field {
    pub(super) fn extract(&self, record: &Record, found: &mut dyn FnMut(&[u8])) -> Result<(), Failure> {
        let readable = match self {
            Self::Key(path) | Self::Value(path) if !path.is_empty() => match record.readable() {
                Err(failure) if failure.kind() == Kind::Permanent => return Ok(()),
                readable => readable?,
            },
            _ => Readable::raw(record.key(), record.bytes()),
        };
        let (bytes, path) = match self {
            Self::Key(path) => (readable.key.as_deref(), &path[..]),
            Self::Value(path) => (readable.value.as_deref(), &path[..]),
            Self::Header(name) => (record.header(name), &[][..]),
        };
        match bytes {
            Some(bytes) if path.is_empty() => found(bytes),
            Some(json) => drop(in_json(json, path, found)),
            None => {}
        }
        Ok(())
    }
}

/// A string's id is its text, and any other value's is its JSON, so `12` and `"12"` are one id.
fn in_json(json: &[u8], path: &[String], found: &mut dyn FnMut(&[u8])) -> Option<()> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let mut parser = Jiter::new(json);
    // All of it is checked: a damaged record must not count as the first copy of a sound one.
    let raw = find(&mut parser, path).ok()??;
    parser.finish().ok()?;
    match raw {
        b"null" => {}
        [b'"', ..] => found(Jiter::new(raw).next_str().ok()?.as_bytes()),
        raw => found(raw),
    }
    Some(())
}

/// Passes over one value, and returns the text at `path` within it.
fn find<'a>(parser: &mut Jiter<'a>, path: &[String]) -> Result<Option<&'a [u8]>, jiter::JiterError> {
    let (peek, start) = (parser.peek()?, parser.current_index());
    let Some((name, rest)) = path.split_first().filter(|_| peek == Peek::Object) else {
        parser.known_skip(peek)?;
        return Ok(path.is_empty().then(|| parser.slice_to_current(start)));
    };
    let (mut raw, mut matches) = (None, 0);
    let mut next = parser.known_object()?.map(|key| key == name);
    while let Some(is_match) = next {
        if is_match {
            (raw, matches) = (find(parser, rest)?, matches + 1);
        } else {
            parser.next_skip()?;
        }
        next = parser.next_key()?.map(|key| key == name);
    }
    // A field that is there twice is ambiguous, and it is safer to drop nothing.
    Ok(raw.filter(|_| matches == 1))
}

#[cfg(test)]
mod tests {
    fn id(json: &str) -> Option<String> {
        let mut id = None;
        super::in_json(json.as_bytes(), &["a".into(), "b".into()], &mut |raw| {
            id = String::from_utf8(raw.into()).ok()
        });
        id
    }

    #[test]
    fn an_id_does_not_depend_on_how_the_json_is_spelt() {
        for json in [r#"{"a":{"b":12}}"#, r#" { "x":[{"a":1}], "\u0061" : {"b" : "1\u0032"} } "#] {
            assert_eq!(id(json).as_deref(), Some("12"), "{json}");
        }
    }

    #[test]
    fn damaged_or_ambiguous_json_has_no_id() {
        for json in [
            r#"{"a":{"b":1}"#,
            r#"{"a":{"b":1}} x"#,
            r#"{"a":{"b":1,"b":2}}"#,
            r#"{"a":{"b":null}}"#,
            r#"{"a":1}"#,
        ] {
            assert_eq!(id(json), None, "{json}");
        }
    }
}
