//! delta-rs, as another reader and writer of Delta tables that starts quickly.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::must;
use crate::setup::{python_with, workspace};

/// Runs `testbed/python/lake.py` on the table at `location`. Add one of its commands.
#[track_caller]
pub fn delta_rs(location: &str) -> Command {
    let mut python = Command::new(must(python()));
    python.arg(workspace().join("testbed/python/lake.py")).arg(location).env("AWS_ALLOW_HTTP", "true");
    python
}

pub(crate) fn python() -> Result<PathBuf> {
    python_with("deltalake", &["deltalake==1.8.0"])
}
