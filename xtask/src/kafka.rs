//! `cargo xtask kafka`.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use testbed::Kafka;

pub(crate) fn run(port: u16) -> Result<()> {
    let mut kafka = Kafka::builder().never_restarted().port(port).long_running().start()?;
    println!("{}", kafka.brokers());
    eprintln!("Kafka is running. Ctrl-C stops it and deletes its data.");
    loop {
        kafka.check()?;
        sleep(Duration::from_millis(500));
    }
}
