//! How long transactions may last, and the settings that would undo them.

use std::time::{Duration, Instant};

use duly::Commit;
use testbed::setup::output;
use testbed::{brokers, java};

use super::scene::{Scene, sorted};

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_members_transaction_does_not_delay_readers_for_kafkas_minute() {
    let scene = Scene::new(&[]).await;
    scene.crash(100, |consumer| consumer.forward()).await;
    let start = Instant::now();
    assert_eq!(sorted(&scene.committed()[0]), Vec::from_iter(0..100));
    assert!(start.elapsed() < Duration::from_secs(45), "readers waited {:?}", start.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_may_last_ten_seconds_beyond_the_commit_interval() {
    let scene = Scene::new(&[]).await;
    scene.feed(0..1).await;
    let consumer = scene.consumer(brokers()).property("group.instance.id", "first");
    consumer.commit(Commit::Every(Duration::from_secs(30))).stop_at_end().forward().await.unwrap();

    let id = format!("duly-{}-first", scene.group);
    let mut describe = java("org.apache.kafka.tools.TransactionsCommand");
    let table =
        output(describe.args(["--bootstrap-server", &brokers(), "describe", "--transactional-id", &id]));
    let table = table.unwrap();
    let mut rows = table.lines().map(str::split_whitespace);
    let mut columns = rows.next().unwrap().zip(rows.next().unwrap());
    assert_eq!(columns.find(|(name, _)| *name == "TransactionTimeoutMs").unwrap().1, "40000");
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_that_would_undo_it_are_refused() {
    let scene = Scene::new(&[]).await;
    for (name, value, reason) in [
        ("transaction.timeout.ms", "5000", "would time out after 5s, before their commit every 5s"),
        ("isolation.level", "read_uncommitted", "needs isolation.level=read_committed"),
        ("transactional.id", "mine", "duly names its own transactions"),
    ] {
        let consumer = scene.consumer(brokers()).commit(Commit::Every(Duration::from_secs(5)));
        let error = consumer.property(name, value).stop_at_end().forward().await.unwrap_err();
        assert!(error.is_config() && error.to_string().contains(reason), "{error}");
    }
}
