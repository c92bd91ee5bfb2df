//! Records from a file or stdin, one per line.
//!
//! A byte order mark, CRLF, blank lines and a missing last newline make no difference. Everything
//! else on a line is data.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use duly::{Bytes, Error, Message};
use tokio::sync::mpsc;

/// The producer takes no larger record.
const MAX_LINE: u64 = 100_000_000;

/// What a line is.
#[derive(Clone)]
pub(crate) enum Format {
    Value,
    /// A key, this delimiter and a value. A line without the delimiter has no key.
    Keyed(String),
    Envelope,
}

/// Records as they become available. An error is the last item.
pub(crate) type Input = mpsc::Receiver<anyhow::Result<Vec<Message>>>;

impl Format {
    pub(crate) fn keyed(delimiter: Option<&str>) -> Result<Self, Error> {
        match delimiter {
            None => Ok(Self::Value),
            Some("") => Err(Error::config("-K needs a delimiter, such as -K:")),
            Some(r"\t") => Ok(Self::Keyed("\t".into())),
            Some(delimiter) => Ok(Self::Keyed(delimiter.into())),
        }
    }

    fn parse(&self, line: &[u8]) -> anyhow::Result<Message> {
        let delimiter = match self {
            Self::Value => None,
            Self::Keyed(delimiter) => {
                memchr::memmem::find(line, delimiter.as_bytes()).map(|at| (at, delimiter.len()))
            }
            Self::Envelope if !line.trim_ascii_start().starts_with(b"{") => {
                bail!("an envelope is a JSON object")
            }
            Self::Envelope => {
                return serde_json::from_slice(line).map_err(|error| {
                    let error = error.to_string();
                    anyhow!(
                        "it is not an envelope ({error:.300}); to send each line as it is, leave out --json"
                    )
                });
            }
        };
        let key = delimiter.map(|(at, _)| Bytes::copy_from_slice(&line[..at]));
        let value = Bytes::copy_from_slice(&line[delimiter.map_or(0, |(at, length)| at + length)..]);
        Ok(Message { key, value: Some(value), ..Message::default() })
    }
}

/// A whole file of settings, or stdin for `-`, less its byte order mark.
pub(crate) fn text(path: &Path) -> Result<String, Error> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    text.map(|text| text.trim_start_matches('\u{feff}').into()).map_err(|error| {
        let fix = if error.kind() == io::ErrorKind::InvalidData { "; save it as UTF-8" } else { "" };
        Error::config(format!("cannot read {}: {error}{fix}", path.display()))
    })
}

/// Reads `path`, or stdin for `-`, on a thread of its own.
pub(crate) fn open(path: &Path, format: Format) -> Result<Input, Error> {
    let source: Box<dyn Read + Send> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(
            File::open(path)
                .map_err(|error| Error::config(format!("cannot open {}: {error}", path.display())))?,
        )
    };
    let (sender, input) = mpsc::channel(2);
    std::thread::spawn(move || {
        let mut messages = Vec::new();
        let result =
            read(source, &format, &mut messages, |messages| sender.blocking_send(Ok(messages)).is_ok());
        let _ = sender.blocking_send(Ok(messages));
        result.map_err(|error| sender.blocking_send(Err(error)))
    });
    Ok(input)
}

/// About how many records a plain file has, judged by its start.
pub(crate) fn count(path: &Path) -> Option<u64> {
    let size = path.metadata().ok().filter(|file| file.is_file() && path != "-")?.len();
    let mut start = Vec::new();
    File::open(path).ok()?.take(16 << 20).read_to_end(&mut start).ok()?;
    (size.saturating_mul(memchr::memchr_iter(b'\n', &start).count() as u64)).checked_div(start.len() as u64)
}

/// Calls `pass` whenever the next read might wait. What it has not been given is left in `messages`.
fn read(
    source: impl Read,
    format: &Format,
    messages: &mut Vec<Message>,
    pass: impl Fn(Vec<Message>) -> bool,
) -> anyhow::Result<()> {
    let (mut source, mut buffer) = (BufReader::with_capacity(256 << 10, source), Vec::new());
    for number in 1_u64.. {
        let may_wait = memchr::memchr(b'\n', source.buffer()).is_none();
        if may_wait && !messages.is_empty() && !pass(std::mem::take(messages)) {
            break;
        }
        buffer.clear();
        match source
            .by_ref()
            .take(MAX_LINE + 1)
            .read_until(b'\n', &mut buffer)
            .context("cannot read the input")?
        {
            0 => break,
            length if length as u64 > MAX_LINE && !buffer.ends_with(b"\n") => {
                bail!("line {number} is over the limit of 100 MB")
            }
            _ => {}
        }
        if number == 1 && matches!(buffer[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            bail!("the input is UTF-16; save it as UTF-8");
        }
        let line = buffer.strip_suffix(b"\n").unwrap_or(&buffer);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        // Files that are joined with `cat` have a mark in the middle.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if number == 1 && !buffer.ends_with(b"\n") && line.contains(&b'\r') {
            bail!("the input's lines end with a carriage return alone; save it with newlines");
        }
        if !line.trim_ascii().is_empty() {
            messages.push(format.parse(line).with_context(|| format!("line {number}"))?);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(input: &[u8]) -> anyhow::Result<Vec<Bytes>> {
        let (mut rest, passed) = (Vec::new(), std::cell::RefCell::new(Vec::new()));
        read(input, &Format::Value, &mut rest, |messages| {
            passed.borrow_mut().extend(messages);
            true
        })?;
        Ok(passed.into_inner().into_iter().chain(rest).filter_map(|message| message.value).collect())
    }

    #[test]
    fn files_as_people_save_them_give_the_same_records() {
        for input in ["a\ncafé\n", "a\ncafé", "\u{feff}a\r\ncafé\r\n", "a\n\n  \ncafé\n\n"] {
            assert_eq!(values(input.as_bytes()).unwrap(), ["a", "café"], "{input:?}");
        }
    }

    #[test]
    fn other_encodings_and_line_ends_are_refused() {
        assert!(values(b"\xff\xfea\0\n\0").unwrap_err().to_string().contains("UTF-16"));
        assert!(values(b"a\rb\r").unwrap_err().to_string().contains("carriage return"));
    }
}
