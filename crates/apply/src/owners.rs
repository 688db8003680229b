//! Which entries of `managedFields` are those of client-side applies, and how they become ours.

use crate::Options;
use kube::core::Status;
use serde_json::{Value, json};

const KUBECTL: &str = "kubectl-client-side-apply";
/// The server gives it all that an object had when nobody's fields were on record yet.
const UNKNOWN_PAST: &str = "before-first-apply";

pub(crate) fn has_client_side_owner(live: &Value, options: &Options) -> bool {
    client_side_entries(live, options).next().is_some()
}

/// Whether a takeover would end every one of these conflicts.
pub(crate) fn is_only_with_client_side(
    conflicts: &Status,
    live: &Value,
    options: &Options,
) -> bool {
    // The server names an owner only in words. "using" sets an update apart from an apply and from a subresource.
    let owners = client_side_entries(live, options)
        .map(|entry| format!("conflict with {} using ", entry["manager"]));
    let owners: Vec<String> = owners.collect();
    let mut causes = conflicts.details.iter().flat_map(|details| &details.causes);
    causes.all(|cause| owners.iter().any(|owner| cause.message.starts_with(owner)))
}

/// The object's owners, with the fields that client-side applies set at one `apiVersion` given to our own apply.
///
/// An entry describes one version, and an apply has one entry. So each further version needs a turn of its own.
pub(crate) fn inherited(live: &Value, options: &Options) -> Vec<Value> {
    // The annotation's owner goes last, since the annotation is what gives the others away.
    let Some(first) =
        client_side_entries(live, options).min_by_key(|entry| owns_annotation(entry, options))
    else {
        return entries(live).cloned().collect();
    };
    let is_at_version = |entry: &&Value| entry["apiVersion"] == first["apiVersion"];
    let theirs: Vec<&Value> = client_side_entries(live, options)
        .filter(is_at_version)
        .collect();
    let is_ours = |it: &Value| {
        it["manager"] == options.field_manager
            && it["operation"] == "Apply"
            && it["subresource"].is_null()
    };
    let (replaced, others): (Vec<&Value>, Vec<&Value>) =
        entries(live).partition(|entry| is_ours(entry) || theirs.contains(entry));
    let mut heir = first.clone();
    let mut others = Vec::from_iter(others.into_iter().cloned());
    heir["fieldsV1"] = json!({"f:metadata": {"f:name": {}}});
    // What we own at another version is just the manifest, which the coming apply claims again.
    for entry in replaced.into_iter().filter(is_at_version) {
        if entry["manager"] == UNKNOWN_PAST {
            let mut rest = entry.clone();
            unite(
                &mut heir["fieldsV1"],
                &take_claims(&mut rest["fieldsV1"], &last_applied(live, options)),
            );
            others.push(rest);
        } else {
            unite(&mut heir["fieldsV1"], &entry["fieldsV1"]);
        }
    }
    heir["fieldsV1"]["f:metadata"]
        .as_object_mut()
        .map(|metadata| metadata.remove("f:name"));
    heir["manager"] = json!(options.field_manager);
    heir["operation"] = json!("Apply");
    [heir].into_iter().chain(others).collect()
}

/// The set of fields that a takeover cannot remove, since somebody other than a client-side apply has them.
pub(crate) fn others_claims(live: &Value, options: &Options) -> Value {
    let client_side: Vec<&Value> = client_side_entries(live, options).collect();
    let mut claims = json!({});
    entries(live)
        .filter(|entry| !client_side.contains(entry))
        .for_each(|entry| unite(&mut claims, &entry["fieldsV1"]));
    claims
}

/// What our last server-side apply set, with the values that it has now. Null if there was none at this version.
pub(crate) fn applied_server_side(live: &Value, options: &Options) -> Value {
    let is_ours = |entry: &&Value| {
        entry["manager"] == options.field_manager
            && entry["operation"] == "Apply"
            && entry["apiVersion"] == live["apiVersion"]
    };
    entries(live)
        .find(is_ours)
        .map_or(Value::Null, |entry| claimed_part(live, &entry["fieldsV1"]))
}

