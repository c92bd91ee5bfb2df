//! `--listen`: metrics and probes over HTTP.

mod prometheus;

use std::sync::Arc;
use std::time::Duration;

use duly::{Counts, Error, Status};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use self::prometheus::Registry;

const MAX_CONNECTIONS: usize = 64;
const MAX_REQUEST: usize = 16 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);

struct Site {
    group: String,
    status: Status,
    registry: Registry,
}

/// Listens from now on, for a consumer that has yet to start.
pub(crate) fn start(address: &str, group: &str, status: Status) -> Result<(), Error> {
    let address = crate::values::address(address);
    let failed = |error| Error::config(format!("cannot listen on {address}: {error}; give a free HOST:PORT"));
    let listener = std::net::TcpListener::bind(&address).map_err(failed)?;
    listener.set_nonblocking(true).map_err(failed)?;
    tracing::info!(
        "serving /metrics, /ping, /ready and /status on {}",
        listener.local_addr().map_err(failed)?
    );
    let site = Site { group: group.into(), status, registry: Registry::default() };
    metrics::set_global_recorder(site.registry.clone()).map_err(|error| Error::new(error.to_string()))?;
    // A thread of its own answers probes however busy the handlers keep the others.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    std::thread::spawn(move || runtime.block_on(serve(listener, site.into())));
    Ok(())
}

async fn serve(listener: std::net::TcpListener, site: Arc<Site>) -> std::io::Result<()> {
    let (listener, mut connections) = (TcpListener::from_std(listener)?, JoinSet::new());
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(connections.spawn(tokio::time::timeout(TIMEOUT, answer(stream, site.clone()))))
            }
            // Such as no file descriptors for now.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn answer(mut stream: TcpStream, site: Arc<Site>) -> std::io::Result<()> {
    let mut bytes = Vec::with_capacity(1024);
    let ((code, kind, body), is_head) = loop {
        let ended = stream.read_buf(&mut bytes).await? == 0 || bytes.len() > MAX_REQUEST;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        break match (request.parse(&bytes), request.method, request.path) {
            (Ok(httparse::Status::Partial), ..) if !ended => continue,
            (Ok(httparse::Status::Complete(_)), Some(method @ ("GET" | "HEAD")), Some(path)) => {
                (site.page(path.split('?').next().unwrap_or_default()), method == "HEAD")
            }
            _ => (("400 Bad Request", TEXT, "only GET and HEAD are served\n".into()), false),
        };
    };
    let head = format!(
        "HTTP/1.1 {code}\r\ncontent-type: {kind}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all((head + if is_head { "" } else { &body }).as_bytes()).await
}

const TEXT: &str = "text/plain; charset=utf-8";

impl Site {
    /// The status line, the content type and the body.
    fn page(&self, path: &str) -> (&'static str, &'static str, String) {
        let probe = |good: bool, otherwise: &str| match good {
            true => ("200 OK", TEXT, "ok\n".into()),
            false => ("503 Service Unavailable", TEXT, format!("{otherwise}\n")),
        };
        match path {
            "/metrics" => ("200 OK", "text/plain; version=0.0.4; charset=utf-8", self.registry.render()),
            "/ping" => probe(self.status.is_alive(), "the engine has stopped turning"),
            "/ready" => probe(self.status.is_ready(), "not in the group, or stopping"),
            "/status" => ("200 OK", "application/json", self.describe()),
            _ => ("404 Not Found", TEXT, "try /metrics, /ping, /ready or /status\n".into()),
        }
    }

    fn describe(&self) -> String {
        let Counts { finished, retries, dead_letters, skipped, duplicates } = self.status.counts();
        let partitions = self.status.partitions();
        let status = json!({
            "group": self.group,
            "ready": self.status.is_ready(),
            "lag": partitions.iter().map(|own| own.lag).sum::<u64>(),
            "finished": finished, "retries": retries, "dead_letters": dead_letters, "skipped": skipped,
            "duplicates": duplicates,
            "partitions": partitions,
        });
        crate::print::json_line(&status).unwrap_or_default()
    }
}
