//! The deletions that can be refused by looking at the object alone.

use crate::{
    policy::Policy,
    v1beta1::{Host, MachineSet},
    well_known::annotation,
};
use kube::ResourceExt;
use slipway_core::{Fault, Path, has_marker};

/// Refuses to delete an object that has the `protect` annotation.
pub(crate) fn check_unprotected(object: &impl ResourceExt) -> Option<Fault> {
    if !has_marker(object, annotation::PROTECT) {
        return None;
    }
    let path = Path::new("metadata.annotations").key(annotation::PROTECT);
    let detail = "protects this object from deletion; remove the annotation first";
    Some(Fault::forbidden(path, detail))
}

/// As [`check_unprotected`]. Another controller copies a deployment's annotations to its sets and
/// never removes them, so there the annotation says nothing about the set.
pub(crate) fn check_set(policy: &Policy, set: &MachineSet) -> Option<Fault> {
    let mut owners = set.owner_references().iter();
    if policy.is_standing_aside() && owners.any(|owner| owner.controller == Some(true)) {
        return None;
    }
    check_unprotected(set)
}

/// Refuses to delete a Host that a Machine has claimed.
pub(crate) fn check_unclaimed(host: &Host) -> Option<Fault> {
    let machine = host.spec.claimed_by()?;
    let detail = format!(
        "the Machine {machine} has this Host; delete that first, or set this field to \"\""
    );
    Some(Fault::forbidden(Path::new("spec.claimedBy"), detail))
}
