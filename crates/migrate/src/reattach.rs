//! Gives dependents their new owners, once the CRDs serve the copies.

use crate::{
    api::{Api, concurrently},
    crd,
    dependents::{Dependent, Dependents},
    error::Error,
    names::STAGING_VERSION,
    object::{
        finalizers, is_terminating, managed_fields, namespace, original_uid, owner_references,
        text, uid,
    },
    owners::{OwnerAction, OwnerActions, has_parked_owners, owners_in_group},
    state::State,
};
use serde_json::{Value, json};
use slipway_apply::{Resource, split_api_version};

/// Points owner references at their owners' copies, and leaves nothing that names a version which
/// the CRDs will not serve. Clients may be writing meanwhile.
pub(crate) struct Reattacher<'a> {
    pub(crate) admin: &'a Api,
    pub(crate) migrator: &'a Api,
    pub(crate) dependents: &'a Dependents,
    pub(crate) group: &'a str,
}

/// One of the source's kinds at the work version, with its CRD.
struct OwnerKind {
    resource: Resource,
    crd: Value,
}

impl OwnerKind {
    /// Whether an `apiVersion` names a version that the CRD will go on serving.
    fn will_serve(&self, api_version: &Value) -> bool {
        let (_, version) = split_api_version(text(api_version));
        version != STAGING_VERSION && crd::serves(&self.crd, version)
    }
}

impl Reattacher<'_> {
    /// Updates the dependents outside the group.
    pub(crate) async fn reattach_outside(&self, state: &State) -> Result<(), Error> {
        let kinds = self.owner_kinds(state).await?;
        let mut dependents = match state.keeps_identity() {
            true => self.dependents.find_reachable().await?,
            false => self.dependents.find_all().await?,
        };
        if state.keeps_identity() {
            dependents.retain(|dependent| self.has_unusable_reference(&dependent.object, &kinds));
        }
        self.update(self.admin, &dependents, &kinds).await
    }

    /// Updates the group's own objects. It must come again after the migrator's last write to them.
    pub(crate) async fn reattach_inside(&self, state: &State) -> Result<(), Error> {
        let kinds = self.owner_kinds(state).await?;
        for kind in &kinds {
            let has_unusable_entry = |object: &Value| {
                let mut entries = managed_fields(object).iter();
                entries.any(|entry| !kind.will_serve(&entry["apiVersion"]))
            };
            let mut urls = Vec::new();
            let mut dependents = Vec::new();
            let visit = |mut object: Value| {
                let is_dependent = self.has_unusable_reference(&object, &kinds);
                // Updating a reference adds an entry at the work version.
                if is_dependent || has_unusable_entry(&object) {
                    urls.push(kind.resource.object_url(&object));
                }
                if is_dependent {
                    object["metadata"]["managedFields"] = Value::Null;
                    let kind = kind.resource.clone();
                    dependents.push(Dependent { kind, object });
                }
            };
            self.migrator.visit_metadata(&kind.resource, visit).await?;

            self.update(self.migrator, &dependents, &kinds).await?;
            let move_entries = |object: &mut Value| move_managed_fields(object, kind);
            concurrently(urls.iter().map(|url| self.migrator.edit(url, move_entries))).await?;
        }
        Ok(())
    }

    async fn owner_kinds(&self, state: &State) -> Result<Vec<OwnerKind>, Error> {
        let crds = crd::get_all(self.admin, &state.source.crd_names()).await?;
        let kinds = state.work_kinds().into_iter().zip(crds);
        Ok(kinds
            .filter_map(|(resource, crd)| {
                Some(OwnerKind {
                    resource,
                    crd: crd?,
                })
            })
            .collect())
    }

    /// Whether a reference is parked, or names a version at which its owner will not be found.
    fn has_unusable_reference(&self, object: &Value, kinds: &[OwnerKind]) -> bool {
        let names_lost_version = |reference: &Value| {
            kind_of(reference, kinds).is_some_and(|kind| !kind.will_serve(&reference["apiVersion"]))
        };
        has_parked_owners(object, self.group)
            || owners_in_group(object, self.group)
                .iter()
                .any(names_lost_version)
    }

    async fn update(
        &self,
        user: &Api,
        dependents: &[Dependent],
        kinds: &[OwnerKind],
    ) -> Result<(), Error> {
        let updates = dependents.iter().map(async |dependent| {
            let actions = self.actions_for(&dependent.object, kinds).await?;
            self.dependents.update_one(user, dependent, &actions).await
        });
        concurrently(updates).await?;
        Ok(())
    }

    /// Reads each owner just before its dependent is written. A client may have deleted it and asked
    /// to keep its dependents, and a reference that came back after that would delete this one.
    async fn actions_for(
        &self,
        object: &Value,
        kinds: &[OwnerKind],
    ) -> Result<OwnerActions, Error> {
        let mut actions = OwnerActions::new(self.group);
        for reference in owners_in_group(object, self.group) {
            let Some(kind) = kind_of(&reference, kinds) else {
                continue;
            };
            let is_namespaced = kind.crd["spec"]["scope"] == "Namespaced";
            let namespace = if is_namespaced { namespace(object) } else { "" };
            let stub = json!({"metadata": {"namespace": namespace, "name": reference["name"]}});
            let owner = self
                .migrator
                .get_or_null(&kind.resource.object_url(&stub))
                .await?;

            let named_uid = text(&reference["uid"]);
            let is_owner =
                uid(&owner) == named_uid || original_uid(&owner, self.group) == Some(named_uid);
            let is_orphaning =
                is_terminating(&owner) && finalizers(&owner).contains(&json!("orphan"));
            let is_parked = !owner_references(object).contains(&reference);
            if is_parked && (!is_owner || is_orphaning) {
                // A parked reference with no action is removed.
                continue;
            }

            let new_uid = if is_owner { uid(&owner) } else { named_uid };

            let version = if new_uid == named_uid && kind.will_serve(&reference["apiVersion"]) {
                split_api_version(text(&reference["apiVersion"])).1
            } else {
                crd::storage_version(&kind.crd)
            };
            actions.insert(named_uid, OwnerAction::point(version, new_uid));
        }
        Ok(actions)
    }
}

fn kind_of<'a>(reference: &Value, kinds: &'a [OwnerKind]) -> Option<&'a OwnerKind> {
    kinds
        .iter()
        .find(|kind| reference["kind"] == kind.resource.kind)
}

/// Moves `managedFields` entries to the storage version. Server-side apply fails on an object that
/// has one at a version which its CRD lacks.
fn move_managed_fields(object: &mut Value, kind: &OwnerKind) {
    let stored = kind.resource.at_version(crd::storage_version(&kind.crd));
    if let Some(Value::Array(entries)) = object["metadata"].get_mut("managedFields") {
        for entry in entries.iter_mut().filter(|entry| entry.is_object()) {
            if !kind.will_serve(&entry["apiVersion"]) {
                entry["apiVersion"] = json!(stored.api_version);
            }
        }
    }
}
