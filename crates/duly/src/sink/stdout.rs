use std::io::{self, IsTerminal, Write};

use parking_lot::Mutex;

use super::{Output, Plan, Sink, Template};
use crate::{Classify, Envelope, Failure, Kind, Readable};

/// Text is written once there is this much, so that a batch of large records is not held twice.
const PIECE: usize = 512 << 10;

/// The buffer of the last write. Memory that is used again is faster to fill, and never piles up.
static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Prints to standard output. A record is finished once the system has taken its bytes.
///
/// On a terminal, control characters and bytes that are not UTF-8 are shown as escapes.
#[derive(Clone, Debug)]
pub struct Stdout {
    /// Without one, envelopes.
    template: Option<Template>,
    terminal: bool,
    lenient: bool,
}

impl Stdout {
    /// Each value, followed by a newline.
    pub fn values() -> Self {
        Self::template(Template::default())
    }

    /// Each record in this layout.
    pub fn template(template: Template) -> Self {
        Self { template: Some(template), ..Self::json() }
    }

    /// An [`Envelope`] per line.
    pub fn json() -> Self {
        Self { template: None, terminal: io::stdout().is_terminal(), lenient: false }
    }

    /// A record that does not match its schema is printed as it is, with a warning, and does not fail.
    pub fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }

    fn render(&self, output: &Output, text: &mut Vec<u8>) -> Result<(), Failure> {
        let readable = match output.readable() {
            Err(failure) if self.lenient && failure.kind() == Kind::Permanent => {
                tracing::warn!("{} is printed as it is: {failure}", output.source());
                Readable::raw(output.key(), output.value())
            }
            readable => readable?,
        };
        match &self.template {
            Some(template) if self.terminal => template.render(output, &readable, text, escape),
            Some(template) => template.render(output, &readable, text, Vec::extend_from_slice),
            None if self.terminal => {
                escape(text, &serde_json::to_vec(&Envelope::of_output(output).with(readable)).fatal()?);
                text.push(b'\n');
            }
            None => {
                serde_json::to_writer(&mut *text, &Envelope::of_output(output).with(readable)).fatal()?;
                text.push(b'\n');
            }
        }
        Ok(())
    }
}

impl Sink for Stdout {
    fn plan(&self) -> Plan {
        Plan::batches(2048)
    }

    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        let mut text = std::mem::take(&mut *SPARE.lock());
        for (index, output) in outputs.iter().enumerate() {
            if text.len() >= PIECE {
                text = print(text).await?;
            }
            if let Err(failure) = self.render(output, &mut text) {
                return print(text).await.and(Err(failure.at(index)));
            }
        }
        print(text).await.map(|text| *SPARE.lock() = text)
    }
}

/// Gives the buffer back, empty.
async fn print(mut text: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let write = move || {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&text).and_then(|()| stdout.flush())?;
        text.clear();
        Ok(text)
    };
    let written: io::Result<_> = tokio::task::spawn_blocking(write).await.fatal()?;
    written.map_err(|error| format!("cannot write to stdout: {error}")).fatal()
}

/// Appends `bytes` so that a terminal shows them and does not obey them. The escapes are also JSON's.
fn escape(text: &mut Vec<u8>, bytes: &[u8]) {
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let _ = if character.is_control() && !matches!(character, '\n' | '\t') {
                write!(text, "\\u{:04x}", u32::from(character))
            } else {
                write!(text, "{character}")
            };
        }
        text.extend(chunk.invalid().escape_ascii());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_is_not_sent_control_characters() {
        let mut text = Vec::new();
        super::escape(&mut text, b"\x1b[2Jcaf\xc3\xa9\t\xc2\x9b\xff\r\n");
        assert_eq!(String::from_utf8(text).unwrap(), "\\u001b[2Jcafé\t\\u009b\\xff\\u000d\n");
    }
}
