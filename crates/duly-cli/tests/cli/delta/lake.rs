//! A place for a Delta table, and delta-rs to look at it with.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{Minio, brokers, delta_rs, setup, unique};

use crate::support::duly;

pub(crate) struct Lake {
    pub(crate) location: String,
    /// Where its files are, or MinIO's own form of them.
    pub(crate) directory: PathBuf,
    /// The S3 server's address.
    pub(crate) server: Option<String>,
    pub(super) _parent: Option<TempDir>,
}

impl Lake {
    pub(crate) fn local() -> Self {
        let parent = TempDir::new().unwrap();
        let directory = parent.path().join("orders");
        Self { location: directory.display().to_string(), directory, server: None, _parent: Some(parent) }
    }

    pub(crate) fn on(minio: &Minio) -> Self {
        let name = unique("orders");
        let (location, directory) = (format!("s3://{}/{name}", Minio::BUCKET), minio.objects().join(name));
        Self { location, directory, server: Some(minio.address()), _parent: None }
    }

    fn reach(&self, mut command: Command) -> Command {
        self.server.iter().for_each(|server| _ = Minio::configure(&mut command, server));
        command
    }

    /// A command of duly with these words, and with this table as its sink.
    pub(crate) fn duly(&self, brokers: &str, words: &str) -> Command {
        let mut command = self.reach(duly(brokers, words));
        command.arg("--to").arg(format!("delta:{}", self.location));
        command
    }

    /// `duly run` of the lines on its stdin.
    pub(crate) fn embedded(&self, words: &str) -> Command {
        self.duly(&brokers(), &format!("run --embedded - {words}"))
    }

    pub(crate) fn delta_rs(&self, args: &[&str]) -> Command {
        let mut command = self.reach(delta_rs(&self.location));
        command.args(args);
        command
    }

    #[track_caller]
    pub(crate) fn ask(&self, args: &[&str]) -> String {
        setup::output(&mut self.delta_rs(args)).unwrap().trim_end().into()
    }

    /// The rows of a query on `t`.
    #[track_caller]
    pub(crate) fn select(&self, sql: &str) -> String {
        self.ask(&["select", sql])
    }

    /// Has delta-rs create the table.
    pub(crate) fn create(&self, fields: &[Value], properties: Value) {
        self.ask(&[
            "create",
            &json!({ "type": "struct", "fields": fields }).to_string(),
            &properties.to_string(),
        ]);
    }

    /// The files of a local table's log whose names end so, in order.
    pub(crate) fn log_files(&self, ending: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.directory.join("_delta_log")).into_iter().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|path| path.to_str().unwrap().ends_with(ending));
        files.sort();
        files
    }

    /// A local table's actions of one kind, oldest first.
    pub(crate) fn actions(&self, kind: &str) -> Vec<Value> {
        let text: String =
            self.log_files(".json").iter().map(|file| fs::read_to_string(file).unwrap() + "\n").collect();
        let actions = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        actions.filter_map(|action| action.unwrap().get(kind).cloned()).collect()
    }

    /// Writes a local table's next commit by hand.
    pub(crate) fn commit(&self, actions: &[Value]) {
        let (log, version) = (self.directory.join("_delta_log"), self.log_files(".json").len());
        fs::create_dir_all(&log).unwrap();
        fs::write(log.join("draft"), actions.iter().map(|action| format!("{action}\n")).collect::<String>())
            .unwrap();
        fs::rename(log.join("draft"), log.join(format!("{version:020}.json"))).unwrap();
    }

    /// Removes the log before the newest checkpoint, as a clean-up does.
    pub(crate) fn clean_log(&self) {
        let checkpoint = self.log_files(".checkpoint.parquet").pop().unwrap();
        for file in self.log_files("").into_iter().filter(|file| *file < checkpoint) {
            fs::remove_file(&file).or_else(|_| fs::remove_dir_all(&file)).unwrap();
        }
    }
}

/// A nullable column.
pub(crate) fn field(name: &str, kind: impl Into<Value>) -> Value {
    json!({ "name": name, "type": kind.into(), "nullable": true, "metadata": {} })
}
