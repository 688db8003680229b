//! Deletes objects from a cluster once they have left an add-on, unless someone else uses them.

use super::{identity::Identity, inventory::Item};
use crate::{metadata::is_deleting, ownership::controller_of, protection::is_protected};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, Preconditions},
    discovery::{self, ApiGroup, Scope},
    error::DiscoveryError,
};
use serde_json::json;
use slipway_api::well_known::annotation;
use slipway_apply::Options;
use slipway_operator::ReconcileError;
use std::collections::{BTreeSet, HashMap};

/// What to do with an object that has left the add-on.
#[derive(Debug, PartialEq)]
pub(super) enum PruneAction {
    /// There is nothing of ours to remove.
    Skip,
    /// Leave the object in place, for this reason, and stop tracking it.
    Orphan(&'static str),
    Delete,
}

/// Decides about one live object.
///
/// `applied` has the UIDs of the objects that this sync has applied. An object that is served in
/// two API groups has two items, so it may be applied as one and stale as the other.
pub(super) fn prune_action(
    item: &Item,
    live: &DynamicObject,
    identity: &Identity,
    applied: &BTreeSet<String>,
) -> PruneAction {
    let ours = identity.tracking_annotation();
    let is_still_applied = live.uid().is_some_and(|uid| applied.contains(&uid));
    if is_still_applied || !live.annotations().contains_key(&ours) || is_deleting(live) {
        return PruneAction::Skip;
    }

    let has_other_addon = live
        .annotations()
        .keys()
        .any(|key| key.starts_with(annotation::ADDON_PREFIX) && *key != ours);
    if has_other_addon {
        PruneAction::Orphan("another add-on applies it")
    } else if has_other_applier(live, identity) || controller_of(live).is_some() {
        PruneAction::Orphan("someone else manages it")
    } else if is_protected(live) {
        PruneAction::Orphan("it is protected")
    } else if item.is("", "Namespace") {
        PruneAction::Orphan("all that is in it would go too")
    } else {
        PruneAction::Delete
    }
}

/// Whether someone else applies the object, with client-side or server-side apply.
fn has_other_applier(live: &DynamicObject, identity: &Identity) -> bool {
    if live
        .annotations()
        .contains_key(Options::KUBECTL_LAST_APPLIED)
    {
        return true;
    }
    let manager = identity.field_manager();
    live.managed_fields().iter().any(|entry| {
        let is_apply = entry.operation.as_deref() == Some("Apply") && entry.subresource.is_none();
        is_apply && entry.manager.as_ref() != Some(&manager)
    })
}

/// A sort key. Webhook configurations go before the servers behind them, and CRDs go after their
/// objects.
pub(super) fn deletion_order(item: &Item) -> u8 {
    if item.group == "admissionregistration.k8s.io" {
        0
    } else if item.is_crd() {
        2
    } else {
        1
    }
}

/// Prunes objects one at a time, and remembers the API groups that it has discovered.
pub(super) struct Pruner<'a> {
    client: &'a Client,
    identity: &'a Identity,
    applied: BTreeSet<String>,
    groups: HashMap<String, Option<ApiGroup>>,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(
        client: &'a Client,
        identity: &'a Identity,
        applied: BTreeSet<String>,
    ) -> Self {
        Self {
            client,
            identity,
            applied,
            groups: HashMap::new(),
        }
    }

    /// Prunes one object, and says what it did.
    ///
    /// Each write requires the resourceVersion that was read, so it fails if another add-on has
    /// just begun to apply the object.
    pub(super) async fn prune(&mut self, item: &Item) -> Result<PruneAction, ReconcileError> {
        let Some(api) = self
            .api(&item.group, &item.kind, Some(&item.namespace))
            .await?
        else {
            return Ok(PruneAction::Skip);
        };
        let name = &item.name;
        let Some(live) = api.get_opt(name).await? else {
            return Ok(PruneAction::Skip);
        };

        let mut action = prune_action(item, &live, self.identity, &self.applied);
        if action == PruneAction::Delete && item.is_crd() && self.is_in_use(&live).await? {
            action = PruneAction::Orphan("objects of its kind exist");
        }
        match action {
            PruneAction::Skip => {}
            PruneAction::Orphan(_) => self.orphan(&api, name, &live).await?,
            PruneAction::Delete => {
                let unchanged = Preconditions {
                    uid: live.uid(),
                    resource_version: live.resource_version(),
                };
                api.delete(name, &DeleteParams::background().preconditions(unchanged))
                    .await?;
            }
        }
        Ok(action)
    }

    /// Removes our annotations and managed fields, and leaves the rest of the object as it is. The
    /// last add-on that applies it can then delete it.
    async fn orphan(
        &self,
        api: &Api<DynamicObject>,
        name: &str,
        live: &DynamicObject,
    ) -> kube::Result<()> {
        let manager = Some(self.identity.field_manager());
        let mut others: Vec<_> = live
            .managed_fields()
            .iter()
            .filter(|entry| entry.manager != manager)
            .map(|entry| json!(entry))
            .collect();
        // To the API server an empty list means "no change", and one empty entry means "none".
        if others.is_empty() {
            others.push(json!({}));
        }

        let patch = json!({"metadata": {
            "resourceVersion": live.resource_version(),
            "annotations": {
                self.identity.tracking_annotation(): null,
                self.identity.last_applied_annotation(): null,
                self.identity.ca_digest_annotation(): null,
            },
            "managedFields": others,
        }});
        let params = PatchParams {
            field_manager: manager,
            ..PatchParams::default()
        };
        api.patch(name, &params, &Patch::Merge(patch)).await?;
        Ok(())
    }

    /// Whether objects of the CRD's kind exist. Deleting the CRD would delete them too.
    async fn is_in_use(&mut self, crd: &DynamicObject) -> Result<bool, ReconcileError> {
        let spec = &crd.data["spec"];
        let group = spec["group"].as_str().unwrap_or_default();
        let kind = spec["names"]["kind"].as_str().unwrap_or_default();
        let Some(api) = self.api(group, kind, None).await? else {
            // A kind that is not served may still have objects.
            return Ok(true);
        };

        let objects = api.list_metadata(&ListParams::default().limit(1)).await?;
        match objects.items.first() {
            Some(object) if is_deleting(object) => {
                Err("objects of its kind are still being deleted".into())
            }
            Some(_) => Ok(true),
            None => Ok(false),
        }
    }

    /// The API for a kind, or `None` if it is not served. It uses any version that is served,
    /// since an upgrade may have removed the one that was applied.
    async fn api(
        &mut self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> kube::Result<Option<Api<DynamicObject>>> {
        if !self.groups.contains_key(group) {
            let found = match discovery::group(self.client, group).await {
                Ok(found) => Some(found),
                Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => None,
                Err(error) => return Err(error),
            };
            self.groups.insert(group.to_owned(), found);
        }
        let Some(Some(group)) = self.groups.get(group) else {
            return Ok(None);
        };

        let found = group
            .versions()
            .flat_map(|version| group.versioned_resources(version))
            .find(|(resource, _)| resource.kind == kind);
        let Some((resource, capabilities)) = found else {
            return Ok(None);
        };

        let client = self.client.clone();
        Ok(Some(match namespace {
            Some(namespace) if capabilities.scope == Scope::Namespaced => {
                Api::namespaced_with(client, namespace, &resource)
            }
            _ => Api::all_with(client, &resource),
        }))
    }
}
