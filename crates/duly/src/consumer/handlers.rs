//! The ways to run a consumer: each pairs a shape of handler with the workers that serve it.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Counts, Shape, StageId, Ticket};

use super::writing::{self, Front};
use super::{Batched, Consumer, Running, Settings};
use crate::chunk::{Job, Outputs};
use crate::shared::Shared;
use crate::sink::{BoxFuture, Handle};
use crate::worker::batches::{self, Batcher};
use crate::worker::{guarded, records};
use crate::{Decode, Deliveries, Error, Failure, Outbox, Record, Sink};

impl Consumer {
    /// Calls `handler` for each record until the consumer stops. Returning `Ok` acknowledges the record.
    pub async fn run<T, H, F>(self, handler: H) -> Result<Counts, Error>
    where
        T: Decode,
        H: Fn(Record<T>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let (shape, timeout) = (singly(&self.setup.settings), self.setup.settings.timeout);
        let Some(mut running) = self.setup.start_bare(shape).await? else { return Ok(Counts::default()) };
        let shared = running.shared.clone();
        records::spawn(&mut running.tasks, &running.shared, StageId::First, timeout, move |job| {
            let timer = shared.telemetry.meter.sample();
            let call = handler(Record::of(job).decoded()?);
            Ok(async move {
                let _timer = timer;
                call.await.map(|()| None)
            })
        });
        running.wait().await
    }

    /// Hands out records for a loop of your own, which acknowledges each.
    pub async fn stream<T: Decode>(self) -> Result<Deliveries<T>, Error> {
        if self.setup.settings.timeout.is_some() {
            return Err(Error::config("a stream has no handler to time out; remove the timeout"));
        }
        let shape = singly(&self.setup.settings);
        Ok(Deliveries::new(self.setup.start_bare(shape).await?))
    }
}

impl Consumer<(), Batched> {
    /// Calls `handler` for each batch until the consumer stops. A lane's records are in order within
    /// a batch, and in no two batches at once.
    pub async fn run<T, H, F>(self, handler: H) -> Result<Counts, Error>
    where
        T: Decode,
        H: Fn(Vec<Record<T>>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let settings = self.setup.settings.clone();
        let Some(running) = self.setup.start_bare(self.mode.shape()?).await? else {
            return Ok(Counts::default());
        };
        let handler = timed(&running, handler);
        run_batches(running, settings.concurrency, settings.timeout, Plain(handler, PhantomData)).await
    }
}

impl<S: Sink> Consumer<S> {
    /// Calls `handler` for each record until the consumer stops. Its second argument is an [`Outbox`],
    /// whose contents go to the sink, or the sink's own [`Handle`]. The record is finished once the
    /// sink has its output, and a failed attempt's output is discarded.
    pub async fn run<T, A, H, F>(self, handler: H) -> Result<Counts, Error>
    where
        T: Decode,
        A: Handle<S>,
        H: Fn(Record<T>, A) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let (shape, timeout) = (singly(&self.setup.settings), self.setup.settings.timeout);
        let front = if A::DIRECT { Front::Direct(shape) } else { Front::Handler(shape) };
        let Some((mut running, sink)) = writing::start(self.setup, front, self.sink).await? else {
            return Ok(Counts::default());
        };
        let call =
            Arc::new(Call { handler, sink, shared: running.shared.clone(), timeout, types: PhantomData });
        records::spawn(&mut running.tasks, &running.shared, StageId::First, None, move |job| {
            let (call, ticket, record) = (call.clone(), job.ticket, Record::of(job).decoded()?);
            Ok(async move { call.make(ticket, record).await })
        });
        running.wait().await
    }

    /// Writes each record to the sink as it is, until the consumer stops.
    pub async fn forward(self) -> Result<Counts, Error> {
        match writing::start(self.setup, Front::Nothing, self.sink).await? {
            Some((mut running, _)) => running.wait().await,
            None => Ok(Counts::default()),
        }
    }
}

impl<S: Sink> Consumer<S, Batched> {
    /// Calls `handler` for each batch until the consumer stops. Each record comes with an [`Outbox`]
    /// of its own, since each is finished by its own outputs.
    pub async fn run<T, H, F>(self, handler: H) -> Result<Counts, Error>
    where
        T: Decode,
        H: Fn(Vec<(Record<T>, Outbox)>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let (settings, front) = (self.setup.settings.clone(), Front::Handler(self.mode.shape()?));
        let Some((running, _)) = writing::start(self.setup, front, self.sink).await? else {
            return Ok(Counts::default());
        };
        let handler = timed(&running, handler);
        run_batches(running, settings.concurrency, settings.timeout, Emitting(handler, PhantomData)).await
    }

    /// Calls `handler` for each batch, with one handle to the sink's transaction for all of it.
    pub async fn transact<T, A, H, F>(self, handler: H) -> Result<Counts, Error>
    where
        T: Decode,
        A: Handle<S>,
        H: Fn(Vec<Record<T>>, A) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        const { assert!(A::DIRECT, "an Outbox belongs to one record; use `run` for a batch with outboxes") };
        let (settings, front) = (self.setup.settings.clone(), Front::Direct(self.mode.shape()?));
        let Some((running, sink)) = writing::start(self.setup, front, self.sink).await? else {
            return Ok(Counts::default());
        };
        let call = Call {
            handler,
            sink,
            shared: running.shared.clone(),
            timeout: settings.timeout,
            types: PhantomData,
        };
        run_batches(running, settings.concurrency, None, call).await
    }
}

