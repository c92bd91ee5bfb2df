//! Those who run a process's jobs.

use std::collections::BTreeMap;

use duly_core::{Batch, Fault, Job, Kind, Outcome, Shape, StageId, Ticket, Verdict, Want};

use super::destination::is_called;
use super::env::{self, Env};
use super::fact::{End, Fact, Run};
use super::member::{Shared, Step};
use super::plan::{Flaw, one_in, pick, up_to};
use crate::fetch::Fetch;
use crate::ms;

type Jobs = Vec<Job<Fetch>>;

#[derive(Default)]
pub(super) struct Workers {
    tasks: BTreeMap<u64, Task>,
    /// By stage: a worker is about to ask for jobs.
    awake: [bool; 2],
    cancellations: u64,
    kept: Vec<Fetch>,
}

/// A record or a batch that is running.
struct Task {
    jobs: Jobs,
    /// Jobs of the same lane that run next, if all goes well.
    followers: Jobs,
    ending: Ending,
    /// Which transaction it writes to. An abort ends a write that is under way.
    aborts: u64,
}

#[derive(Clone, Copy)]
enum Ending {
    Done,
    Fails(Kind),
    DeadLettered,
}

impl Shared {
    fn run(&self, env: &Env, job: &Job<Fetch>) -> Run {
        let Ticket { epoch, offset, stage, .. } = job.ticket;
        assert_eq!(job.batch.offset(job.index as usize), offset, "a job holds another record");
        let tenure = self.tenures[&epoch];
        Run { tenure, id: env.plan.log.seek(tenure.partition, offset), stage }
    }

    fn runs(&self, env: &Env, jobs: &Jobs) -> Vec<Run> {
        jobs.iter().map(|job| self.run(env, job)).collect()
    }

    fn give_back(&mut self, jobs: &mut Jobs) {
        for job in jobs.drain(..) {
            self.engine.finish(job.ticket, Outcome::Returned);
        }
    }
}

