//! Python with packages from PyPI.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{cached, output, require_program};

/// The interpreter of a virtual environment that has these packages.
pub fn python_with(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let python = require_program("python3", "python3")?;
    let venv = cached(name, (&python, packages), |venv| {
        eprintln!("Getting {}", packages.join(", "));
        output(Command::new(&python).args(["-m", "venv"]).arg(venv))
            .with_context(|| format!("cannot get {name}: install python3-venv"))?;
        output(Command::new(venv.join("bin/pip")).arg("install").args(packages)).map(drop)
    })?;
    Ok(venv.join("bin/python"))
}
