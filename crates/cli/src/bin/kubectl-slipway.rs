//! Makes `kubectl slipway` work. kubectl finds this program on `PATH`, and it executes the
//! `slipway` binary in its own folder.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    let slipway = env::current_exe()
        .unwrap_or_default()
        .with_file_name("slipway");
    let error = Command::new(&slipway)
        .arg0("kubectl-slipway")
        .args(env::args_os().skip(1))
        .exec();
    eprintln!("error: cannot run {}: {error}", slipway.display());
    ExitCode::FAILURE
}
