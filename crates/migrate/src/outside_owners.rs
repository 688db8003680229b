//! Finds, in another cluster, the owners that a backup's objects have outside their group.
//!
//! Their UIDs differ there, and the garbage collector would delete an object that still named the
//! old one.

use crate::{
    api::Api,
    backup::Backup,
    error::Error,
    object::{Key, group_of, group_url, items, namespace, owner_references, text, uid},
    objects::Objects,
    owners::describe_owner,
};
use serde_json::{Value, json};
use slipway_apply::{Resource, split_api_version, version_url};
use std::collections::HashMap;

/// A backup's objects as they can be restored in this cluster.
#[derive(Default)]
pub(crate) struct Restorable {
    pub(crate) objects: Objects,
    /// The objects that lose references, with a description of each owner that does not exist here.
    pub(crate) missing_owners: Vec<(Key, Vec<String>)>,
}

/// Points each reference that leaves the group at this cluster's object of the same name.
pub(crate) async fn resolve(api: &Api, group: &str, backup: &Backup) -> Result<Restorable, Error> {
    let mut restorable = Restorable::default();
    let mut lookups = HashMap::new();
    for mut object in backup.objects()?.values() {
        let mut kept = Vec::new();
        let mut missing = Vec::new();
        for reference in owner_references(&object) {
            if group_of(reference) == group {
                kept.push(reference.clone());
                continue;
            }

            let key = (namespace(&object).to_owned(), reference.to_string());
            if !lookups.contains_key(&key) {
                let resolved = resolve_reference(api, reference, namespace(&object)).await?;
                lookups.insert(key.clone(), resolved);
            }
            match &lookups[&key] {
                Some(resolved) => kept.push(resolved.clone()),
                None => {
                    let owner = describe_owner(reference);
                    missing.push(format!("its owner {owner}, which this cluster lacks"));
                }
            }
        }

        if !missing.is_empty() {
            restorable.missing_owners.push((Key::of(&object), missing));
        }
        if let Some(references) = object.pointer_mut("/metadata/ownerReferences") {
            *references = Value::Array(kept);
        }
        restorable.objects.insert(&object);
    }
    Ok(restorable)
}

/// The reference as it must read in this cluster, or `None` if the owner does not exist here.
async fn resolve_reference(
    api: &Api,
    reference: &Value,
    namespace: &str,
) -> Result<Option<Value>, Error> {
    // This cluster may no longer serve the version that the reference names.
    let (group, named_version) = split_api_version(text(&reference["apiVersion"]));
    let discovery = api.get_or_null(&group_url(group)).await?;
    let mut versions = vec![named_version];
    for served in items(&discovery["versions"]) {
        versions.push(text(&served["version"]));
    }

    for version in versions {
        let list = api.get_or_null(&version_url(group, version)).await?;
        let kinds = Resource::listable_in(&list);
        let Some(kind) = kinds.iter().find(|kind| reference["kind"] == kind.kind) else {
            continue;
        };

        // An owner is either in its dependent's namespace or cluster-scoped.
        for namespace in [namespace, ""] {
            let wanted = json!({"metadata": {"namespace": namespace, "name": reference["name"]}});
            if let Some(owner) = api.get(&kind.object_url(&wanted)).await? {
                let mut resolved = reference.clone();
                resolved["apiVersion"] = json!(kind.api_version);
                resolved["uid"] = json!(uid(&owner));
                return Ok(Some(resolved));
            }
        }
    }
    Ok(None)
}
