//! `cargo xtask lint`: the languages that rustfmt and clippy do not cover.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use testbed::setup::{self, workspace};

pub(crate) fn run() -> Result<()> {
    // Building Java is linting it: javac always runs with warnings as errors.
    setup::prepare_kafka()?;
    crate::bench::compile_peers()?;

    let mut scripts = files(workspace(), "sh")?;
    scripts.push(workspace().join(".ci/run"));
    setup::run(Command::new(setup::require_program("shellcheck", "shellcheck")?).args(scripts))?;

    let python = files(workspace(), "py")?;
    if !python.is_empty() {
        let ruff = python_tool("ruff")?;
        setup::run(Command::new(&ruff).args(["check", "--no-cache"]).args(&python))?;
        setup::run(Command::new(&ruff).args(["format", "--check", "--no-cache"]).args(&python))?;
        let mypy = python_tool("mypy")?;
        let cache = workspace().join("target/testbed/mypy-cache");
        // One at a time, since mypy refuses two scripts of the same name.
        for file in &python {
            setup::run(Command::new(&mypy).args(["--strict", "--cache-dir"]).arg(&cache).arg(file))?;
        }
    }
    Ok(())
}

/// Our files with this extension, which leaves out hidden directories and build output.
fn files(dir: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if name == "target" || name.to_string_lossy().starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            found.extend(files(&path, extension)?);
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    Ok(found)
}

/// Pinned, since a new release brings new rules.
fn python_tool(name: &str) -> Result<PathBuf> {
    Ok(setup::python_with("linters", &["ruff==0.17.9", "mypy==2.5.0"])?.with_file_name(name))
}
