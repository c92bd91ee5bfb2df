//! A real Schema Registry on loopback, and Confluent's own serializers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::daemon::{Daemon, serves};
use crate::jvm::QUICK_START;
use crate::must;
use crate::setup;

/// The registry's Quarkus plugin needs a class that Maven 3.10 no longer has.
const MAVEN: &str = "3.9.16";

/// Apicurio Registry, in memory. It has no references and no GUIDs. Dropping it kills it.
#[derive(Debug)]
pub struct SchemaRegistry(Daemon);

impl SchemaRegistry {
    /// Starts one.
    #[track_caller]
    pub fn start() -> Self {
        must(Self::launch())
    }

    /// Where it speaks Confluent's API.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/apis/ccompat/v6", self.0.port)
    }

    fn launch() -> Result<Self> {
        let mut daemon = Daemon::plain("Apicurio Registry")?;
        let (port, jar) = (daemon.port, jar()?.display().to_string());
        let address = ["-Dquarkus.http.host=127.0.0.1", &format!("-Dquarkus.http.port={port}"), "-jar", &jar];
        let is_ready = || serves(port, "/apis/ccompat/v6/subjects");
        daemon.launch(Path::new("java"), &[QUICK_START, &address].concat(), is_ready)?;
        Ok(Self(daemon))
    }
}

pub(crate) fn jar() -> Result<PathBuf> {
    let source = setup::workspace().join("testbed/registry");
    let built = setup::cached("registry", fs::read(source.join("pom.xml"))?, |dir| {
        eprintln!("Getting Apicurio Registry");
        fs::copy(source.join("pom.xml"), dir.join("pom.xml"))?;
        setup::maven::package_with(MAVEN, &dir.join("pom.xml"), &source.join("settings.xml"))
    })?;
    Ok(built.join("target/registry-0-runner.jar"))
}

/// A Python that has Confluent's client with its serializers, and `protoc`.
#[track_caller]
pub fn confluent_python() -> Command {
    Command::new(must(python()))
}

pub(crate) fn python() -> Result<PathBuf> {
    setup::python_with("confluent", &["confluent-kafka[avro,json,protobuf]==2.17.0", "grpcio-tools==1.86.1"])
}