fn claimed_part(value: &Value, claims: &Value) -> Value {
    match value {
        _ if *claims == json!({}) => value.clone(),
        Value::Object(fields) => {
            let claimed = fields.iter().filter_map(|(key, field)| {
                Some((key, claimed_part(field, claims.get(format!("f:{key}"))?)))
            });
            claimed.collect()
        }
        Value::Array(items) => {
            let claimed = items
                .iter()
                .map(|item| (item, claims_on_item(claims, item)))
                .filter(|(_, claims)| !claims.is_null());
            claimed
                .map(|(item, claims)| claimed_part(item, claims))
                .collect()
        }
        _ => value.clone(),
    }
}

/// The part of a list's set of fields that is about one item, or null.
pub(crate) fn claims_on_item<'a>(claims: &'a Value, item: &Value) -> &'a Value {
    let mut all = claims.as_object().into_iter().flatten();
    all.find(|(key, _)| names_item(key, item))
        .map_or(&Value::Null, |(_, below)| below)
}

fn names_item(key: &str, item: &Value) -> bool {
    match key
        .split_once(':')
        .map(|(sort, text)| (sort, serde_json::from_str(text)))
    {
        Some(("v", Ok(value))) => *item == value,
        // A key may have been left to its default.
        Some(("k", Ok(Value::Object(keys)))) => keys
            .iter()
            .all(|(key, value)| item.get(key).is_none_or(|it| it == value)),
        _ => false,
    }
}

/// What client-side applies last set, with the annotations that say so.
fn last_applied(live: &Value, options: &Options) -> Value {
    let keys = [
        Some(&*options.last_applied_annotation),
        options
            .takes_over_from_kubectl
            .then_some(Options::KUBECTL_LAST_APPLIED),
    ];
    let mut applied = json!({});
    for key in keys.into_iter().flatten() {
        let text = live["metadata"]["annotations"][key]
            .as_str()
            .unwrap_or_default();
        json_patch::merge(
            &mut applied,
            &serde_json::from_str(text).unwrap_or(json!({})),
        );
        json_patch::merge(
            &mut applied,
            &json!({"metadata": {"annotations": {key: ""}}}),
        );
    }
    applied
}

/// Takes out of a set of fields those that `manifest` has.
fn take_claims(claims: &mut Value, manifest: &Value) -> Value {
    let (Some(claims), mut taken) = (claims.as_object_mut(), json!({})) else {
        return json!({});
    };
    claims.retain(|key, below| {
        let part = match key.split_once(':') {
            Some(("f", name)) => manifest.get(name),
            Some(("k" | "v", _)) => manifest
                .as_array()
                .and_then(|items| items.iter().find(|it| names_item(key, it))),
            _ => Some(manifest),
        };
        part.inspect(|part| taken[key] = take_claims(below, part))
            .is_none()
            || *below != json!({})
    });
    taken
}

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
}

/// Only the latest client-side apply owns the annotation. Earlier ones are known by their names.
fn client_side_entries<'a>(live: &'a Value, options: &Options) -> impl Iterator<Item = &'a Value> {
    let updates = || {
        entries(live)
            .filter(|entry| entry["operation"] == "Update" && entry["subresource"].is_null())
    };
    let latest: Vec<&Value> = updates()
        .filter(|entry| owns_annotation(entry, options))
        .collect();
    updates().filter(move |entry| {
        let manager = &entry["manager"];
        (manager == KUBECTL && options.takes_over_from_kubectl)
            || latest
                .iter()
                .any(|it| it["manager"] == *manager || *manager == options.field_manager)
    })
}

fn owns_annotation(entry: &Value, options: &Options) -> bool {
    let owns = |key: &str| {
        entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{key}")].is_object()
    };
    owns(&options.last_applied_annotation)
        || (options.takes_over_from_kubectl && owns(Options::KUBECTL_LAST_APPLIED))
}

/// In a set of fields, an empty object claims a field, and so does `.` among the fields below it.
fn unite(set: &mut Value, other: &Value) {
    let (Some(fields), Some(others)) = (set.as_object_mut(), other.as_object()) else {
        return;
    };
    if fields.is_empty() != others.is_empty() {
        fields.insert(".".to_owned(), json!({}));
    }
    for (key, below) in others {
        unite(fields.entry(key).or_insert_with(|| below.clone()), below);
    }
}
