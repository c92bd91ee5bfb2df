//! A real S3 server on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;

use crate::daemon::{Daemon, serves};
use crate::{must, setup};

/// A MinIO server with one bucket. Dropping it kills it and removes its data.
#[derive(Debug)]
pub struct Minio(Daemon);

impl Minio {
    /// The bucket.
    pub const BUCKET: &str = "lake";
    /// The access key's id.
    pub const KEY: &str = "duly-test-key";
    /// The access key's secret.
    pub const SECRET: &str = "duly-test-secret";

    /// The one that tests share. A test that disturbs a server starts its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Minio> = LazyLock::new(Minio::start);
        &SHARED
    }

    /// Starts one.
    #[track_caller]
    pub fn start() -> Self {
        let mut minio = Self(must(Daemon::plain("MinIO")));
        must(fs::create_dir_all(minio.objects()).map_err(Into::into));
        minio.restart();
        minio
    }

    /// Kills it and starts it again.
    #[track_caller]
    pub fn restart(&mut self) {
        must(self.launch());
    }

    fn launch(&mut self) -> Result<()> {
        let (address, program) = (self.address(), setup::minio()?.display().to_string());
        let (user, password) =
            (format!("MINIO_ROOT_USER={}", Self::KEY), format!("MINIO_ROOT_PASSWORD={}", Self::SECRET));
        let variables = [&user, &password, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on"];
        let command = [&program, "server", "--quiet", "--certs-dir", "certs", "--address", &address, "data"];
        let port = self.0.port;
        let is_ready = || serves(port, "/minio/health/cluster");
        self.0.launch(Path::new("env"), &[&variables[..], &command].concat(), is_ready)
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.0.port)
    }

    /// Where it keeps the bucket. Each object is a directory, which a test may remove.
    pub fn objects(&self) -> PathBuf {
        self.0.file("data").join(Self::BUCKET)
    }

    /// Points a program at `address` with the static keys, and away from any AWS set-up of the machine.
    pub fn configure<'a>(command: &'a mut Command, address: &str) -> &'a mut Command {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_"))
        {
            command.env_remove(name);
        }
        command.envs([
            ("AWS_ENDPOINT_URL", format!("http://{address}").as_str()),
            ("AWS_ACCESS_KEY_ID", Self::KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET),
            ("AWS_REGION", "us-east-1"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("NO_PROXY", "127.0.0.1"),
        ])
    }
}
