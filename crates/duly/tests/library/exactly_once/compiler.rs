//! What the compiler says to `ExactlyOnce` with a sink that cannot keep it.
//!
//! Snippets are checked against the library that this test was built with, since a project of their
//! own would build librdkafka again.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The errors for a consumer with `sink` in its chain of calls, if there are any.
fn check(library: &Path, sink: &str) -> Option<String> {
    let dir = tempfile::tempdir().unwrap();
    let source = dir.path().join("snippet.rs");
    let chain = format!(r#"Consumer::new("b", "g"){sink}.guarantee(ExactlyOnce)"#);
    fs::write(&source, format!("use duly::*;\nfn main() {{ let _ = {chain}; }}")).unwrap();
    let output = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
        .args(["--edition=2024", "--emit=metadata", "--out-dir"])
        .args([dir.path(), &source])
        .arg(format!("--extern=duly={}", library.display()))
        .args(builds().iter().map(|dir| format!("-Ldependency={}", dir.display())))
        .output()
        .unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

fn entries(dir: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// Cargo builds each crate, this test included, in `PACKAGE/HASH/out`.
fn builds() -> Vec<PathBuf> {
    let root = env::current_exe().unwrap().ancestors().nth(4).unwrap().to_owned();
    entries(root).flat_map(entries).map(|build| build.join("out")).collect()
}

/// There may be builds with other features, and older ones.
fn libraries() -> Vec<PathBuf> {
    let mut found: Vec<_> = builds().into_iter().flat_map(entries).collect();
    found.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libduly-") && name.ends_with(".rmeta")
    });
    found.sort_by_key(|path| Reverse(path.metadata().unwrap().modified().unwrap()));
    found
}

#[test]
fn exactly_once_compiles_only_with_a_transactional_sink() {
    let sound = if cfg!(feature = "http") {
        r#".dead_letter_sink(Http::post("u")).sink(Kafka::topic("t"))"#
    } else {
        r#".sink(Kafka::topic("t"))"#
    };
    let library = libraries().into_iter().find(|library| check(library, sound).is_none());
    let library = library.expect("a Kafka sink compiles against no build of the library");
    for (name, sink) in [
        ("()", ""),
        ("Stdout", ".sink(Stdout::values())"),
        ("RemoteKafka", r#".sink(Kafka::remote("other", "t"))"#),
        #[cfg(feature = "http")]
        ("Http", r#".sink(Http::post("u"))"#),
    ] {
        let errors = check(&library, sink).unwrap_or_else(|| panic!("{name} compiles"));
        for line in [
            &format!("{name}` cannot commit progress together with its output, so it cannot be exactly once"),
            "^ needs a transactional sink",
            "note: set `.sink(…)` first, to a Kafka topic of the same cluster, PostgreSQL or Delta Lake; or stay \
             at least once, and use `record.id()` as an idempotency key",
            "aborting due to 1 previous error",
        ] {
            assert!(errors.contains(line), "{line:?} is not in:\n{errors}");
        }
    }
}
