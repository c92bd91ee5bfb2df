//! Commits that fail or are late, on the mock cluster.

use std::time::Duration;

use duly::{AtMostOnce, Commit, Consumer, Order, Record};
use duly_kafka::Request;

use super::{Member, Notes, Topic, collect, number, soon, twice, until};

const REQUEST_TIMED_OUT: i32 = 7;
const COORDINATOR_LOAD_IN_PROGRESS: i32 = 14;
const NOT_COORDINATOR: i32 = 16;
const REBALANCE_IN_PROGRESS: i32 = 27;
const GROUP_AUTHORIZATION_FAILED: i32 = 30;
const STALE_MEMBER_EPOCH: i32 = 113;

const PASSING: &[i32] = &[
    REBALANCE_IN_PROGRESS,
    STALE_MEMBER_EPOCH,
    REQUEST_TIMED_OUT,
    NOT_COORDINATOR,
    COORDINATOR_LOAD_IN_PROGRESS,
];

/// The mock takes long over a classic group's rebalance, and sleeps through an empty fetch.
fn consumer(topic: &Topic) -> Consumer {
    topic.consumer().property("group.protocol", "consumer").property("fetch.wait.max.ms", "10")
}

#[tokio::test]
async fn a_commit_that_fails_is_sent_again() {
    let (mock, topic) = Topic::mocked().await;
    topic.fill(0..10).await;
    mock.fail_next(Request::OffsetFetch, &[COORDINATOR_LOAD_IN_PROGRESS, NOT_COORDINATOR]);
    mock.fail_next(Request::OffsetCommit, PASSING);
    let records = collect::<()>(consumer(&topic)).await;
    assert_eq!(Vec::from_iter(records.iter().map(number)), Vec::from_iter(0..10));
    assert_eq!(topic.committed(), 10);
}

/// What the group had stored as each of five records started, with commits failing after the first.
async fn stored_at_each_start(configure: fn(Consumer) -> Consumer) -> Vec<usize> {
    let (mock, topic) = Topic::mocked().await;
    topic.fill(0..5).await;
    let (consumer, (notes, shared)) = (configure(consumer(&topic)), twice(Notes::new()));
    let look = move |record: Record| {
        if record.offset() == 1 {
            mock.fail_next(Request::OffsetCommit, PASSING);
        }
        shared.push(topic.committed());
        async { Ok(()) }
    };
    let member = Member::start(consumer.commit(Commit::Each).stop_at_end(), look);
    soon(member.task).await.unwrap().unwrap();
    notes.all()
}

#[tokio::test]
async fn with_commit_each_a_record_waits_for_the_commit_before_it() {
    assert_eq!(stored_at_each_start(|consumer| consumer).await, [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn at_most_once_a_record_waits_for_its_own_commit() {
    assert_eq!(stored_at_each_start(|consumer| consumer.guarantee(AtMostOnce)).await, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn at_most_once_handlers_that_are_slow_to_start_share_their_commits() {
    let topic = Topic::new(1).await;
    topic.fill(0..256).await;
    let consumer = topic.consumer().guarantee(AtMostOnce).order(Order::None).stop_at_end();
    let (status, (notes, shared)) = (consumer.status(), twice(Notes::new()));
    let spawn = move |_: Record| {
        shared.push(status.partitions()[0].committed);
        std::thread::sleep(Duration::from_millis(1));
        async {
            tokio::task::yield_now().await;
            Ok(())
        }
    };
    soon(consumer.run(spawn)).await.unwrap();
    let mut commits = notes.all();
    assert_eq!(commits.len(), 256);
    commits.dedup();
    assert!(commits.len() <= 64, "{commits:?}");
}

#[tokio::test]
async fn a_commit_that_is_not_allowed_stops_the_consumer() {
    let (mock, topic) = Topic::mocked().await;
    topic.fill(0..10).await;
    mock.fail_next(Request::OffsetCommit, &[GROUP_AUTHORIZATION_FAILED; 10]);
    let error = soon(consumer(&topic).run(|_: Record| async { Ok(()) })).await.unwrap_err().to_string();
    assert!(error.contains("cannot store the progress") && error.contains("authorization"), "{error}");
}

#[tokio::test]
async fn a_stop_with_the_broker_away_ends_and_says_what_may_repeat() {
    let (mock, topic) = Topic::mocked().await;
    let consumer = consumer(&topic).commit(Commit::Every(Duration::from_secs(3600))).drain(Duration::ZERO);
    let member = Member::start(consumer, |_| async { Ok(()) });
    until("the start is stored", || member.status.partitions().iter().any(|own| own.committed == Some(0)))
        .await;
    topic.fill(0..10).await;
    until("all have finished", || member.status.counts().finished == 10).await;
    mock.set_up(false).unwrap();
    drop(member.stop);
    let error = soon(member.task).await.unwrap().unwrap_err().to_string();
    assert!(error.contains("could not be stored, so records may repeat"), "{error}");
}
