//! Wording that errors and logs share.

/// An error with its causes, on one line. The API server's own message says all that there is to say of its errors.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let (part, is_last) = match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => (status.message.clone(), true),
            _ => (cause.to_string(), false),
        };
        if !text.contains(&part) {
            text = if text.is_empty() {
                part
            } else {
                format!("{text}: {part}")
            };
        }
        if is_last {
            break;
        }
    }
    if let Some(advice) = crate::kubeconfig::advice(&text).filter(|advice| !text.contains(advice)) {
        text = format!("{text}; {advice}");
    }
    text.replace(char::is_control, " ")
}

/// What the user calls this binary, which need not be the operator's name.
pub(crate) fn program_name() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
