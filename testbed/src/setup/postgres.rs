//! Finds PostgreSQL's programs and PgBouncer, or gets them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::cache::lock;
use super::program::launcher;
use super::{debian, find_program, require_program};

/// Gets all that tests of PostgreSQL run, unless it is there.
pub fn prepare_postgres() -> Result<()> {
    postgres_program("postgres").and(pgbouncer()).and(require_program("openssl", "openssl")).map(drop)
}

/// One of the programs of the newest PostgreSQL server on the machine, such as `psql`.
pub fn postgres_program(name: &str) -> Result<PathBuf> {
    get("postgresql", "PostgreSQL", || Some(newest()?.join(name)))
}

pub(crate) fn pgbouncer() -> Result<PathBuf> {
    let in_sbin = || roots().map(|root| root.join("usr/sbin/pgbouncer")).find(|path| path.is_file());
    get("pgbouncer", "PgBouncer", || find_program("pgbouncer").or_else(in_sbin))
}

fn get(package: &str, what: &str, find: impl Fn() -> Option<PathBuf>) -> Result<PathBuf> {
    let _lock = lock(package)?;
    if find().is_none() {
        debian::install(package, what)?;
    }
    let program = find().with_context(|| format!("{what} is missing: install it and put it on PATH"))?;
    if program.starts_with(debian::private_root()) { launcher(&program) } else { Ok(program) }
}

fn roots() -> impl Iterator<Item = PathBuf> {
    [PathBuf::from("/"), debian::private_root()].into_iter()
}

/// The directory of programs. One on `PATH` wins, so that any version can be tested.
fn newest() -> Option<PathBuf> {
    let on_path = || Some(find_program("initdb")?.canonicalize().ok()?.parent()?.to_owned());
    let version = |dir: &Path| dir.file_name()?.to_str()?.parse::<u32>().ok();
    let versions = roots().flat_map(|root| fs::read_dir(root.join("usr/lib/postgresql"))).flatten().flatten();
    let servers = versions.map(|entry| entry.path()).filter(|dir| dir.join("bin/initdb").is_file());
    on_path().or_else(|| Some(servers.max_by_key(|dir| version(dir))?.join("bin")))
}
