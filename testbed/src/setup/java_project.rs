//! Java sources, compiled against the jars that a pom names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::cache::{cache_dir, lock};
use super::{Jdk, cached, find_program, jdk, output, require_program};

const COPY_JARS: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/// Compiled classes and their jars, ready to run.
#[derive(Debug)]
pub struct JavaProject {
    jdk: Jdk,
    class_path: OsString,
    flags: Vec<String>,
}

impl JavaProject {
    /// Gets the pom's jars and compiles the `sources` directories, with every warning an error.
    /// The pom's properties `java.newest` and `java.flags` say what the jars need of a JVM.
    pub fn build(name: &str, pom: &Path, sources: &[PathBuf]) -> Result<Self> {
        let text = fs::read_to_string(pom)?;
        let property = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let jdk = Jdk::require_up_to(property("java.newest").map(str::parse).transpose()?)?;
        let flags = property("java.flags").unwrap_or_default().split_whitespace().map(String::from).collect();
        let jars = cached(&format!("{name}-jars"), fs::read(pom)?, |dir| {
            eprintln!("Getting the jars in {}", pom.display());
            copy_jars(&jdk, pom, dir)
        })?
        .join("*");

        let files = java_files(sources)?;
        let texts = files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
        let classes = cached(&format!("{name}-classes"), (&jars, texts), |dir| {
            let mut javac = jdk.tool("javac");
            // `path` and `classfile` report on other people's jars, not on our code.
            javac.args(["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8"]);
            javac.arg(format!("--release={}", jdk::OLDEST)).arg("-cp").arg(&jars).arg("-d").arg(dir);
            output(javac.args(&files)).map(drop)
        })?;
        Ok(Self { jdk, flags, class_path: env::join_paths([classes, jars])? })
    }

    /// The JDK that runs it.
    pub fn jdk(&self) -> &Jdk {
        &self.jdk
    }

    /// A command that runs `main_class` with these JVM flags, and logs only errors.
    pub fn command(&self, flags: &[&str], main_class: &str) -> Command {
        let mut java = self.jdk.tool("java");
        // The codecs are native libraries, and newer JDKs warn about each.
        java.args(["--enable-native-access=ALL-UNNAMED", "-XX:-UsePerfData"]);
        java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error");
        java.args(&self.flags).args(flags).arg("-cp").arg(&self.class_path).arg(main_class);
        java
    }
}

fn copy_jars(jdk: &Jdk, pom: &Path, dir: &Path) -> Result<()> {
    maven(jdk, pom, |maven| maven.arg(COPY_JARS).arg(format!("-DoutputDirectory={}", dir.display())))
}

/// Runs Maven with the goal and the flags that `goal` adds.
pub(crate) fn maven(jdk: &Jdk, pom: &Path, goal: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    let _lock = lock("maven")?;
    let mut maven = Command::new(require_program("mvn", "maven")?);
    // The default Java is left in place where there is one: its trust store is the one that is kept up.
    if env::var_os("JAVA_HOME").is_none() && find_program("java").is_none() {
        maven.env("JAVA_HOME", &jdk.home);
    }
    maven.args(["--batch-mode", "--quiet", "--update-snapshots", "--file"]).arg(pom);
    maven.arg(format!("-Dmaven.repo.local={}", cache_dir().join("maven").display()));
    output(goal(&mut maven)).map(drop).context("cannot get the jars")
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
