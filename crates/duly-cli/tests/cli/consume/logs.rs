//! Logs with holes: transactions, compaction and retention.

use std::io::Read;

use testbed::{JavaProducer, Message, delete_records, group_lag, unique, wait_until};

use super::{Topic, assert_says, lines, numbers};
use crate::support::{Process, Run, duly};

#[test]
fn only_committed_transactions_are_read_and_lag_reaches_zero() {
    let topic = Topic::new(1);
    let mut java = JavaProducer::start(&topic.brokers, &[("transactional.id", &unique("producer"))]);
    let write = |java: &mut JavaProducer, values: &[&str]| {
        java.begin();
        java.send(&topic.name, values.iter().map(|value| Message::new(*value)));
    };
    write(&mut java, &["a", "b"]);
    java.commit();
    write(&mut java, &["aborted"]);
    java.abort();
    write(&mut java, &["open"]);
    assert_eq!(topic.run("-e").run().success(), "a\nb\n");
    assert_eq!(topic.committed(), 5);

    let process = topic.run("").start();
    java.commit();
    write(&mut java, &["aborted", "aborted"]);
    java.abort();
    wait_until("the last marker is passed", || topic.committed() == 10);
    assert_eq!(process.stdout(), "open\n");
    assert_eq!(group_lag(&topic.brokers, &topic.group), Some(0));
}

#[test]
fn a_compacted_topic_is_read_across_its_gaps() {
    let topic = Topic::absent();
    let config =
        "--config cleanup.policy=compact --config segment.ms=100 --config min.cleanable.dirty.ratio=0";
    topic.produce(&format!("--create {config}"), "");
    topic.fill(0..240);
    // Only a later record closes the segment, which may be compacted then.
    let mut end = 240;
    wait_until("the log is compacted", || {
        topic.produce("-K:", format!("last:{end}\n"));
        end += 1;
        topic.read("").starts_with(&lines(216..240))
    });
    let printed = numbers(&topic.run("-e --order key").run().success());
    assert!((216..240).chain([end - 1]).all(|value| printed.contains(&value)), "{printed:?}");
    assert_eq!(topic.committed(), end);
}

#[test]
fn unread_records_that_were_removed_stop_the_run_until_the_remedy() {
    let topic = Topic::new(1);
    topic.fill(0..3);
    topic.run("-e").run().success();
    topic.fill(3..10);
    delete_records(&topic.brokers, &topic.name, 0, 7);
    for flags in ["", "-e"] {
        let exit = topic.run(flags).run();
        assert_eq!(exit.stdout, "");
        assert_says(&exit.failure(1), &["records 3 to 6 were removed", "to accept the loss"]);
    }
    assert_eq!(topic.committed(), 3);
    assert_eq!(topic.read(""), lines(7..10));

    let error = topic.run("-e").run().failure(1);
    let remedy = error.split('`').nth(1).unwrap().strip_prefix("duly ").unwrap();
    duly(&topic.brokers, remedy).arg("--execute").run().success();
    assert_eq!(topic.run("-e").run().success(), lines(7..10));
}

#[test]
fn retention_that_overtakes_a_run_stops_it() {
    let topic = Topic::new(1);
    topic.produce("-X compression.type=none -X batch.size=100000", format!("{:0999}\n", 0).repeat(4000));
    // It can read little further until its output is taken.
    let (mut reader, writer) = std::io::pipe().unwrap();
    let process = Process::start_into(&mut topic.run("--buffer 64KiB"), writer);
    reader.read_exact(&mut [0]).unwrap();
    delete_records(&topic.brokers, &topic.name, 0, 3990);
    let output = std::thread::spawn(|| std::io::read_to_string(reader).unwrap());
    let error = process.wait().failure(1);
    let printed = output.join().unwrap().lines().count();
    assert_eq!(topic.committed(), printed);
    assert_says(&error, &[&format!("records {printed} to 3989 were removed")]);
}
