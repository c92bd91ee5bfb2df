//! The destinations, and reading back what each has.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use tempfile::TempDir;
use testbed::{Database, Minio, Postgres, Relay, delta_rs, read_committed, setup};

use super::check::numbers;
use super::cluster::Cluster;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sink {
    Stdout,
    Http,
    Kafka,
    Postgres,
    Delta,
}

impl Sink {
    pub(super) const ALL: [Self; 5] = [Self::Stdout, Self::Http, Self::Kafka, Self::Postgres, Self::Delta];

    pub(super) fn name(self) -> &'static str {
        ["stdout", "http", "kafka", "postgres", "delta"][self as usize]
    }

    pub(super) fn is_transactional(self) -> bool {
        !matches!(self, Self::Stdout | Self::Http)
    }

    /// Whether its reader can tell in which order records arrived.
    pub(super) fn keeps_order(self) -> bool {
        self != Self::Delta
    }
}

/// The bodies that were posted, by path.
type Posts = Mutex<HashMap<String, Vec<String>>>;

pub(super) struct Sinks {
    postgres: Postgres,
    database: Database,
    minio: Minio,
    posts: Arc<Posts>,
    files: TempDir,
    /// To PostgreSQL, MinIO and the HTTP server.
    pub(super) relays: [Relay; 3],
}

impl Sinks {
    pub(super) fn start() -> Result<Self> {
        let (postgres, minio, posts) = (Postgres::start(), Minio::start(), Arc::<Posts>::default());
        let (database, listener) = (postgres.database(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        let (s3, http) = (minio.address().parse::<SocketAddr>()?.port(), listener.local_addr()?.port());
        let relays = [Relay::to(database.port())?, Relay::to(s3)?, Relay::to(http)?];
        let received = posts.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let posts = received.clone();
                thread::spawn(move || serve(&client, &posts));
            }
        });
        Ok(Self { postgres, database, minio, posts, files: TempDir::new()?, relays })
    }

    pub(super) fn restart(&mut self, choice: usize) {
        if choice.is_multiple_of(2) { self.postgres.restart() } else { self.minio.restart() }
    }

    /// Makes a destination of this name, and points `run` at it.
    pub(super) fn prepare(
        &self,
        cluster: &mut Cluster,
        sink: Sink,
        name: &str,
        run: &mut Command,
    ) -> Result<()> {
        let [postgres, s3, http] = self.relays.each_ref().map(Relay::port);
        match sink {
            Sink::Stdout => {
                run.stdout(File::options().create(true).append(true).open(self.files.path().join(name))?)
            }
            Sink::Http => run.args(["--to", &format!("http://127.0.0.1:{http}/{name}")]),
            Sink::Kafka => {
                // One partition shows the order of all that arrives.
                cluster.insist(&format!("create {name} 1"))?;
                run.args(["--to", &format!("kafka:{name}")])
            }
            Sink::Postgres => {
                self.database
                    .sql(&format!("CREATE TABLE {name} (arrival bigserial, key int, number bigint)"));
                run.args(["--to", &self.database.through(postgres).url(), "--table", name])
            }
            Sink::Delta => {
                Minio::configure(run, &format!("127.0.0.1:{s3}"));
                run.args(["--to", &format!("delta:s3://{}/{name}", Minio::BUCKET)])
            }
        };
        Ok(())
    }

    /// The numbers of the records that a destination has.
    pub(super) fn read(&self, cluster: &Cluster, sink: Sink, name: &str) -> Result<Vec<i64>> {
        let lines = match sink {
            Sink::Stdout => fs::read_to_string(self.files.path().join(name))?,
            Sink::Http => self.posts.lock().remove(&format!("/{name}")).unwrap_or_default().join("\n"),
            Sink::Kafka => read_committed(&cluster.brokers(), [name]).concat().join("\n"),
            Sink::Postgres => self.database.sql(&format!("SELECT key, number FROM {name} ORDER BY arrival")),
            Sink::Delta => {
                let mut reader = delta_rs(&format!("s3://{}/{name}", Minio::BUCKET));
                setup::output(
                    Minio::configure(&mut reader, &self.minio.address())
                        .args(["select", "SELECT key, number FROM t"]),
                )?
            }
        };
        numbers(lines.lines())
    }
}

fn serve(mut client: &TcpStream, posts: &Posts) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    loop {
        let head: Vec<_> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let (Some(path), Some(length)) = (head.first().and_then(|line| line.split(' ').nth(1)), length)
        else {
            return Ok(());
        };
        let mut body = vec![0; length];
        reader.read_exact(&mut body)?;
        posts.lock().entry(path.into()).or_default().push(String::from_utf8_lossy(&body).into());
        client.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?;
    }
}
