//! The testbed's own promises, so that a failure elsewhere points at duly.

use std::net::{TcpListener, TcpStream};

use testbed::{JavaConsumer, JavaProducer, Kafka, Message, Position, unique, wait_until};

fn values(consumer: JavaConsumer) -> Vec<Option<String>> {
    consumer.close().into_iter().map(|record| record.value).collect()
}

#[test]
fn aborted_and_deleted_records_are_not_read() {
    let (brokers, topic, group) = (testbed::brokers(), unique("topic"), unique("group"));
    testbed::create_topic(&brokers, &topic, 1, &[("retention.ms", "-1")]);
    let properties = [("transactional.id", topic.as_str()), ("compression.type", "zstd")];
    let mut producer = JavaProducer::start(&brokers, &properties);
    producer.begin();
    producer.send(&topic, [Message::new("deleted"), Message::new("a b").header("h", None)]);
    producer.commit();
    producer.begin();
    assert_eq!(producer.send(&topic, [Message::new("aborted")]), [Position { partition: 0, offset: 3 }]);
    producer.abort();
    producer.begin();
    producer.send(&topic, [Message::tombstone().key("k"), Message::new("")]);
    producer.commit();
    testbed::delete_records(&brokers, &topic, 0, 1);

    let consumer = JavaConsumer::start(&brokers, &group, &topic, &[("group.protocol", "consumer")]);
    wait_until("three records are read", || consumer.records().len() >= 3);
    assert_eq!(values(consumer), [Some("a b".to_owned()), None, Some(String::new())]);
    // The last commit marker lies beyond the last record.
    assert_eq!(testbed::group_lag(&brokers, &group), Some(1));
    testbed::delete_topic(&brokers, &topic);
}

#[test]
fn a_restarted_broker_keeps_its_records_and_a_dropped_one_stops() {
    let mut kafka = Kafka::start();
    let brokers = kafka.brokers();
    testbed::create_topic(&brokers, "topic", 2, &[]);
    JavaProducer::start(&brokers, &[]).send("topic", [Message::new("kept").partition(1)]);
    kafka.kill();
    assert!(TcpStream::connect(&brokers).is_err());
    kafka.restart();

    let consumer = JavaConsumer::start(&brokers, "group", "topic", &[]);
    wait_until("the record is read", || !consumer.records().is_empty());
    assert_eq!(consumer.assignment(), [0, 1]);
    assert_eq!(values(consumer), [Some("kept".to_owned())]);
    drop(kafka);
    assert!(TcpStream::connect(&brokers).is_err());
}

#[test]
fn a_broker_that_cannot_start_says_why() {
    let error = Kafka::builder().set("num.partitions", "many").start().unwrap_err();
    assert!(error.to_string().contains("num.partitions"), "{error}");
}

#[test]
fn clients_are_sent_to_the_advertised_port() {
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let kafka = Kafka::builder().advertise(elsewhere.local_addr().unwrap().port()).start().unwrap();
    let _consumer = JavaConsumer::start(&kafka.brokers(), "group", "topic", &[]);
    wait_until("the client connects there", || elsewhere.accept().is_ok());
}
