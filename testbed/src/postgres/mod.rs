//! Real PostgreSQL on loopback, with `psql` as the independent reader.

mod bouncer;
mod database;

use std::path::PathBuf;

use anyhow::Result;
use rustix::process::Signal;

pub use self::bouncer::PgBouncer;
pub use self::database::Database;
use crate::daemon::Daemon;
use crate::setup::{output, postgres_program, require_program};
use crate::{must, unique};

/// A private server. It stops and its data goes when this is dropped, or when this process dies.
#[derive(Debug)]
pub struct Postgres {
    daemon: Daemon,
    admin: Database,
}

impl Postgres {
    /// Starts a server with PostgreSQL's default settings on a free port.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts a server with these settings over the defaults.
    #[track_caller]
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        let mut server = must(Self::create(settings));
        server.restart();
        server
    }

    /// Starts a server that offers TLS, as 127.0.0.1. Its [`file`](Self::file)s include `ca.crt`, which
    /// signed it, `other.crt`, which did not, and `client.crt` with `client.key` for the role `client`.
    #[track_caller]
    pub fn start_with_tls() -> Self {
        let files = [("ssl_cert_file", "../server.crt"), ("ssl_key_file", "../server.key")];
        let mut server =
            must(Self::create(&[("ssl", "on"), ("ssl_ca_file", "../ca.crt"), files[0], files[1]]));
        must(server.make_certificates());
        server.restart();
        server
    }

    /// A new, empty database.
    #[track_caller]
    pub fn database(&self) -> Database {
        let name = unique("test").replace('-', "_");
        self.admin.sql(&format!("CREATE DATABASE {name}"));
        Database { name, ..self.admin.clone() }
    }

    /// A path in the server's directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.daemon.file(name)
    }

    /// Restarts with these lines of `pg_hba.conf` for all but the superuser, in place of SCRAM.
    #[track_caller]
    pub fn set_access(&mut self, lines: &str) {
        must(self.write_access(lines));
        self.restart();
    }

    /// Crashes the server: no checkpoint, and open transactions are lost. Its data stays.
    pub fn kill(&mut self) {
        self.daemon.kill();
    }

    /// Kills the server if it runs, and starts it again on the same port and data.
    #[track_caller]
    pub fn restart(&mut self) {
        let program = must(postgres_program("postgres"));
        must(self.daemon.launch(&program, &["-D", "data"], || self.admin.try_sql("SELECT").is_ok()));
    }

    fn create(settings: &[(&str, &str)]) -> Result<Self> {
        let initdb = postgres_program("initdb")?;
        // After SIGKILL its backends would live on.
        let daemon = Daemon::unprivileged("PostgreSQL", Signal::QUIT)?;
        let admin = Database { port: daemon.port, name: "postgres".into(), password: unique("secret") };
        daemon.write("password", &admin.password)?;
        let flags = "-D data -U postgres --pwfile password -A password -E UTF8 --no-locale --no-sync";
        output(daemon.command(initdb).args(flags.split(' ')))?;
        let port = daemon.port.to_string();
        let fixed = [("listen_addresses", "127.0.0.1"), ("port", &port), ("unix_socket_directories", "")];
        let lines = fixed.iter().chain(settings).map(|(name, value)| format!("{name} = '{value}'\n"));
        daemon.write("data/postgresql.auto.conf", &lines.collect::<String>())?;
        let server = Self { daemon, admin };
        server.write_access("host all all 127.0.0.1/32 scram-sha-256")?;
        Ok(server)
    }

    /// The superuser is spared SCRAM, which is slow in a debug build.
    fn write_access(&self, lines: &str) -> Result<()> {
        self.daemon.write("data/pg_hba.conf", &format!("host all postgres 127.0.0.1/32 password\n{lines}\n"))
    }

    fn make_certificates(&self) -> Result<()> {
        let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
        let server = format!("{signed} -addext subjectAltName=IP:127.0.0.1");
        for (name, flags) in [("ca", ""), ("other", ""), ("client", signed), ("server", &server)] {
            let words = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.crt {flags}"
            );
            let mut openssl = self.daemon.command(require_program("openssl", "openssl")?);
            output(openssl.args(words.split_whitespace()))?;
        }
        Ok(())
    }
}
