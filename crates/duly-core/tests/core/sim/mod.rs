//! A seeded simulation of a consumer group.
//!
//! A seed fixes a [`Plan`]: the settings, the log and the faults. The [`World`] runs it on a virtual
//! clock and tells each [`Fact`](fact::Fact) to the checkers, which know nothing of the engine's insides.
//!
//! `DULY_SEED=N` replays one seed, and prints its facts if it fails. `DULY_SEEDS=N` runs that many
//! seeds, from there or from zero.

mod checks;
mod client;
mod destination;
mod env;
mod fact;
mod group;
mod log;
mod member;
mod plan;
mod store;
mod worker;
mod world;

use std::panic::catch_unwind;

use self::plan::{Flaw, Plan};
use self::world::World;

const SEEDS: u64 = 1200;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a number"))
}

/// Returns what the first checker to object, or the engine itself, had to say.
fn simulate(seed: u64, flaw: Option<Flaw>, trace: bool) -> Result<(), String> {
    catch_unwind(|| World::new(Plan { flaw, ..Plan::new(seed) }, trace).run()).map(drop).map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().map(|text| text.to_string());
        literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default()
    })
}

#[test]
fn every_promise_holds() {
    let replay = setting("DULY_SEED");
    let first = replay.unwrap_or(0);
    let count = setting("DULY_SEEDS").unwrap_or(if replay.is_some() { 1 } else { SEEDS });
    let failure = |seed| {
        let error = simulate(seed, None, count == 1).err()?;
        Some(format!("{error}\n  replay: DULY_SEED={seed} cargo test -p duly-core every_promise_holds"))
    };
    let failures: Vec<_> = (first..first + count).filter_map(failure).take(10).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..10 {
        let run = || World::new(Plan::new(seed), false).run();
        assert_eq!(run(), run());
    }
}

#[test]
fn each_checker_catches_a_world_that_is_wrong() {
    let flaws = [
        (Flaw::StoreRunsAhead, "skipped:"),
        (Flaw::StoreRunsAhead, "at most once:"),
        (Flaw::StoreDropsMetadata, "clean:"),
        (Flaw::StoreDropsMetadata, "repeats:"),
        (Flaw::StoreDoesNotFence, "at most once:"),
        (Flaw::ClientHidesTheEnd, "lag:"),
        (Flaw::ClientNeverResumes, "isolation:"),
        (Flaw::DriverSpins, "busy:"),
        (Flaw::WorkerIgnoresLanes, "order:"),
        (Flaw::WorkerKeepsBatches, "memory:"),
        (Flaw::WorkerBlamesRecords, "blame:"),
        (Flaw::EngineHasNoRate, "limits:"),
        (Flaw::SinkNeverAborts, "exactly once:"),
    ];
    for (flaw, checker) in flaws {
        let caught = |seed| simulate(seed, Some(flaw), false).is_err_and(|error| error.starts_with(checker));
        assert!((0..SEEDS).any(caught), "no seed got \"{checker}\" for {flaw:?}");
    }
}
