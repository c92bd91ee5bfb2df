//! `duly demo`: one crash under each guarantee, on the real engine over a log in memory.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use duly::testing::Log;
use duly::{AtLeastOnce, AtMostOnce, Consumer, ExactlyOnce, Kafka, Message, Order, Outbox, Record};
use serde::Serialize;

use crate::print;

const CUSTOMERS: u32 = 50;
const CONCURRENCY: usize = 8;
/// How long an order takes to invoice, on a clock that only pretends.
const WORK: Duration = Duration::from_millis(7);

/// Crash a consumer under each guarantee, and count what is lost and repeated
///
/// It needs no broker: the real engine runs on a log in memory.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly demo --orders 5000")]
pub(crate) struct Args {
    /// How many orders to invoice
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(2..=100_000))]
    orders: u32,
    /// Print a JSON object for each guarantee
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Outcome {
    guarantee: &'static str,
    handler_calls: usize,
    invoices: usize,
    lost: usize,
    repeated: usize,
}

type Choose = fn(Consumer<Kafka>) -> Consumer<Kafka>;

const GUARANTEES: [(&str, Choose); 3] = [
    ("at-most-once", |consumer| consumer.guarantee(AtMostOnce)),
    ("at-least-once", |consumer| consumer.guarantee(AtLeastOnce)),
    ("exactly-once", |consumer| consumer.guarantee(ExactlyOnce)),
];

pub(crate) async fn execute(Args { orders, json }: Args) -> anyhow::Result<()> {
    // A paused clock needs a runtime of its own, and makes every run the same.
    let outcomes = tokio::task::spawn_blocking(move || {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let run = |(name, choose)| runtime.block_on(crash_and_restart(name, choose, orders));
        GUARANTEES.into_iter().map(run).collect::<anyhow::Result<Vec<_>>>()
    });
    let outcomes = outcomes.await??;
    if json {
        return outcomes.iter().try_for_each(|outcome| print::json(outcome).map(drop));
    }
    let row = |Outcome { guarantee, handler_calls, invoices, lost, repeated }| {
        format!("{guarantee:<13}  {handler_calls:>13}  {invoices:>8}  {lost:>4}  {repeated:>8}\n")
    };
    let rows: String = outcomes.into_iter().map(row).collect();
    print::write(&format!(
        "A consumer turns {orders} orders into invoices, {CONCURRENCY} at a time. Half way through it crashes,\n\
         and is started again.\n\n\
         guarantee      handler calls  invoices  lost  repeated\n{rows}\n\
         Exactly once is about the output. The handler may still run twice for an order.\n"
    ))
    .map(drop)
}

async fn crash_and_restart(guarantee: &'static str, choose: Choose, orders: u32) -> anyhow::Result<Outcome> {
    let (log, calls) = (Log::new(), Arc::new(AtomicUsize::new(0)));
    for order in 0..orders {
        let message = Message::new((order % CUSTOMERS).to_string(), order.to_string());
        log.push("orders", 0, message.map_err(|failure| anyhow!("{failure}"))?);
    }
    let run = || {
        let consumer = log.consumer("billing").topic("orders").order(Order::Key).concurrency(CONCURRENCY);
        let (log, calls) = (log.clone(), calls.clone());
        choose(consumer.sink(Kafka::topic("invoices"))).run(move |order: Record<String>, out: Outbox| {
            if calls.fetch_add(1, Relaxed) == orders as usize / 2 {
                log.crash();
            }
            async move {
                tokio::time::sleep(WORK).await;
                out.send(order.key(), format!("invoice for order {}", order.value()))
            }
        })
    };
    ensure!(run().await.is_err(), "the consumer outlived its crash");
    run().await?;

    let invoices = log.records("invoices");
    let distinct = invoices.iter().map(|invoice| &invoice.value).collect::<HashSet<_>>().len();
    Ok(Outcome {
        guarantee,
        handler_calls: calls.load(Relaxed),
        invoices: invoices.len(),
        lost: orders as usize - distinct,
        repeated: invoices.len() - distinct,
    })
}
