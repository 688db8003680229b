//! Keeps what a MachineClass said with the revision that was built from it, so that a rollback returns to that.
//!
//! The current set follows its class. A set that is superseded gets an inline copy, which wins over the class.

use super::revisions::pinned_config;
use crate::{claim::Claim, origin::original_creation_time, standing::Roster};
use kube::ResourceExt;
use slipway_api::{
    replacement::same_config,
    v1beta1::{MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_core::Opaque;

/// Pins an old set to the configuration of its oldest Machine. The class itself has often been edited by now.
pub(super) fn pin_to_machines(set: &mut MachineSet, roster: &Roster) {
    let provider = &set.spec.template.spec.provider;
    if provider.config.is_some() || provider.class_name().is_none() {
        return;
    }
    let machines = roster.members.iter().map(|member| &*member.machine);
    let claims = machines.filter_map(|machine| {
        Some((
            original_creation_time(machine),
            Claim::of(machine, &machine.spec.provider)?,
        ))
    });
    if let Some((_, claim)) = claims.min_by_key(|(born, _)| *born) {
        pin(set, Some(claim.config));
    }
}

/// The copy that the current set keeps: only after `rollout undo`, and only while the class says something else.
pub(super) fn kept_pin(
    set: &MachineSet,
    deployment: &MachineDeployment,
    class: Option<&Opaque>,
) -> Option<Opaque> {
    let is_rolled_back_to =
        deployment.annotations().get(annotation::ROLLED_BACK_TO) == set.metadata.name.as_ref();
    let pinned = pinned_config(set).filter(|_| is_rolled_back_to)?;
    (!class.is_some_and(|class| same_config(class, pinned))).then(|| pinned.clone())
}

/// Without a configuration, it only takes the mark off: the caller has just replaced the template.
pub(super) fn pin(set: &mut MachineSet, config: Option<Opaque>) {
    if config.is_some() {
        set.spec.template.spec.provider.config = config;
        set.annotations_mut()
            .insert(annotation::PINNED_CLASS.to_owned(), String::new());
    } else {
        set.annotations_mut().remove(annotation::PINNED_CLASS);
    }
}
