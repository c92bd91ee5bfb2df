//! Connecting. No message made here holds the URL, since the URL may hold a password.

mod tls;
mod url;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use duly::{Error, Failure, Kind};
use postgres_openssl::MakeTlsConnector;
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config, Statement};

use self::tls::Tls;
use crate::SqlError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server that has vanished without a word goes unnoticed, roughly.
const SILENCE: Duration = Duration::from_secs(30);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// Where a database is, and how to get in.
pub(crate) struct Server {
    config: Config,
    tls: Tls,
}

impl Server {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (mut config, options) = url::parse(url)?;
        let mut tls = Tls::new(|name| {
            options.get(name).cloned().or_else(|| variable(&format!("PG{}", name.to_uppercase())))
        })?;
        if config.get_hostaddrs().is_empty() && !config.get_hosts().iter().any(|h| matches!(h, Host::Tcp(_)))
        {
            tls = Tls::none();
        }
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }
        let unset = |name| !options.contains_key(name);
        if unset("application_name") {
            config.application_name("duly");
        }
        if unset("connect_timeout") {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if unset("keepalives_idle") && unset("keepalives_interval") && unset("keepalives_retries") {
            config.keepalives_idle(SILENCE / 2).keepalives_interval(SILENCE / 6).keepalives_retries(3);
        }
        if unset("tcp_user_timeout") {
            config.tcp_user_timeout(SILENCE * 2);
        }
        if unset("target_session_attrs") && config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { config, tls })
    }

    /// Its hosts and ports, for messages.
    fn address(&self) -> String {
        let (hosts, ports) = (self.config.get_hosts(), self.config.get_ports());
        let addresses = hosts.iter().enumerate().map(|(index, host)| match host {
            Host::Tcp(host) => format!("{host}:{}", ports.get(index).or(ports.first()).unwrap_or(&5432)),
            Host::Unix(path) => path.display().to_string(),
        });
        crate::sql::list(addresses)
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Failure> {
        let connector = self.tls.connector().map_err(|error| Failure::fatal(error).voids_transaction())?;
        let (first, second) = self.tls.attempts();
        let mut result = self.attempt(first, &connector).await;
        if let (Err((kind, _)), Some(second)) = (&result, second)
            && *kind != Kind::Unavailable
        {
            result = self.attempt(second, &connector).await.or(result);
        }
        result.map_err(|(kind, reason)| {
            let message = format!("cannot connect to PostgreSQL at {}: {reason}", self.address());
            Failure::from(Error::new(message)).with_kind(kind).voids_transaction()
        })
    }

    async fn attempt(&self, mode: SslMode, tls: &MakeTlsConnector) -> Result<Connection, (Kind, String)> {
        let mut config = self.config.clone();
        // The client's own timeout ends once the socket is open.
        let each = config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let limit = each.saturating_mul(config.get_hosts().len() as u32 + 1);
        match tokio::time::timeout(limit, config.ssl_mode(mode).connect(tls.clone())).await {
            Ok(Ok((client, connection))) => Ok(Connection {
                client: Arc::new(client),
                tasks: vec![tokio::spawn(connection).abort_handle()],
                tls: tls.clone(),
                statements: HashMap::new(),
            }),
            Ok(Err(error)) => {
                let error = SqlError::from(error);
                Err((error.judge().0, error.to_string()))
            }
            Err(_) => Err((Kind::Unavailable, format!("no answer in {limit:?}"))),
        }
    }
}

/// Dropping it closes the socket at once, which rolls back whatever is open.
pub(crate) struct Connection {
    pub(crate) client: Arc<Client>,
    tasks: Vec<AbortHandle>,
    tls: MakeTlsConnector,
    /// Those of the open transaction. A pooler may give the next one to another session.
    statements: HashMap<String, Statement>,
}

impl Connection {
    /// Sends an empty statement at this interval, so that only a frozen process looks idle to the server.
    pub(crate) fn keep_alive(&mut self, interval: Duration) {
        let client = self.client.clone();
        let pings = async move {
            loop {
                tokio::time::sleep(interval).await;
                let _ = client.batch_execute("").await;
            }
        };
        self.tasks.push(tokio::spawn(pings).abort_handle());
    }

    pub(crate) fn prepared(&self, sql: &str) -> Option<Statement> {
        self.statements.get(sql).cloned()
    }

    /// The statement, prepared until [`forget_statements`](Self::forget_statements).
    pub(crate) async fn prepare(&mut self, sql: &str) -> Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = self.prepared(sql) {
            return Ok(statement);
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    pub(crate) fn forget_statements(&mut self) {
        self.statements.clear();
    }

    /// Asks the server to stop the running statement, if there is one.
    pub(crate) async fn cancel(&self) {
        let token = self.client.cancel_token();
        let _ = tokio::time::timeout(CANCEL_TIMEOUT, token.cancel_query(self.tls.clone())).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.tasks.iter().for_each(AbortHandle::abort);
    }
}
