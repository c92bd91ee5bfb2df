//! Short stories about one engine. A comment that cites a report names where another runtime met the same.

mod batches;
mod commits;
mod memory;
mod outages;
mod rates;
mod rebalances;
mod retries;
mod rig;
