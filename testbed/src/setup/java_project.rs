//! Java sources, compiled against the jars that a pom names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::toolchain::JAVAC;
use super::{cached, maven, output};

/// Compiled classes and their jars, ready to run.
#[derive(Debug)]
pub struct JavaProject {
    class_path: OsString,
    flags: Vec<String>,
}

impl JavaProject {
    /// Gets the pom's jars and compiles the `sources` directories, with every warning an error.
    /// The pom's property `java.flags` says what the jars need of a JVM.
    pub fn build(name: &str, pom: &Path, sources: &[PathBuf]) -> Result<Self> {
        let text = fs::read_to_string(pom)?;
        let flags = text.split_once("<java.flags>").and_then(|(_, rest)| rest.split('<').next());
        let flags = flags.unwrap_or_default().split_whitespace().map(String::from).collect();
        let jars = cached(&format!("{name}-jars"), &text, |dir| {
            eprintln!("Getting the jars in {}", pom.display());
            maven::copy_jars(pom, dir)
        })?
        .join("*");

        let files = java_files(sources)?;
        let texts = files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
        let classes = cached(&format!("{name}-classes"), (&jars, texts), |dir| {
            let mut javac = Command::new(JAVAC.require()?);
            // `path` and `classfile` report on other people's jars, not on our code.
            javac.args(["-Xlint:all,-path,-classfile", "-Werror"]);
            javac.arg(format!("--release={}", JAVAC.oldest)).arg("-cp").arg(&jars).arg("-d").arg(dir);
            output(javac.args(&files)).map(drop)
        })?;
        Ok(Self { flags, class_path: env::join_paths([classes, jars])? })
    }

    /// A command that runs `main_class` with these JVM flags, and logs only errors.
    pub fn command(&self, flags: &[&str], main_class: &str) -> Command {
        let mut java = Command::new("java");
        // The codecs are native libraries and use `Unsafe`, and the JVM would warn about both.
        java.args(["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"]);
        java.arg("-XX:-UsePerfData");
        java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error");
        java.args(&self.flags).args(flags).arg("-cp").arg(&self.class_path).arg(main_class);
        java
    }
}

fn java_files(dirs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for dir in dirs {
        for entry in fs::read_dir(dir)? {
            files.push(entry?.path());
        }
    }
    files.retain(|path| path.extension().is_some_and(|extension| extension == "java"));
    files.sort();
    Ok(files)
}
