//! Kafka's Java producer, driven through `ScriptedProducer`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::java;
use crate::jvm::setting_args;

/// A record to send.
#[derive(Debug, Clone, Default)]
pub struct Message {
    partition: Option<i32>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Message {
    /// A record with this value and no key.
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    /// A record whose value is null.
    pub fn tombstone() -> Self {
        Self::default()
    }

    /// Sets the key.
    pub fn key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Chooses the partition instead of leaving it to Java's partitioner.
    pub fn partition(mut self, partition: i32) -> Self {
        self.partition = Some(partition);
        self
    }

    /// Appends a header. Java's client can only write names that are UTF-8.
    pub fn header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        self.headers.push((name.to_owned(), value.map(<[u8]>::to_vec)));
        self
    }

    fn script_line(&self, topic: &str) -> String {
        let partition = self.partition.map_or("-".to_owned(), |partition| partition.to_string());
        let (key, value) = (field(self.key.as_deref()), field(self.value.as_deref()));
        let mut line = format!("send {topic} {partition} {key} {value}");
        for (name, value) in &self.headers {
            line += &format!(" {} {}", field(Some(name.as_bytes())), field(value.as_deref()));
        }
        line + "\n"
    }
}

fn field(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return "-".to_owned() };
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits = digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]));
    std::iter::once('x').chain(digits).collect()
}

/// Where a record was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
}

/// A Java producer. Each call returns once the broker has answered. Dropping it leaves a transaction open.
#[derive(Debug)]
pub struct JavaProducer {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl JavaProducer {
    /// Starts one with these client properties, such as `compression.type` or `transactional.id`.
    #[track_caller]
    pub fn start(brokers: &str, properties: &[(&str, &str)]) -> Self {
        let mut process = java("ScriptedProducer")
            .arg(brokers)
            .args(setting_args(properties))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run java");
        let replies = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Self { process, replies }
    }

    /// Writes the records, and returns where each went.
    #[track_caller]
    pub fn send(&mut self, topic: &str, messages: impl IntoIterator<Item = Message>) -> Vec<Position> {
        let script: String = messages.into_iter().map(|message| message.script_line(topic)).collect();
        let parse = |line: &str| {
            let (partition, offset) = line.split_once(' ')?;
            Some(Position { partition: partition.parse().ok()?, offset: offset.parse().ok()? })
        };
        let replies = self.call(&(script + "flush"));
        replies.iter().map(|line| parse(line).expect("a partition and an offset")).collect()
    }

    /// Begins a transaction. Needs `transactional.id`.
    #[track_caller]
    pub fn begin(&mut self) {
        self.call("begin");
    }

    /// Commits the transaction.
    #[track_caller]
    pub fn commit(&mut self) {
        self.call("commit");
    }

    /// Aborts the transaction. Its records stay in the log.
    #[track_caller]
    pub fn abort(&mut self) {
        self.call("abort");
    }

    #[track_caller]
    fn call(&mut self, script: &str) -> Vec<String> {
        const FAILED: &str = "the Java producer failed: see its stderr";
        writeln!(self.process.stdin.as_ref().expect("stdin is piped"), "{script}").expect(FAILED);
        let mut replies = Vec::new();
        for line in (&mut self.replies).lines().map_while(Result::ok) {
            if line == "ok" {
                return replies;
            }
            replies.push(line);
        }
        panic!("{FAILED}");
    }
}

impl Drop for JavaProducer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
