//! Finds again, in another cluster, the owners that a backup's objects have outside their group.
//!
//! Their UIDs differ there, and the garbage collector would delete an object that still named the old one.

use crate::{
    Backup, Error, Migration,
    api::escaped,
    object::{Key, Resource, items, namespace, split_api_version, text, uid, version_url},
    objects::Objects,
    owners::is_into,
};
use serde_json::{Value, json};
use std::collections::HashMap;

/// A backup's objects as they can be restored here.
#[derive(Default)]
pub(crate) struct Restorable {
    pub(crate) objects: Objects,
    /// The objects that lose references, since those owners do not exist here.
    pub(crate) disowned: Vec<(Key, Vec<String>)>,
}

impl Migration {
    /// Points each reference that leaves the group at the object of that name here.
    pub(crate) async fn restorable(&self, backup: &Backup) -> Result<Restorable, Error> {
        let mut objects = Objects::default();
        let mut disowned = Vec::new();
        let mut known = HashMap::new();
        for mut object in backup.objects()?.values() {
            let mut kept = Vec::new();
            let mut lost = Vec::new();
            for mut reference in items(&object["metadata"]["ownerReferences"]).to_vec() {
                if !is_into(&reference, &self.group) {
                    let key = (namespace(&object).to_owned(), reference.to_string());
                    if !known.contains_key(&key) {
                        known.insert(
                            key.clone(),
                            self.renewed(&reference, namespace(&object)).await?,
                        );
                    }
                    let Some(renewed) = &known[&key] else {
                        let [kind, name] = ["kind", "name"].map(|field| text(&reference[field]));
                        lost.push(format!("its owner {kind} {name}, which this cluster lacks"));
                        continue;
                    };
                    reference = renewed.clone();
                }
                kept.push(reference);
            }
            disowned.extend((!lost.is_empty()).then(|| (Key::of(&object), lost)));
            if let Some(references) = object.pointer_mut("/metadata/ownerReferences") {
                *references = kept.into();
            }
            objects.insert(&object);
        }
        Ok(Restorable { objects, disowned })
    }

    /// The reference as it must read here. Its version may be one that this cluster no longer serves.
    async fn renewed(&self, reference: &Value, namespace: &str) -> Result<Option<Value>, Error> {
        let (group, version) = split_api_version(text(&reference["apiVersion"]));
        let served = self
            .admin
            .get(&format!("/apis/{}", escaped(group)))
            .await?
            .unwrap_or_default();
        for version in [version].into_iter().chain(
            items(&served["versions"])
                .iter()
                .map(|it| text(&it["version"])),
        ) {
            let kinds = Resource::discovered(
                &self
                    .admin
                    .get(&version_url(group, version))
                    .await?
                    .unwrap_or_default(),
            );
            let Some(kind) = kinds.iter().find(|it| reference["kind"] == it.kind) else {
                continue;
            };
            // An owner is in its dependent's namespace, or in none.
            for namespace in [namespace, ""] {
                let url = kind.url_of(
                    &json!({"metadata": {"namespace": namespace, "name": reference["name"]}}),
                );
                if let Some(owner) = self.admin.get(&url).await? {
                    let mut renewed = reference.clone();
                    renewed["apiVersion"] = json!(kind.api_version());
                    renewed["uid"] = json!(uid(&owner));
                    return Ok(Some(renewed));
                }
            }
        }
        Ok(None)
    }
}
