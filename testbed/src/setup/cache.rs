//! Directories that are built once, however many threads and processes ask for them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("testbed is inside the workspace")
}

pub(super) fn cache_dir() -> PathBuf {
    workspace().join("target/testbed")
}

/// Waits for sole use of `name`, which lasts until the file is dropped.
pub(super) fn lock(name: &str) -> Result<File> {
    let dir = cache_dir().join("locks");
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let file = File::create(dir.join(name))?;
    file.lock()?;
    Ok(file)
}

/// The directory that `build` filled for these `inputs`.
///
/// Other inputs get another directory, so nothing changes under a process that is using this one.
pub fn cached(name: &str, inputs: impl Hash, build: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let dir = cache_dir().join(format!("{name}-{:016x}", hasher.finish()));
    let complete = dir.join(".complete");
    let _lock = lock(name)?;
    if !complete.exists() {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;
        build(&dir)?;
        File::create(complete)?;
    }
    Ok(dir)
}
