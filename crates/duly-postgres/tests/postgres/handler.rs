//! A handler's own SQL, through `Tx`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use duly::{Counts, Error, ExactlyOnce, Failure, Order, Record};
use duly_postgres::{SqlError, Tx};
use parking_lot::Mutex;
use testbed::Database;

use crate::support::{Case, assert_has, run};

const PLAIN: &str = "CREATE TABLE t (id int)";

/// Runs each record's statements, which have `&` between them. Errors are ignored after a `-`.
async fn script(record: Record<String>, tx: Tx) -> Result<(), Failure> {
    for statement in record.value().split(" & ") {
        match statement.strip_prefix('-') {
            Some(statement) => drop(tx.batch_execute(statement).await),
            None if statement == "fail" => return Err(Failure::permanent("the handler failed")),
            None if statement == "panic" => panic!("the handler panicked"),
            None => tx.batch_execute(statement).await?,
        }
    }
    Ok(())
}

fn run_scripts(case: &Case, scripts: &[&str]) -> Result<Counts, Error> {
    case.produce(scripts);
    run(case.consumer().stop_at_end().sink(case.postgres()).guarantee(ExactlyOnce).run(script))
}

#[test]
fn concurrent_calls_take_turns_and_share_commits() {
    let case = Case::on(
        Database::create(),
        3,
        "CREATE TABLE total AS SELECT 0 n; CREATE TABLE t (id int, txid int8 DEFAULT txid_current())",
    );
    case.produce((0..600).map(|id| format!("{}=>{id}", id % 40)));
    let add = |record: Record<String>, tx: Tx| async move {
        let id: i32 = record.value().parse()?;
        // This would lose updates if another call came between.
        let total: i32 = tx.query_one("SELECT n FROM total", &[]).await?.get(0);
        tokio::task::yield_now().await;
        tx.execute("UPDATE total SET n = $1", &[&(total + 1)]).await?;
        tx.execute("INSERT INTO t VALUES ($1)", &[&id]).await?;
        if id % 7 == 0 && record.attempt() == 1 { Err("not yet".into()) } else { Ok(()) }
    };
    for _ in 0..2 {
        run(case.consumer().order(Order::Key).stop_at_end().sink(case.postgres()).run(add)).unwrap();
    }
    let counts = "SELECT (TABLE total), count(*), count(DISTINCT id), count(DISTINCT txid) < 300 FROM t";
    assert_eq!(case.sql(counts), "600|600|600|t");
    assert_eq!(case.sql("SELECT DISTINCT target FROM duly_progress"), "-");
}

#[test]
fn a_failed_call_leaves_nothing_and_undoes_no_other() {
    let case = Case::new(
        "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED)",
    );
    let scripts = [
        "INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (2) & fail",
        "INSERT INTO t VALUES (3) & INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (4) & -INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (5) & SAVEPOINT s & -INSERT INTO t VALUES (1) & ROLLBACK TO s",
        "INSERT INTO t VALUES (6, 99)",
        "INSERT INTO t VALUES (7, 8) & INSERT INTO t VALUES (8)",
        "INSERT INTO t VALUES (9) & SELECT '\0'",
        "INSERT INTO t VALUES (10)",
        "INSERT INTO t VALUES (11) & panic",
    ];
    run_scripts(&case, &scripts).unwrap();
    assert_eq!(case.sql("SELECT id FROM t ORDER BY id"), "1\n5\n7\n8\n10");
    case.assert_letters(&[
        (1, "handler failed"),
        (2, "23505"),
        (3, "23505"),
        (5, "23503"),
        (7, "null"),
        (9, "panicked"),
    ]);
}

#[test]
fn a_lost_connection_reruns_the_transaction_whatever_the_handler_says() {
    let case = Case::new("CREATE TABLE t (id int); CREATE SEQUENCE s");
    let hang_up = "-SELECT pg_terminate_backend(pg_backend_pid()) WHERE nextval('s') = 1";
    run_scripts(
        &case,
        &[
            "INSERT INTO t VALUES (1)",
            &format!("INSERT INTO t VALUES (2) & {hang_up}"),
            "INSERT INTO t VALUES (3)",
        ],
    )
    .unwrap();
    assert_eq!(case.sql("TABLE t UNION ALL SELECT last_value FROM s"), "1\n2\n3\n2");
    case.assert_letters(&[]);
}

#[test]
fn mistakes_in_the_handlers_sql_stop_the_consumer() {
    for (mistake, reason) in [("TABLE missing", "42P01"), ("ROLLBACK", "ended duly's transaction")] {
        assert_has(run_scripts(&Case::new(PLAIN), &[mistake]).unwrap_err(), reason);
    }
    let case = Case::new(PLAIN);
    case.produce(["1"]);
    assert_has(run(case.consumer().sink(case.postgres()).forward()).unwrap_err(), "no table to write to");
}

#[test]
fn a_timeout_cancels_the_statement_and_undoes_the_call() {
    let case = Case::new(PLAIN);
    case.produce(["1", "2"]);
    let slow = Arc::new(AtomicBool::new(true));
    let handler = move |record: Record<String>, tx: Tx| {
        let sleeps = record.offset() == 1 && slow.swap(false, SeqCst);
        async move {
            tx.execute("INSERT INTO t VALUES ($1::text::int)", &[record.value()]).await?;
            tx.batch_execute(if sleeps { "SELECT pg_sleep(600)" } else { "" }).await
        }
    };
    let counts =
        run(case.consumer().timeout(Duration::from_secs(2)).stop_at_end().sink(case.postgres()).run(handler));
    assert!(counts.unwrap().retries > 0);
    assert_eq!(case.sql("TABLE t"), "1\n2");
}

#[test]
fn a_batch_is_undone_as_a_whole_and_its_tx_ends_with_it() {
    let case = Case::new("CREATE TABLE t (id int CONSTRAINT lucky CHECK (id <> 13))");
    case.produce((0..20).map(|id| id.to_string()));
    let left = Arc::new(Mutex::new(None));
    let kept = left.clone();
    let handler = move |records: Vec<Record<String>>, tx: Tx| {
        *kept.lock() = Some(tx.clone());
        async move {
            for record in records {
                tx.execute("INSERT INTO t VALUES ($1::text::int)", &[record.value()]).await.inspect_err(
                    |failure| {
                        let error = failure.error().downcast_ref::<SqlError>().unwrap();
                        assert_eq!((error.code(), error.constraint()), (Some("23514"), Some("lucky")));
                    },
                )?;
            }
            Ok(())
        }
    };
    run(case.consumer().stop_at_end().sink(case.postgres()).batch(8, Duration::ZERO).transact(handler))
        .unwrap();
    assert_eq!(case.sql("SELECT count(*), count(DISTINCT id) FROM t"), "19|19");
    case.assert_letters(&[(13, "23514")]);
    let tx = left.lock().take().unwrap();
    assert_has(run(tx.batch_execute("DELETE FROM t")).unwrap_err(), "outlived");
}
