//! Shows changes to objects as a unified diff.

use super::output;
use serde_json::Value;
use similar::TextDiff;

/// Returns whether there was a difference to print. `None` stands for an object that does not exist.
pub fn print(label: &str, live: Option<Value>, merged: Option<Value>) -> anyhow::Result<bool> {
    let before = output::yaml(live.as_slice())?;
    let after = output::yaml(merged.as_slice())?;
    let label = output::plain(label);
    let diff = TextDiff::from_lines(&before, &after);
    for line in diff
        .unified_diff()
        .header(&format!("live/{label}"), &format!("merged/{label}"))
        .to_string()
        .lines()
    {
        output::print(output::plain(line))?;
    }
    Ok(before != after)
}
