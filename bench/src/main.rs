//! duly's driver for `cargo xtask bench`:
//! `duly-bench BROKERS TOPIC GROUP WORKLOAD WARM_UP MEASURED [NAME=VALUE]...`.

mod alone;
mod meter;
mod workloads;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use duly::{Consumer, Dedupe, ExactlyOnce, Http, Kafka, Order};
use duly_postgres::{Mode, Postgres};

use meter::Meter;

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, group, workload, warm_up, measured, settings @ ..] = &args[..] else {
        bail!("usage: duly-bench BROKERS TOPIC GROUP WORKLOAD WARM_UP MEASURED [NAME=VALUE]...");
    };
    // Leaked, so that handlers share it with no reference count.
    let meter: &'static Meter = Box::leak(Box::new(Meter::new(warm_up.parse()?, measured.parse()?)));

    let settings: HashMap<_, _> = settings.iter().filter_map(|setting| setting.split_once('=')).collect();
    let setting = |name: &str| settings.get(name).copied().with_context(|| format!("{name} is not set"));
    let mut consumer = Consumer::new(brokers, group).topic(topic).shutdown(meter.finished());
    for (&name, &value) in &settings {
        consumer = match name {
            "concurrency" => consumer.concurrency(value.parse()?),
            "buffer_mib" => consumer.buffer(value.parse::<usize>()? << 20),
            "dedupe" => consumer.dedupe(Dedupe::field(value, Duration::from_secs(3600))?),
            "url" | "output" => consumer,
            _ if name.contains('.') => consumer.property(name, value),
            _ => bail!("unknown setting {name}"),
        };
    }

    match workload.as_str() {
        "key-10ms" => workloads::slow(consumer, meter).await,
        "retry" => workloads::flaky(consumer, meter).await,
        "zipf" => workloads::drain(consumer, meter).await,
        "hottest-key" => alone::hottest_key(consumer, meter).await,
        "key-empty" => workloads::empty(consumer.order(Order::Key), meter).await,
        "all" => workloads::all(consumer).await,
        "partition-empty" => workloads::empty(consumer, meter).await,
        "partition-json" => workloads::json(consumer, meter).await,
        "stalled" => workloads::stalled(consumer, meter).await,
        "latency" => workloads::latency(consumer, meter).await,
        "kafka" => {
            let consumer = consumer.sink(Kafka::topic(setting("output")?)).guarantee(ExactlyOnce);
            workloads::forward(consumer, meter).await
        }
        "insert" | "upsert" => {
            let mode = if workload == "upsert" { Mode::Upsert } else { Mode::Insert };
            workloads::forward(
                consumer.sink(Postgres::new(setting("url")?).table("orders").mode(mode)),
                meter,
            )
            .await
        }
        "http" => {
            workloads::forward(consumer.order(Order::Key).sink(Http::post(setting("url")?)), meter).await
        }
        "server-alone" => alone::server(setting("url")?, meter).await,
        "worker-alone" => alone::worker(meter),
        _ => bail!("unknown workload {workload}"),
    }
}
