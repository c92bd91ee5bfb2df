//! `cargo xtask`: tasks that need more than Cargo.

mod bench;
mod chaos;
mod kafka;
mod lint;
mod package;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Parser;

/// Tasks that get whatever they need, and stop whatever they start.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, against a real broker
    Test {
        /// Passed to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Run a real broker until Ctrl-C
    Kafka {
        /// The loopback port to listen on
        #[arg(long, default_value_t = 9092, value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
    },
    /// Check the Java, shell and Python files
    Lint,
    /// Package the last commit, install it as users would, and run what was installed
    Package,
    /// Run real processes against servers that fail, and check what arrives
    Chaos(chaos::Options),
    /// Measure duly and its peers side by side
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        // Not the parsed ones: they lack a leading `--`, which means something to Cargo.
        Task::Test { .. } => test::run(&std::env::args_os().skip(2).collect::<Vec<_>>()),
        Task::Kafka { port } => kafka::run(port),
        Task::Lint => lint::run(),
        Task::Package => package::run(),
        Task::Chaos(options) => chaos::run(&options),
        Task::Bench(options) => bench::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The Cargo that started this task, in the workspace's root.
fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(testbed::setup::workspace());
    // `cargo run` describes xtask in these. Build scripts that watch them would run again, C builds included.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// Where Cargo builds.
fn target() -> PathBuf {
    testbed::setup::workspace().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
