//! The library at work.

use std::future::pending;
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use duly::{Bytes, Consumer, Failure, Json, Order, Record, Sink};
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::meter::{self, Meter};

pub(crate) const HANDLER_TIME: Duration = Duration::from_millis(10);
/// Long enough for every buffer to fill.
const STALL: Duration = Duration::from_secs(4);

/// The same fields as the peers decode, with strings as owned as theirs.
#[derive(Deserialize)]
#[expect(dead_code, reason = "decoding is the work that is measured")]
struct Purchase {
    order_id: i64,
    customer_id: String,
    sku: String,
    quantity: i32,
    price: f64,
    currency: String,
    status: String,
    country: String,
    express: bool,
    created_at: i64,
    note: String,
}

pub(crate) async fn empty(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    let handler = move |record: Record<Bytes>| async move {
        meter.count(record.offset());
        Ok(())
    };
    Ok(consumer.run(handler).await.map(drop)?)
}

/// The whole topic in key order, for a caller that times the process.
pub(crate) async fn all(consumer: Consumer) -> Result<()> {
    let handler = |_: Record<Bytes>| async { Ok(()) };
    Ok(consumer.order(Order::Key).stop_at_end().run(handler).await.map(drop)?)
}

pub(crate) async fn json(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    let handler = move |record: Record<Json<Purchase>>| async move {
        black_box(record.value());
        meter.count(record.offset());
        Ok(())
    };
    Ok(consumer.run(handler).await.map(drop)?)
}

pub(crate) async fn slow(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    let handler = move |record: Record<Bytes>| async move {
        sleep(HANDLER_TIME).await;
        meter.count(record.offset());
        Ok(())
    };
    Ok(consumer.order(Order::Key).run(handler).await.map(drop)?)
}

/// [`slow`], with one record in a hundred failing its first attempt.
pub(crate) async fn flaky(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    let handler = move |record: Record<Bytes>| async move {
        sleep(HANDLER_TIME).await;
        if record.offset() % 100 == 1 && record.attempt() == 1 {
            return Err(Failure::transient("try again"));
        }
        meter.count(record.offset());
        Ok(())
    };
    Ok(consumer.order(Order::Key).run(handler).await.map(drop)?)
}

/// [`slow`], from the start of the first record to the end of the last.
pub(crate) async fn drain(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    static ENDED: AtomicU64 = AtomicU64::new(0);
    let handler = move |_: Record<Bytes>| async move {
        meter.start();
        sleep(HANDLER_TIME).await;
        if ENDED.fetch_add(1, Relaxed) + 1 == meter.measured {
            meter.finish();
        }
        Ok(())
    };
    Ok(consumer.order(Order::Key).run(handler).await.map(drop)?)
}

pub(crate) async fn stalled(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    static STALLED: Notify = Notify::const_new();
    let handler = |_: Record<Bytes>| async {
        STALLED.notify_one();
        pending().await
    };
    tokio::spawn(async move {
        STALLED.notified().await;
        meter.start();
        sleep(STALL).await;
        meter.finish();
    });
    Ok(consumer.run(handler).await.map(drop)?)
}

/// Each value starts with the time at which it was sent.
pub(crate) async fn latency(consumer: Consumer, meter: &'static Meter) -> Result<()> {
    static DELAYS: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let handler = move |record: Record<Bytes>| async move {
        let sent = u64::from_be_bytes(*record.value().first_chunk().ok_or("the value has no time")?);
        let delay = (UNIX_EPOCH + Duration::from_nanos(sent)).elapsed()?;
        let mut delays = DELAYS.lock().map_err(|_| "a handler panicked")?;
        delays.push(delay.as_nanos() as u64);
        if delays.len() as u64 == meter.warm_up + meter.measured {
            let measured = &mut delays[meter.warm_up as usize..];
            measured.sort_unstable();
            meter::report(1, Duration::from_nanos(measured[measured.len() * 99 / 100]), Duration::ZERO);
        }
        Ok(())
    };
    Ok(consumer.run(handler).await.map(drop)?)
}

/// With no handler to count in, it watches the consumer's own counts.
pub(crate) async fn forward<S: Sink>(consumer: Consumer<S>, meter: &'static Meter) -> Result<()> {
    let status = consumer.status();
    tokio::spawn(async move {
        let mut counted = 0;
        loop {
            sleep(Duration::from_millis(5)).await;
            let finished = status.counts().finished.cast_signed();
            (counted..finished).for_each(|number| meter.count(number));
            counted = finished;
        }
    });
    Ok(consumer.forward().await.map(drop)?)
}
