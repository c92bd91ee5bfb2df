//! Running the binary.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use testbed::wait_until;

/// `duly -b BROKERS` with these words, split at spaces. Add other arguments with `arg`.
pub(crate) fn duly(brokers: &str, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_duly"));
    command.args(["-b", brokers]).args(words.split_whitespace());
    command
}

/// A running duly, whose output can be read at any time. Dropping it is `kill -9`.
pub(crate) struct Process {
    child: Child,
    files: TempDir,
}

/// A duly that has exited.
#[derive(Debug)]
pub(crate) struct Exit {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) trait Run {
    /// Starts it with this on stdin.
    fn start_with(&mut self, input: impl AsRef<[u8]>) -> Process;

    fn start(&mut self) -> Process {
        self.start_with("")
    }

    fn run_with(&mut self, input: impl AsRef<[u8]>) -> Exit {
        self.start_with(input).wait()
    }

    fn run(&mut self) -> Exit {
        self.start().wait()
    }
}

impl Run for Command {
    fn start_with(&mut self, input: impl AsRef<[u8]>) -> Process {
        let (files, mut stdin) = (TempDir::new().unwrap(), tempfile::tempfile().unwrap());
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
        let create = |name| File::create(files.path().join(name)).unwrap();
        let child = self.stdin(stdin).stdout(create("out")).stderr(create("err")).process_group(0).spawn();
        Process { child: child.unwrap(), files }
    }
}

impl Process {
    /// Starts it with no input, and with its stdout going elsewhere.
    pub(crate) fn start_into(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        let files = TempDir::new().unwrap();
        let [_, stderr] = ["out", "err"].map(|name| File::create(files.path().join(name)).unwrap());
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn();
        Self { child: child.unwrap(), files }
    }

    pub(crate) fn stdout(&self) -> String {
        self.read("out")
    }

    pub(crate) fn stderr(&self) -> String {
        self.read("err")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.path().join(name)).unwrap()).into()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The most memory that it has had so far.
    pub(crate) fn peak_mib(&self) -> u64 {
        testbed::process_status(self.child.id(), "VmHWM").unwrap() / 1024
    }

    /// The time that it has run for, to a hundredth of a second.
    #[cfg(feature = "delta")]
    pub(crate) fn cpu_time(&self) -> std::time::Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).flat_map(str::parse::<u64>);
        std::time::Duration::from_millis(10 * ticks.sum::<u64>())
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Exit {
        wait_until("duly exits", || self.has_exited());
        Exit { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Sends the signal and waits for the exit.
    #[track_caller]
    pub(crate) fn end(self, signal: Signal) -> Exit {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("stderr of duly:\n{}", self.stderr());
        }
    }
}

impl Exit {
    /// Asserts that it succeeded, and gives its stdout.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Asserts its exit code, and gives its stderr.
    #[track_caller]
    pub(crate) fn failure(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self.stderr
    }
}
