//! Runs rustfmt.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
};

pub(crate) fn format(source: &str) -> io::Result<String> {
    let mut child = Command::new("rustfmt")
        .args(["--edition", "2024"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // rustfmt reads all its input before it writes, so this cannot block on a full pipe.
    let sent = child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(source.as_bytes()));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(message.lines().next().unwrap_or_default()));
    }
    sent.transpose()?;
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
