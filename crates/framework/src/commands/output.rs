//! Data goes to stdout, and progress and errors to stderr.

pub use super::yaml::yaml;

use serde::Serialize;
use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

/// A command line that clap could not tell was wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn usage(error: impl Display) -> anyhow::Error {
    Usage(error.to_string()).into()
}

/// Prints a line of data. A reader that has gone away, such as `head`, is no reason to stop halfway through a change.
pub fn print(line: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn progress(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Prints the API server's warnings, as kubectl does.
pub fn warn(warnings: &[String]) {
    for warning in warnings {
        progress(format_args!("Warning: {}", plain(warning)));
    }
}

/// Text from an object must not start a line of its own, or drive the terminal.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(|c| {
            if is_unprintable(c) {
                c.escape_debug().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// Control characters, and those that break a line or turn its direction.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Indented JSON. It also escapes the unprintable characters that JSON allows in a string.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let escape = |c| {
        if c != '\n' && is_unprintable(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    Ok(serde_json::to_string_pretty(value)?
        .chars()
        .map(escape)
        .collect())
}

/// Reports a command's error, if it had one.
pub fn conclude(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    progress(format_args!(
        "error: {}",
        slipway_operator::describe(error.as_ref())
    ));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
