//! Data goes to stdout, and progress and errors to stderr.

use serde::{Serialize, Serializer};
use serde_json::Value;
use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

/// A command line that clap could not tell was wrong.
#[derive(Debug)]
struct Usage(String);

impl Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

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

/// Text from an object must not start a line of its own, or drive the terminal.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

/// Control characters, and those that break a line or turn its direction.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Indented JSON. It also escapes the unprintable characters that JSON allows in a string.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let escape = |c| if c != '\n' && is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    Ok(serde_json::to_string_pretty(value)?.chars().map(escape).collect())
}

/// Reports a command's error, if it had one.
pub fn conclude(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    progress(format_args!("error: {}", slipway_operator::describe(error.as_ref())));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// A YAML stream that kubectl reads back as the same objects.
pub fn yaml(objects: &[Value]) -> anyhow::Result<String> {
    let documents =
        objects.iter().map(|object| serde_saphyr::to_string(&ForKubectl(object))).collect::<Result<Vec<_>, _>>()?;
    Ok(documents.join("---\n"))
}

/// Quotes text that starts with whitespace. kubectl can misjudge the indentation of such a block scalar.
struct ForKubectl<'a>(&'a Value);

impl Serialize for ForKubectl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.starts_with(char::is_whitespace) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForKubectl)),
            Value::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, ForKubectl(value)))),
            scalar => scalar.serialize(serializer),
        }
    }
}
