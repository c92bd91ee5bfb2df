//! Starting a consumer's parts, and waiting for them to end.

use std::any::TypeId;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use duly_core::{Commit, Counts, Order, Shape, Storage};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::Settings;
use crate::driver::Driver;
use crate::shared::Shared;
use crate::sink::{AnySink, BoxFuture, Context, Erase, Kafka, Plan, Sink};
use crate::source::{KafkaSource, Selected, Selection, Source, Transacted};
use crate::topics::Subscription;
use crate::transactions::Transactions;
use crate::{Error, Output, Status};

/// How long dropping a running consumer waits for its last commit.
const DROP_WAIT: Duration = Duration::from_secs(2);

/// What stands in for Kafka under `duly::testing`. Its driver runs on the caller's runtime.
pub(crate) trait Stand: Send + Sync {
    fn source(
        &self,
        settings: &Settings,
        subscription: &Subscription,
        shared: &Arc<Shared>,
    ) -> Result<Box<dyn Source>, Error>;
    /// A write that is `staged` appears with the next commit.
    fn write(&self, topic: &str, output: &Output, staged: bool);
}

/// All that a consumer is given, but for its handler and sink.
pub(crate) struct Setup {
    pub(crate) settings: Settings,
    pub(crate) shutdown: Option<BoxFuture<'static, ()>>,
    pub(crate) dead_letters: Option<Box<dyn AnySink>>,
    /// Set if the dead letters go to a topic of the same cluster.
    pub(crate) dead_letter_topic: Option<String>,
    pub(crate) transactional: Option<Erase>,
    pub(crate) status: Status,
    pub(crate) stand: Option<Arc<dyn Stand>>,
    /// What a redrive or a replay has it read in place of its topics.
    pub(crate) selection: Option<Selection>,
}

/// A consumer that has started. Dropping it stops it without a drain.
pub(crate) struct Running {
    pub(crate) shared: Arc<Shared>,
    pub(crate) tasks: JoinSet<()>,
    /// Closed when the driver's thread ends.
    thread: Option<parking_lot::Mutex<mpsc::Receiver<()>>>,
}

