//! The validator, and the small checks that several kinds share.

use crate::{policy::Policy, restore::former_owners};
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Path};

/// The validator of every kind.
pub(crate) struct Rules {
    pub(crate) policy: Policy,
}

/// Turns the newer rules' refusals into warnings if the object is being restored from a backup.
///
/// It may have been admitted at v1alpha1 with warnings, and a backup holds it at v1beta1, where the
/// same faults are refused.
pub(super) fn be_lenient_if_restored<K: ResourceExt>(
    object: &K,
    stored: Option<&K>,
    faults: &mut Faults,
) {
    if stored.is_none() && former_owners(object).is_some() {
        faults.be_lenient();
    }
}

pub(super) fn check_not_negative(path: Path, value: Option<i32>) -> Option<Fault> {
    let value = value?;
    (value < 0).then(|| Fault::invalid(path, value, "must not be negative"))
}

pub(super) fn empty_selector(path: Path) -> Fault {
    Fault::required(
        path,
        "an empty selector would take every Machine in the namespace",
    )
}
