//! Kafka's Java consumer as a member of a group, watched through `GroupMember`'s output.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use crate::java;
use crate::jvm::setting_args;

/// A record that the Java consumer received.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Consumed {
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
    /// The value as text, with line breaks written `\n` and `\r`, or `None` if it is null.
    pub value: Option<String>,
}

#[derive(Debug, Default)]
struct Seen {
    records: Vec<Consumed>,
    assignment: Vec<i32>,
}

impl Seen {
    fn note(&mut self, line: &str) -> Option<()> {
        if let Some(partitions) = line.strip_prefix("assigned") {
            self.assignment = partitions.split_whitespace().map(|p| p.parse().ok()).collect::<Option<_>>()?;
        } else {
            let mut fields = line.splitn(3, ' ');
            let (partition, offset) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            self.records.push(Consumed { partition, offset, value: fields.next().map(str::to_owned) });
        }
        Some(())
    }
}

/// A Java consumer that commits what it has reported. Dropping it kills it without leaving the group.
#[derive(Debug)]
pub struct JavaConsumer {
    process: Child,
    seen: Arc<Mutex<Seen>>,
    reader: Option<JoinHandle<()>>,
}

impl JavaConsumer {
    /// Joins the group with these client properties, such as `group.protocol`.
    ///
    /// Unless they say otherwise, it starts at the earliest offset and reads only committed records.
    #[track_caller]
    pub fn start(brokers: &str, group: &str, topic: &str, properties: &[(&str, &str)]) -> Self {
        let mut process = java("GroupMember")
            .args([brokers, group, topic])
            .args(setting_args(properties))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cannot run java");
        let lines = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
        let seen = Arc::new(Mutex::new(Seen::default()));
        let shared = Arc::clone(&seen);
        let reader = thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                assert!(shared.lock().note(&line).is_some(), "the Java consumer printed {line:?}");
            }
        });
        Self { process, seen, reader: Some(reader) }
    }

    /// The records so far, in the order received.
    pub fn records(&self) -> Vec<Consumed> {
        self.seen.lock().records.clone()
    }

    /// The partitions that it owns now, in order.
    pub fn assignment(&self) -> Vec<i32> {
        self.seen.lock().assignment.clone()
    }

    /// Commits, leaves the group, and returns every record received.
    #[track_caller]
    pub fn close(mut self) -> Vec<Consumed> {
        drop(self.process.stdin.take());
        let status = self.process.wait().expect("cannot wait for java");
        assert!(status.success(), "the Java consumer failed ({status}): see its stderr");
        if let Some(reader) = self.reader.take() {
            reader.join().expect("the Java consumer's output is malformed");
        }
        self.records()
    }
}

impl Drop for JavaConsumer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
