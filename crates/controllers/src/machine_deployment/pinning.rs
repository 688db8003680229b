//! Keeps a MachineClass's configuration with the revision that was built from it, so that a
//! rollback returns to that configuration even if the class has been edited since.
//!
//! The current set follows its class. An old set is *pinned*: its template gets an inline copy of
//! the configuration, which wins over the class.

use super::revisions::pinned_config;
use crate::{claim::Claim, delete_priority::ActiveMachines, origin::original_creation_time};
use kube::ResourceExt;
use slipway_api::{
    replacement::same_config,
    v1beta1::{MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_core::Opaque;

/// Pins an old set to the configuration that its oldest Machine was built with. The class cannot be
/// used for that, since it has often been edited together with the template.
pub(super) fn pin_to_machines(set: &mut MachineSet, machines: &ActiveMachines) {
    let provider = &set.spec.template.spec.provider;
    if provider.config.is_some() || provider.class_name().is_none() {
        return;
    }

    let mut claims = Vec::new();
    for active in machines.iter() {
        let machine = &*active.machine;
        if let Some(claim) = Claim::of(machine, &machine.spec.provider) {
            claims.push((original_creation_time(machine), claim));
        }
    }
    if let Some((_, oldest)) = claims.into_iter().min_by_key(|(created, _)| *created) {
        set_pinned_config(set, Some(oldest.config));
    }
}

/// The pinned configuration that the current set keeps. It keeps one only after `rollout undo`, and
/// only while the class says something else.
pub(super) fn config_to_keep(
    set: &MachineSet,
    deployment: &MachineDeployment,
    class: Option<&Opaque>,
) -> Option<Opaque> {
    let rolled_back_to = deployment.annotations().get(annotation::ROLLED_BACK_TO);
    if rolled_back_to != set.metadata.name.as_ref() {
        return None;
    }
    let pinned = pinned_config(set)?;
    if class.is_some_and(|class| same_config(class, pinned)) {
        return None;
    }
    Some(pinned.clone())
}

/// Pins the set to this configuration. `None` only removes the annotation, so the caller must have
/// replaced the template already.
pub(super) fn set_pinned_config(set: &mut MachineSet, config: Option<Opaque>) {
    if config.is_some() {
        set.spec.template.spec.provider.config = config;
        set.annotations_mut()
            .insert(annotation::PINNED_CLASS.to_owned(), String::new());
    } else {
        set.annotations_mut().remove(annotation::PINNED_CLASS);
    }
}