impl Workers {
    pub(super) fn idle(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn wake(&mut self, env: &mut Env, shared: &mut Shared) {
        for stage in [StageId::First, StageId::Second] {
            if shared.engine.poll_wake(stage) {
                self.ask_soon(env, shared, stage);
            }
        }
        let cancellations = shared.engine.cancellations();
        if std::mem::replace(&mut self.cancellations, cancellations) != cancellations {
            env.within(ms(1), env::Step::Member(shared.life, Step::Cancel));
        }
    }

    fn ask_soon(&mut self, env: &mut Env, shared: &Shared, stage: StageId) {
        if !std::mem::replace(&mut self.awake[stage as usize], true) {
            env.within(ms(1), env::Step::Member(shared.life, Step::Take(stage)));
        }
    }

    pub(super) fn take(&mut self, env: &mut Env, shared: &mut Shared, stage: StageId) {
        self.awake[stage as usize] = false;
        let batches = matches!(env.plan.shape(stage), Shape::Batches { .. });
        let in_hand = self.tasks.values().filter(|task| task.jobs[0].ticket.stage == stage);
        if batches && in_hand.count() >= env.plan.slots {
            return;
        }
        let want = Want { jobs: pick(&mut env.rng, &[1, 4, 64]), depth: pick(&mut env.rng, &[1, 3, 64]) };
        let mut jobs = Vec::new();
        shared.engine.take(env.now, stage, want, &mut jobs);
        if jobs.is_empty() {
            return;
        }
        assert!(jobs.iter().all(|job| shared.engine.is_current(&job.ticket)), "a stale job was handed out");
        env.tell(Fact::Taken(&shared.runs(env, &jobs), want));
        if env.plan.has(Flaw::WorkerKeepsBatches) {
            self.kept.push(jobs[0].batch.clone());
        }
        if batches {
            return self.start(env, shared, jobs, Vec::new());
        }
        let mut lanes: Vec<Jobs> = Vec::new();
        for job in jobs {
            let lane = |job: &Job<Fetch>| (job.ticket.epoch, job.ticket.lane);
            if job.follows && !env.plan.has(Flaw::WorkerIgnoresLanes) {
                lanes.iter_mut().find(|jobs| lane(&jobs[0]) == lane(&job)).expect("a leader").push(job);
            } else {
                lanes.push(vec![job]);
            }
        }
        lanes.into_iter().for_each(|jobs| self.start_first(env, shared, jobs));
    }

    fn start_first(&mut self, env: &mut Env, shared: &mut Shared, mut jobs: Jobs) {
        let followers = jobs.split_off(1);
        self.start(env, shared, jobs, followers);
    }

    fn start(&mut self, env: &mut Env, shared: &mut Shared, jobs: Jobs, mut followers: Jobs) {
        let runs = shared.runs(env, &jobs);
        env.tell(Fact::Started(&runs));
        let called = runs.iter().zip(&jobs).filter(|(run, job)| is_called(run.stage, job.output.is_some()));
        let failure = called.clone().find_map(|(run, _)| env.destination.failure(&env.plan, env.now, *run));
        let mut takes = called.map(|(run, _)| env.plan.log[run.id].takes).max().unwrap_or_default();
        // Some failures are timeouts, which are reported long after their cause.
        if failure.is_some() && one_in(&mut env.rng, 8) {
            takes += up_to(&mut env.rng, ms(400));
        }
        if !takes.is_zero() && env.rng.bool() {
            shared.give_back(&mut followers);
        }
        let task = Task {
            jobs,
            followers,
            ending: failure.map_or(Ending::Done, Ending::Fails),
            aborts: shared.aborts,
        };
        self.tasks.insert(env.steps, task);
        env.at(env.now + takes, env::Step::Member(shared.life, Step::TaskEnds(env.steps)));
    }

    pub(super) fn end(&mut self, env: &mut Env, shared: &mut Shared, task: u64) {
        let Some(Task { jobs, mut followers, ending, aborts }) = self.tasks.remove(&task) else { return };
        self.ask_soon(env, shared, jobs[0].ticket.stage);
        if let Ending::Fails(kind) = ending {
            // The engine must not depend on which it hears of first.
            if env.rng.bool() {
                shared.give_back(&mut followers);
            }
            self.fail(env, shared, &jobs, kind);
            return shared.give_back(&mut followers);
        }
        let mut streaks = Vec::new();
        for job in jobs {
            let run = shared.run(env, &job);
            let output = env.plan.log[run.id].output.filter(|_| run.stage != env.plan.last_stage());
            let (outcome, end) = match ending {
                Ending::DeadLettered => (Outcome::DeadLettered(None), End::DeadLettered),
                _ => (Outcome::Done(output.map(|bytes| shared.meter.charge(bytes))), End::Done),
            };
            let counted = shared.engine.is_current(&job.ticket);
            match outcome {
                Outcome::Done(None) => duly_core::Streak::add(&mut streaks, &job.ticket),
                outcome => assert_eq!(shared.engine.finish(job.ticket, outcome), counted),
            }
            if end == End::Done && run.stage == env.plan.last_stage() && shared.aborts == aborts {
                shared.writes.push(run);
            }
            env.tell(Fact::Ended(run, if counted { end } else { End::Cut }));
            followers.retain(|_| counted);
        }
        streaks.into_iter().for_each(|streak| shared.engine.finish_streak(streak));
        if !followers.is_empty() {
            self.start_first(env, shared, followers);
        }
    }

    fn fail(&mut self, env: &mut Env, shared: &mut Shared, jobs: &Jobs, kind: Kind) {
        let tickets: Vec<_> = jobs.iter().map(|job| job.ticket).collect();
        let delay = one_in(&mut env.rng, 8).then(|| up_to(&mut env.rng, ms(300)));
        let verdicts = shared.engine.fail(env.now, &tickets, Fault { kind, delay, blameless: false });
        if verdicts
            .iter()
            .any(|(_, verdict)| matches!(verdict, Verdict::Stop | Verdict::DeadLetter { last: true }))
        {
            env.tell(Fact::Halted);
        }
        let mut letters = Vec::new();
        for job in jobs {
            let found = verdicts.iter().find(|(judged, _)| judged.ticket == job.ticket);
            env.trace(&(kind, found.map(|(_, verdict)| verdict)));
            let end = match found {
                Some((job, Verdict::DeadLetter { .. })) => {
                    letters.push(Job { batch: job.batch.clone(), output: None, ..*job });
                    continue;
                }
                Some((_, Verdict::Skip)) => End::Skipped,
                Some((_, Verdict::Stop)) if env.plan.at_most_once() => End::Skipped,
                _ if shared.engine.is_current(&job.ticket) => End::Failed,
                _ => End::Cut,
            };
            env.tell(Fact::Ended(shared.run(env, job), end));
        }
        if !letters.is_empty() {
            let task = Task {
                jobs: letters,
                followers: Vec::new(),
                ending: Ending::DeadLettered,
                aborts: shared.aborts,
            };
            self.tasks.insert(env.steps, task);
            env.within(ms(20), env::Step::Member(shared.life, Step::TaskEnds(env.steps)));
        }
    }

    /// Returns the jobs that have not started, and cuts short those that no longer count.
    pub(super) fn cancel(&mut self, env: &mut Env, shared: &mut Shared) {
        self.tasks.values_mut().for_each(|task| shared.give_back(&mut task.followers));
        let stale = |task: &Task| !task.jobs.iter().any(|job| shared.engine.is_current(&job.ticket));
        for (_, task) in self.tasks.extract_if(.., |_, task| stale(task)).collect::<Vec<_>>() {
            self.ask_soon(env, shared, task.jobs[0].ticket.stage);
            shared.runs(env, &task.jobs).into_iter().for_each(|run| env.tell(Fact::Ended(run, End::Cut)));
        }
    }
}
