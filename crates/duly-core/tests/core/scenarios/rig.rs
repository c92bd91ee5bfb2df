//! An engine on a virtual clock, with a driver and a store that just do as they are asked.

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use duly_core::StageId::{First, Second};
pub(super) use duly_core::*;

use crate::fetch::{Entry, Fetch, Meter};
pub(super) use crate::{ms, secs};

pub(super) const RECORD_BYTES: usize = 100;

pub(super) struct Rig {
    pub(super) engine: Engine<Fetch>,
    pub(super) now: Time,
    pub(super) meter: Meter,
    /// Unless this is set, each commit is stored at once.
    pub(super) holds_commits: bool,
    pub(super) commit: Option<Vec<Store>>,
    /// All but commits.
    pub(super) actions: Vec<Action>,
    pub(super) verdicts: Vec<(Offset, Verdict)>,
    stored: BTreeMap<Epoch, Progress>,
    config: Config,
}

/// One try of a record that [`Rig::run`] made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Try {
    pub(super) at: Duration,
    pub(super) epoch: Epoch,
    pub(super) offset: Offset,
    pub(super) attempt: u32,
    pub(super) ok: bool,
}

pub(super) fn keyed() -> Config {
    Config { order: Order::Key, ..Config::default() }
}

/// Key order, dead letters and this many attempts.
pub(super) fn lettered(attempts: u32) -> Config {
    Config { on_failure: OnFailure::DeadLetter, retry: Retry::attempts(attempts), ..keyed() }
}

pub(super) fn batches(size: usize, wait: Duration) -> Shape {
    Shape::Batches { size, depth: size, wait }
}

pub(super) fn offsets(jobs: &[Job<Fetch>]) -> Vec<Offset> {
    jobs.iter().map(|job| job.ticket.offset).collect()
}

pub(super) fn succeeded(tries: &[Try]) -> Vec<Offset> {
    tries.iter().filter(|one| one.ok).map(|one| one.offset).collect()
}

pub(super) fn healthy(_: &Try) -> Option<Kind> {
    None
}

impl Rig {
    pub(super) fn new(config: Config) -> Self {
        Self {
            engine: Engine::new(config.clone()),
            now: Time::ZERO,
            meter: Meter::default(),
            holds_commits: false,
            commit: None,
            actions: Vec::new(),
            verdicts: Vec::new(),
            stored: BTreeMap::new(),
            config,
        }
    }

    /// An engine with one partition, which has a record for each letter, with that letter as its key.
    pub(super) fn with(config: Config, keys: &str) -> (Self, Epoch) {
        let mut rig = Self::new(config);
        let epoch = rig.partition(keys);
        (rig, epoch)
    }

    pub(super) fn partition(&mut self, keys: &str) -> Epoch {
        self.resume(Progress::at(0), keys)
    }

    pub(super) fn resume(&mut self, progress: Progress, keys: &str) -> Epoch {
        let assignment = Assignment { progress: progress.clone(), stored: true, ..Assignment::default() };
        let epoch = self.engine.assign(assignment);
        self.stored.insert(epoch, progress);
        self.feed(epoch, 0, keys);
        epoch
    }

    /// Delivers records from this offset on. A dot is an offset without a record.
    pub(super) fn feed(&mut self, epoch: Epoch, from: Offset, keys: &str) {
        let records = (from..).zip(keys.chars()).filter(|(_, key)| *key != '.');
        let entries = records.map(|(offset, key)| Entry { offset, key: key.into(), size: RECORD_BYTES });
        self.handle(Event::Records(epoch, Fetch::new(&self.meter, entries)));
    }

    pub(super) fn handle(&mut self, event: Event<Fetch>) {
        self.engine.handle(self.now, event);
        self.engine.handle(self.now, Event::Tick);
        while let Some(action) = self.engine.poll_action() {
            match action {
                Action::Commit(stores) => {
                    assert!(self.commit.replace(stores).is_none(), "two commits at once")
                }
                action => self.actions.push(action),
            }
        }
        if self.commit.is_some() && !self.holds_commits {
            self.answer(CommitResult::Stored);
        }
    }

    pub(super) fn answer(&mut self, result: CommitResult) {
        let stores = self.commit.take().expect("a commit in flight");
        for store in stores.iter().filter(|_| result == CommitResult::Stored) {
            self.stored.insert(store.epoch, Progress::decode(store.position.next, store.metadata.as_bytes()));
        }
        self.handle(Event::Committed(vec![result; stores.len()]));
    }

