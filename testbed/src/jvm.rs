//! Commands that run a class on Kafka's class path.

use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;

use crate::must;
use crate::setup::{JavaProject, workspace};

/// For processes that end before the optimising compiler would pay for itself.
pub(crate) const QUICK_START: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"];

/// Runs one of Kafka's tools, such as `org.apache.kafka.tools.TopicCommand`, or a class in `testbed/java`.
#[track_caller]
pub fn java(main_class: &str) -> Command {
    must(project()).command(QUICK_START, main_class)
}

pub(crate) fn project() -> Result<&'static JavaProject> {
    static PROJECT: OnceLock<JavaProject> = OnceLock::new();
    if let Some(project) = PROJECT.get() {
        return Ok(project);
    }
    let testbed = workspace().join("testbed");
    let project = JavaProject::build("kafka", &testbed.join("pom.xml"), &[testbed.join("java")])?;
    Ok(PROJECT.get_or_init(|| project))
}

/// Settings as our Java classes take them on the command line.
pub(crate) fn setting_args(settings: &[(&str, &str)]) -> Vec<String> {
    settings.iter().map(|(key, value)| format!("{key}={value}")).collect()
}
