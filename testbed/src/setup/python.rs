//! Python with packages from PyPI.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::toolchain::PYTHON;
use super::{cached, output};

/// The interpreter of a virtual environment that has these packages.
pub fn python_with(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let venv = cached(name, (PYTHON.oldest, packages), |venv| {
        eprintln!("Getting {}", packages.join(", "));
        output(Command::new(PYTHON.require()?).args(["-m", "venv"]).arg(venv))
            .with_context(|| format!("cannot get {name}: install python3-venv"))?;
        output(Command::new(venv.join("bin/pip")).arg("install").args(packages)).map(drop)
    })?;
    Ok(venv.join("bin/python"))
}
