//! Recognises objects that come back from a backup, and makes them safe to store.
//!
//! A restored object has a new UID, and so have its owners. The garbage collector would delete it for its old owner
//! references, so admission takes those away. Sets and deployments then adopt their members by their selectors.

use crate::{
    v1beta1::{Cluster, Machine, MachineDeployment, MachineSet},
    well_known::annotation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;

/// The value that [`annotation::IDENTITY`] should have on this object.
pub fn identity(object: &impl ResourceExt) -> String {
    format!(
        "{}/{}",
        object.meta().name.as_deref().unwrap_or_default(),
        object.uid().unwrap_or_default()
    )
}

/// Whether the object records its own name with another UID. A copy under a new name is a new object.
pub fn is_restored(object: &impl ResourceExt) -> bool {
    records_own_name(object)
        && object.annotations().get(annotation::IDENTITY) != Some(&identity(object))
}

fn records_own_name(object: &impl ResourceExt) -> bool {
    let recorded = object
        .annotations()
        .get(annotation::IDENTITY)
        .and_then(|record| record.split_once('/'));
    recorded.is_some_and(|(name, _)| object.meta().name.as_deref() == Some(name))
}

/// The owners that the object has lost, or `None` if it was never restored or left behind.
pub fn former_owners(object: &impl ResourceExt) -> Option<Vec<OwnerReference>> {
    let record = object.annotations().get(annotation::FORMER_OWNERS)?;
    Some(serde_json::from_str(record).unwrap_or_default())
}

/// Moves the owner references that `is_lost` picks to [`annotation::FORMER_OWNERS`].
pub fn disown(object: &mut impl ResourceExt, is_lost: impl Fn(&OwnerReference) -> bool) {
    let lost: Vec<OwnerReference> = object
        .owner_references_mut()
        .extract_if(.., |owner| is_lost(owner))
        .collect();
    object
        .meta_mut()
        .owner_references
        .take_if(|owners| owners.is_empty());
    if !lost.is_empty() || former_owners(object).is_none() {
        object.annotations_mut().insert(
            annotation::FORMER_OWNERS.to_owned(),
            serde_json::json!(lost).to_string(),
        );
    }
}

pub(crate) fn admit_machine(machine: &mut Machine, stored: Option<&Machine>) {
    if let Some(stored) = stored {
        return keep_records(machine, stored);
    }
    if has_any(
        machine,
        &[
            annotation::CLAIM,
            annotation::PLACEMENT,
            annotation::INHERITED,
        ],
    ) {
        disown(machine, |_| true);
        // It was on its way out and may be half drained, so it is the one to go if its set has too many.
        let was_chosen = machine
            .annotations_mut()
            .remove(annotation::DELETION_REQUESTED)
            .is_some();
        if was_chosen || machine.metadata.deletion_timestamp.is_some() {
            machine
                .annotations_mut()
                .insert(annotation::DELETE_MACHINE.to_owned(), "yes".to_owned());
        }
    }
}

pub(crate) fn admit_cluster(cluster: &mut Cluster, stored: Option<&Cluster>) {
    match stored {
        Some(stored) => keep_records(cluster, stored),
        None => admit_created(cluster, &[annotation::CLAIM, annotation::PLACEMENT]),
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
        return keep_records(pool, stored);
    }
    admit_created(pool, &[revision_annotation]);
    // A copy of another pool need not be in that pool's Cluster.
    if has_any(pool, &[annotation::IDENTITY]) && !records_own_name(pool) {
        pool.annotations_mut().remove(annotation::PLACEMENT);
    }
}

/// `signs` are annotations that only a controller writes. They show a backup that has no identity on record.
fn admit_created(object: &mut impl ResourceExt, signs: &[&str]) {
    if has_any(object, signs) && !has_any(object, &[annotation::IDENTITY]) {
        let record = format!("{}/unknown", object.name_any());
        object
            .annotations_mut()
            .insert(annotation::IDENTITY.to_owned(), record);
    }
    // The API server gives a new UID after admission, whatever UID the client has sent.
    if records_own_name(object) {
        disown(object, |_| true);
    }
}

/// Keeps an update from bringing back what a backup says, as when a restore is run a second time.
fn keep_records<K: ResourceExt>(object: &mut K, stored: &K) {
    let former = former_owners(stored).unwrap_or_default();
    let is_stale = |owner: &OwnerReference| {
        let is_same = |other: &OwnerReference| other.uid == owner.uid;
        former.iter().any(is_same) && !stored.owner_references().iter().any(is_same)
    };
    if object.owner_references().iter().any(is_stale) {
        object.meta_mut().owner_references = stored.meta().owner_references.clone();
    }
    for (key, record) in stored.annotations() {
        let is_kept = match key.as_str() {
            annotation::FORMER_OWNERS | annotation::ASSIGNED_REPLICAS => true,
            // Removing an earlier identity is how an admin ends the wait for a restore.
            annotation::IDENTITY => *record == identity(stored),
            annotation::PLACEMENT => !object.annotations().contains_key(key),
            _ => false,
        };
        if is_kept {
            object.annotations_mut().insert(key.clone(), record.clone());
        }
    }
}

fn has_any(object: &impl ResourceExt, annotations: &[&str]) -> bool {
    annotations
        .iter()
        .any(|key| object.annotations().contains_key(*key))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn set(uid: Option<&str>, owner_uid: &str, annotations: Value) -> MachineSet {
        let owner = json!({"apiVersion": "cluster.k8s.io/v1beta1", "kind": "MachineDeployment", "name": "d", "uid": owner_uid});
        let metadata = json!({"name": "a", "uid": uid, "ownerReferences": [owner], "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}})).unwrap()
    }

    #[test]
    fn only_an_object_with_an_earlier_life_loses_its_owners() {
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
