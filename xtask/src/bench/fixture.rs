//! What a run writes to or waits on. It is made for that run alone, and removed when dropped.

use std::net::TcpStream;
use std::process::{Child, Command};

use anyhow::Result;
use tempfile::TempDir;
use testbed::setup::workspace;
use testbed::{Database, Postgres};

use super::cases::Fixture;
use super::programs::loader;

const COLUMNS: &str = "order_id bigint, customer_id text, sku text, quantity int, price float8, currency text, \
    status text, country text, express boolean, created_at bigint, note text";

/// A topic's settings that let the largest records in.
pub(super) const ROOMY: &[(&str, &str)] = &[("max.message.bytes", "20000000")];

#[derive(Default)]
pub(super) struct Prepared {
    /// What `{fixture}` stands for.
    pub(super) name: String,
    pub(super) database: Option<Database>,
    /// The broker, if `name` is a topic.
    brokers: Option<String>,
    process: Option<Child>,
    postgres: Option<Postgres>,
    directory: Option<TempDir>,
}

pub(super) fn prepare(fixture: Fixture, brokers: &str) -> Result<Prepared> {
    let mut made = Prepared::default();
    match fixture {
        Fixture::None => {}
        Fixture::Output | Fixture::Live => {
            (made.name, made.brokers) = (testbed::unique("duly-bench"), Some(brokers.into()));
            testbed::create_topic(brokers, &made.name, 8, ROOMY);
            if fixture == Fixture::Live {
                made.process = Some(loader("Pacer")?.args([brokers, &made.name]).spawn()?);
            }
        }
        Fixture::Table(constraint) => {
            // Enough that no checkpoint falls into a run.
            let settings = [("shared_buffers", "512MB"), ("max_wal_size", "4GB")];
            let database = made.postgres.insert(Postgres::start_with(&settings)).database();
            database.sql(&format!("CREATE TABLE orders ({COLUMNS}{constraint})"));
            made.name = made.database.insert(database).url();
        }
        Fixture::Server => {
            let (script, port) = (workspace().join("bench/python/server.py"), testbed::free_port());
            made.process = Some(Command::new("python3").arg(script).arg(port.to_string()).spawn()?);
            testbed::wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
            made.name = format!("http://127.0.0.1:{port}/orders");
        }
        Fixture::Directory => made.name = made.directory.insert(TempDir::new()?).path().display().to_string(),
    }
    Ok(made)
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill().and_then(|()| process.wait());
        }
        if let Some(brokers) = &self.brokers {
            testbed::delete_topic(brokers, &self.name);
        }
    }
}
