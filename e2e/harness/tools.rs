//! The real programs that `hack/install-test-tools` fetches.

use super::{command::repository, wait::eventually};
use std::{path::PathBuf, process::Command, sync::LazyLock};

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(repository().join("hack/install-test-tools"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
});

pub fn tool_path(name: &str) -> PathBuf {
    let candidates =
        ["helm/bin", "usr/bin", "usr/sbin", "bin"].map(|folder| PREFIX.join(folder).join(name));
    candidates
        .into_iter()
        .find(|path| path.exists())
        .unwrap_or_else(|| panic!("there is no {name} in {PREFIX:?}"))
}

pub fn tool(name: &str, args: &[&str]) -> Command {
    let mut command = Command::new(tool_path(name));
    command.args(args).env(
        "LD_LIBRARY_PATH",
        PREFIX.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH)),
    );
    command
}

pub async fn await_listening(port: u16) {
    eventually("a listener", async || {
        tokio::net::TcpStream::connect(("127.0.0.1", port))
            .await
            .is_ok()
    })
    .await;
}
