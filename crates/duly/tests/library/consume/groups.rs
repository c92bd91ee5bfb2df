//! Members join and leave while records are in their handlers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use duly::{AtLeastOnce, AtMostOnce, Consumer, Guarantee, NewTopic, Order};
use testbed::{Kafka, Relay, free_port, group_lag};

use super::{KEYS, Member, Notes, Topic, assert_once_in_key_order, collect, number, twice, until};

type Protocol = &'static [(&'static str, &'static str)];

const HEARTBEAT: (&str, &str) = ("heartbeat.interval.ms", "200");
const EAGER: Protocol = &[("partition.assignment.strategy", "range"), HEARTBEAT];
const COOPERATIVE: Protocol = &[HEARTBEAT];
const KIP_848: Protocol = &[("group.protocol", "consumer")];

const PARTITIONS: usize = 6;
const RECORDS: usize = 30_000;

/// Waits until the members share the partitions evenly, and each has gone on with its own.
async fn settle(members: &[&Member]) {
    until(&format!("{} members share the partitions", members.len()), || {
        assert!(members.iter().all(|member| !member.task.is_finished()), "a member has stopped");
        members.iter().all(|member| member.status.partitions().len() == PARTITIONS / members.len())
    })
    .await;
    for member in members {
        let before = member.status.counts().finished;
        until("the member goes on", || member.status.counts().finished >= before + 20).await;
    }
}

async fn come_and_go(protocol: Protocol, guarantee: Guarantee) -> Topic {
    let topic = Topic::new(PARTITIONS as u32).await;
    topic.fill(0..RECORDS).await;
    let (notes, hurry) = (Notes::new(), Arc::new(AtomicBool::new(false)));
    let running: Arc<[AtomicBool]> = (0..KEYS).map(|_| AtomicBool::new(false)).collect();
    let overlaps = Notes::new();
    let join = || {
        let consumer = topic.consumer().order(Order::Key).concurrency(4);
        let consumer = if guarantee == AtMostOnce { consumer.guarantee(AtMostOnce) } else { consumer };
        let consumer = protocol.iter().fold(consumer, |c, (name, value)| c.property(*name, *value));
        let shared = (notes.clone(), hurry.clone(), running.clone(), overlaps.clone());
        Member::start(consumer, move |record| {
            let (value, (notes, hurry, running, overlaps)) = (number(&record), shared.clone());
            async move {
                if running[value % KEYS].swap(true, SeqCst) {
                    overlaps.push(value);
                }
                notes.push(value);
                if !hurry.load(SeqCst) {
                    // Uneven, so that records finish above the offset that is committed.
                    let millis = fastrand::Rng::with_seed(value as u64).u64(..80);
                    tokio::time::sleep(Duration::from_millis(millis)).await;
                }
                running[value % KEYS].store(false, SeqCst);
                Ok(())
            }
        })
    };

    let first = join();
    settle(&[&first]).await;
    let second = join();
    settle(&[&first, &second]).await;
    let third = join();
    settle(&[&first, &second, &third]).await;
    first.stop().await;
    settle(&[&second, &third]).await;
    third.stop().await;
    settle(&[&second]).await;
    second.stop().await;

    hurry.store(true, SeqCst);
    let rest = collect::<()>(topic.consumer().order(Order::Key)).await;
    assert_once_in_key_order(&[notes.all(), rest.iter().map(number).collect()].concat(), RECORDS);
    assert_eq!(overlaps.all(), [0; 0]);
    topic
}

#[tokio::test(flavor = "multi_thread")]
async fn eager_rebalances_lose_and_repeat_nothing() {
    tokio::join!(come_and_go(EAGER, AtLeastOnce), come_and_go(EAGER, AtMostOnce));
}

