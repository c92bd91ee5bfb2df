//! An order service. It charges each order once, writes an invoice, and dead-letters bad orders.
//!
//! `examples/README.md` has the commands that run it.

mod bank;
#[cfg(test)]
mod tests;

use duly::{Classify, Consumer, Counts, Error, Failure, Json, Kafka, Outbox, Record, Retry};
use serde::{Deserialize, Serialize};

use crate::bank::{Bank, Card};

#[derive(Deserialize)]
struct Order {
    card: String,
    cents: u64,
}

#[derive(Serialize)]
struct Invoice {
    charge: String,
    cents: u64,
}

async fn charge(order: Record<Json<Order>>, out: Outbox, bank: Bank) -> Result<(), Failure> {
    let (id, cents) = (order.id(), order.value().cents);
    // No retry mends a card's number, so the order goes to the dead letters.
    let card: Card = order.value().card.parse().permanent()?;
    // A bare `?` retries. The id is the same on every try, so the bank charges once.
    bank.charge(&id, card, cents).await?;
    out.send(order.key(), Json(Invoice { charge: id, cents }))
}

/// The tests call this too, with a consumer that reads from memory.
async fn serve(consumer: Consumer, bank: Bank) -> Result<Counts, Error> {
    consumer
        .topic("orders")
        .order(duly::Order::Key)
        .retry(Retry::attempts(8))
        .dead_letter("orders.dlq")
        .sink(Kafka::topic("invoices"))
        .run(move |order, out| charge(order, out, bank.clone()))
        .await
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let brokers = std::env::args().nth(1).unwrap_or("localhost:9092".into());
    let bank = Bank::default();
    let consumer = Consumer::new(brokers, "billing").shutdown(tokio::signal::ctrl_c());
    let counts = serve(consumer, bank.clone()).await?;
    println!(
        "{} orders, {} of them bad; {} cents charged",
        counts.finished,
        counts.dead_letters,
        bank.total()
    );
    Ok(())
}