impl Batched {
    fn shape(self) -> Result<Shape, Error> {
        let shape = Shape::Batches { size: self.size, depth: self.size, wait: self.wait };
        (self.size > 0).then_some(shape).ok_or_else(|| Error::config("a batch's size must be at least 1"))
    }
}

fn singly(settings: &Settings) -> Shape {
    Shape::Records { concurrency: settings.concurrency }
}

/// A batch handler, with a sample of its calls timed.
fn timed<I, H, F>(running: &Running, handler: H) -> impl Fn(I) -> BoxFuture<'static, F::Output> + use<I, H, F>
where
    H: Fn(I) -> F,
    F: Future + Send + 'static,
{
    let shared = running.shared.clone();
    move |batch| {
        let (timer, call) = (shared.telemetry.meter.sample(), handler(batch));
        Box::pin(async move {
            let _timer = timer;
            call.await
        })
    }
}

async fn run_batches(
    mut running: Running,
    concurrency: usize,
    timeout: Option<Duration>,
    batcher: impl Batcher,
) -> Result<Counts, Error> {
    let (shared, stage) = (running.shared.clone(), StageId::First);
    running.tasks.spawn(batches::Worker { shared, stage, concurrency, timeout, batcher }.run());
    running.wait().await
}

/// A handler that takes `I`, one record or a batch, and a handle `A` of the sink `S`.
struct Call<H, S, I, A> {
    handler: H,
    sink: Arc<S>,
    shared: Arc<Shared>,
    timeout: Option<Duration>,
    types: PhantomData<fn(I, A)>,
}

impl<H, F, S, I, A> Call<H, S, I, A>
where
    A: Handle<S>,
    H: Fn(I, A) -> F,
    F: Future<Output = Result<(), Failure>>,
{
    async fn make(&self, ticket: Ticket, input: I) -> Result<Option<Outputs>, Failure> {
        let _entry = if A::DIRECT { Some(self.shared.enter(&ticket).await?) } else { None };
        let (handle, _timer) = (A::begin(&self.sink), self.shared.telemetry.meter.sample());
        // The handle is ended after a timeout or a panic too.
        let (lent, handler) = (handle.clone(), &self.handler);
        let result = guarded(async move { handler(input, lent).await }, self.timeout).await;
        let outputs = handle.end(result).await?;
        Ok((!outputs.is_empty()).then(|| outputs.into()))
    }
}

impl<T, A, S, H, F> Batcher for Call<H, S, Vec<Record<T>>, A>
where
    T: Decode,
    S: Sink,
    A: Handle<S>,
    H: Fn(Vec<Record<T>>, A) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send,
{
    type Item = Record<T>;

    fn prepare(&self, job: Job, records: &mut Vec<Record<T>>) -> Result<(), Failure> {
        Record::of(job).decoded().map(|record| records.push(record))
    }

    async fn run(
        &self,
        ticket: Ticket,
        records: Vec<Record<T>>,
        _: &mut Vec<Option<Outputs>>,
    ) -> Result<(), Failure> {
        let result = self.make(ticket, records).await;
        // All that the batch wrote is undone, so the records before a culprit have not succeeded.
        result.map(drop).map_err(|mut failure| {
            failure.take_culprit();
            failure
        })
    }
}

struct Plain<H, T>(H, PhantomData<fn() -> T>);

impl<T, H, F> Batcher for Plain<H, T>
where
    T: Decode,
    H: Fn(Vec<Record<T>>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send,
{
    type Item = Record<T>;

    fn prepare(&self, job: Job, records: &mut Vec<Record<T>>) -> Result<(), Failure> {
        Record::of(job).decoded().map(|record| records.push(record))
    }

    async fn run(
        &self,
        _: Ticket,
        records: Vec<Record<T>>,
        _: &mut Vec<Option<Outputs>>,
    ) -> Result<(), Failure> {
        (self.0)(records).await
    }
}

struct Emitting<H, T>(H, PhantomData<fn() -> T>);

impl<T, H, F> Batcher for Emitting<H, T>
where
    T: Decode,
    H: Fn(Vec<(Record<T>, Outbox)>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), Failure>> + Send,
{
    type Item = (Record<T>, Outbox);

    fn prepare(&self, job: Job, items: &mut Vec<Self::Item>) -> Result<(), Failure> {
        Record::of(job).decoded().map(|record| items.push((record, Outbox::new())))
    }

    async fn run(
        &self,
        _: Ticket,
        items: Vec<Self::Item>,
        outputs: &mut Vec<Option<Outputs>>,
    ) -> Result<(), Failure> {
        let outboxes: Vec<_> = items.iter().map(|(_, outbox)| outbox.clone()).collect();
        let result = (self.0)(items).await;
        outputs
            .extend(outboxes.iter().map(Outbox::close).map(|made| (!made.is_empty()).then(|| made.into())));
        result
    }
}
