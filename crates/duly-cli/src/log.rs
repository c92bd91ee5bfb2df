//! The log, on stderr: one line per event, whatever text a record or a handler puts in it.

use std::collections::HashMap;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

/// How often one warning or error is written in a window. The rest are counted.
const REPEATS: u64 = 5;
const WINDOW: Duration = Duration::from_secs(60);
/// The most different lines that are counted in a window.
const LINES: usize = 1000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Clone)]
pub(crate) struct Log {
    format: Format,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    since: Instant,
    counts: HashMap<(Level, String), u64>,
}

pub(crate) fn init(format: Format, verbose: bool) -> Log {
    // Other crates' events could name a URL with its secret.
    let filter = Targets::new().with_target("duly", if verbose { Level::DEBUG } else { Level::INFO });
    let log = Log { format, seen: Arc::new(Seen { since: Instant::now(), counts: HashMap::new() }.into()) };
    tracing_subscriber::registry().with(log.clone()).with(filter).init();
    log
}

/// `text` with control characters as escapes, so that a terminal shows them and does not obey them.
pub(crate) fn printable(text: &str) -> String {
    text.chars().fold(String::new(), |mut safe, character| {
        if character.is_control() {
            safe.extend(character.escape_default())
        } else {
            safe.push(character)
        }
        safe
    })
}

impl Log {
    /// Says how often lines were left out, and starts a new window.
    pub(crate) fn summarise(&self) {
        let repeated = self.seen.lock().end_window();
        repeated.iter().for_each(|(level, text)| self.write(*level, text));
    }

    fn write(&self, level: Level, text: &str) {
        let name = if level == Level::WARN { "warning".into() } else { level.as_str().to_lowercase() };
        let line = match self.format {
            Format::Text if level <= Level::WARN => format!("duly: {name}: {}\n", printable(text)),
            Format::Text => format!("duly: {}\n", printable(text)),
            Format::Json => {
                let time = format!("{:.3}", jiff::Timestamp::now());
                crate::print::json_line(&serde_json::json!({ "time": time, "level": name, "message": text }))
                    .unwrap_or_default()
            }
        };
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl Seen {
    fn allows(&mut self, level: Level, text: &str) -> bool {
        let key = (level, text.to_owned());
        if self.counts.len() >= LINES && !self.counts.contains_key(&key) {
            return true;
        }
        let count = self.counts.entry(key).or_default();
        *count += 1;
        *count <= REPEATS
    }

    fn end_window(&mut self) -> Vec<(Level, String)> {
        self.since = Instant::now();
        let repeated = self.counts.drain().filter(|(_, count)| *count > REPEATS);
        repeated
            .map(|((level, text), count)| (level, format!("{} more times: {text}", count - REPEATS)))
            .collect()
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, mut message) = (*event.metadata().level(), Message::default());
        event.record(&mut message);
        if self.seen.lock().since.elapsed() >= WINDOW {
            self.summarise();
        }
        if level > Level::WARN || self.seen.lock().allows(level, &message.0) {
            self.write(level, &message.0);
        }
    }
}

#[derive(Default)]
struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, "{value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_line_is_counted_and_hides_no_other() {
        let mut seen = Seen { since: Instant::now(), counts: HashMap::new() };
        assert_eq!((0..100).filter(|_| seen.allows(Level::WARN, "down")).count(), 5);
        assert!(seen.allows(Level::WARN, "other"));
        assert_eq!(seen.end_window(), [(Level::WARN, "95 more times: down".into())]);
        assert!(seen.allows(Level::WARN, "down"));
    }
}
