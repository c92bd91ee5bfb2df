//! Two processes of one group, and what restarts them.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use testbed::setup::workspace;

use super::World;
use super::sinks::Sink;

/// Longer than a drain may take.
const STOP_PATIENCE: Duration = Duration::from_secs(60);
const PROTOCOLS: [&str; 3] = [
    "-X session.timeout.ms=4000 -X heartbeat.interval.ms=400 -X partition.assignment.strategy=range",
    "-X session.timeout.ms=4000 -X heartbeat.interval.ms=400",
    "-X group.protocol=consumer",
];

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub(super) guarantee: &'static str,
    pub(super) sink: Sink,
    pub(super) order: &'static str,
}

impl Kind {
    /// Whether it takes a commit for each record, and so needs a slow feed.
    pub(super) fn commits_each(self) -> bool {
        self.guarantee == "at-most-once" && self.order == "partition" && self.sink == Sink::Http
    }

    pub(super) fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for guarantee in ["at-most-once", "at-least-once", "exactly-once"] {
            for sink in
                Sink::ALL.into_iter().filter(|sink| guarantee != "exactly-once" || sink.is_transactional())
            {
                all.extend(["partition", "key", "none"].map(|order| Self { guarantee, sink, order }));
            }
        }
        all
    }
}

pub(super) struct Pipeline {
    /// Of its group, and of its table, topic or file.
    pub(super) name: String,
    pub(super) kind: Kind,
    command: Command,
    log: File,
    members: Vec<Member>,
    /// How often a member has exited with an error, as one does that starts during an outage.
    pub(super) errors: u64,
}

struct Member {
    process: Child,
    frozen_until: Option<Instant>,
    told_to_end: bool,
}

pub(super) fn duly() -> Command {
    Command::new(crate::target().join("debug/duly"))
}

impl Pipeline {
    pub(super) fn start(world: &mut World, kind: Kind, topic: &str) -> Result<Self> {
        let Kind { guarantee, sink, order } = kind;
        let name = format!("{topic}_{}_{}_{order}", guarantee.replace('-', "_"), sink.name());
        let log =
            File::options().create(true).append(true).open(world.directory.join(format!("{name}.log")))?;
        let mut command = duly();
        command.args(["run", "-b", &world.cluster.brokers(), "-t", topic, "-g", &name]);
        command.args(["--guarantee", guarantee, "--order", order, "--commit", "200ms"]);
        command.args(["-X", "topic.metadata.refresh.interval.ms=2000"]).stderr(log.try_clone()?);
        command.args(PROTOCOLS[world.rng.usize(..PROTOCOLS.len())].split(' '));
        command.args(&world.extra);
        world.sinks.prepare(&mut world.cluster, sink, &name, &mut command)?;
        // At most once behind a handler, partition order takes a commit per record and cannot keep up with
        // the feed, and Delta Lake refuses the other orders.
        if world.rng.bool() && !(guarantee == "at-most-once" && (sink == Sink::Delta || order == "partition"))
        {
            command.args(["--worker", "--", "python3"]).arg(workspace().join("xtask/src/chaos/worker.py"));
            command.args((guarantee != "at-most-once").then_some("retry"));
        }
        let members = vec![Member::start(&mut command)?, Member::start(&mut command)?];
        Ok(Self { name, kind, members, command, log, errors: 0 })
    }

    /// Returns whether the member was there to get it.
    pub(super) fn signal(&mut self, choice: usize, signal: Signal, frozen_until: Option<Instant>) -> bool {
        let member = &mut self.members[choice % 2];
        member.frozen_until = frozen_until.or(member.frozen_until);
        let _ = writeln!(self.log, "chaos: {signal:?} to {}", member.process.id());
        member.signal(signal)
    }

    /// Wakes members that have been frozen long enough, and restarts those that have ended.
    pub(super) fn supervise(&mut self) -> Result<()> {
        for member in &mut self.members {
            if member.frozen_until.take_if(|until| *until <= Instant::now()).is_some() {
                member.signal(Signal::CONT);
            }
            if let Some(failed) = member.ending(&self.name, &self.log)? {
                self.errors += u64::from(failed);
                *member = Member::start(&mut self.command)?;
            }
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) -> Result<()> {
        for member in &mut self.members {
            member.signal(Signal::CONT);
            member.signal(Signal::TERM);
        }
        let deadline = Instant::now() + STOP_PATIENCE;
        while let Some(member) = self.members.last_mut() {
            ensure!(Instant::now() < deadline, "a member of {} does not stop", self.name);
            match member.ending(&self.name, &self.log)? {
                Some(failed) => {
                    self.errors += u64::from(failed);
                    self.members.pop();
                }
                None => thread::sleep(Duration::from_millis(20)),
            }
        }
        Ok(())
    }
}

impl Member {
    fn start(command: &mut Command) -> Result<Self> {
        Ok(Self { process: command.spawn()?, frozen_until: None, told_to_end: false })
    }

    /// Once it has ended, whether that was with an error. A crash, or an end that nobody asked for, fails the run.
    fn ending(&mut self, name: &str, mut log: &File) -> Result<Option<bool>> {
        let Some(status) = self.process.try_wait()? else { return Ok(None) };
        writeln!(log, "chaos: {} ended with {status}", self.process.id())?;
        let is_ours =
            [Signal::KILL, Signal::TERM].iter().any(|signal| status.signal() == Some(signal.as_raw()));
        let failed = status.code() == Some(1);
        ensure!(failed || (self.told_to_end && (status.success() || is_ours)), "{name} ended with {status}");
        Ok(Some(failed))
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.told_to_end |= signal == Signal::KILL || signal == Signal::TERM;
        // The id of a process that has been waited for may be another's by now.
        matches!(self.process.try_wait(), Ok(None))
            && kill_process(Pid::from_child(&self.process), signal).is_ok()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