impl Setup {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            shutdown: None,
            dead_letters: None,
            dead_letter_topic: None,
            transactional: None,
            status: Status::default(),
            stand: None,
            selection: None,
        }
    }

    /// Takes in what the sink asks for.
    pub(super) fn follow(&mut self, plan: Plan, forwards: bool) -> Result<(), Error> {
        let settings = &mut self.settings;
        if plan.needs_order && settings.order == Order::None {
            return Err(Error::config(
                "this sink keeps the last record of each key, so it needs partition or key order",
            ));
        }
        self.transactional = self.transactional.or(plan.table);
        settings.commit = settings.commit.or(plan.commit.map(Commit::Every));
        if self.transactional.is_some() {
            settings.storage =
                if plan.offsets_only { Storage::TransactionOfOffsets } else { Storage::Transaction };
        }
        // With no handler to overlap, any order but the log's would only have to be undone.
        if plan.offsets_only && forwards {
            settings.order = Order::Partition;
        }
        Ok(())
    }

    /// [`start`](Self::start) with no sink.
    pub(super) async fn start_bare(self, shape: Shape) -> Result<Option<Running>, Error> {
        Ok(self.start::<Kafka>(shape, None, None).await?.map(|(running, _)| running))
    }

    /// Checks the settings, opens the sinks and starts the driver. Gives nothing if told to shut down first.
    pub(super) async fn start<S: Sink>(
        mut self,
        first: Shape,
        second: Option<Shape>,
        sink: Option<S>,
    ) -> Result<Option<(Running, Option<Arc<S>>)>, Error> {
        if self.settings.check_only {
            self.settings.config(first, second, self.dead_letters.is_some())?;
            let (context, letters) = (self.context()?, self.dead_letter_topic.map(Kafka::topic));
            letters.iter().try_for_each(|letters| letters.check(&context))?;
            return sink.iter().try_for_each(|sink| sink.check(&context)).map(|()| None);
        }
        let mut shutdown = self.shutdown.take().unwrap_or_else(|| Box::pin(std::future::pending()));
        let (mut running, sink) = tokio::select! {
            biased;
            opened = self.open(first, second, sink) => opened?,
            () = &mut shutdown => return Ok(None),
        };
        let shared = running.shared.clone();
        running.tasks.spawn(async move {
            shutdown.await;
            shared.stop(shared.config.drain);
        });
        Ok(Some((running, sink)))
    }

    async fn open<S: Sink>(
        mut self,
        first: Shape,
        second: Option<Shape>,
        mut sink: Option<S>,
    ) -> Result<(Running, Option<Arc<S>>), Error> {
        let config = self.settings.config(first, second, self.dead_letters.is_some())?;
        let context = self.context()?;
        // Kafka's own transaction takes the group's offsets and the dead letters with it.
        let in_kafka = self.transactional.is_some() && TypeId::of::<S>() == TypeId::of::<Kafka>();
        self.settings.in_sink = self.transactional.is_some() && !in_kafka;
        if self.settings.in_sink && self.stand.is_some() {
            return Err(Error::config(
                "duly::testing has no group to copy a sink's progress to; use a real broker",
            ));
        }
        let dead_letter_topic = self.dead_letter_topic.clone().filter(|_| in_kafka);
        let letters_inside = dead_letter_topic.is_some();
        if let Some(sink) = &mut sink {
            let transactional = self.transactional.is_some();
            Sink::open(sink, &Context { transactional, dead_letter_topic, ..context.clone() }).await?;
        }
        let sink = sink.map(Arc::new);
        let dead_letters = match (self.dead_letters.take(), &sink) {
            (_, Some(sink)) if letters_inside => Some(sink.clone() as Arc<dyn AnySink>),
            (Some(mut letters), _) => letters.open(&context).await.map(|()| Some(Arc::from(letters)))?,
            (None, _) => None,
        };
        let transactional = self.transactional.zip(sink.clone()).and_then(|(erase, sink)| erase(sink));
        let transactions =
            transactional.map(|sink| Transactions::new(sink, self.settings.in_sink, letters_inside));
        let shared =
            Shared::new(&self.settings.group, config, dead_letters, transactions, Arc::new(Notify::new()));
        Ok((self.drive(shared, context).await?, sink))
    }

    /// The settings of what is read, and of where its progress is kept.
    fn reading(&self) -> Settings {
        self.selection.iter().fold(self.settings.clone(), |settings, selection| selection.redirect(settings))
    }

    fn context(&self) -> Result<Context, Error> {
        let settings = &self.settings;
        let subscription = Subscription::new(&settings.topics)?;
        let unread = settings.skip.iter().find(|(p, _)| !subscription.includes(&p.topic));
        if let Some((partition, _)) = unread.filter(|_| self.selection.is_none()) {
            return Err(Error::config(format!(
                "a record of {partition} is to be skipped, but that topic is not read"
            )));
        }
        let settings = &self.reading();
        // An embedded run must never meet the progress that a real cluster's run stored in a sink.
        let group = match settings.embedded {
            true => format!("embedded-{:016x}", RandomState::new().hash_one(())),
            false => settings.group.clone(),
        };
        let (properties, stand) = (settings.properties.clone(), self.stand.clone());
        Ok(Context { properties, group, subscription, stand, transactional: false, dead_letter_topic: None })
    }

    async fn drive(mut self, shared: Arc<Shared>, mut context: Context) -> Result<Running, Error> {
        // Records that are sent again are never dropped, so there is no window to read back.
        self.settings.dedupe.take_if(|_| self.selection.is_some());
        // Under a selection, records still belong to the consumer's own group, for their ids and dead letters.
        let (reading, settings, selection) = (self.reading(), self.settings, self.selection);
        context.subscription = Subscription::new(&reading.topics)?;
        self.status.attach(&shared);
        let mut running = Running { shared: shared.clone(), tasks: JoinSet::new(), thread: None };
        if let Some(stand) = &context.stand {
            let source = stand.source(&settings, &context.subscription, &shared)?;
            tokio::spawn(Driver::new(shared, source, &settings).run());
            return Ok(running);
        }

        // The driver has a thread of its own, so that no handler can keep it from polling and committing.
        let (opened, is_open) = tokio::sync::oneshot::channel();
        let (alive, thread) = mpsc::channel();
        let drive = move || {
            let _alive = alive;
            let source = KafkaSource::open(&reading, context.subscription, shared.driver.clone());
            let _ = opened.send(source.as_ref().map(drop).map_err(Error::clone));
            source.iter().for_each(|source| shared.watch_ends(source.cluster()));
            let source = source.map(|group| match shared.transactions {
                Some(_) => Box::new(Transacted::new(group, shared.clone())) as Box<dyn Source>,
                None => Box::new(group),
            });
            let source = source.map(|all| selection.into_iter().fold(all, Selected::wrap));
            if let Err(error) =
                source.and_then(|source| drive(Driver::new(shared.clone(), source, &settings)))
            {
                shared.ended.send_replace(Some(Err(error)));
            }
        };
        std::thread::Builder::new()
            .name("duly-driver".into())
            .spawn(drive)
            .map_err(|e| Error::new(e.to_string()))?;
        is_open.await.unwrap_or_else(|_| Err(Error::new("the driver panicked as it started")))?;
        running.thread = Some(thread.into());
        Ok(running)
    }
}

fn drive(driver: Driver) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let runtime = runtime.map_err(|error| Error::new(format!("cannot start the driver: {error}")))?;
    let ran = catch_unwind(AssertUnwindSafe(|| runtime.block_on(driver.run())));
    ran.map_err(|_| Error::new("the driver panicked; this is a bug in duly"))
}

impl Running {
    /// Waits until the consumer has stopped and its handlers have been dropped.
    pub(crate) async fn wait(&mut self) -> Result<Counts, Error> {
        let result = loop {
            tokio::select! {
                result = self.shared.end() => break result,
                Some(joined) = self.tasks.join_next() => if let Err(error) = joined {
                    self.shared.fail(Error::new(format!("a worker ended: {error}")));
                    self.shared.stop(Duration::ZERO);
                },
            }
        };
        self.tasks.abort_all();
        result.map(|()| self.shared.with(|state| state.engine.counts()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.tasks.abort_all();
        self.shared.stop(Duration::ZERO);
        // The process may be about to exit, and what has finished should not repeat.
        if let Some(thread) = &self.thread {
            let _ = thread.lock().recv_timeout(DROP_WAIT);
        }
    }
}
