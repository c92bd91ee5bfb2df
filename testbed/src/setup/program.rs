//! Finds a program, or gets it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::{cached, debian};

/// Where `name` is on `PATH`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

/// The program `name`, from `PATH` or else from this Debian package.
pub fn require_program(name: &str, package: &str) -> Result<PathBuf> {
    if let Some(path) = find_program(name) {
        return Ok(path);
    }
    let unpacked = debian::private_root().join("usr/bin").join(name);
    if !unpacked.is_file() {
        debian::install(package, name)?;
    }
    if unpacked.is_file() {
        return launcher(&unpacked);
    }
    find_program(name).with_context(|| format!("{package} is installed, but {name} is not on PATH"))
}

/// A script that runs an unpacked program, which has to be told where its libraries are.
pub(super) fn launcher(program: &Path) -> Result<PathBuf> {
    let name = program.file_name().and_then(|name| name.to_str()).context("a program has a name")?;
    Ok(cached(&format!("run-{name}"), program, |dir| write_launcher(&dir.join(name), program))?.join(name))
}

fn write_launcher(launcher: &Path, program: &Path) -> Result<()> {
    let (root, arch) = (debian::private_root(), env::consts::ARCH);
    let libraries = format!("{0}/usr/lib/{arch}-linux-gnu:{0}/lib/{arch}-linux-gnu", root.display());
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let (libraries, program) = (quote(&libraries), quote(&program.to_string_lossy()));
    fs::write(launcher, format!("#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {program} \"$@\"\n"))?;
    Ok(fs::set_permissions(launcher, fs::Permissions::from_mode(0o755))?)
}
