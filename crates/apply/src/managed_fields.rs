//! Finds the entries of `managedFields` that client-side applies made, and hands their fields over
//! to our server-side apply.

use crate::{
    error::causes,
    field_set,
    json::{items, remove_field, text},
    options::Options,
};
use kube::core::Status;
use serde_json::{Value, json};

const KUBECTL_CLIENT_SIDE: &str = "kubectl-client-side-apply";
/// The manager that the server gives all the fields that an object had before it tracked any.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";

pub(crate) fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

pub(crate) fn has_client_side_entry(live: &Value, options: &Options) -> bool {
    !client_side_entries(live, options).is_empty()
}

/// Whether every one of these conflicts is with a client-side apply, so that a takeover ends it.
pub(crate) fn conflicts_only_with_client_side(
    conflicts: &Status,
    live: &Value,
    options: &Options,
) -> bool {
    // The server names the other manager only in the message. It follows the name with "using" for
    // an update, but not for an apply or for a write to a subresource.
    let prefixes: Vec<String> = client_side_entries(live, options)
        .iter()
        .map(|entry| format!("conflict with {} using ", entry["manager"]))
        .collect();
    causes(conflicts).iter().all(|cause| {
        prefixes
            .iter()
            .any(|prefix| cause.message.starts_with(prefix))
    })
}

/// The object's `managedFields`, with the fields that client-side applies set at one `apiVersion`
/// moved to our own entry.
///
/// An entry describes one `apiVersion`, and an apply has only one entry. So each further version
/// needs a takeover of its own.
pub(crate) fn after_takeover(live: &Value, options: &Options) -> Vec<Value> {
    // The entry that manages the last-applied annotation goes last, since the other client-side
    // entries are recognised through it.
    let client_side = client_side_entries(live, options);
    let Some(&first) = client_side
        .iter()
        .min_by_key(|entry| manages_last_applied(entry, options))
    else {
        return entries(live).to_vec();
    };

    // An empty field set would count as a leaf, so start with a placeholder and remove it later.
    let mut fields = json!({"f:metadata": {"f:name": {}}});
    let mut others = Vec::new();
    let mut remainders = Vec::new();
    for entry in entries(live) {
        let is_at_version = entry["apiVersion"] == first["apiVersion"];
        let is_ours = is_our_apply(entry, options) && entry["subresource"].is_null();
        if is_at_version && (is_ours || client_side.contains(&entry)) {
            if entry["manager"] == BEFORE_FIRST_APPLY {
                // This entry mixes everybody's fields. Take only those of the last manifest.
                let mut remainder = entry.clone();
                let applied = last_applied(live, options);
                let taken = field_set::split_off(&mut remainder["fieldsV1"], &applied);
                field_set::extend(&mut fields, &taken);
                remainders.push(remainder);
            } else {
                field_set::extend(&mut fields, &entry["fieldsV1"]);
            }
        } else if !is_ours {
            // Our own entry at another version is dropped. It holds only the manifest's fields,
            // which the next apply records again.
            others.push(entry.clone());
        }
    }
    remove_field(&mut fields["f:metadata"], "f:name");

    let mut ours = first.clone();
    ours["manager"] = json!(options.field_manager);
    ours["operation"] = json!("Apply");
    ours["fieldsV1"] = fields;
    [vec![ours], others, remainders].concat()
}

/// The field set of every manager but the client-side applies. A takeover removes none of these.
pub(crate) fn fields_of_other_managers(live: &Value, options: &Options) -> Value {
    let client_side = client_side_entries(live, options);
    let mut fields = json!({});
    for entry in entries(live) {
        if !client_side.contains(&entry) {
            field_set::extend(&mut fields, &entry["fieldsV1"]);
        }
    }
    fields
}

/// The fields that our last server-side apply set, with their live values. Null if there was no
/// such apply at the object's `apiVersion`.
pub(crate) fn applied_server_side(live: &Value, options: &Options) -> Value {
    for entry in entries(live) {
        if is_our_apply(entry, options) && entry["apiVersion"] == live["apiVersion"] {
            return field_set::extract(&entry["fieldsV1"], live);
        }
    }
    Value::Null
}

fn is_our_apply(entry: &Value, options: &Options) -> bool {
    entry["manager"] == options.field_manager && entry["operation"] == "Apply"
}

/// Only the latest client-side apply manages the last-applied annotation. The entries of earlier
/// ones are recognised by their manager, which is the latest one's, or ours, or kubectl's.
fn client_side_entries<'a>(live: &'a Value, options: &Options) -> Vec<&'a Value> {
    let mut updates: Vec<&Value> = entries(live)
        .iter()
        .filter(|entry| entry["operation"] == "Update" && entry["subresource"].is_null())
        .collect();
    let latest_managers: Vec<&Value> = updates
        .iter()
        .copied()
        .filter(|entry| manages_last_applied(entry, options))
        .map(|entry| &entry["manager"])
        .collect();

    updates.retain(|entry| {
        let manager = &entry["manager"];
        latest_managers.contains(&manager)
            || (*manager == options.field_manager && !latest_managers.is_empty())
            || (manager == KUBECTL_CLIENT_SIDE && options.takes_over_from_kubectl)
    });
    updates
}

/// The annotations in which the client-side applies that we take over keep their manifest.
fn last_applied_annotations(options: &Options) -> Vec<&str> {
    let mut keys = vec![options.last_applied_annotation.as_str()];
    if options.takes_over_from_kubectl {
        keys.push(Options::KUBECTL_LAST_APPLIED);
    }
    keys
}

fn manages_last_applied(entry: &Value, options: &Options) -> bool {
    let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
    last_applied_annotations(options)
        .iter()
        .any(|key| field_set::of_field(annotations, key).is_object())
}

/// All that client-side applies last set: their manifests, and the annotations that hold those.
fn last_applied(live: &Value, options: &Options) -> Value {
    let mut applied = json!({});
    for key in last_applied_annotations(options) {
        let manifest = text(&live["metadata"]["annotations"][key]);
        let manifest = serde_json::from_str(manifest).unwrap_or(json!({}));
        json_patch::merge(&mut applied, &manifest);
        json_patch::merge(
            &mut applied,
            &json!({"metadata": {"annotations": {key: ""}}}),
        );
    }
    applied
}
