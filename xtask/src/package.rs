//! `cargo xtask package`: installs the last commit in each way that users do, and tries the result.
//!
//! All builds are release builds in the checkout's target directory, so that they share dependencies.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use testbed::setup::{self, workspace};
use testbed::{Kafka, unique};

use crate::target;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RECORDS: &str = "order1\norder2\norder3\n";
/// Parts of the names of crates that only the table sinks may bring in.
const HEAVY: [&str; 4] = ["arrow", "parquet", "delta", "postgres"];

pub(crate) fn run() -> Result<()> {
    let outside = TempDir::with_prefix("duly-package-")?;
    let outside = outside.path();
    unpack(outside)?;

    let url = format!("file://{}", workspace().display());
    let from_git = install(outside, "git", crate::cargo().args(["install", "--git", &url, "duly-cli"]))?;
    let mut cargo = patched(outside, outside, "install");
    let from_crates = install(outside, "crates", cargo.arg("--path").arg(unpacked(outside, "duly-cli")))?;

    let kafka = Kafka::builder().start()?;
    for duly in [from_git, from_crates] {
        consume(&duly, &kafka, outside).with_context(|| format!("{} does not work", duly.display()))?;
    }
    drop(kafka);

    build_example(outside)?;
    println!("Both installs consume, and the README's example builds with none of {}.", HEAVY.join(", "));
    Ok(())
}

/// Packages every crate in `crates`, and unpacks them beside a configuration that builds them together.
fn unpack(outside: &Path) -> Result<()> {
    let mut names = Vec::new();
    for entry in fs::read_dir(workspace().join("crates"))? {
        names.push(entry?.file_name().display().to_string());
    }
    // Cargo would verify each with a debug build of its own. Installing builds them all.
    let mut cargo = crate::cargo();
    cargo.args(["package", "--locked", "--no-verify", "--target-dir"]).arg(target());
    setup::run(cargo.args(names.iter().flat_map(|name| ["--package", name])))?;

    let mut config = String::from("[patch.crates-io]\n");
    for name in &names {
        let archive = target().join(format!("package/{name}-{VERSION}.crate"));
        setup::run(Command::new("tar").arg("-xzf").arg(archive).current_dir(outside))?;
        if name != "duly-cli" {
            config += &format!("{name}.path = {:?}\n", unpacked(outside, name));
        }
    }
    Ok(fs::write(outside.join("config.toml"), config)?)
}

fn unpacked(outside: &Path, name: &str) -> PathBuf {
    outside.join(format!("{name}-{VERSION}"))
}

/// A Cargo command in `directory` that takes the unpacked crates for published ones.
fn patched(outside: &Path, directory: &Path, command: &str) -> Command {
    let mut cargo = crate::cargo();
    cargo.current_dir(directory).args([command, "--config"]).arg(outside.join("config.toml"));
    cargo
}

/// Runs a `cargo install`, and gives the binary.
fn install(outside: &Path, name: &str, cargo: &mut Command) -> Result<PathBuf> {
    let root = outside.join(name);
    cargo.current_dir(outside).args(["--locked", "--root"]).arg(&root).arg("--target-dir").arg(target());
    setup::run(cargo)?;
    Ok(root.join("bin/duly"))
}

/// Writes records, and expects a group to print them on its first run and nothing on its second.
fn consume(duly: &Path, kafka: &Kafka, outside: &Path) -> Result<()> {
    let run = |args: &[&str]| {
        setup::output(Command::new(duly).args(["-b", &kafka.brokers()]).args(args).current_dir(outside))
    };
    let name = unique("orders");
    fs::write(outside.join("orders.txt"), RECORDS)?;
    run(&["produce", &name, "orders.txt", "--create"])?;
    for expected in [RECORDS, ""] {
        let printed = run(&["run", "-t", &name, "-g", &name, "-e"])?;
        ensure!(printed == expected, "it printed {printed:?}, and not {expected:?}");
    }
    Ok(())
}

/// Builds the README's example in a new project, which must not get the table sinks' dependencies.
fn build_example(outside: &Path) -> Result<()> {
    let readme = fs::read_to_string(unpacked(outside, "duly").join("README.md"))?;
    let block = readme.split_once("```rust,no_run\n").and_then(|(_, rest)| rest.split_once("```"));
    let (example, _) = block.context("the packaged README has no Rust example")?;
    let manifest = format!(
        r#"package = {{ name = "new-project", edition = "2024" }}

[dependencies]
duly = "{VERSION}"
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"#
    );
    let project = outside.join("new-project");
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("src/main.rs"), example)?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    // Cargo keeps these versions, whose builds are there already.
    fs::copy(workspace().join("Cargo.lock"), project.join("Cargo.lock"))?;

    let tree = setup::output(patched(outside, &project, "tree").args(["--prefix", "none"]))?;
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    ensure!(crates.contains(&"duly-kafka"), "cargo tree does not list the library's crates:\n{tree}");
    let heavy: Vec<_> = crates.iter().filter(|name| HEAVY.iter().any(|part| name.contains(part))).collect();
    ensure!(heavy.is_empty(), "the library brings in {heavy:?}");
    setup::run(patched(outside, &project, "build").args(["--release", "--target-dir"]).arg(target()))
}
