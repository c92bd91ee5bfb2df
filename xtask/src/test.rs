//! `cargo xtask test`.

use std::ffi::OsString;

use anyhow::Result;
use testbed::{BROKERS_VARIABLE, Kafka, setup};

use crate::chaos;

pub(crate) fn run(args: &[OsString]) -> Result<()> {
    if args.is_empty() { setup::prepare_all() } else { setup::prepare_postgres() }?;

    // Ctrl-C needs no handler: the broker stops by itself when this process dies.
    let mut kafka = Kafka::builder().never_restarted().start()?;
    let mut cargo = crate::cargo();
    cargo.args(["test", "--all-features", "--no-fail-fast"]);
    // Cargo would let `--workspace` override the caller's choice of package.
    if !names_a_package(args) {
        cargo.arg("--workspace");
    }
    cargo.args(args).env(BROKERS_VARIABLE, kafka.brokers());
    let outcome = setup::run(&mut cargo);
    kafka.check().and(outcome)?;
    drop(kafka);
    if args.is_empty() {
        chaos::run(&chaos::Options { seed: 1, minutes: 0.4, extra: Vec::new() })
    } else {
        Ok(())
    }
}

fn names_a_package(args: &[OsString]) -> bool {
    let mut for_cargo = args.iter().map(|arg| arg.to_string_lossy()).take_while(|arg| arg != "--");
    for_cargo.any(|arg| arg.starts_with("-p") || arg.starts_with("--package"))
}
