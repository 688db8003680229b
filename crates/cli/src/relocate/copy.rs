//! What the copy of an object should be. These are pure functions.
//!
//! A copy has a new UID, generation and creation time, so whatever refers to those is rewritten.

use super::{kind::Kind, object::Object};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use serde_json::{Value, json};
use slipway_api::well_known::{
    GROUP,
    annotation::{
        ASSIGNED_REPLICAS, CLAIM, CONTROL_PLANE_RECORD, IDENTITY, MOVED_FROM, MOVING,
        ORIGINAL_CREATION_TIME, RELEASED_BY,
    },
    moving::PAUSED,
};
use slipway_apply::{json::remove_field, split_api_version};
use std::collections::BTreeMap;

/// The UID of each complete copy, by that of its original.
pub(super) type Uids = BTreeMap<String, String>;

/// The object to create. No controller acts on it, and none answers for it before it is complete.
pub(super) fn initial(original: &Object) -> Object {
    let mut copy = Object {
        kind: original.kind,
        metadata: ObjectMeta {
            name: original.metadata.name.clone(),
            labels: original.metadata.labels.clone(),
            annotations: original.metadata.annotations.clone(),
            finalizers: Some(original.lasting_finalizers()),
            ..ObjectMeta::default()
        },
        body: original.body.clone(),
    };
    remove_field(&mut copy.body, "status");
    copy.annotate(MOVING, PAUSED);
    copy.metadata
        .annotations
        .get_or_insert_default()
        .remove(MOVED_FROM);

    // A delete policy goes by age, and so do revisions that have the same number.
    if original.kind.is_ours()
        && original.annotation(ORIGINAL_CREATION_TIME).is_none()
        && let Some(created) = &original.metadata.creation_timestamp
    {
        copy.annotate(ORIGINAL_CREATION_TIME, created.0.to_string());
    }
    copy
}

/// What to replace the `stored` copy with. Admission takes a new copy for a restored backup, so only
/// an update can give it its owners.
pub(super) fn complete(original: &Object, stored: &Object, uids: &Uids) -> Object {
    let mut copy = initial(original);
    copy.metadata.resource_version = stored.metadata.resource_version.clone();
    copy.metadata.owner_references = Some(owners(original, uids));
    // Server-side apply goes by these to remove a field that a manifest no longer has.
    copy.metadata.managed_fields = original.metadata.managed_fields.clone();

    // An identity that is out of date stays so, since the object is still waiting for a restore.
    let identity = |object: &Object| format!("{}/{}", object.name(), object.uid());
    if original.annotation(IDENTITY) == Some(&identity(original)) {
        copy.annotate(IDENTITY, identity(stored));
    }
    if let Some(record) = original.annotation(RELEASED_BY)
        && let Some((old, new)) = uids.iter().find(|(old, _)| record.starts_with(*old))
    {
        copy.annotate(RELEASED_BY, record.replacen(old, new, 1));
    }
    copy
}

/// The `stored` copy with the original's status.
pub(super) fn with_status(original: &Object, stored: &Object) -> Object {
    let mut status = original.body["status"].clone();
    if !status.is_object() {
        status = json!({});
    }

    translate_generation(&mut status, original, stored);
    if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
        for condition in conditions {
            translate_generation(condition, original, stored);
        }
    }
    let was_sent_to_provider = matches!(original.kind, Kind::Cluster | Kind::Machine)
        && original.annotation(CLAIM).is_some();
    if was_sent_to_provider && status["idempotencyKey"].is_null() {
        status["idempotencyKey"] = json!(original.uid());
    }

    let mut copy = stored.clone();
    copy.body["status"] = status;
    copy
}

/// A ControlPlane that has forgotten since when its members are unhealthy, or `None` if there is
/// nothing to forget. Nobody has watched them during the pause, so that time must not count.
pub(super) fn without_repair_clocks(object: &Object) -> Option<Object> {
    if object.kind != Kind::ControlPlane {
        return None;
    }
    let mut restarted = object.clone();
    for member in restarted
        .body
        .pointer_mut("/status/members")?
        .as_array_mut()?
    {
        remove_field(member, "unhealthySince");
    }
    (restarted.body != object.body).then_some(restarted)
}

/// Keeps `observedGeneration` current if it was, and behind if it was.
fn translate_generation(fields: &mut Value, original: &Object, stored: &Object) {
    if let Some(observed) = fields["observedGeneration"].as_i64()
        && observed > 0
    {
        let is_current = Some(observed) == original.metadata.generation;
        let generation = stored.metadata.generation.unwrap_or(1);
        fields["observedGeneration"] = json!(if is_current {
            generation
        } else {
            generation - 1
        });
    }
}

/// Whether the copy is complete, and of the original as it is now.
pub(super) fn is_current(original: &Object, stored: &Object, uids: &Uids) -> bool {
    stored.annotation(MOVED_FROM) == Some(&original.revision())
        && !stored.is_leaving()
        && stored.owners() == owners(original, uids)
}

/// Whether no update could make this the original's copy.
pub(super) fn is_unusable(original: &Object, stored: &Object) -> bool {
    // Admission lets only the controllers change these.
    let has_old_record = [ASSIGNED_REPLICAS, CONTROL_PLANE_RECORD]
        .into_iter()
        .any(|key| stored.annotation(key) != original.annotation(key));
    has_old_record
        || (stored.is_deleting() && !original.is_deleting())
        || stored
            .original_uid()
            .is_some_and(|uid| uid != original.uid())
}

fn owners(original: &Object, uids: &Uids) -> Vec<OwnerReference> {
    let mut owners = Vec::new();
    for owner in original.owners() {
        match uids.get(&owner.uid) {
            Some(uid) => owners.push(OwnerReference {
                uid: uid.clone(),
                ..owner.clone()
            }),
            // An owner that is gone keeps a deleted Machine's server from being destroyed.
            None if original.is_deleting() && is_in_our_group(owner) => owners.push(owner.clone()),
            None => {}
        }
    }
    owners
}

pub(super) fn is_in_our_group(owner: &OwnerReference) -> bool {
    split_api_version(&owner.api_version).0 == GROUP
}
