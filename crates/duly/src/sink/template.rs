use std::str::FromStr;

use crate::{Error, Output, Readable};

/// A layout for printing records, in kcat's notation.
///
/// `%s` or `%v` is the value, `%k` the key, `%S` and `%K` their lengths (-1 for null), `%t` the topic,
/// `%p` the partition, `%o` the offset, `%T` the timestamp, `%h` the headers and `%i` the id. `%%`,
/// `\n`, `\r`, `\t`, `\0` and `\\` are those characters.
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Token(char),
}

const TOKENS: &str = "svkSKtpoThi";

/// `%s\n`.
impl Default for Template {
    fn default() -> Self {
        Self(vec![Part::Token('s'), Part::Literal("\n".into())])
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (mut parts, mut chars) = (Vec::new(), text.chars());
        while let Some(first) = chars.next() {
            let second = if matches!(first, '%' | '\\') { chars.next() } else { None };
            let literal = match (first, second) {
                ('%', Some(token)) if TOKENS.contains(token) => {
                    parts.push(Part::Token(token));
                    continue;
                }
                ('%', Some('%')) | ('\\', Some('\\')) => first,
                ('\\', Some('n')) => '\n',
                ('\\', Some('r')) => '\r',
                ('\\', Some('t')) => '\t',
                ('\\', Some('0')) => '\0',
                ('%' | '\\', _) => {
                    let unknown: String = [first].into_iter().chain(second).collect();
                    let known = r"%s %k %S %K %t %p %o %T %h %i %% \n \r \t \0 \\";
                    return Err(Error::config(format!("{unknown} is not known in a format; use {known}")));
                }
                _ => first,
            };
            match parts.last_mut() {
                Some(Part::Literal(text)) => text.push(literal),
                _ => parts.push(Part::Literal(literal.into())),
            }
        }
        Ok(Self(parts))
    }
}

impl Template {
    /// Appends `output` to `line`. Whatever came from the record goes through `text`.
    #[inline]
    pub(super) fn render(
        &self,
        output: &Output,
        readable: &Readable<'_>,
        line: &mut Vec<u8>,
        text: impl Fn(&mut Vec<u8>, &[u8]),
    ) {
        let number =
            |line: &mut Vec<u8>, number: i64| line.extend(itoa::Buffer::new().format(number).bytes());
        let length = |field: Option<&[u8]>| field.map_or(-1, |field| field.len() as i64);
        let source = output.source();
        for part in &self.0 {
            match part {
                Part::Literal(literal) => line.extend_from_slice(literal.as_bytes()),
                Part::Token('k') => text(line, readable.key.as_deref().unwrap_or_default()),
                Part::Token('S') => number(line, length(readable.value.as_deref())),
                Part::Token('K') => number(line, length(readable.key.as_deref())),
                Part::Token('t') => text(line, source.topic().as_bytes()),
                Part::Token('p') => number(line, source.partition().into()),
                Part::Token('o') => number(line, source.offset()),
                Part::Token('T') => number(line, output.timestamp().or(source.timestamp()).unwrap_or(-1)),
                Part::Token('i') => text(line, output.id().as_bytes()),
                Part::Token('h') => {
                    let mut header = |(index, (name, value)): (usize, (&[u8], Option<&[u8]>))| {
                        line.extend((index > 0).then_some(b','));
                        text(line, name);
                        line.push(b'=');
                        text(line, value.unwrap_or(b"NULL"));
                    };
                    match output.message() {
                        Some(_) => output.headers().enumerate().for_each(&mut header),
                        None => source.headers().enumerate().for_each(&mut header),
                    }
                }
                Part::Token(_) => text(line, readable.value.as_deref().unwrap_or_default()),
            }
        }
    }
}
