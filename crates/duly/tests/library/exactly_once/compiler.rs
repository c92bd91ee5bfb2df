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
        .arg(format!("-Ldependency={}", library.parent().unwrap().display()))
        .output()
        .unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

/// Builds with other features, and older ones, lie beside it.
fn libraries() -> Vec<PathBuf> {
    let beside = fs::read_dir(env::current_exe().unwrap().parent().unwrap()).unwrap();
    let mut found: Vec<_> = beside.map(|entry| entry.unwrap().path()).collect();
    found.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libduly-") && name.ends_with(".rlib")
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
