//! What every transactional sink must survive. A sink implements [`Destination`] and calls `suite!`.

/// Makes a test of each scenario.
macro_rules! suite {
    ($sink:ty) => {
        suite!($sink, faults: killed_at_each_step, frozen_at_each_step, cut_off_at_each_step, server_restarted);
        suite!($sink, changes: rebalanced, guarantee_changed, topic_recreated, destination_recreated);
        suite!($sink, marathon: orders_land_once_through_random_kills_and_freezes);
    };
    ($sink:ty, $module:ident: $($scenario:ident),*) => {$(
        #[test]
        fn $scenario() {
            crate::conformance::$module::$scenario::<$sink>();
        }
    )*};
}

mod changes;
mod delta;
mod demo;
mod faults;
mod kafka;
mod marathon;
mod pipeline;
mod postgres;

use std::process::Command;

use testbed::{Proxy, Request};

/// A new, empty place for orders: JSON objects with the integers `order_id` and `customer`.
trait Destination: Sync + Sized {
    /// The requests of a transaction, in order. The last commits it.
    const STEPS: &[Request];
    /// Progress is kept beside the output, and the group has only a copy.
    const KEEPS_PROGRESS: bool;

    fn create() -> Self;

    /// One on a server that no other test uses.
    fn create_alone() -> Self;

    /// Kills that server and starts it again.
    fn restart(&mut self);

    /// Replaces it with an empty one of the same name.
    fn recreate(&self);

    /// The cluster that the orders come from.
    fn brokers(&self) -> String {
        testbed::brokers()
    }

    /// A proxy to its server.
    fn proxy(&self) -> Proxy;

    /// `duly run` with the brokers and the sink, which it reaches through `proxy` if there is one.
    fn run(&self, proxy: Option<&Proxy>) -> Command;

    /// Every `order_id` that is committed, repeats included, by a reader that is not ours.
    fn orders(&self) -> Vec<u64>;
}
