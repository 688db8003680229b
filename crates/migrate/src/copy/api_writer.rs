//! Writes one copy through the API, as the migrator.

use crate::{
    api::Api,
    error::{CopyError, Error},
    object::{
        finalizers, generation, is_terminating, namespace, resource_version, without,
        without_metadata,
    },
    translate::copied_fields,
};
use kube::api::PropagationPolicy;
use serde_json::{Value, json};
use slipway_apply::Resource;

/// A field that no schema has. Changing it raises the generation.
const COUNTER: &str = "generationCounter";

/// Writes the object, its generation and its status, and then starts its deletion, each only if
/// needed. Returns the copy as it is afterwards.
///
/// It fails with a conflict if the object is no longer as in `existing`.
pub(super) async fn write(
    migrator: &Api,
    kind: &Resource,
    wanted: &Value,
    existing: Option<Value>,
) -> Result<Value, Error> {
    let url = kind.object_url(wanted);
    let mut body = copied_fields(wanted);
    let mut copy = match existing {
        None => {
            let collection = kind.collection_url(namespace(wanted));
            migrator.create(&collection, &body).await?
        }
        Some(existing) if is_main_resource_equal(kind, &existing, &body) => existing,
        Some(existing) => {
            body["metadata"]["resourceVersion"] = json!(resource_version(&existing));
            migrator.replace(&url, &body).await?
        }
    };

    // The status comes second, so that it never tells of a generation that the copy has not reached.
    copy = raise_generation(migrator, &url, copy, generation(wanted)).await?;
    if kind.has_subresource("status") && copy["status"] != wanted["status"] {
        // The server keeps `managedFields` when an update omits them.
        let mut body = without_metadata(&copy, &["managedFields"]);
        body["status"] = wanted.get("status").cloned().unwrap_or(json!({}));
        copy = migrator.replace(&format!("{url}/status"), &body).await?;
    }

    if is_terminating(wanted) && !is_terminating(&copy) {
        let policy = policy_that_keeps_finalizers(&copy);
        migrator.delete_with(&url, policy).await?;
        copy = read(migrator, &url).await?;
    }
    Ok(copy)
}

/// Reads a copy that has just been written.
pub(super) async fn read(migrator: &Api, url: &str) -> Result<Value, Error> {
    let copy = migrator.get(url).await?;
    copy.ok_or(Error::Copy(CopyError::Vanished))
}

async fn raise_generation(
    migrator: &Api,
    url: &str,
    mut copy: Value,
    target: i64,
) -> Result<Value, Error> {
    let set_counter = async |copy: &Value, value: Option<i64>| {
        let metadata = json!({"resourceVersion": resource_version(copy)});
        let patch = json!({"metadata": metadata, COUNTER: value});
        migrator.patch(url, &patch).await
    };
    // Most schemas prune the field as it is stored. Where one keeps it, removing it is a step too.
    for step in generation(&copy)..target {
        let value = copy.get(COUNTER).is_none().then_some(step);
        copy = set_counter(&copy, value).await?;
    }
    if copy.get(COUNTER).is_some() {
        copy = set_counter(&copy, None).await?;
    }
    Ok(copy)
}

/// Whether the two agree in all that a write to the main resource can change.
fn is_main_resource_equal(kind: &Resource, existing: &Value, wanted: &Value) -> bool {
    let ignored: &[&str] = if kind.has_subresource("status") {
        &["status"]
    } else {
        &[]
    };
    without(&copied_fields(existing), ignored) == without(wanted, ignored)
}

/// Deleting with any other policy would add or remove one of the garbage collector's finalizers.
fn policy_that_keeps_finalizers(object: &Value) -> PropagationPolicy {
    let finalizers = finalizers(object);
    if finalizers.contains(&json!("orphan")) {
        PropagationPolicy::Orphan
    } else if finalizers.contains(&json!("foregroundDeletion")) {
        PropagationPolicy::Foreground
    } else {
        PropagationPolicy::Background
    }
}
