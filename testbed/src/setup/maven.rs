//! Runs Maven, with a local repository in the cache.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::cache::{cache_dir, lock};
use super::output;
use super::toolchain::MAVEN;

/// Puts the jars that the pom names in `dir`.
pub(super) fn copy_jars(pom: &Path, dir: &Path) -> Result<()> {
    run(&mut fetch("copy-dependencies", dir)?, pom)
}

/// Packages the pom's project with another version of Maven, which is unpacked beside it.
pub(crate) fn package_with(version: &str, pom: &Path, settings: &Path) -> Result<()> {
    let dir = pom.parent().context("a pom is in a directory")?;
    let artifact = format!("-Dartifact=org.apache.maven:apache-maven:{version}:tar.gz:bin");
    run(fetch("unpack", dir)?.arg(artifact).arg("--settings").arg(settings), pom)?;
    let mut other = Command::new(dir.join(format!("apache-maven-{version}/bin/mvn")));
    run(other.arg("package").arg("--settings").arg(settings), pom)
}

fn fetch(goal: &str, dir: &Path) -> Result<Command> {
    let mut maven = Command::new(MAVEN.require()?);
    maven.arg(format!("org.apache.maven.plugins:maven-dependency-plugin:3.11.0:{goal}"));
    maven.arg(format!("-DoutputDirectory={}", dir.display()));
    Ok(maven)
}

fn run(maven: &mut Command, pom: &Path) -> Result<()> {
    let _lock = lock("maven")?;
    maven.args(["--batch-mode", "--quiet", "--update-snapshots", "--file"]).arg(pom);
    maven.arg(format!("-Dmaven.repo.local={}", cache_dir().join("maven").display()));
    output(maven).map(drop).context("cannot get the jars")
}
