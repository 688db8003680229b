//! Recognises objects that come back from a backup, and makes them safe to store.
//!
//! A restored object has a new UID, and so have its owners. The garbage collector would delete it
//! because of its old owner references, so admission removes those. Sets and deployments then adopt
//! their Machines and sets again by their selectors.

use crate::{
    v1beta1::{Cluster, ControlPlane, Machine, MachineDeployment, MachineSet},
    well_known::annotation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde::de::IgnoredAny;

/// The value that [`annotation::IDENTITY`] should have on this object: `NAME/UID`.
pub fn identity(object: &impl ResourceExt) -> String {
    let name = object.meta().name.as_deref().unwrap_or_default();
    let uid = object.uid().unwrap_or_default();
    format!("{name}/{uid}")
}

/// Whether the object came from a backup: its identity annotation has its own name, but another
/// UID. A copy under a new name counts as a new object.
pub fn is_restored(object: &impl ResourceExt) -> bool {
    identity_has_own_name(object)
        && object.annotations().get(annotation::IDENTITY) != Some(&identity(object))
}

fn identity_has_own_name(object: &impl ResourceExt) -> bool {
    let Some(recorded) = object.annotations().get(annotation::IDENTITY) else {
        return false;
    };
    let Some((name, _uid)) = recorded.split_once('/') else {
        return false;
    };
    object.meta().name.as_deref() == Some(name)
}

/// The owner references that were removed from the object, or `None` if it was never restored or
/// orphaned.
pub fn former_owners(object: &impl ResourceExt) -> Option<Vec<OwnerReference>> {
    let record = object.annotations().get(annotation::FORMER_OWNERS)?;
    Some(serde_json::from_str(record).unwrap_or_default())
}

/// Moves the owner references for which `is_lost` is true to the annotation
/// [`annotation::FORMER_OWNERS`].
///
/// The annotation is added even if there are none, because it also marks the object as restored.
pub fn disown(object: &mut impl ResourceExt, is_lost: impl Fn(&OwnerReference) -> bool) {
    let lost: Vec<OwnerReference> = object
        .owner_references_mut()
        .extract_if(.., |owner| is_lost(owner))
        .collect();
    if object.owner_references().is_empty() {
        object.meta_mut().owner_references = None;
    }

    if !lost.is_empty() || former_owners(object).is_none() {
        object.annotations_mut().insert(
            annotation::FORMER_OWNERS.to_owned(),
            serde_json::json!(lost).to_string(),
        );
    }
}

pub(crate) fn admit_machine(machine: &mut Machine, stored: Option<&Machine>) {
    if let Some(stored) = stored {
        keep_restored_state(machine, stored);
        return;
    }

    // Only controllers write these, so a new Machine that has one comes from a backup.
    let controller_annotations = [
        annotation::CLAIM,
        annotation::PLACEMENT,
        annotation::INHERITED,
    ];
    if !has_any_annotation(machine, &controller_annotations) {
        return;
    }
    disown(machine, |_| true);

    // A Machine that was being deleted at the time of the backup may be half drained. Mark it to go
    // first if its set has too many.
    let was_requested = machine
        .annotations_mut()
        .remove(annotation::DELETION_REQUESTED)
        .is_some();
    if was_requested || machine.metadata.deletion_timestamp.is_some() {
        machine
            .annotations_mut()
            .insert(annotation::DELETE_MACHINE.to_owned(), "yes".to_owned());
    }
}

pub(crate) fn admit_cluster(cluster: &mut Cluster, stored: Option<&Cluster>) {
    match stored {
        Some(stored) => keep_restored_state(cluster, stored),
        None => admit_created(cluster, &[annotation::CLAIM, annotation::PLACEMENT]),
    }
}

pub(crate) fn admit_control_plane(control_plane: &mut ControlPlane, stored: Option<&ControlPlane>) {
    match stored {
        Some(stored) => keep_restored_state(control_plane, stored),
        None if has_any_annotation(control_plane, &[annotation::CONTROL_PLANE_RECORD]) => {
            disown(control_plane, |_| true);
        }
        None => {}
    }
}

pub(crate) fn admit_set(set: &mut MachineSet, stored: Option<&MachineSet>) {
    admit_pool(set, stored, annotation::AUTOSCALER_REVISION);
}

pub(crate) fn admit_deployment(
    deployment: &mut MachineDeployment,
    stored: Option<&MachineDeployment>,
) {
    admit_pool(deployment, stored, annotation::REVISION);
}

fn admit_pool<K: ResourceExt>(pool: &mut K, stored: Option<&K>, revision_annotation: &str) {
    if let Some(stored) = stored {
        keep_restored_state(pool, stored);
        return;
    }

    admit_created(pool, &[revision_annotation]);
    // A copy of another pool may belong to a different Cluster, so it must not keep that pool's
    // placement.
    if has_any_annotation(pool, &[annotation::IDENTITY]) && !identity_has_own_name(pool) {
        pool.annotations_mut().remove(annotation::PLACEMENT);
    }
}

/// Removes the owner references of an object that is being created from a backup.
///
/// A backup may lack the identity annotation. It is then recognised by `controller_annotations`,
/// which only a controller writes.
fn admit_created(object: &mut impl ResourceExt, controller_annotations: &[&str]) {
    if has_any_annotation(object, controller_annotations)
        && !has_any_annotation(object, &[annotation::IDENTITY])
    {
        let record = format!("{}/unknown", object.name_any());
        object
            .annotations_mut()
            .insert(annotation::IDENTITY.to_owned(), record);
    }
    // Only the name is compared: the API server assigns a new UID after admission, whatever UID the
    // client has sent.
    if identity_has_own_name(object) {
        disown(object, |_| true);
    }
}

/// Keeps an update from bringing back a backup's owner references and annotations, as when a
/// restore is run a second time.
fn keep_restored_state<K: ResourceExt>(object: &mut K, stored: &K) {
    let former = former_owners(stored).unwrap_or_default();
    let has_stale_owner = object.owner_references().iter().any(|owner| {
        has_uid(&former, &owner.uid) && !has_uid(stored.owner_references(), &owner.uid)
    });
    if has_stale_owner {
        object.meta_mut().owner_references = stored.meta().owner_references.clone();
    }

    for (key, record) in stored.annotations() {
        let is_kept = match key.as_str() {
            // A move's copy is created as a restored object is, but must not stay marked as one.
            annotation::FORMER_OWNERS => !has_any_annotation(stored, &[annotation::MOVING]),
            annotation::ASSIGNED_REPLICAS => true,
            // An admin ends the wait for a restore by removing an outdated identity, so only a
            // current one is kept.
            annotation::IDENTITY => *record == identity(stored),
            // A backup's record may say that a cluster which runs by now has yet to be made.
            // Only a damaged one may be corrected.
            annotation::CONTROL_PLANE_RECORD => serde_json::from_str::<IgnoredAny>(record).is_ok(),
            annotation::PLACEMENT => !object.annotations().contains_key(key),
            _ => false,
        };
        if is_kept {
            object.annotations_mut().insert(key.clone(), record.clone());
        }
    }
}

fn has_uid(owners: &[OwnerReference], uid: &str) -> bool {
    owners.iter().any(|owner| owner.uid == uid)
}

fn has_any_annotation(object: &impl ResourceExt, annotations: &[&str]) -> bool {
    annotations
        .iter()
        .any(|key| object.annotations().contains_key(*key))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn set(uid: Option<&str>, owner_uid: &str, annotations: Value) -> MachineSet {
        let owner = json!({
            "apiVersion": "cluster.k8s.io/v1beta1",
            "kind": "MachineDeployment",
            "name": "d",
            "uid": owner_uid,
        });
        let metadata = json!({
            "name": "a",
            "uid": uid,
            "ownerReferences": [owner],
            "annotations": annotations,
        });
        serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
    }

    #[test]
    fn only_an_object_from_a_backup_loses_its_owners() {
        for (sent_uid, annotations, is_from_backup) in [
            (None, json!({}), false),
            (None, json!({annotation::IDENTITY: "a/1"}), true),
            (Some("1"), json!({annotation::IDENTITY: "a/1"}), true),
            (None, json!({annotation::AUTOSCALER_REVISION: "2"}), true),
            (
                None,
                json!({annotation::IDENTITY: "original/1", annotation::AUTOSCALER_REVISION: "2"}),
                false,
            ),
        ] {
            let mut created = set(sent_uid, "old", annotations.clone());
            admit_set(&mut created, None);
            let once = created.clone();
            admit_set(&mut created, None);
            assert_eq!(created, once, "admission may run twice");

            created.metadata.uid = Some("2".to_owned());
            assert_eq!(is_restored(&created), is_from_backup, "{annotations}");
            assert_eq!(
                created.owner_references().is_empty(),
                is_from_backup,
                "{annotations}"
            );
        }
    }

    #[test]
    fn applying_the_backup_again_changes_neither_owners_nor_records() {
        let mut backup = set(
            Some("2"),
            "old",
            json!({annotation::IDENTITY: "a/1", annotation::ASSIGNED_REPLICAS: "1"}),
        );
        let records = json!({
            annotation::IDENTITY: "a/2",
            annotation::ASSIGNED_REPLICAS: "5",
            annotation::FORMER_OWNERS: json!(backup.owner_references()).to_string(),
        });
        let stored = set(Some("2"), "new", records);
        admit_set(&mut backup, Some(&stored));
        assert_eq!(backup, stored);
    }
}
