//! Defaults and validation. They hold at both versions, and faults name the fields as the client sent them.

use crate::v2::Notice;
use slipway_framework::prelude::*;

pub(crate) const SEVERITIES: [&str; 2] = ["Info", "Warning"];

pub(crate) fn default(notice: &mut Notice, _stored: Option<&Notice>) {
    notice
        .spec
        .severity
        .get_or_insert_with(|| SEVERITIES[0].to_owned());
}

pub(crate) fn validate(notice: &Notice, faults: &mut Faults) {
    faults.refuse(match notice.spec.title.as_deref().unwrap_or_default() {
        "" => Some(Fault::required(
            Path::new("spec.title"),
            "a notice needs a headline",
        )),
        title if title.contains('\n') => Some(Fault::invalid(
            Path::new("spec.title"),
            title,
            "must be one line",
        )),
        _ => None,
    });
    let unknown = notice
        .spec
        .severity
        .as_deref()
        .filter(|severity| !SEVERITIES.contains(severity));
    faults.refuse(
        unknown
            .map(|severity| Fault::unsupported(Path::new("spec.severity"), severity, &SEVERITIES)),
    );
}
