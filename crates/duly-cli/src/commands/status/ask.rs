//! Asking running members for what only they know: an error's text is never stored.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use duly::{GroupStatus, PartitionStatus, Standing, Verdict};

const TIMEOUT: Duration = Duration::from_secs(2);
/// A partition takes under 2 KB.
const MAX_REPLY: usize = 32 << 20;

/// The part of `/status` that matters here.
#[derive(serde::Deserialize)]
struct Reply {
    group: String,
    partitions: Vec<PartitionStatus>,
}

/// Adds what the owners of lagging partitions say. One that does not answer is passed over.
pub(super) async fn owners(listen: &str, status: &mut GroupStatus) {
    let lagging = status.partitions.iter().filter(|standing| standing.lag > 0);
    let addresses: BTreeSet<_> = lagging.filter_map(|standing| address(listen, standing)).collect();
    let replies: tokio::task::JoinSet<_> = addresses.into_iter().map(ask).collect();
    let replies = replies.join_all().await.into_iter().flatten().filter(|reply| reply.group == status.group);
    for own in replies.flat_map(|reply| reply.partitions) {
        let place =
            |standing: &Standing| (&standing.topic, standing.partition).cmp(&(&own.topic, own.partition));
        let Ok(index) = status.partitions.binary_search_by(place) else { continue };
        let standing = &mut status.partitions[index];
        if own.failing.is_some() && matches!(standing.verdict, Verdict::Behind | Verdict::Stuck) {
            (standing.verdict, standing.failing) = (Verdict::Stuck, own.failing);
        } else if standing.verdict == Verdict::Behind && own.verdict == Verdict::Stalled {
            standing.verdict = Verdict::Stalled;
        }
    }
}

fn address(listen: &str, standing: &Standing) -> Option<String> {
    let (owner, listen) = (standing.owner.as_ref()?, crate::values::address(listen));
    match listen.parse::<SocketAddr>() {
        Ok(any) if any.ip().is_unspecified() => {
            Some(SocketAddr::new(owner.host.parse::<IpAddr>().ok()?, any.port()).to_string())
        }
        _ => Some(listen),
    }
}

async fn ask(address: String) -> Option<Reply> {
    let reply = async {
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let mut reply =
            client.timeout(TIMEOUT).build()?.get(format!("http://{address}/status")).send().await?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await? {
            body.extend_from_slice(&chunk);
            anyhow::ensure!(body.len() <= MAX_REPLY, "its reply is over the limit of 32 MiB");
        }
        anyhow::Ok(serde_json::from_slice(&body)?)
    };
    reply.await.inspect_err(|error| tracing::debug!("{address} gave no status: {error:#}")).ok()
}
