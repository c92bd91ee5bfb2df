//! Things that go wrong in the middle of a transaction.

use rustix::process::Signal;
use testbed::{Proxy, Request, Side, Trap};

use super::Destination;
use super::pipeline::{PROTOCOLS, Pipeline, assert_once, side_by_side};
use crate::support::{Process, Run};

/// Before and after the server has acted on each request.
fn moments<D: Destination>() -> impl Iterator<Item = (Request, Side)> {
    D::STEPS.iter().flat_map(|step| [(*step, Side::Request), (*step, Side::Reply)])
}

/// A member that has committed before, and is now held at this moment of a transaction with new orders.
pub(super) fn caught(
    destination: &impl Destination,
    pipeline: &mut Pipeline,
    (step, side): (Request, Side),
) -> (Process, Trap, Proxy) {
    let proxy = destination.proxy();
    let member = pipeline.warm_up(destination, Some(&proxy));
    let trap = proxy.trap(step, side);
    // Enough that a sink takes its path for bulk.
    pipeline.feed_many(2000);
    trap.wait();
    (member, trap, proxy)
}

pub(super) fn killed_at_each_step<D: Destination>() {
    side_by_side(moments::<D>(), |destination: &D, pipeline, moment| {
        drop(caught(destination, pipeline, moment));
        pipeline.feed();
        pipeline.exactly_once(destination, None).arg("-e").run().success();
    });
}

/// Its successor does all of its work, and then it wakes to finish the transaction.
pub(super) fn frozen_at_each_step<D: Destination>() {
    let cases = D::STEPS.iter().flat_map(|step| PROTOCOLS.map(|protocol| (*step, protocol)));
    side_by_side(cases, |destination: &D, pipeline, (step, protocol)| {
        pipeline.protocol = protocol;
        let (owner, trap, _proxy) = caught(destination, pipeline, (step, Side::Request));
        owner.signal(Signal::STOP);
        let successor = pipeline.exactly_once(destination, None).start();
        pipeline.wind_down(successor);
        trap.release();
        owner.signal(Signal::CONT);
        pipeline.wind_down(owner);
    });
}

/// A request or its reply is lost with its connection, and the member lives.
pub(super) fn cut_off_at_each_step<D: Destination>() {
    side_by_side(moments::<D>(), |destination: &D, pipeline, moment| {
        let (member, trap, _proxy) = caught(destination, pipeline, moment);
        drop(trap);
        pipeline.wind_down(member);
    });
}

/// One member's commit has not arrived, and another's has not been answered.
pub(super) fn server_restarted<D: Destination>() {
    let (mut destination, commit) = (D::create_alone(), *D::STEPS.last().unwrap());
    let held = [(0, Side::Request), (10_000, Side::Reply)].map(|(first, side)| {
        let mut pipeline = Pipeline::new(&destination);
        pipeline.orders = first..first;
        (caught(&destination, &mut pipeline, (commit, side)), pipeline)
    });
    destination.restart();
    let fed = held.map(|((member, trap, _proxy), mut pipeline)| {
        drop(trap);
        pipeline.wind_down(member);
        pipeline.orders
    });
    assert_once(&destination, fed.into_iter().flatten());
}
