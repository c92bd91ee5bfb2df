//! The group that `status`, `seek` and `doctor` are about: a pipeline's, or one that flags name.

use std::path::PathBuf;

use duly::{Error, Group};

use crate::connection::Connection;
use crate::pipeline::{Pipeline, replace, replace_all};

#[derive(clap::Args)]
pub(crate) struct Subject {
    /// A pipeline file, which the flags override
    file: Option<PathBuf>,
    /// The consumer group
    #[arg(short, long, short_alias = 'G')]
    group: Option<String>,
    /// A topic [default: those that the group reads or has progress on]
    #[arg(short, long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// The pipeline's sink, if that keeps the progress
    #[arg(long, value_name = "SINK")]
    to: Option<String>,
    /// The PostgreSQL table
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
}

impl Subject {
    pub(crate) fn load(self, connection: &Connection) -> Result<Pipeline, Error> {
        let mut pipeline = Pipeline::load(self.file.as_deref(), connection)?;
        replace(&mut pipeline.group, self.group);
        replace(&mut pipeline.sink.to, self.to);
        replace(&mut pipeline.sink.table, self.table);
        replace_all(&mut pipeline.topics, self.topics);
        Ok(pipeline)
    }
}

impl Pipeline {
    /// Its group as Kafka has it, which for a table sink is a copy.
    pub(crate) async fn connect(&self) -> Result<Group, Error> {
        Group::connect(&self.member(self.named_group()?)).await
    }
}
