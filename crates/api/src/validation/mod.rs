//! Why an object is refused.
//!
//! `refuse` marks the rules of the 2018 server, and those that no working manifest can break. `refuse_or_warn` marks
//! the rules that are new: they only warn at v1alpha1, so that every old manifest still applies.

mod annotations;
mod autoscaler;
mod cluster;
mod cluster_addon;
pub(crate) mod host;
mod machine;
mod machine_deployment;
mod machine_health_check;
mod machine_set;
mod pool;
mod provider;

use crate::{Policy, restore::former_owners, well_known::annotation};
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Path, has_marker};

/// The validator of every kind.
pub(crate) struct Rules(pub(crate) Policy);

pub(crate) fn protection(object: &impl ResourceExt) -> Option<Fault> {
    let path = Path::new("metadata.annotations").key(annotation::PROTECT);
    let protected = has_marker(object, annotation::PROTECT);
    protected.then(|| {
        Fault::forbidden(
            path,
            "protects this object from deletion; remove the annotation first",
        )
    })
}

/// An object that was let in with warnings must be able to come back from a backup at the stored version.
fn excuse_restored<K: ResourceExt>(object: &K, stored: Option<&K>, faults: &mut Faults) {
    if stored.is_none() && former_owners(object).is_some() {
        faults.be_lenient();
    }
}

fn check_not_negative(path: Path, value: Option<i32>) -> Option<Fault> {
    value
        .filter(|value| *value < 0)
        .map(|value| Fault::invalid(path, value, "must not be negative"))
}

fn empty_selector(path: Path) -> Fault {
    Fault::required(
        path,
        "an empty selector would take every Machine in the namespace",
    )
}

fn is_plain_percentage(text: &str) -> bool {
    text.strip_suffix('%')
        .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
