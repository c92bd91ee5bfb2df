//! Schemas from files, and what handlers see.

use std::fs;

use tempfile::TempDir;
use testbed::brokers;

use super::{ID, run, topic};
use crate::support::{Run, duly};

#[test]
fn a_proto_file_finds_its_imports_and_takes_bare_and_framed_values() {
    let topic = topic(&[("k", &[10, 2, 8, 7]), ("k", &[0, 0, 0, 0, 9, 0, 10, 2, 8, 8])]);
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/schemas/parcel.proto");
    let printed = run(&topic, "--message post.Parcel --schema").arg(file).run().success();
    let starts: Vec<_> = printed.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(starts, [r#"{"order":{"id":7"#, r#"{"order":{"id":8"#]);
}

#[test]
fn handlers_and_deduplication_get_json_and_a_bad_record_keeps_its_bytes() {
    let (dir, topic) =
        (TempDir::new().unwrap(), topic(&[("a", &[2]), ("b", &[2]), ("c", b"long"), ("d", &[4])]));
    fs::write(dir.path().join("id.avsc"), format!("\u{feff}{ID}\r\n")).unwrap();
    fs::write(dir.path().join("p.toml"), "dedupe.id = 'value.id'\n[schema]\nvalue = 'id.avsc'").unwrap();
    let worker = "import json, sys\nfor line in sys.stdin:\n  e = json.loads(line)\n  \
                  print(json.dumps({'ticket': e['ticket'], 'status': 'ok', 'emit': [{'value': e['value']}]}), flush=True)";
    for (flags, command) in [("", &[][..]), ("--", &["cat"]), ("--worker --", &["python3", "-c", worker])] {
        let letters = super::topic(&[]);
        let mut run = run(&topic, &format!("p.toml --dead-letter {letters} {flags}"));
        assert_eq!(run.args(command).current_dir(&dir).run().success(), "{\"id\":1}\n{\"id\":2}\n");
        let tail = duly(&brokers(), &format!("tail {letters} -e --schema id.avsc")).current_dir(&dir).run();
        assert!(tail.stderr.contains("printed as it is: it does not match its schema"), "{}", tail.stderr);
        assert_eq!(tail.success(), "long\n");
    }
}

#[test]
fn mistakes_are_named_before_any_record() {
    let dir = TempDir::new().unwrap();
    for (name, text) in
        [("a.avsc", "{"), ("a.txt", ID), ("id.avsc", ID), ("a.proto", "syntax = 'proto3';\nmessage {")]
    {
        fs::write(dir.path().join(name), text).unwrap();
    }
    for (flags, reason) in [
        ("--schema none.avsc", "No such file"),
        ("--schema a.avsc", "not JSON"),
        ("--key-schema a.txt", "must end in .avsc"),
        ("--schema a.proto", "line 2"),
        ("--schema id.avsc --message M", "only a .proto file"),
        ("--message M", "needs --schema"),
        ("--registry 127.0.0.1:1", "URL must be"),
        ("--registry http://user:1/hunter2@127.0.0.1:1", "URL must be"),
        ("--set schema.token=hunter2", "need --registry"),
        ("--set schema.password=hunter2 -r http://127.0.0.1:1", "go together"),
        ("--set schema.ca=a.txt -r https://127.0.0.1:1", "not PEM"),
        ("--unwrap debezium", "need --to"),
    ] {
        let error = run("none", flags).current_dir(&dir).run().failure(2);
        assert!(
            error.contains(reason) && !error.contains("hunter2") && error.lines().count() == 1,
            "{flags}: {error}"
        );
    }
}

#[cfg(feature = "postgres")]
#[test]
fn a_pipeline_file_unwraps_debezium() {
    let (database, file) = (testbed::Database::create(), tempfile::NamedTempFile::new().unwrap());
    database.sql("CREATE TABLE t (day date, price numeric, at timestamp)");
    let sink = "table = 't'\nunwrap = 'debezium'\ncolumns = { price = { scale = 2 }, at = { epoch = 'us' } }";
    fs::write(&file, format!("[sink]\nto = '{}'\n{sink}", database.url())).unwrap();
    let event = r#"{"op":"c","before":null,"after":{"day":1,"price":"BNI=","at":1000000}}"#;
    duly(&brokers(), "run --embedded -").arg(file.path()).run_with(event).success();
    assert_eq!(database.sql("TABLE t"), "1970-01-02|12.34|1970-01-01 00:00:01");
}
