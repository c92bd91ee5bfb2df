//! Starting a consumer with a sink, and handing the sink its outputs.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Commit, Config, Kind, Shape, StageId, Ticket};

use super::{Running, Setup};
use crate::chunk::{Job, Outputs};
use crate::shared::Shared;
use crate::worker::batches::{self, Batcher};
use crate::worker::{guarded, records};
use crate::{Error, Failure, Kafka, Output, Record, Sink};

/// What is in front of a sink.
#[derive(Clone, Copy)]
pub(super) enum Front {
    Nothing,
    Handler(Shape),
    /// A handler that writes into the sink's transaction by itself.
    Direct(Shape),
}

/// Starts the consumer and the workers that call the sink. The handler's are left to the caller.
pub(super) async fn start<S: Sink>(
    mut setup: Setup,
    front: Front,
    mut sink: S,
) -> Result<Option<(Running, Arc<S>)>, Error> {
    let (plan, settings) = (sink.plan(), &mut setup.settings);
    let one_by_one = settings.commit == Some(Commit::Each) && matches!(front, Front::Nothing);
    let shape = plan.batch.map_or(Shape::Records { concurrency: settings.concurrency }, |size| {
        Shape::Batches { size, depth: if one_by_one { 1 } else { size }, wait: Duration::ZERO }
    });
    let (first, second, stage) = match front {
        Front::Nothing => (shape, None, Some(StageId::First)),
        Front::Handler(handler) => (handler, Some(shape), Some(StageId::Second)),
        Front::Direct(handler) => (handler, None, None),
    };
    setup.follow(plan, matches!(front, Front::Nothing))?;
    if let Some(kafka) = (&mut sink as &mut dyn Any).downcast_mut::<Kafka>()
        && let Commit::Every(interval) = setup.settings.commit.unwrap_or(Config::default().commit)
    {
        kafka.interval = interval;
    }
    let Some((mut running, Some(sink))) = setup.start(first, second, Some(sink)).await? else {
        return Ok(None);
    };
    let shared = running.shared.clone();
    let batcher = Writing { sink: sink.clone(), shared: shared.clone() };
    match (stage, plan.batch) {
        (None, _) => {}
        (Some(stage), Some(_)) => {
            running
                .tasks
                .spawn(batches::Worker { shared, stage, concurrency: 1, timeout: None, batcher }.run());
        }
        (Some(stage), None) => {
            let batcher = Arc::new(batcher);
            records::spawn(&mut running.tasks, &shared, stage, None, move |job| {
                let (batcher, ticket, mut outputs) = (batcher.clone(), job.ticket, Vec::new());
                batcher.prepare(job, &mut outputs)?;
                Ok(async move { batcher.run(ticket, outputs, &mut Vec::new()).await.map(|()| None) })
            });
        }
    }
    Ok(Some((running, sink)))
}

struct Writing<S> {
    sink: Arc<S>,
    shared: Arc<Shared>,
}

impl<S: Sink> Batcher for Writing<S> {
    type Item = Output;

    #[inline]
    fn prepare(&self, mut job: Job, outputs: &mut Vec<Output>) -> Result<(), Failure> {
        match (job.ticket.stage, job.output.take()) {
            (StageId::First, _) => {
                outputs.extend(std::iter::once_with(|| Output::forwarded(Record::of(job))))
            }
            (StageId::Second, Some(made)) => outputs.extend(Output::made(Record::of(job), made)),
            (StageId::Second, None) => {}
        }
        Ok(())
    }

    async fn run(
        &self,
        ticket: Ticket,
        outputs: Vec<Output>,
        _: &mut Vec<Option<Outputs>>,
    ) -> Result<(), Failure> {
        let _entry = self.shared.enter(&ticket).await?;
        self.write(&outputs).await
    }
}

impl<S: Sink> Writing<S> {
    async fn write(&self, outputs: &[Output]) -> Result<(), Failure> {
        let transactions = self.shared.transactions.as_ref();
        let condemned = transactions.and_then(|t| t.first_condemned(outputs.iter().map(Output::source)));
        let sound = &outputs[..condemned.as_ref().map_or(outputs.len(), |(index, _)| *index)];
        if !sound.is_empty() {
            let _timer = self.shared.telemetry.meter.time_write();
            match guarded(async { Ok(self.sink.write(sound).await) }, None).await {
                // Nobody knows what such a write has left in the transaction.
                Err(panic) if transactions.is_some() => {
                    return Err(panic.with_kind(Kind::Fatal).voids_transaction());
                }
                result => {
                    let result = result.flatten();
                    let kept =
                        |failure: &Failure| failure.culprit().filter(|_| !failure.voids()).unwrap_or(0);
                    self.shared
                        .telemetry
                        .meter
                        .count_sent(result.as_ref().map_or_else(kept, |()| sound.len()));
                    result?;
                }
            }
        }
        let Some((index, failure)) = condemned else { return Ok(()) };
        // Another such record may be next, and would undo all this again.
        self.shared.with(|state| state.engine.flush());
        Err(failure.at(index))
    }
}
