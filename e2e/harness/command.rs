//! Runs a program to its end.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tokio::io::AsyncWriteExt;

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its stdout, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, reason: &str) -> Self {
        assert!(
            self.code == code && self.stderr.contains(reason),
            "expected exit {code} and {reason:?}: {self:#?}"
        );
        self
    }
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The built binary, or `SLIPWAY_BIN`. It knows no cluster unless the test names one.
pub fn slipway(args: &[&str]) -> Command {
    let mut command = Command::new(
        std::env::var_os("SLIPWAY_BIN").unwrap_or(env!("CARGO_BIN_EXE_slipway").into()),
    );
    command
        .args(args)
        .env("KUBECONFIG", "/nonexistent/kubeconfig")
        .env_remove("RUST_LOG")
        .env_remove("NODE_NAME");
    command
}

pub async fn run(command: Command) -> Ran {
    run_with_input(command, "").await
}

pub async fn run_with_input(command: Command, input: &str) -> Ran {
    let mut command = tokio::process::Command::from(command);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let (_, output) = tokio::join!(
        async move { stdin.write_all(input.as_bytes()).await },
        child.wait_with_output()
    );
    let output = output.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}
