//! Things that change around a pipeline.

use rustix::process::Signal;
use testbed::{Side, delete_topic, wait_until};

use super::Destination;
use super::faults::caught;
use super::pipeline::{PROTOCOLS, Pipeline, WORKER, assert_once, side_by_side};
use crate::support::{Process, Run};

/// Members come and go while orders are in hand.
pub(super) fn rebalanced<D: Destination>() {
    side_by_side(PROTOCOLS, |destination: &D, pipeline, protocol| {
        pipeline.protocol = protocol;
        pipeline.feed();
        let join = |pipeline: &mut Pipeline| {
            let mut member = pipeline.exactly_once(destination, None);
            let member = member.args(["--rate", "200", "-v"]).args(WORKER).start();
            (0..3).for_each(|_| pipeline.feed());
            wait_until("the new member has a partition", || {
                member.stderr().contains("is assigned at offset")
            });
            member
        };
        // A commit from before the last rebalance may be refused, and a stop then exits with 1.
        let leave = |pipeline: &mut Pipeline, mut member: Process| {
            pipeline.catch_up(&mut member);
            pipeline.feed_many(400);
            member.end(Signal::TERM).success();
        };
        let (first, second) = (join(pipeline), join(pipeline));
        leave(pipeline, first);
        let third = join(pipeline);
        leave(pipeline, second);
        pipeline.wind_down(third);
    });
}

/// Each run goes on where the last one's stored progress ends, even if that one died as it committed.
pub(super) fn guarantee_changed<D: Destination>() {
    side_by_side([Side::Request, Side::Reply], |destination: &D, pipeline, side| {
        drop(caught(destination, pipeline, (*D::STEPS.last().unwrap(), side)));
        for guarantee in ["at-least-once", "exactly-once", "at-most-once", "exactly-once"] {
            pipeline.feed();
            pipeline.member(destination, None).args(["--guarantee", guarantee, "-e"]).run().success();
        }
    });
}

/// Offsets of the old topic never skip records of the new one.
pub(super) fn topic_recreated<D: Destination>() {
    let destination = &D::create();
    let mut pipeline = Pipeline::new(destination);
    let member = pipeline.warm_up(destination, None);
    member.end(Signal::TERM).success();
    delete_topic(&destination.brokers(), &pipeline.topic);
    (0..2).for_each(|_| pipeline.feed());

    let exit = pipeline.exactly_once(destination, None).arg("-e").run();
    if D::KEEPS_PROGRESS {
        let error = exit.failure(1);
        assert!(error.contains("another topic by that name") && error.contains("duly seek"), "{error}");
        assert_once(destination, 0..100);
    } else {
        exit.success();
        assert_once(destination, pipeline.orders);
    }
}

/// Where progress went with the output, duly does not guess whether to load the old orders again.
pub(super) fn destination_recreated<D: Destination>() {
    let destination = &D::create();
    let mut pipeline = Pipeline::new(destination);
    let member = pipeline.warm_up(destination, None);
    if D::KEEPS_PROGRESS {
        member.end(Signal::TERM).success();
        destination.recreate();
        pipeline.feed();
        let error = pipeline.exactly_once(destination, None).arg("-e").run().failure(1);
        assert!(error.contains("replaced") && error.contains("duly seek"), "{error}");
        assert_once(destination, []);
    } else {
        destination.recreate();
        pipeline.wind_down(member);
        assert_once(destination, 100..200);
    }
}
