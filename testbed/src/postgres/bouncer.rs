use anyhow::Result;
use rustix::process::Signal;

use super::{Daemon, Database};
use crate::{must, setup};

/// PgBouncer in transaction mode, in front of one database. It stops when this is dropped.
#[derive(Debug)]
pub struct PgBouncer {
    database: Database,
    _daemon: Daemon,
}

impl PgBouncer {
    /// Starts it. Successive transactions take turns on the server's connections.
    #[track_caller]
    pub fn start(database: &Database) -> Self {
        must(Self::launch(database))
    }

    /// The database, through the pooler.
    pub fn database(&self) -> &Database {
        &self.database
    }

    fn launch(behind: &Database) -> Result<Self> {
        // Started from a background job, it would ignore SIGQUIT.
        let mut daemon = Daemon::unprivileged("PgBouncer", Signal::KILL)?;
        let settings = format!(
            "[databases]\n{} = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {}\nunix_socket_dir =\nauth_type = plain\nauth_file = users\n\
             pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3\n",
            behind.name, behind.port, daemon.port
        );
        daemon.write("pgbouncer.ini", &settings)?;
        daemon.write("users", &format!("\"postgres\" \"{}\"\n", behind.password))?;
        let database = behind.through(daemon.port);
        daemon.launch(&setup::pgbouncer()?, &["pgbouncer.ini"], || database.try_sql("SELECT").is_ok())?;
        Ok(Self { database, _daemon: daemon })
    }
}
