//! What happens to the members of a ControlPlane that is deleted.

use super::{
    secrets::ClusterSecrets,
    services::Services,
    template::{DRAIN_HOOK, TERMINATE_HOOK},
};
use crate::{
    ancestors::Ancestors,
    crds::is_crd_deleted,
    deletion_request,
    metadata::{has_finalizer, is_deleting, is_orphaning, namespace_of},
    ownership::remove_owner,
    protection::{PROTECTED, inherited_protection, is_confirmed, is_protected, own_protection},
    report::{Wait, listed},
    self_management,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{ControlPlane, Machine},
    well_known::{annotation, finalizer, label},
};
use slipway_core::has_marker;
use slipway_operator::{Key, ReconcileError, WriteError, Writer};
use std::sync::Arc;

/// Takes the next step of the deletion. Returns what it waits for, or `None` once the ControlPlane
/// is gone.
pub(super) async fn advance(
    services: &Services,
    control_plane: &ControlPlane,
    writer: &Writer,
) -> Result<Option<Wait>, ReconcileError> {
    if !has_finalizer(control_plane, finalizer::CONTROL_PLANE) {
        return Ok(Some(Wait::for_other_finalizers()));
    }
    let client = &services.client;
    let fleet = &services.fleet;
    let key = Key::of(control_plane);
    let ancestors = Ancestors::of_control_plane(client, control_plane).await?;
    if let Some(pause) = ancestors.pause() {
        return Ok(Some(pause));
    }
    // A Machine that the cache has yet to show would be left behind.
    writer
        .require_fresh(&fleet.machines, key.namespace(), "")
        .await?;
    let members = fleet.machines_of(control_plane);

    let keeps_servers = has_marker(control_plane, annotation::ABANDON)
        || is_orphaning(control_plane)
        || ancestors.is_abandoning()
        || is_crd_deleted::<ControlPlane>(client).await?;
    if keeps_servers {
        for machine in &members {
            orphan(
                services,
                control_plane,
                machine,
                ancestors.are_orphans_deleted(),
                writer,
            )
            .await?;
        }
    } else {
        if let Some(wait) = obstacle(services, control_plane, &ancestors, &members).await? {
            return Ok(Some(wait));
        }
        if !members.is_empty() {
            for machine in &members {
                destroy(services, machine, writer).await?;
            }
            let names = listed(members.iter().map(|machine| machine.name_any()));
            let message = format!("waiting for the deletion of {names}");
            return Ok(Some(Wait::new("DeletingMembers", message)));
        }
        if let Err(wait) = ClusterSecrets::new(client, key).delete().await {
            return Ok(Some(wait));
        }
    }

    let cache = &fleet.control_planes;
    writer
        .remove_finalizer(cache, control_plane, finalizer::CONTROL_PLANE)
        .await?;
    Ok(None)
}

async fn obstacle(
    services: &Services,
    control_plane: &ControlPlane,
    ancestors: &Ancestors,
    members: &[Arc<Machine>],
) -> kube::Result<Option<Wait>> {
    if is_protected(control_plane) {
        return Ok(Some(own_protection()));
    }
    if let Some(protector) = ancestors
        .protector()
        .filter(|_| !is_confirmed(control_plane))
    {
        return Ok(Some(inherited_protection(&protector)));
    }
    if let Some(machine) = members.iter().find(|machine| is_protected(&***machine)) {
        let message = format!("the Machine {} is protected", machine.name_any());
        return Ok(Some(Wait::new(PROTECTED, message)));
    }

    // Once the members are being destroyed, nothing is gained by stopping halfway.
    if members
        .iter()
        .all(|machine| !machine.annotations().contains_key(TERMINATE_HOOK))
    {
        return Ok(None);
    }
    if let Some(wait) = self_management::check(&services.client, &Key::of(control_plane)).await? {
        return Ok(Some(wait));
    }

    let fleet = &services.fleet;
    let workers: Vec<String> = fleet
        .machines
        .each(fleet.machines.keys_in(namespace_of(control_plane)))
        .filter(|machine| !machine.spec.is_control_plane())
        .filter(|machine| fleet.cluster_of_machine(machine) == control_plane.metadata.name)
        .map(|machine| machine.name_any())
        .collect();
    Ok((!workers.is_empty()).then(|| {
        let message = format!("it outlasts its Cluster's workers: {}", listed(&workers));
        Wait::new("WaitingForWorkers", message)
    }))
}

/// No member leaves etcd first, and none is drained: all of them go.
async fn destroy(
    services: &Services,
    machine: &Machine,
    writer: &Writer,
) -> Result<(), WriteError> {
    let machines = &services.fleet.machines;
    if !is_deleting(machine) {
        return deletion_request::delete(machines, machine, writer).await;
    }
    let mut desired = without_hooks(machine);
    let annotations = desired.annotations_mut();
    annotations.insert(annotation::SKIP_DRAIN.to_owned(), String::new());
    writer.update(machines, machine, &desired).await?;
    Ok(())
}

/// Lets a Machine go on without its ControlPlane. One that is deleted anyway must keep its server.
async fn orphan(
    services: &Services,
    control_plane: &ControlPlane,
    machine: &Machine,
    will_be_deleted: bool,
    writer: &Writer,
) -> Result<(), WriteError> {
    let is_member = machine.annotations().contains_key(TERMINATE_HOOK);
    let mut desired = without_hooks(machine);
    remove_owner(&mut desired, control_plane);
    desired.labels_mut().remove(label::CONTROL_PLANE);
    if is_member && (will_be_deleted || is_deleting(machine)) {
        let annotations = desired.annotations_mut();
        annotations.insert(annotation::ABANDON.to_owned(), String::new());
    }
    writer
        .update(&services.fleet.machines, machine, &desired)
        .await?;
    Ok(())
}

fn without_hooks(machine: &Machine) -> Machine {
    let mut machine = machine.clone();
    let annotations = machine.annotations_mut();
    annotations.retain(|key, _| key != DRAIN_HOOK && key != TERMINATE_HOOK);
    machine
}
