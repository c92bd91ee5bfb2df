//! Finds MinIO's server, or gets conda-forge's build of it. Debian has none.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{cached, find_program, output};

pub(crate) fn minio() -> Result<PathBuf> {
    if let Some(path) = find_program("minio") {
        return Ok(path);
    }
    let dir = cached("minio", (), |dir| {
        let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(find_program);
        let conda = conda.context("MinIO is missing: put `minio` on PATH, or `micromamba` to get it with")?;
        eprintln!("Getting MinIO");
        let mut create = Command::new(conda);
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
        output(create.arg("--prefix").arg(dir.join("env")).arg("minio-server")).map(drop)
    })?;
    Ok(dir.join("env/bin/minio"))
}
