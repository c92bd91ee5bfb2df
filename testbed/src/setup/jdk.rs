//! Finds the newest JDK on the machine, or gets one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::cache::lock;
use super::{debian, find_program, output, workspace};

/// The oldest Java that runs a Kafka 4 broker.
pub(super) const OLDEST: u32 = 17;

/// An installed JDK.
#[derive(Debug, Clone)]
pub struct Jdk {
    /// What `JAVA_HOME` would be.
    pub home: PathBuf,
    /// The feature release, such as 17.
    pub version: u32,
}

impl Jdk {
    /// The newest JDK on the machine, after getting one if none is new enough.
    pub fn require() -> Result<Self> {
        Self::require_up_to(None)
    }

    /// The same among those that are not newer than `limit`.
    pub(super) fn require_up_to(limit: Option<u32>) -> Result<Self> {
        let _lock = lock("jdk")?;
        let range = limit.map_or("or later".into(), |limit| format!("to {limit}"));
        let what = format!("a JDK, version {OLDEST} {range},");
        if Self::newest(limit).is_none() {
            debian::install("default-jdk-headless", &what)?;
        }
        let jdk = Self::newest(limit)
            .with_context(|| format!("{what} is missing: install one and set JAVA_HOME"))?;
        jdk.trust_system_certificates()?;
        Ok(jdk)
    }

    pub(super) fn tool(&self, name: &str) -> Command {
        Command::new(self.home.join("bin").join(name))
    }

    fn newest(limit: Option<u32>) -> Option<Self> {
        let entries =
            |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let on_path = || Some(find_program("javac")?.canonicalize().ok()?.parent()?.parent()?.to_owned());
        entries(&debian::private_root().join("usr/lib/jvm"))
            .chain(entries(Path::new("/usr/lib/jvm")))
            .chain(
                entries(Path::new("/Library/Java/JavaVirtualMachines")).map(|dir| dir.join("Contents/Home")),
            )
            .chain(on_path())
            .chain(env::var_os("JAVA_HOME").map(PathBuf::from))
            .filter_map(Self::at)
            .filter(|jdk| (OLDEST..=limit.unwrap_or(u32::MAX)).contains(&jdk.version))
            .max_by_key(|jdk| jdk.version)
    }

    fn at(home: PathBuf) -> Option<Self> {
        let release = fs::read_to_string(home.join("release")).ok()?;
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
        let version = version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        home.join("bin/javac").is_file().then_some(Self { home, version })
    }

    /// Debian makes Java's trust store in an install script, which unpacking does not run.
    fn trust_system_certificates(&self) -> Result<()> {
        let store = self.home.join("lib/security/cacerts");
        if self.home.starts_with(debian::private_root()) && !store.exists() {
            let source = workspace().join("testbed/java/TrustStore.java");
            output(self.tool("java").arg(source).arg("/etc/ssl/certs/ca-certificates.crt").arg(store))?;
        }
        Ok(())
    }
}
