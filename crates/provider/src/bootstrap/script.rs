//! Makes a user's script runnable.

/// The script in a form that can be run. It may have been written in a Windows editor, and need not
/// name its interpreter.
pub fn script(text: &str) -> String {
    let script = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if script.starts_with("#!") {
        script
    } else {
        format!("#!/bin/sh -e\n{script}")
    }
}
