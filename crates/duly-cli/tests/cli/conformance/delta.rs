//! A Delta table as the destination, on local disk and in S3. delta-rs reads it.
#![cfg(feature = "delta")]

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use testbed::{Minio, Proxy, Request, brokers, setting, spark, wait_until};

use super::Destination;
use super::marathon::kill_and_freeze;
use super::pipeline::{Pipeline, line};
use crate::delta::Lake;
use crate::support::Run;

const RUN: &str = "run --commit 100ms";

fn orders(lake: &Lake) -> Vec<u64> {
    lake.select("SELECT order_id FROM t").lines().map(|id| id.parse().unwrap()).collect()
}

struct Bucket {
    lake: Lake,
    server: Option<Minio>,
}

impl Destination for Bucket {
    /// A data file, and the commit.
    const STEPS: &[Request] =
        &[Request::Containing(".snappy.parquet HTTP"), Request::Containing("if-none-match")];
    const KEEPS_PROGRESS: bool = true;

    fn create() -> Self {
        Self { lake: Lake::on(Minio::shared()), server: None }
    }

    fn create_alone() -> Self {
        let server = Minio::start();
        Self { lake: Lake::on(&server), server: Some(server) }
    }

    fn restart(&mut self) {
        self.server.as_mut().unwrap().restart();
    }

    fn recreate(&self) {
        fs::remove_dir_all(&self.lake.directory).unwrap();
    }

    fn proxy(&self) -> Proxy {
        Proxy::tcp(self.lake.server.as_ref().unwrap())
    }

    fn run(&self, proxy: Option<&Proxy>) -> Command {
        let mut command = self.lake.duly(&brokers(), RUN);
        proxy.iter().for_each(|proxy| _ = Minio::configure(&mut command, &proxy.address()));
        command
    }

    fn orders(&self) -> Vec<u64> {
        orders(&self.lake)
    }
}

struct Directory(Lake);

/// A disk has no requests to hold, so the one step is the copy to the group, just after the commit.
impl Destination for Directory {
    const STEPS: &[Request] = &[Request::OFFSET_COMMIT];
    const KEEPS_PROGRESS: bool = true;

    fn create() -> Self {
        Self(Lake::local())
    }

    fn create_alone() -> Self {
        Self::create()
    }

    fn restart(&mut self) {
        unreachable!("a directory has no server");
    }

    fn recreate(&self) {
        fs::remove_dir_all(&self.0.directory).unwrap();
    }

    fn proxy(&self) -> Proxy {
        Proxy::kafka(&brokers())
    }

    fn run(&self, proxy: Option<&Proxy>) -> Command {
        self.0.duly(&proxy.map_or_else(brokers, Proxy::address), RUN)
    }

    fn orders(&self) -> Vec<u64> {
        orders(&self.0)
    }
}

mod s3 {
    suite!(super::Bucket);
}

mod disk {
    suite!(super::Directory, faults: killed_at_each_step, frozen_at_each_step, cut_off_at_each_step);
    suite!(super::Directory, changes: rebalanced, guarantee_changed, topic_recreated, destination_recreated);
    suite!(super::Directory, marathon: orders_land_once_through_random_kills_and_freezes);
}

/// Three processes are killed and frozen at random while delta-rs compacts the table. `DULY_TEST_ORDERS`
/// says how many orders there are, and `DULY_TEST_SEED` picks the faults.
#[test]
fn spark_counts_each_order_once_after_kills_freezes_and_compactions() {
    let (orders, directory) = (setting("DULY_TEST_ORDERS", 6000), &Directory::create());
    let mut pipeline = Pipeline::new(directory);
    pipeline.produce(&[]);
    let rounds = 4 + orders / 250_000;
    let size = orders.div_ceil(rounds);
    let start = |pipeline: &Pipeline| {
        pipeline.member(directory, None).args(["--rate", &(size / 2).to_string()]).start()
    };
    let mut members = [(); 3].map(|()| start(&pipeline));
    wait_until("the table is there", || !directory.0.log_files(".json").is_empty());
    let compactor = directory.0.delta_rs(&["keep-compacting", &rounds.isqrt().to_string()]).start();

    let lines = |round| (round * size..orders.min((round + 1) * size)).map(line).collect();
    kill_and_freeze(&mut pipeline, &mut members, start, (0..rounds).map(lines));
    drop(members);
    wait_until("the table has been compacted", || !compactor.stdout().is_empty());
    let compactions = compactor.end(Signal::KILL);
    assert_eq!(compactions.code, None, "{}", compactions.stderr);

    let counts = "count(*), count(DISTINCT order_id), min(order_id), max(order_id)";
    let counts = spark(&format!("SELECT {counts} FROM delta.`{}`", directory.0.location));
    assert_eq!(counts, format!("{orders}|{orders}|0|{}", orders - 1));
    let (commits, compactions) = (directory.0.log_files(".json").len(), compactions.stdout.lines().count());
    println!("{orders} orders, {rounds} faults, {commits} commits, {compactions} compactions");
}