#[tokio::test(flavor = "multi_thread")]
async fn cooperative_rebalances_lose_and_repeat_nothing() {
    let (topic, _) =
        tokio::join!(come_and_go(COOPERATIVE, AtLeastOnce), come_and_go(COOPERATIVE, AtMostOnce));
    assert_eq!(group_lag(&topic.brokers, &topic.group), Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn kip_848_rebalances_lose_and_repeat_nothing() {
    tokio::join!(come_and_go(KIP_848, AtLeastOnce), come_and_go(KIP_848, AtMostOnce));
}

/// The broker names a new assignment once, in the answer to a heartbeat that here has timed out.
#[tokio::test(flavor = "multi_thread")]
async fn a_kip_848_member_learns_an_assignment_that_it_missed() {
    let (behind, direct) = (free_port(), free_port());
    let relay = Relay::to(behind).unwrap();
    let builder =
        Kafka::builder().port(behind).advertise(relay.port()).listener("DIRECT", "PLAINTEXT", direct);
    let _kafka = builder.set("group.consumer.session.timeout.ms", "45000").start().unwrap();
    let topic = Topic::absent(format!("127.0.0.1:{direct}")).await;
    topic.create(NewTopic { partitions: Some(2), ..NewTopic::default() }).await;
    let join = |port: u16| {
        let consumer = Consumer::new(format!("127.0.0.1:{port}"), &topic.group).topic(&topic.name);
        Member::start(consumer.property("group.protocol", "consumer"), |_| async { Ok(()) })
    };
    let first = join(relay.port());
    until("the first has both", || first.status.partitions().len() == 2).await;
    // So that the heartbeat that is held acknowledges nothing.
    tokio::time::sleep(Duration::from_secs(1)).await;
    relay.hold(Instant::now() + Duration::from_secs(4));
    let second = join(direct);
    until("they share", || [&first, &second].iter().all(|member| member.status.partitions().len() == 1))
        .await;
    tokio::join!(first.stop(), second.stop());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_handler_may_outlast_the_poll_deadline() {
    let topic = Topic::new(1).await;
    topic.fill(0..2).await;
    let (notes, shared) = twice(Notes::new());
    let consumer =
        topic.consumer().property("max.poll.interval.ms", "7000").property("session.timeout.ms", "7000");
    let member = Member::start(consumer.property(HEARTBEAT.0, HEARTBEAT.1), move |record| {
        shared.push(number(&record));
        // It blocks its thread, which the client must not share.
        std::thread::sleep(Duration::from_secs(if record.offset() == 0 { 9 } else { 0 }));
        async { Ok(()) }
    });
    until("both are stored", || topic.committed() == 2).await;
    member.stop().await;
    assert_eq!(notes.all(), [0, 1]);
}

/// The broker serves a connection's requests in order, and holds a join until every member has joined.
#[tokio::test(flavor = "multi_thread")]
async fn a_member_stops_cleanly_while_the_group_waits_for_another() {
    let (topic, notes) = (Topic::new(PARTITIONS as u32).await, Notes::new());
    let join = |hangs: bool| {
        let consumer = topic.consumer().property(HEARTBEAT.0, HEARTBEAT.1).drain(Duration::from_secs(8));
        let notes = notes.clone();
        Member::start(consumer, move |record| {
            let notes = notes.clone();
            async move {
                tokio::time::sleep(Duration::from_millis(if hangs { 3_600_000 } else { 20 })).await;
                notes.push(number(&record));
                Ok(())
            }
        })
    };
    let (slow, quick) = (join(true), join(false));
    until("two share", || [&slow, &quick].iter().all(|member| member.status.partitions().len() == 3)).await;
    topic.fill(0..RECORDS).await;
    until("the slow one has records", || slow.status.partitions().iter().all(|own| own.read > 0)).await;
    let late = join(false);
    until("the quick one has let go", || quick.status.partitions().len() < 3).await;
    let before = notes.count();
    until("it has gone on with the rest", || notes.count() >= before + 20).await;
    tokio::join!(quick.stop(), slow.stop());
    late.stop().await;
    let rest = collect::<()>(topic.consumer()).await;
    assert_once_in_key_order(&[notes.all(), rest.iter().map(number).collect()].concat(), RECORDS);
}
