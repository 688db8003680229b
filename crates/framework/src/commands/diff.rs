//! Shows changes to objects as a unified diff.

use super::output;
use serde_json::Value;
use similar::TextDiff;

/// Prints the difference between an object as it is (`live`) and as it would be (`merged`).
///
/// `None` stands for an object that does not exist. Returns whether there was a difference.
pub fn print(label: &str, live: Option<Value>, merged: Option<Value>) -> anyhow::Result<bool> {
    let before = output::yaml(live.as_slice())?;
    let after = output::yaml(merged.as_slice())?;
    let label = output::plain(label);
    let diff = TextDiff::from_lines(&before, &after)
        .unified_diff()
        .header(&format!("live/{label}"), &format!("merged/{label}"))
        .to_string();

    for line in diff.lines() {
        output::print(output::plain(line))?;
    }
    Ok(before != after)
}
