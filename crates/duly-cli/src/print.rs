//! Printing for the commands that only look.

use std::io::{ErrorKind, Write};

use duly::{Error, Output, Record, Sink, Stdout};

use crate::log::printable;

#[derive(clap::Args)]
pub(crate) struct Layout {
    /// Print each record as a JSON envelope
    #[arg(long, short_alias = 'J')]
    json: bool,
    /// Print each record in this layout: %s value, %k key, %t topic, %p partition, %o offset,
    /// %T timestamp, %h headers, %i id, \n newline
    #[arg(short, long, conflicts_with = "json")]
    format: Option<String>,
}

impl Layout {
    /// The printer that the flags ask for, if they ask for one.
    pub(crate) fn stdout(&self) -> Result<Option<Stdout>, Error> {
        let template = self.format.as_deref().map(str::parse).transpose()?;
        Ok(template.map(Stdout::template).or(self.json.then(Stdout::json)).map(Stdout::lenient))
    }
}

/// Returns whether anyone still reads stdout. A reader such as `head` may leave when it has enough.
pub(crate) async fn records(stdout: &Stdout, records: Vec<Record>) -> anyhow::Result<bool> {
    let outputs: Vec<_> = records.into_iter().map(Output::from).collect();
    let left = std::io::Error::from(rustix::io::Errno::PIPE).to_string();
    match stdout.write(&outputs).await.map_err(|failure| failure.to_string()) {
        Ok(()) => Ok(true),
        Err(text) if text.ends_with(&left) => Ok(false),
        Err(text) => Err(anyhow::anyhow!(text)),
    }
}

/// Prints lines that a terminal only shows. Returns whether anyone still reads stdout.
pub(crate) fn lines(lines: impl IntoIterator<Item = String>) -> anyhow::Result<bool> {
    let text: String = lines.into_iter().map(|line| printable(&line) + "\n").collect();
    write(&text)
}

/// Prints lines for a person on stderr, where stdout is kept for data.
pub(crate) fn aside(lines: impl IntoIterator<Item = String>) {
    lines.into_iter().for_each(|line| drop(writeln!(std::io::stderr(), "{}", printable(&line))));
}

/// Prints one line of JSON.
pub(crate) fn json(value: &impl serde::Serialize) -> anyhow::Result<bool> {
    write(&json_line(value)?)
}

pub(crate) fn json_line(value: &impl serde::Serialize) -> serde_json::Result<String> {
    // JSON lets DEL and the C1 controls through, which a terminal would obey.
    let escape = |c: char| if c.is_control() { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    Ok(serde_json::to_string(value)?.chars().map(escape).collect::<String>() + "\n")
}

/// Prints text as it is. Returns whether anyone still reads stdout.
pub(crate) fn write(text: &str) -> anyhow::Result<bool> {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(anyhow::anyhow!("cannot write to stdout: {error}")),
    }
}

/// Lines with the columns aligned.
pub(crate) fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows = rows.map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] =
        std::array::from_fn(|column| if column + 1 < N { width(column).min(256) } else { 0 });
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// `1 record` or `2 records`.
pub(crate) fn some(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Milliseconds since 1970, to the second.
pub(crate) fn time(millis: Option<i64>) -> String {
    let time = millis.and_then(|millis| jiff::Timestamp::from_second(millis.div_euclid(1000)).ok());
    time.map_or("-".into(), |time| time.to_string())
}

/// A length of time, in its two largest units.
pub(crate) fn span(seconds: f64) -> String {
    let text = humantime::format_duration(std::time::Duration::from_secs(seconds as u64)).to_string();
    text.split(' ').take(2).collect()
}

/// The name that a choice has in JSON.
pub(crate) fn word(choice: &impl serde::Serialize) -> String {
    serde_json::to_string(choice).unwrap_or_default().trim_matches('"').into()
}