    pub(super) fn stored(&self, epoch: Epoch) -> Progress {
        self.stored[&epoch].clone()
    }

    pub(super) fn revoke(&mut self, epoch: Epoch, lost: bool) {
        self.handle(Event::Revoke { epochs: vec![epoch], lost });
    }

    pub(super) fn has(&self, action: Action) -> bool {
        self.actions.contains(&action)
    }

    /// Lets time pass with no worker running.
    pub(super) fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        while self.tick_by(end) {}
    }

    fn tick_by(&mut self, end: Time) -> bool {
        let due = self.engine.poll_deadline().filter(|due| *due <= end);
        self.now = self.now.max(due.unwrap_or(end));
        due.inspect(|_| self.handle(Event::Tick)).is_some()
    }

    /// Takes a group, with one job a lane unless it is a batch.
    pub(super) fn take(&mut self, stage: StageId) -> Vec<Job<Fetch>> {
        let mut jobs = Vec::new();
        self.engine.take(self.now, stage, Want { jobs: 1000, depth: 1 }, &mut jobs);
        self.wait(ms(0));
        jobs
    }

    pub(super) fn done<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Job<Fetch>>) {
        for job in jobs {
            let has_output = self.config.second.is_some() && job.ticket.stage == First;
            self.engine.finish(job.ticket, Outcome::Done(has_output.then(|| self.meter.charge(10))));
        }
        self.wait(ms(0));
    }

    /// Fails jobs together, and returns the first verdict.
    pub(super) fn fail(&mut self, jobs: &[Job<Fetch>], kind: Kind) -> Verdict {
        self.fail_with(jobs, Fault { kind, delay: None, blameless: false })
    }

    pub(super) fn fail_with(&mut self, jobs: &[Job<Fetch>], fault: Fault) -> Verdict {
        let tickets: Vec<_> = jobs.iter().map(|job| job.ticket).collect();
        let verdicts = self.engine.fail(self.now, &tickets, fault);
        self.verdicts.extend(verdicts.iter().map(|(job, verdict)| (job.ticket.offset, *verdict)));
        self.wait(ms(0));
        verdicts[0].1
    }

    /// Runs all jobs for this long, each in no time. `failure` decides in the last stage.
    pub(super) fn run(&mut self, time: Duration, failure: impl Fn(&Try) -> Option<Kind>) -> Vec<Try> {
        let (end, mut tries) = (self.now + time, Vec::new());
        let (stage, shape) = self.config.second.map_or((First, self.config.first), |shape| (Second, shape));
        let together = if matches!(shape, Shape::Batches { .. }) { usize::MAX } else { 1 };
        loop {
            if stage == Second && self.engine.poll_wake(First) {
                let jobs = self.take(First);
                self.done(&jobs);
            } else if self.engine.poll_wake(stage) {
                let jobs = self.take(stage);
                jobs.chunks(together).for_each(|jobs| tries.extend(self.attempt(jobs, &failure)));
            } else if !self.tick_by(end) {
                return tries;
            }
        }
    }

    fn attempt(&mut self, jobs: &[Job<Fetch>], failure: impl Fn(&Try) -> Option<Kind>) -> Vec<Try> {
        let at = self.now.since(Time::ZERO);
        let one = |&Job { ticket: Ticket { epoch, offset, .. }, attempt, .. }: &Job<Fetch>| Try {
            at,
            epoch,
            offset,
            attempt,
            ok: true,
        };
        let tries: Vec<_> = jobs.iter().map(one).collect();
        let kind = tries.iter().find_map(failure);
        match kind.map(|kind| self.fail(jobs, kind)) {
            None => self.done(jobs),
            Some(Verdict::DeadLetter { .. }) => {
                self.engine.finish(jobs[0].ticket, Outcome::DeadLettered(None));
            }
            Some(_) => {}
        }
        tries.into_iter().map(|one| Try { ok: kind.is_none(), ..one }).collect()
    }

    pub(super) fn dead_letters(&self) -> Vec<Offset> {
        let letters =
            self.verdicts.iter().filter(|(_, verdict)| matches!(verdict, Verdict::DeadLetter { .. }));
        letters.map(|(offset, _)| *offset).collect()
    }
}
