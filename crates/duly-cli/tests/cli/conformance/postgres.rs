//! A PostgreSQL table as the destination. It has no unique key, so a repeat would show.

use std::net::SocketAddr;
use std::process::Command;

use testbed::{Database, Postgres, Proxy, Request};

use super::Destination;
use crate::support::duly;

const CREATE: &str = "CREATE TABLE orders (order_id bigint NOT NULL, customer integer NOT NULL)";

struct Table {
    database: Database,
    server: Option<Postgres>,
}

impl Table {
    fn on(server: Option<Postgres>) -> Self {
        let database = server.as_ref().map_or_else(Database::create, Postgres::database);
        database.sql(CREATE);
        Self { database, server }
    }
}

impl Destination for Table {
    /// The second is the header of the rows, and the third has the progress in front of it.
    const STEPS: &[Request] =
        &[Request::Containing("BEGIN"), Request::Containing("PGCOPY"), Request::Containing("COMMIT\0")];
    const KEEPS_PROGRESS: bool = true;

    fn create() -> Self {
        Self::on(None)
    }

    fn create_alone() -> Self {
        Self::on(Some(Postgres::start()))
    }

    fn restart(&mut self) {
        self.server.as_mut().unwrap().restart();
    }

    fn recreate(&self) {
        self.database.sql(&format!("DROP TABLE orders; {CREATE}"));
    }

    fn proxy(&self) -> Proxy {
        Proxy::tcp(&format!("127.0.0.1:{}", self.database.port()))
    }

    fn run(&self, proxy: Option<&Proxy>) -> Command {
        let port =
            proxy.map_or(self.database.port(), |proxy| proxy.address().parse::<SocketAddr>().unwrap().port());
        duly(&self.brokers(), &format!("run --to {} --table orders", self.database.through(port).url()))
    }

    fn orders(&self) -> Vec<u64> {
        self.database.sql("SELECT order_id FROM orders").lines().map(|id| id.parse().unwrap()).collect()
    }
}

suite!(Table);
