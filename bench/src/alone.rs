//! The limits that duly is compared with: its handlers and destinations, driven with no Kafka.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use duly::{Consumer, Record};
use reqwest::header::{HeaderName, HeaderValue};
use tokio::task::JoinSet;

use crate::meter::Meter;
use crate::workloads::HANDLER_TIME;

const ORDER: &str = concat!(
    r#"{"order_id":123456,"customer_id":"customer-12345","sku":"SKU-12345","quantity":3,"price":123.45,"#,
    r#""currency":"EUR","status":"created","country":"DE","express":false,"created_at":1767225723456,"#,
    r#""note":"leave at the front door, please"}"#,
);

/// Runs the handler once for each record of the topic's hottest key, one after another.
pub(crate) async fn hottest_key(consumer: Consumer, meter: &Meter) -> Result<()> {
    let counts = Arc::new(Mutex::new(HashMap::<Option<Vec<u8>>, u64>::new()));
    let tally = counts.clone();
    let count = move |record: Record| {
        let counted =
            tally.lock().map(|mut tally| *tally.entry(record.key().map(Vec::from)).or_default() += 1);
        std::future::ready(counted.map_err(|_| "a handler panicked".into()))
    };
    consumer.stop_at_end().run(count).await?;
    let hottest = counts.lock().map_err(|_| anyhow!("a handler panicked"))?.values().copied().max();
    meter.start();
    for _ in 0..hottest.context("the topic is empty")? {
        tokio::time::sleep(HANDLER_TIME).await;
    }
    meter.finish();
    Ok(())
}

/// Keeps as many requests in flight as duly does by default, each with the headers that duly sends.
pub(crate) async fn server(url: &str, meter: &'static Meter) -> Result<()> {
    static ANSWERED: AtomicI64 = AtomicI64::new(0);
    let headers = [
        ("content-type", "application/json"),
        ("user-agent", "duly/0.1.0"),
        ("idempotency-key", "5f0c2a179be4410d5f0c2a179be4410d-0-123456"),
        ("duly-topic", "duly-bench-orders"),
        ("duly-partition", "0"),
        ("duly-offset", "123456"),
    ];
    let headers =
        headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    let client = reqwest::Client::builder().default_headers(headers.into_iter().collect()).build()?;
    let (url, mut tasks) = (reqwest::Url::parse(url)?, JoinSet::new());
    for _ in 0..64 {
        let (client, url) = (client.clone(), url.clone());
        tasks.spawn(async move {
            loop {
                if let Err(error) = client.post(url.clone()).body(ORDER).send().await {
                    return error;
                }
                meter.count(ANSWERED.fetch_add(1, Relaxed));
            }
        });
    }
    tokio::select! {
        () = meter.finished() => Ok(()),
        Some(error) = tasks.join_next() => Err(error?.into()),
    }
}

/// Keeps the worker's stdin full, and only counts the lines that it answers with.
pub(crate) fn worker(meter: &Meter) -> Result<()> {
    let mut python = Command::new("python3");
    let mut worker =
        python.arg("bench/python/worker.py").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut stdin, stdout) = worker.stdin.take().zip(worker.stdout.take()).context("both are piped")?;
    let lines = format!(
        "{{\"ticket\":123456,\"attempt\":1,\"id\":\"{:032}-0-123456\",\"topic\":\"duly-bench-small\",\"partition\":0,\
         \"offset\":123456,\"timestamp\":1767225600000,\"key\":\"customer-12345\",\"value\":{ORDER:?},\"headers\":[]}}\n",
        0
    )
    .repeat(100);
    let wanted = (meter.warm_up + meter.measured) / 100 + 1;
    std::thread::spawn(move || (0..wanted).try_for_each(|_| stdin.write_all(lines.as_bytes())));
    (0..).zip(BufReader::new(stdout).split(b'\n')).for_each(|(number, _)| meter.count(number));
    Ok(worker.wait().map(drop)?)
}
