//! Debian packages: installed for root, and unpacked in the cache for anyone else.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::cache::{cache_dir, lock};
use super::{find_program, output};

/// What stands for `/` to the unpacked packages.
pub(super) fn private_root() -> PathBuf {
    cache_dir().join("debian")
}

/// Gets the package and its dependencies. `what` names it to someone who has to get it another way.
pub(super) fn install(package: &str, what: &str) -> Result<()> {
    ensure!(find_program("apt-get").is_some(), "{what} is missing: install it, put it on PATH and try again");
    let _lock = lock("apt")?;
    eprintln!("Getting {what} (Debian package {package})");
    if rustix::process::geteuid().is_root() {
        output(apt_get().arg("update"))?;
        output(apt_get().args(["install", package]))?;
        Ok(())
    } else {
        unpack(package)
    }
}

fn apt_get() -> Command {
    let mut command = Command::new("apt-get");
    command.args([
        "--yes",
        "--quiet",
        "-o",
        "APT::Install-Recommends=false",
        "-o",
        "DPkg::Lock::Timeout=300",
    ]);
    command.env("DEBIAN_FRONTEND", "noninteractive");
    command
}

fn unpack(package: &str) -> Result<()> {
    let state = cache_dir().join("apt");
    fs::create_dir_all(state.join("lists/partial"))?;
    fs::create_dir_all(state.join("archives/partial"))?;
    let options = [
        format!("-oDir::State::Lists={}", state.join("lists").display()),
        format!("-oDir::Cache={}", state.display()),
        "-oDebug::NoLocking=true".to_owned(),
    ];
    output(apt_get().args(&options).arg("update"))?;
    output(apt_get().args(&options).args(["install", "--download-only", "--reinstall", package]))?;

    let root = private_root();
    for entry in fs::read_dir(state.join("archives"))? {
        let path = entry?.path();
        // Unpacking one again would undo what was set up since, under programs that may be running.
        let unpacked = path.with_extension("unpacked");
        if path.extension().is_some_and(|extension| extension == "deb") && !unpacked.exists() {
            output(Command::new("dpkg").arg("--extract").arg(&path).arg(&root))?;
            fs::write(unpacked, "")?;
        }
    }
    relink(&root, &root)
}

/// Points each link at the unpacked file that it means, or else at the system's.
fn relink(root: &Path, dir: &Path) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            relink(root, &path)?;
        } else if kind.is_symlink() {
            let target = fs::read_link(&path)?;
            if target.starts_with(root) {
                continue;
            }
            let meant = normalise(&dir.strip_prefix(root)?.join(target));
            let base = if root.join(&meant).symlink_metadata().is_ok() { root } else { Path::new("/") };
            fs::remove_file(&path)?;
            symlink(base.join(meant), &path)?;
        }
    }
    Ok(())
}

/// Drops the leading `/` and resolves `..` by name, since the directories may exist under either root.
fn normalise(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            _ => {}
        }
    }
    plain
}
