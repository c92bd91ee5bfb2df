//! Kafka to PostgreSQL, exactly once: rows and progress commit in one transaction.
//!
//! A [`Table`] turns JSON, Avro and Protobuf records into rows. Under a plain [`Postgres`], a handler runs its own SQL
//! through a [`Tx`].
//!
//! ```no_run
//! use duly::{Consumer, Record};
//! use duly_postgres::{Mode, Postgres, Tx};
//!
//! # async fn example(url: &str) -> Result<(), duly::Error> {
//! let orders = |group| Consumer::new("localhost:9092", group).topic("orders");
//!
//! orders("loader").sink(Postgres::new(url).table("orders").mode(Mode::Upsert)).forward().await?;
//!
//! orders("counter")
//!     .sink(Postgres::new(url))
//!     .run(|order: Record<String>, tx: Tx| async move {
//!         tx.execute("UPDATE stock SET sold = sold + 1 WHERE item = $1", &[order.value()]).await?;
//!         Ok(())
//!     })
//!     .await?;
//! # Ok(()) }
//! ```

mod connect;
mod error;
mod postgres;
mod progress;
mod session;
mod sql;
mod store;
mod table;
mod tx;

pub use duly::sink::Dropped;
pub use duly_rows::{Mapping, Scale, Settings, UnknownFields, Unwrap};
pub use tokio_postgres::{Row, types};

pub use self::error::SqlError;
pub use self::postgres::Postgres;
pub use self::progress::Progress;
pub use self::table::{Mode, Table};
pub use self::tx::Tx;
