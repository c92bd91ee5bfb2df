//! URLs, TLS and poolers.

use duly::{Commit, Error, Record};
use duly_postgres::{Mode, Postgres, Tx};
use testbed::{Database, PgBouncer, free_port};

use crate::support::{Case, assert_has, run};

fn connect(url: &str) -> Result<(), Error> {
    run(Postgres::new(url).progress("group")).map(drop)
}

#[test]
fn no_error_repeats_the_password() {
    let (database, closed) = (Database::create(), free_port());
    for (url, reason) in [
        (database.url_as("postgres", "hunter2"), "password authentication failed"),
        (format!("postgres://u:hunter2@127.0.0.1:{closed}/d"), "cannot connect to PostgreSQL at 127.0.0.1:"),
        (format!("postgres://127.0.0.1:{closed}/d?user=u&password=hunter2"), "cannot connect"),
        (format!("postgres://u:a@hunter2@127.0.0.1:{closed}/d"), "%40"),
        (format!("postgres://u:1/hunter2@127.0.0.1:{closed}/d"), "%2F"),
        (format!("postgres://u:hunter2@127.0.0.1:{closed}/d?colour=red"), "colour"),
        (format!("postgres://u:hunter2@127.0.0.1:{closed}/d?sslmode=on"), "sslmode must be"),
        ("postgres://u:hunter2/d".into(), "port"),
        ("postgres://u:hunter2@/d".into(), "no host"),
        ("password=hunter2".into(), "postgres://USER"),
    ] {
        let error = format!("{:?}", connect(&url).unwrap_err());
        assert_has(&error, reason);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_host_that_is_down_is_passed_over() {
    let url = Database::create().url().replace('@', &format!("@127.0.0.1:{},", free_port()));
    connect(&url).unwrap();
}

#[test]
fn sslmode_means_what_it_does_to_libpq() {
    let mut server = testbed::Postgres::start_with_tls();
    let database = server.database();
    database.sql("CREATE ROLE secure LOGIN PASSWORD 'p'; CREATE ROLE plain LOGIN PASSWORD 'p'; CREATE ROLE client LOGIN");
    server.set_access(
        "hostssl all secure 127.0.0.1/32 password\nhostnossl all plain 127.0.0.1/32 password\nhostssl all client 127.0.0.1/32 cert",
    );
    let file = |option: &str, name: &str| format!("&{option}={}", server.file(name).display());
    let (ca, other) = (file("sslrootcert", "ca.crt"), file("sslrootcert", "other.crt"));
    // libpq wants a key that its own user owns.
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, std::fs::read(server.file("client.key")).unwrap()).unwrap();
    let identity = format!("{ca}{}&sslkey={}", file("sslcert", "client.crt"), key.path().display());
    let renamed = format!("{ca}&hostaddr=127.0.0.1");
    for (role, mode, options, works) in [
        ("secure", "disable", "", false),
        ("secure", "allow", "", true),
        ("secure", "prefer", "", true),
        ("secure", "require", "", true),
        ("plain", "disable", "", true),
        ("plain", "allow", "", true),
        ("plain", "prefer", "", true),
        ("plain", "require", "", false),
        ("secure", "require", &other, false),
        ("secure", "require", &ca, true),
        ("secure", "verify-ca", "", false),
        ("secure", "verify-ca", &other, false),
        ("secure", "verify-ca", &renamed, true),
        ("secure", "verify-full", &renamed, false),
        ("secure", "verify-full", &ca, true),
        ("secure", "verify-full", "&sslrootcert=system", false),
        ("client", "verify-full", &ca, false),
        ("client", "verify-full", &identity, true),
    ] {
        // With `hostaddr`, the host is only the name that the certificate must have.
        let host = if options == renamed { "@elsewhere.invalid" } else { "@127.0.0.1" };
        let url =
            format!("{}?sslmode={mode}{options}", database.url_as(role, "p").replace("@127.0.0.1", host));
        let result = connect(&url);
        assert_eq!(result.is_ok(), works, "{url}: {result:?}");
        let libpq = database.psql().args(["-d", &url, "-c", "SELECT"]).output().unwrap();
        assert_eq!(libpq.status.success(), works, "{url}: {libpq:?}");
    }

    let case = Case::on(database.clone(), 1, "CREATE TABLE t (id int)");
    case.produce_ids(0..500);
    case.load(Postgres::new(format!("{}?sslmode=verify-full{ca}", database.url())).table("t")).unwrap();
    assert_eq!(case.sql("SELECT count(*) FROM t"), "500");
    assert_has(
        connect(&format!("{}?sslmode=require", Database::create().url())).unwrap_err(),
        "does not support TLS",
    );
}

/// Each transaction is on another session than the last.
#[test]
fn everything_works_behind_a_transaction_pooler() {
    let schema = "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, m mood DEFAULT 'ok', pid int DEFAULT pg_backend_pid())";
    let case = Case::new(schema);
    let pooler = PgBouncer::start(&case.database);
    let pooled = || Postgres::new(pooler.database().url());
    for mode in [Mode::Insert, Mode::Upsert] {
        let running = case.start(pooled().table("t").mode(mode));
        for _ in 0..4 {
            let count: u32 = case.sql("SELECT count(*) FROM t").parse().unwrap();
            case.produce_ids(count..count + 100);
            case.wait_for("SELECT count(*) FROM t", &(count + 100).to_string());
        }
        assert_eq!(running.stop().retries, 0);
    }
    assert_eq!(case.sql("SELECT count(DISTINCT pid) > 1 FROM t"), "t");

    let case = Case::on(case.database.clone(), 1, "TRUNCATE t");
    case.produce_ids(0..20);
    let insert = |record: Record, tx: Tx| async move {
        tx.query_one("INSERT INTO t VALUES ($1) RETURNING m", &[&(record.offset() as i32)]).await.map(drop)
    };
    let counts = run(case.consumer().commit(Commit::Each).stop_at_end().sink(pooled()).run(insert)).unwrap();
    assert_eq!(
        (counts.retries, case.sql("SELECT count(*), count(DISTINCT pid) > 1 FROM t")),
        (0, "20|t".into())
    );
}
