//! What goes wrong.

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use super::World;
use super::pipeline::Pipeline;

/// How long the cluster stays whole between two faults of brokers, so that work gets done.
const RESPITE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    KillConsumer,
    StopConsumer,
    FreezeConsumer,
    KillLeader,
    KillCoordinator,
    BelowMinimum,
    RestartSink,
    AddPartition,
    AbortTransaction,
    CutConnections,
    DelayConnections,
}

const WEIGHTS: &[(Fault, usize)] = &[
    (Fault::KillConsumer, 12),
    (Fault::StopConsumer, 5),
    (Fault::FreezeConsumer, 10),
    (Fault::KillLeader, 3),
    (Fault::KillCoordinator, 3),
    (Fault::BelowMinimum, 4),
    (Fault::RestartSink, 2),
    (Fault::AddPartition, 2),
    (Fault::AbortTransaction, 3),
    (Fault::CutConnections, 8),
    (Fault::DelayConnections, 5),
];

pub(super) struct Faults<'a> {
    topic: &'a str,
    whole_since: Instant,
}

impl<'a> Faults<'a> {
    pub(super) fn new(topic: &'a str) -> Self {
        Self { topic, whole_since: Instant::now() }
    }

    /// Picks a fault, and returns it if it could be done now.
    pub(super) fn inflict(&mut self, world: &mut World, pipelines: &mut [Pipeline]) -> Result<Option<Fault>> {
        let World { rng, cluster, sinks, .. } = world;
        let all: Vec<_> = WEIGHTS.iter().flat_map(|(fault, weight)| [*fault].repeat(*weight)).collect();
        // As many draws whatever is picked, so that a seed gives the same faults however they turn out.
        let (fault, choice) = (all[rng.usize(..all.len())], rng.usize(..60));
        let (pipeline, lasts) = (&mut pipelines[rng.usize(..pipelines.len())], rng.u64(200..6000));
        let (topic, lasts) = (self.topic, Duration::from_millis(lasts));
        let relays: Vec<_> = cluster.relays.iter().chain(&sinks.relays).collect();
        let relay = relays[choice % relays.len()];
        let done = match fault {
            Fault::KillConsumer => pipeline.signal(choice, Signal::KILL, None),
            Fault::StopConsumer => pipeline.signal(choice, Signal::TERM, None),
            Fault::FreezeConsumer => pipeline.signal(choice, Signal::STOP, Some(Instant::now() + lasts)),
            Fault::CutConnections => {
                relay.cut();
                true
            }
            Fault::DelayConnections => {
                relay.hold(Instant::now() + lasts / 3);
                true
            }
            Fault::RestartSink => {
                sinks.restart(choice);
                true
            }
            _ if !cluster.is_whole(false)? => {
                self.whole_since = Instant::now();
                false
            }
            Fault::AddPartition => cluster.ask(&format!("grow {topic}")).is_ok(),
            Fault::AbortTransaction => cluster.ask(&format!("abort {topic}")).is_ok(),
            _ if self.whole_since.elapsed() < RESPITE => false,
            // Kafka 4.4.0 drops the transaction markers of a partition that has no leader (KAFKA-20734).
            _ if !matches!(cluster.ask("behind all"), Ok(0)) => false,
            Fault::KillLeader | Fault::KillCoordinator => {
                let question = match fault {
                    Fault::KillLeader => format!("leader {topic}"),
                    _ if choice % 3 == 0 => "leader __transaction_state".into(),
                    _ => format!("coordinator {}", pipeline.name),
                };
                let id = cluster.ask(&question).ok().and_then(|id| usize::try_from(id).ok());
                id.map(|id| cluster.kill(id, lasts)).is_some()
            }
            Fault::BelowMinimum => {
                (choice..choice + 2).for_each(|id| cluster.kill(id, lasts));
                true
            }
        };
        Ok(done.then_some(fault))
    }
}
