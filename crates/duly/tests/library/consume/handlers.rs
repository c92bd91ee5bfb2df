//! Record handlers and batch handlers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use duly::{Bytes, Failure, OnFailure, Order, Record};
use tokio::sync::watch;

use super::{Member, Notes, Topic, assert_once_in_key_order, collect, number, soon, twice, until};

#[tokio::test]
async fn each_record_is_handled_once_in_partition_order() {
    let topic = Topic::new(3).await;
    topic.fill(0..5000).await;
    let records = collect::<String>(topic.consumer()).await;
    assert_once_in_key_order(&records.iter().map(|r| r.value().parse().unwrap()).collect::<Vec<_>>(), 5000);
    for partition in 0..3 {
        let offsets = records.iter().filter(|record| record.partition() == partition).map(Record::offset);
        assert!(offsets.zip(0..).all(|(offset, expected)| offset == expected));
    }
    assert!(collect::<String>(topic.consumer()).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_order_and_the_concurrency_decide_how_many_run_at_once() {
    for (order, concurrency, expected) in
        [(Order::Partition, 64, 2), (Order::Key, 64, 60), (Order::None, 100, 100)]
    {
        let topic = Topic::new(2).await;
        topic.fill(0..600).await;
        let ((now, shared_now), (most, shared_most)) =
            (twice(Arc::new(AtomicUsize::new(0))), twice(Notes::new()));
        let (open, gate) = watch::channel(false);
        let member = Member::start(topic.consumer().order(order).concurrency(concurrency), move |_| {
            shared_most.push(shared_now.fetch_add(1, SeqCst) + 1);
            let (now, mut gate) = (shared_now.clone(), gate.clone());
            async move {
                gate.wait_for(|open| *open).await?;
                tokio::task::yield_now().await;
                now.fetch_sub(1, SeqCst);
                Ok(())
            }
        });
        until(&format!("{expected} run in {order:?} order"), || now.load(SeqCst) >= expected).await;
        open.send_replace(true);
        until("all have run", || most.count() == 600).await;
        assert_eq!(member.stop().await.finished, 600);
        assert_eq!(most.all().into_iter().max(), Some(expected), "{order:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn handlers_that_never_wait_spread_over_the_threads() {
    for (order, partitions) in [(Order::Partition, 8), (Order::Key, 1), (Order::None, 1)] {
        let topic = Topic::new(partitions).await;
        topic.fill(0..400).await;
        let ((notes, shared), now) = (twice(Notes::new()), AtomicUsize::new(0));
        let compute = move |_: Record| {
            shared.push(now.fetch_add(1, SeqCst) + 1);
            // To the runtime this is computing, and it leaves the cores to other tests.
            std::thread::sleep(Duration::from_millis(3));
            now.fetch_sub(1, SeqCst);
            async { Ok(()) }
        };
        soon(topic.consumer().order(order).stop_at_end().run(compute)).await.unwrap();
        assert_eq!(notes.all().into_iter().max(), Some(4), "{order:?}");
    }
}

#[tokio::test]
async fn records_that_finished_behind_a_waiting_one_are_not_repeated() {
    let topic = Topic::new(1).await;
    topic.fill(0..600).await;
    let consumer = topic.consumer().order(Order::Key).drain(Duration::ZERO);
    let member = Member::start(consumer, |record| async move {
        if number(&record) == 7 {
            std::future::pending::<()>().await;
        }
        Ok(())
    });
    until("the other keys are done", || member.status.counts().finished == 590).await;
    member.stop().await;
    assert_eq!(topic.committed(), 7);
    let rest: Vec<_> = collect::<()>(topic.consumer()).await.iter().map(number).collect();
    assert_eq!(rest, Vec::from_iter((7..600).step_by(60)));
}

/// So many share tasks.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn thousands_of_waiting_handlers_end_one_by_one() {
    let topic = Topic::new(2).await;
    topic.fill(0..3000).await;
    let ((open, gate), alive) = (watch::channel(false), Arc::new(()));
    let (consumer, held) = (topic.consumer().order(Order::None).concurrency(4000), Arc::downgrade(&alive));
    let member = Member::start(consumer.drain(Duration::ZERO), move |record| {
        let (mut gate, held) = (gate.clone(), held.upgrade());
        async move {
            let _held = held;
            gate.wait_for(|open| *open).await?;
            match (number(&record) % 100, record.attempt()) {
                (0, _) => std::future::pending().await,
                (1, 1) => panic!("on purpose"),
                _ => Ok(()),
            }
        }
    });
    until("all wait", || Arc::strong_count(&alive) == 3001).await;
    open.send_replace(true);
    until("those that can are done", || member.status.counts().finished == 2970).await;
    assert_eq!(member.stop().await.retries, 30);
    until("the others are dropped", || Arc::strong_count(&alive) == 1).await;
    let rest: BTreeSet<_> = collect::<()>(topic.consumer()).await.iter().map(number).collect();
    assert_eq!(rest, (0..3000).step_by(100).collect());
}

#[tokio::test]
async fn a_failure_stops_the_consumer_with_its_offset_unpassed() {
    let topic = Topic::new(1).await;
    topic.fill(0..100).await;
    let fail = |record: Record| async move {
        if record.offset() == 42 { Err(Failure::permanent("no such card")) } else { Ok(()) }
    };
    let error = soon(topic.consumer().on_failure(OnFailure::Stop).run(fail)).await.unwrap_err().to_string();
    assert!(error.contains(&format!("{}:0:42", topic.name)) && error.contains("no such card"), "{error}");
    assert_eq!(topic.committed(), 42);
}

#[tokio::test]
async fn a_consumer_that_is_dropped_stores_what_has_finished() {
    let topic = Topic::new(1).await;
    topic.fill(0..10).await;
    let consumer = topic.consumer().commit(duly::Commit::Every(Duration::from_secs(3600)));
    let member = Member::start(consumer, |_| async { Ok(()) });
    until("all have finished", || member.status.counts().finished == 10).await;
    member.task.abort();
    until("they are stored", || topic.committed() == 10).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_keep_their_size_and_the_order_of_lanes() {
    for order in [Order::Partition, Order::Key] {
        let topic = Topic::new(3).await;
        topic.fill(0..5003).await;
        let (notes, shared) = twice(Notes::new());
        let store = move |batch: Vec<Record<Bytes>>| {
            let notes = shared.clone();
            async move {
                let values: Vec<_> = batch.iter().map(number).collect();
                tokio::time::sleep(Duration::from_millis(values[0] as u64 % 5)).await;
                notes.push(values);
                Ok(())
            }
        };
        let consumer = topic.consumer().order(order).stop_at_end().batch(100, Duration::from_millis(50));
        assert_eq!(soon(consumer.run(store)).await.unwrap().finished, 5003);
        assert_once_in_key_order(&notes.all().concat(), 5003);
        assert_eq!(BTreeSet::from_iter(notes.all().iter().map(Vec::len)).last(), Some(&100));
        assert_eq!(topic.committed(), 5003);
    }
}

#[tokio::test]
async fn a_batch_is_not_committed_while_its_handler_runs() {
    let topic = Topic::new(1).await;
    topic.fill(0..30).await;
    let (notes, shared) = twice(Notes::new());
    let store = move |batch: Vec<Record>| {
        let hangs = batch[0].offset() >= 10;
        shared.push(());
        async move { if hangs { std::future::pending().await } else { Ok(()) } }
    };
    let second = async move { until("the second batch runs", || notes.count() == 2).await };
    let consumer = topic.consumer().drain(Duration::ZERO).shutdown(second);
    soon(consumer.batch(10, Duration::from_secs(3600)).run(store)).await.unwrap();
    assert_eq!(topic.committed(), 10);
}
