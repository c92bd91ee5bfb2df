//! Spring for Apache Kafka, Kafka Connect and Kafka Streams, as other writers of dead letters.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::jvm::QUICK_START;
use crate::must;
use crate::setup::{JavaProject, workspace};

/// Runs `testbed/dead-letters`, with their files in `state`. Add the brokers and the topic.
#[track_caller]
pub fn dead_letter_writers(state: &Path) -> Command {
    let state = format!("-Djava.io.tmpdir={}", state.display());
    must(project()).command(&[QUICK_START, &[&state]].concat(), "DeadLetters")
}

pub(crate) fn project() -> Result<JavaProject> {
    let dir = workspace().join("testbed/dead-letters");
    JavaProject::build("dead-letters", &dir.join("pom.xml"), &[dir])
}
