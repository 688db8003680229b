//! Why an object is refused.
//!
//! `refuse` marks the rules of the 2018 server, and those that no working manifest can break. `refuse_or_warn` marks
//! the rules that are new: they only warn at v1alpha1, so that every old manifest still applies.

mod cluster;
mod cluster_addon;
pub(crate) mod host;
mod machine;
mod machine_deployment;
mod machine_health_check;
mod machine_set;
mod pool;
mod provider;

use crate::{Policy, well_known::annotation};
use kube::ResourceExt;
use slipway_core::{Fault, Path};

/// The validator of every kind.
pub(crate) struct Rules(pub(crate) Policy);

pub(crate) fn protection(object: &impl ResourceExt) -> Option<Fault> {
    let path = Path::new("metadata.annotations").key(annotation::PROTECT);
    let protected = object.annotations().contains_key(annotation::PROTECT);
    protected.then(|| Fault::forbidden(path, "protects this object from deletion; remove the annotation first"))
}

fn check_not_negative(path: Path, value: Option<i32>) -> Option<Fault> {
    value.filter(|value| *value < 0).map(|value| Fault::invalid(path, value, "must not be negative"))
}

fn empty_selector(path: Path) -> Fault {
    Fault::required(path, "an empty selector would take every Machine in the namespace")
}

fn is_plain_percentage(text: &str) -> bool {
    text.strip_suffix('%').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
