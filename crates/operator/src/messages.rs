//! Wording that errors and logs share.

use crate::kubeconfig::advice;
use std::{error::Error, path::PathBuf};

/// An error and its causes on one line, for a log or a status message.
///
/// A cause that an earlier message already quotes is left out. An error from the API server is
/// given as the server's own message. Some certificate errors get advice on what to do.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut text = String::new();
    let mut next = Some(error);
    while let Some(cause) = next {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            append(&mut text, ": ", &status.message);
            break;
        }
        append(&mut text, ": ", &cause.to_string());
        next = cause.source();
    }

    if let Some(advice) = advice(&text) {
        append(&mut text, "; ", advice);
    }
    text.replace(char::is_control, " ")
}

/// Adds `part` to `text`, unless it is there already.
fn append(text: &mut String, separator: &str, part: &str) {
    if text.contains(part) {
        return;
    }
    if !text.is_empty() {
        text.push_str(separator);
    }
    text.push_str(part);
}

/// What the user calls this binary, which need not be the operator's name.
pub(crate) fn program_name() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
