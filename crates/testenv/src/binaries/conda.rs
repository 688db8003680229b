//! Installing from conda-forge.

use std::{
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use super::progress::report_progress;
use crate::{Error, scratch::Scratch, server, version::Version};

/// The installers that will do, fastest first.
pub(super) const PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];

const REPORT_INTERVAL: Duration = Duration::from_secs(5);

/// Creates an environment at `prefix`. It can be moved afterwards, as these programs do not depend
/// on their location.
pub(super) fn install(
    program: &Path,
    version: Version,
    staging: &Scratch,
    prefix: &Path,
) -> Result<(), Error> {
    let mut command = Command::new(program);
    command
        .args([
            "create",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix);
    command.args([
        "etcd>=3.4.16",
        &format!("kubernetes-server={version}"),
        &format!("kubernetes-client={version}"),
    ]);

    let mut installer = server::spawn(command, staging)?;
    let started = Instant::now();
    let mut next_report = Duration::ZERO;
    loop {
        match installer.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(installer.exit_error(status)),
            None if started.elapsed() >= next_report => {
                let name = installer.program();
                let seconds = next_report.as_secs();
                report_progress(format_args!(
                    "  {name} is fetching from conda-forge ({seconds} s)"
                ));
                next_report += REPORT_INTERVAL;
            }
            None => thread::sleep(Duration::from_millis(50)),
        }
    }
}
