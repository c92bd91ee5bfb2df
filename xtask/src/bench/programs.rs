//! Builds the programs that are measured.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use testbed::setup::{self, JavaProject, workspace};

use super::cases::Program;
use crate::target;

const PEER_JVM: &[&str] = &[
    "-XX:+UseParallelGC",
    "-XX:+UseCompactObjectHeaders",
    "-Xms1g",
    "-Xmx1g",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,Meter::countStride",
];

pub(super) fn build(program: Program) -> Result<()> {
    let (package, features, binary) = match program {
        Program::Library => ("duly-bench", "mimalloc", "duly-bench"),
        Program::Plain => ("duly-bench", "", "duly-bench"),
        Program::Cli => ("duly-cli", "", "duly"),
        Program::Java(..) | Program::Kcat => return command(program).map(drop),
    };
    let mut cargo = crate::cargo();
    cargo.args(["build", "--release", "--package", package, "--features", features]);
    setup::run(cargo.arg("--target-dir").arg(target()))?;
    // The next build may write the same file.
    let built = target().join("release").join(binary);
    fs::copy(&built, copy_of(program)).map(drop).with_context(|| format!("cannot copy {}", built.display()))
}

pub(super) fn command(program: Program) -> Result<Command> {
    Ok(match program {
        Program::Java(project, class) => java_project(project)?.command(PEER_JVM, class),
        Program::Kcat => Command::new(setup::require_program("kcat", "kcat")?),
        ours => Command::new(copy_of(ours)),
    })
}

/// A class that writes the records.
pub(super) fn loader(class: &'static str) -> Result<Command> {
    command(Program::Java("clients", class))
}

fn java_project(name: &str) -> Result<JavaProject> {
    let java = workspace().join("bench/java");
    JavaProject::build(name, &java.join(name).join("pom.xml"), &[java.join("common"), java.join(name)])
}

fn copy_of(program: Program) -> PathBuf {
    target().join(match program {
        Program::Library => "release/bench-library",
        Program::Plain => "release/bench-plain",
        _ => "release/bench-cli",
    })
}
