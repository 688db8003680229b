//! Clean-up that happens however the owning process ends.

use std::{
    env,
    ffi::OsStr,
    io::{self, BufRead, BufReader, PipeWriter},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

/// A shell that is blocked on a pipe from this process. The kernel closes the pipe even after a
/// SIGKILL.
#[derive(Debug)]
pub(crate) struct Watchdog {
    // Fields drop in order: closing the pipe starts the clean-up, and then we wait for it.
    pipe: PipeWriter,
    shell: AwaitedOnDrop,
}

impl Watchdog {
    /// Runs `set_up` now, and `clean_up` once the pipe closes. `set_up` must print one line, which
    /// is returned.
    pub(crate) fn start(
        set_up: &str,
        clean_up: &str,
        args: &[&OsStr],
    ) -> io::Result<(Self, String)> {
        // The kernel sends HUP to a group that is orphaned while one of its members is stopped.
        let script = format!("trap '' HUP INT PIPE TERM; {set_up} || exit; read -r _; {clean_up}");
        let (stdin, pipe) = io::pipe()?;
        let (stdout, stdout_writer) = io::pipe()?;
        let child = shell(&script)
            .args(args)
            .stdin(stdin)
            .stderr(stdout_writer.try_clone()?)
            .stdout(stdout_writer)
            .spawn()?;
        let watchdog = Self {
            pipe,
            shell: AwaitedOnDrop(child),
        };

        // Once there is a line, the trap is in place.
        let mut line = String::new();
        BufReader::new(stdout).read_line(&mut line)?;
        Ok((watchdog, line.trim_end().to_owned()))
    }

    /// The process group that the watchdog leads.
    pub(crate) fn group(&self) -> i32 {
        self.shell.0.id().cast_signed()
    }

    /// A copy of the pipe. The clean-up waits until every process that holds one has exited.
    pub(crate) fn keep_alive_stdin(&self) -> io::Result<Stdio> {
        self.pipe.try_clone().map(Stdio::from)
    }
}

/// Runs a script in a process group of its own, which a Ctrl-C at the terminal does not reach.
pub(crate) fn shell(script: &str) -> Command {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.push(env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "slipway-testenv"])
        .env("PATH", path)
        .process_group(0);
    command
}

#[derive(Debug)]
struct AwaitedOnDrop(Child);

impl Drop for AwaitedOnDrop {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
