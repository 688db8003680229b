//! The defaults and the validation, which the admission webhooks run.
//!
//! They are written for the stored version alone, and apply to both. A fault in `spec.title` is
//! reported to a v1 client as one in `spec.message.subject`.

use crate::v2::Notice;
use slipway_framework::prelude::*;

pub(crate) const DEFAULT_SEVERITY: &str = "Info";
const SEVERITIES: [&str; 2] = [DEFAULT_SEVERITY, "Warning"];

/// Fills in unset fields. On an update, `_stored` is the Notice as it was before.
pub(crate) fn default(notice: &mut Notice, _stored: Option<&Notice>) {
    if notice.spec.severity.is_none() {
        notice.spec.severity = Some(DEFAULT_SEVERITY.to_owned());
    }
}

/// Checks a Notice after defaulting. It reports every fault, and not just the first.
pub(crate) fn validate(notice: &Notice, faults: &mut Faults) {
    let title = notice.spec.title.as_deref().unwrap_or_default();
    let title_path = Path::new("spec.title");
    if title.is_empty() {
        faults.refuse([Fault::required(title_path, "a notice needs a headline")]);
    } else if title.contains('\n') {
        faults.refuse([Fault::invalid(title_path, title, "must be one line")]);
    }

    if let Some(severity) = notice.spec.severity.as_deref()
        && !SEVERITIES.contains(&severity)
    {
        let severity_path = Path::new("spec.severity");
        faults.refuse([Fault::unsupported(severity_path, severity, &SEVERITIES)]);
    }
}
