//! Brokers that restart, take little metadata or have a damaged log.

use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;

use rustix::process::Signal;
use testbed::{Kafka, wait_until};

use super::{Topic, assert_says, lines, numbers, sorted, wait_for_lines};
use crate::support::Run;

#[test]
fn a_broker_that_goes_away_is_waited_for() {
    let mut kafka = Kafka::start();
    let topics = [(); 2].map(|()| Topic::on(kafka.brokers(), 3));
    let members = [(0, "classic"), (1, "consumer")].map(|(index, protocol)| {
        topics[index].fill(0..1000);
        topics[index].run(&format!("--rate 200 -X group.protocol={protocol}")).start()
    });
    wait_until("both are reading", || members.iter().all(|member| member.stdout().lines().count() >= 50));
    kafka.kill();
    wait_until("both say so", || members.iter().all(|member| member.stderr().contains("waiting for it")));
    kafka.restart();
    for (topic, member) in topics.iter().zip(members) {
        topic.fill(1000..1100);
        wait_until("all is stored", || topic.committed() == 1100);
        assert_says(&member.stderr(), &["a broker answers again"]);
        let printed = BTreeSet::from_iter(numbers(&member.end(Signal::TERM).success()));
        assert_eq!(printed, BTreeSet::from_iter(0..1100));
    }
}

#[test]
fn progress_shrinks_to_what_the_broker_takes() {
    let kafka = Kafka::start_with(&[("offset.metadata.max.bytes", "40")]);
    let topic = Topic::on(kafka.brokers(), 1);
    // Records of the key "slow" wait, so those that finish lie scattered above the offset.
    let mut random = fastrand::Rng::with_seed(7);
    let keys: Vec<_> =
        (0..600).map(|value| if value == 5 || (value > 5 && random.bool()) { "slow" } else { "k" }).collect();
    topic.produce(
        "-K:",
        keys.iter().enumerate().map(|(value, key)| format!("{key}:{value}\n")).collect::<String>(),
    );
    let mut command = topic.run("--order key --drain 1s -- sh -c");
    let mut process = command.arg(r#"[ "$DULY_KEY" != slow ] && cat"#).start();
    wait_for_lines(&mut process, keys.iter().filter(|key| **key == "k").count());
    let first = numbers(&process.end(Signal::TERM).stdout);

    let stored = topic.cluster().group_offsets(&topic.group).unwrap().into_values().next().unwrap();
    assert_eq!(stored.next, 5);
    assert!((1..=40).contains(&stored.metadata.len()), "{stored:?}");
    let second = numbers(&topic.run("-e --order key").run().success());
    assert!(second.len() < 595, "none of the finished records was remembered");
    let mut all = sorted([first, second].concat());
    all.dedup();
    assert_eq!(all, Vec::from_iter(0..600));
}

#[test]
fn a_corrupt_batch_stops_the_run_just_before_it() {
    let kafka = Kafka::start();
    let mut topic = Topic::on(kafka.brokers(), 1);
    let good: String = (0..300).map(|value| format!("{value:0999}\n")).collect();
    for batch in [good.clone(), "pay 100\n".into(), lines(301..310)] {
        topic.produce("-X compression.type=none", batch);
    }
    let path = kafka.first_segment(&topic.name, 0);
    let at = memchr::memmem::find(&std::fs::read(&path).unwrap(), b"pay 100").unwrap();
    std::fs::File::options().write(true).open(path).unwrap().write_all_at(b"pay 900", at as u64).unwrap();

    // Moving the group past the batch must not pass the good records before it.
    for flags in ["-e", "--rate 2000", "--rate 2000 --buffer 64KiB"] {
        topic.group = testbed::unique("group");
        for expected in [good.as_str(), ""] {
            let exit = topic.run(flags).run();
            assert!(exit.stdout == expected, "{flags}: {} records", exit.stdout.lines().count());
            assert_says(&exit.failure(1), &[&format!("the batch at {}:0:300 cannot be read", topic.name)]);
            assert_eq!(topic.committed(), 300);
        }
    }
    let exit = crate::support::duly(&kafka.brokers(), &format!("tail -e {}", topic.name)).run();
    assert!(exit.stdout == good, "tail: {} records", exit.stdout.lines().count());
    assert_says(&exit.failure(1), &[&format!("{}:0:300", topic.name)]);
}
