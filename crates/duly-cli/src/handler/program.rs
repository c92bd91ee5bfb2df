//! Starting a handler's program, ending it, and reading its exit status.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use duly::{Error, Failure, Kind};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

/// How much of the end of stderr is kept for a failure's text.
const TAIL_BYTES: usize = 512;

pub(crate) struct Program {
    name: String,
    path: PathBuf,
    arguments: Vec<String>,
}

/// A program that runs in a process group of its own.
pub(super) struct Running {
    pub(super) group: Group,
    pub(super) child: Child,
    pub(super) stdin: ChildStdin,
    pub(super) stdout: ChildStdout,
    pub(super) stderr: ChildStderr,
}

/// Dropping it kills the whole process group.
pub(super) struct Group(Option<Pid>);

impl Program {
    pub(crate) fn find(command: &[String]) -> Result<Self, Error> {
        let missing = || Error::config("no command is given; put it after --, as in `-- python3 worker.py`");
        let (name, arguments) = command.split_first().ok_or_else(missing)?;
        let path = which::which(name).map_err(|_| {
            Error::config(match (std::path::Path::new(name).is_file(), name.contains('/')) {
                (true, true) => format!("{name} is not executable; run `chmod +x {name}`"),
                (true, false) => format!("command {name} is not on the PATH; for the file here, write ./{name}"),
                _ if name.contains(' ') => {
                    format!("command {name:?} was not found; it runs without a shell, so use `sh -c '…'` for a script")
                }
                _ => format!("command {name} was not found; check its name and the PATH"),
            })
        })?;
        Ok(Self { name: name.clone(), path, arguments: arguments.to_vec() })
    }

    pub(super) fn start(
        &self,
        prepare: impl FnOnce(&mut tokio::process::Command),
    ) -> Result<Running, Failure> {
        let mut command = tokio::process::Command::new(&self.path);
        command.arg0(&self.name).args(&self.arguments).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        prepare(&mut command);
        let mut child = command.spawn().map_err(|error| {
            let is_format = error.raw_os_error() == Some(rustix::io::Errno::NOEXEC.raw_os_error());
            let text = format!("cannot start {}: {error}", self.name);
            match error.kind() {
                // The file was there a moment ago, so it is its interpreter that is missing.
                kind if kind == ErrorKind::NotFound || is_format => Failure::fatal(format!(
                    "{text}; check its #! line, and that its lines do not end with CRLF"
                )),
                ErrorKind::PermissionDenied | ErrorKind::InvalidInput => Failure::fatal(text),
                _ => Failure::unavailable(text),
            }
        })?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or("the command has no pipes")?;
        Ok(Running { group, child, stdin, stdout, stderr })
    }

    /// What an exit means, by the codes of sysexits.h. `last_words` come from [`relay`].
    pub(super) fn failure(&self, status: ExitStatus, last_words: &str) -> Failure {
        let kind = match status.code() {
            Some(65) => Kind::Permanent,
            Some(69) => Kind::Unavailable,
            Some(78) => Kind::Fatal,
            _ => Kind::Transient,
        };
        let separator = if last_words.is_empty() { "" } else { ": " };
        Failure::from(format!("{} ended ({status}){separator}{last_words}", self.name)).with_kind(kind)
    }
}

impl Group {
    /// Leaves the group alone: it has ended, and its number may be given out again.
    pub(super) fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// Copies a program's stderr to ours until it ends, and returns its last line.
pub(super) async fn relay(mut stderr: ChildStderr) -> String {
    let (mut tail, mut chunk, mut ours) = (Vec::new(), Vec::with_capacity(4096), tokio::io::stderr());
    while let Ok(1..) = stderr.read_buf(&mut chunk).await {
        let _ = ours.write_all(&chunk).await;
        let _ = ours.flush().await;
        tail.append(&mut chunk);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    String::from_utf8_lossy(&tail).trim_end().lines().last().unwrap_or_default().trim().into()
}
