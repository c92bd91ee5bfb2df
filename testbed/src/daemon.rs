//! A server that must not outlive the process that started it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{free_port, wait_until};

/// Becomes the server, and leaves a watcher that cleans up if stdin closes without a line.
const WATCHED: &str = r#"exec 3<&0
(read -r _ <&3 || { kill -QUIT $$; sleep 2; rm -rf -- "$0"; }) &
exec "$@""#;

#[derive(Debug)]
pub(crate) struct Daemon {
    pub(crate) port: u16,
    name: &'static str,
    user: Option<u32>,
    end: Signal,
    process: Option<Child>,
    dir: TempDir,
}

impl Daemon {
    /// One that refuses to run as root, and that this signal ends.
    pub(crate) fn unprivileged(name: &'static str, end: Signal) -> Result<Self> {
        Self::with(name, geteuid().is_root().then_some(65_534), end)
    }

    /// One that runs as we do, and is killed outright.
    pub(crate) fn plain(name: &'static str) -> Result<Self> {
        Self::with(name, None, Signal::KILL)
    }

    fn with(name: &'static str, user: Option<u32>, end: Signal) -> Result<Self> {
        let dir = TempDir::with_prefix("duly-server-")?;
        chown(dir.path(), user, user)?;
        Ok(Self { port: free_port(), name, user, end, process: None, dir })
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.file(name), text)?;
        Ok(chown(self.file(name), self.user, self.user)?)
    }

    /// A command that runs as the server's user, in its directory.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        command.current_dir(self.dir.path()).env("LC_ALL", "C");
        command
    }

    pub(crate) fn launch(&mut self, program: &Path, args: &[&str], ready: impl Fn() -> bool) -> Result<()> {
        self.kill();
        let log = File::create(self.file("log"))?;
        let mut command = self.command("/bin/sh");
        command.args(["-c", WATCHED]).arg(self.dir.path()).arg(program).args(args);
        command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).process_group(0);
        let process = self.process.insert(command.spawn()?);
        // `try_wait` leaves stdin open.
        let mut runs = || process.try_wait().is_ok_and(|status| status.is_none());
        wait_until("the server starts", || !runs() || ready());
        ensure!(runs(), "{} did not start:\n{}", self.name, fs::read_to_string(self.file("log"))?);
        Ok(())
    }

    pub(crate) fn kill(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // These fail only if it has ended already.
        let _ = process.stdin.take().map(|mut watcher| watcher.write_all(b"\n"));
        if process.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process(Pid::from_child(&process), self.end);
        }
        let _ = process.wait();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Whether the HTTP server on this loopback port answers a `GET` of `path` with 200.
pub(crate) fn serves(port: u16, path: &str) -> bool {
    let get = || {
        let (mut server, mut reply) = (TcpStream::connect((Ipv4Addr::LOCALHOST, port))?, String::new());
        server.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
        server.read_to_string(&mut reply).map(|_| reply.contains(" 200 "))
    };
    get().unwrap_or(false)
}
