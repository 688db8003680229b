//! A child process that does not outlive its owner.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use crate::{
    Error,
    watchdog::{Watchdog, shell},
};

/// Old servers name a bad flag first, and then print pages of usage.
const LOG_HEAD_LINES: usize = 2;
const LOG_TAIL_LINES: usize = 20;

/// A supervised child process. It is killed, with its descendants, on drop or when this process
/// ends in any way.
///
/// It runs in a separate process group, so a Ctrl-C at the terminal reaches only its owner. A
/// descendant that leaves that group, as a daemon does, is no longer supervised.
#[derive(Debug)]
pub struct Process {
    program: String,
    log: PathBuf,
    child: Child,
    reaped: bool,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts `command` with an empty stdin, and appends its stdout and stderr to `log`.
    pub fn spawn(command: Command, log: &Path) -> Result<Self, Error> {
        Self::spawn_with_stdin(command, log, Stdio::null())
    }

    pub(crate) fn spawn_with_stdin(
        mut command: Command,
        log: &Path,
        stdin: Stdio,
    ) -> Result<Self, Error> {
        let path = PathBuf::from(command.get_program());
        let stdout = File::options()
            .create(true)
            .append(true)
            .open(log)
            .map_err(Error::file("open", log))?;
        let stderr = stdout.try_clone().map_err(Error::file("open", log))?;

        // The watchdog comes first and the program joins its group. So the program is never
        // unwatched, and the watchdog needs no pid, which might be another process's by the time it
        // is used.
        let (watchdog, _) =
            Watchdog::start("echo", "kill -s KILL 0", &[]).map_err(Error::io("start /bin/sh"))?;
        command
            .process_group(watchdog.group())
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        let child = command.spawn().map_err(Error::file("start", &path))?;

        let program = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            program,
            log: log.to_owned(),
            child,
            reaped: false,
            _watchdog: watchdog,
        })
    }

    /// The program's own process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends the program a signal, such as `TERM`, `KILL`, `STOP`, `CONT` or `INT`. Does nothing
    /// once it has exited.
    pub fn signal(&self, name: &str) -> Result<(), Error> {
        if self.reaped {
            return Ok(()); // The id may be another process's by now.
        }
        let send = || {
            let output = shell(r#"kill -s "$1" "$2""#)
                .arg(name)
                .arg(self.id().to_string())
                .output()?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            if output.status.success() {
                Ok(())
            } else {
                Err(io::Error::other(complaint.trim()))
            }
        };
        send().map_err(Error::io(format!("send {name} to {}", self.program)))
    }

    /// The exit status, or `None` while the program runs.
    pub fn try_wait(&mut self) -> Result<Option<ExitStatus>, Error> {
        let status = self
            .child
            .try_wait()
            .map_err(Error::io(format!("wait for {}", self.program)))?;
        self.reaped = status.is_some();
        Ok(status)
    }

    pub(crate) fn program(&self) -> &str {
        &self.program
    }

    pub(crate) fn exit_error(&self, status: ExitStatus) -> Error {
        Error::Exited {
            program: self.program.clone(),
            status,
            log_excerpt: self.log_excerpt(),
        }
    }

    pub(crate) fn log_excerpt(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_else(|error| error.to_string().into_bytes());
        let log = String::from_utf8_lossy(&log);
        let mut lines: Vec<&str> = log.lines().collect();
        if lines.len() > LOG_HEAD_LINES + LOG_TAIL_LINES {
            lines.splice(LOG_HEAD_LINES..lines.len() - LOG_TAIL_LINES, ["[...]"]);
        }
        lines.join("\n")
    }
}

impl Drop for Process {
    /// Ends the program. Its descendants follow when the watchdog is dropped.
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
