//! What commands print. Data goes to stdout, and progress, warnings and errors go to stderr.

pub use super::yaml::yaml;

use serde::Serialize;
use slipway_operator::describe;
use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

#[derive(Debug, thiserror::Error)]
#[error("there are differences")]
struct Differs;

/// Makes the result of a comparison that has printed its differences.
///
/// [`conclude`] gives it exit code 1, and prints nothing more.
pub fn differs() -> anyhow::Error {
    Differs.into()
}

/// Makes an error for a mistake in the command line that clap could not detect.
///
/// [`conclude`] gives it exit code 2, as clap does for the mistakes that it finds.
pub fn usage(error: impl Display) -> anyhow::Error {
    UsageError(error.to_string()).into()
}

/// Prints a line of data to stdout.
///
/// A broken pipe is not an error: a reader such as `head` must not stop a change halfway.
pub fn print(line: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints a line to stderr. Unlike `eprintln!`, it does not panic if stderr is closed.
pub fn progress(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Prints the API server's warnings to stderr, as kubectl does.
pub fn warn(warnings: &[String]) {
    for warning in warnings {
        progress(format_args!("Warning: {}", plain(warning)));
    }
}

/// Asks a question on stderr, and returns whether stdin answers yes. The command should have a flag
/// `--yes` that skips it.
pub fn confirm(question: &str) -> bool {
    write!(io::stderr(), "{} [y/N] ", plain(question)).ok();
    let Some(Ok(answer)) = io::stdin().lines().next() else {
        progress("\nThere is nobody to ask. Pass --yes to go on unasked.");
        return false;
    };
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Escapes unprintable characters.
///
/// Use it on any text that comes from an object, which could otherwise fake a line of output or
/// send commands to the terminal.
pub fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if is_unprintable(character) {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Whether it is a control character, or one that breaks a line or changes the text's direction.
fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Formats a value as indented JSON that is safe to show on a terminal.
///
/// JSON allows some unprintable characters in a string. This escapes them too.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut escaped = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        if character != '\n' && is_unprintable(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

/// Prints a command's error, if it had one, and returns the exit code.
///
/// The code is 0 for success, 2 for a [`usage`] error, and 1 for any other error.
pub fn conclude(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if !error.is::<Differs>() {
        progress(format_args!("error: {}", describe(error.as_ref())));
    }
    if error.is::<UsageError>() {
        ExitCode::from(2)
    } else {
        ExitCode::FAILURE
    }
}
