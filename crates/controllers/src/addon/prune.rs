//! Takes objects out of a cluster once they have left an add-on, unless someone else has a stake in them.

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

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// There is nothing of ours to remove.
    Forget,
    /// It stays, for this reason, and stops being ours.
    Release(&'static str),
    Delete,
}

/// `applied` has the UIDs of the objects that stay. One object can go by two names, as in two groups.
pub(super) fn verdict(
    item: &Item,
    live: &DynamicObject,
    us: &Identity,
    applied: &BTreeSet<String>,
) -> Verdict {
    let annotations = live.annotations();
    let mark = us.mark();
    let manager = us.field_manager();
    let has_other_applier = annotations.contains_key(Options::KUBECTL_LAST_APPLIED)
        || live.managed_fields().iter().any(|entry| {
            let is_apply =
                entry.operation.as_deref() == Some("Apply") && entry.subresource.is_none();
            is_apply && entry.manager.as_ref() != Some(&manager)
        });
    if live.uid().is_some_and(|uid| applied.contains(&uid))
        || !annotations.contains_key(&mark)
        || is_deleting(live)
    {
        Verdict::Forget
    } else if annotations
        .keys()
        .any(|key| key.starts_with(annotation::ADDON_PREFIX) && *key != mark)
    {
        Verdict::Release("another add-on applies it")
    } else if has_other_applier || controller_of(live).is_some() {
        Verdict::Release("someone else manages it")
    } else if is_protected(live) {
        Verdict::Release("it is protected")
    } else if item.is("", "Namespace") {
        Verdict::Release("all that is in it would go too")
    } else {
        Verdict::Delete
    }
}

/// Webhooks go before the servers behind them, and CRDs after their objects.
pub(super) fn rank(item: &Item) -> (bool, bool) {
    (item.is_crd(), item.group != "admissionregistration.k8s.io")
}

pub(super) struct Pruner<'a> {
    client: &'a Client,
    us: &'a Identity,
    applied: BTreeSet<String>,
    groups: HashMap<String, Option<ApiGroup>>,
}

impl<'a> Pruner<'a> {
    pub(super) fn new(client: &'a Client, us: &'a Identity, applied: BTreeSet<String>) -> Self {
        Self {
            client,
            us,
            applied,
            groups: HashMap::new(),
        }
    }

    /// Each write is tied to the resourceVersion that was judged, so an add-on that has just come to share it wins.
    pub(super) async fn prune(&mut self, item: &Item) -> Result<Verdict, ReconcileError> {
        let Some(api) = self
            .api(&item.group, &item.kind, Some(&item.namespace))
            .await?
        else {
            return Ok(Verdict::Forget);
        };
        let name = &item.name;
        let Some(live) = api.get_opt(name).await? else {
            return Ok(Verdict::Forget);
        };
        let verdict = match verdict(item, &live, self.us, &self.applied) {
            Verdict::Delete if item.is_crd() && self.is_in_use(&live).await? => {
                Verdict::Release("objects of its kind exist")
            }
            verdict => verdict,
        };
        match verdict {
            Verdict::Forget => {}
            Verdict::Release(_) => self.release(&api, name, &live).await?,
            Verdict::Delete => {
                let unchanged = Preconditions {
                    uid: live.uid(),
                    resource_version: live.resource_version(),
                };
                api.delete(name, &DeleteParams::background().preconditions(unchanged))
                    .await?;
            }
        }
        Ok(verdict)
    }

    /// Leaves every field as it is. Whoever is the last to apply the object can then prune it.
    async fn release(
        &self,
        api: &Api<DynamicObject>,
        name: &str,
        live: &DynamicObject,
    ) -> kube::Result<()> {
        let manager = Some(self.us.field_manager());
        let others = live
            .managed_fields()
            .iter()
            .filter(|entry| entry.manager != manager);
        let mut others: Vec<_> = others.map(|entry| json!(entry)).collect();
        // The server takes an empty list for no change.
        if others.is_empty() {
            others.push(json!({}));
        }
        let patch = json!({"metadata": {
            "resourceVersion": live.resource_version(),
            "annotations": {self.us.mark(): null, self.us.last_applied(): null, self.us.ca_digest(): null},
            "managedFields": others,
        }});
        let params = PatchParams {
            field_manager: manager,
            ..PatchParams::default()
        };
        api.patch(name, &params, &Patch::Merge(patch))
            .await
            .map(drop)
    }

    async fn is_in_use(&mut self, crd: &DynamicObject) -> Result<bool, ReconcileError> {
        let text = |path| {
            crd.data
                .pointer(path)
                .and_then(|it| it.as_str())
                .unwrap_or_default()
        };
        // A kind that is not served may still have objects.
        let Some(api) = self
            .api(text("/spec/group"), text("/spec/names/kind"), None)
            .await?
        else {
            return Ok(true);
        };
        match api
            .list_metadata(&ListParams::default().limit(1))
            .await?
            .items
            .first()
        {
            Some(object) if is_deleting(object) => {
                Err("objects of its kind are still being deleted".into())
            }
            object => Ok(object.is_some()),
        }
    }

    /// At whichever version is served now, since an upgrade may have removed the one that was applied.
    async fn api(
        &mut self,
        group: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> kube::Result<Option<Api<DynamicObject>>> {
        if !self.groups.contains_key(group) {
            let found = match discovery::group(self.client, group).await {
                Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => None,
                found => Some(found?),
            };
            self.groups.insert(group.to_owned(), found);
        }
        let Some(Some(group)) = self.groups.get(group) else {
            return Ok(None);
        };
        let mut resources = group
            .versions()
            .flat_map(|version| group.versioned_resources(version));
        Ok(resources
            .find(|(resource, _)| resource.kind == kind)
            .map(|(resource, capabilities)| {
                match namespace.filter(|_| capabilities.scope == Scope::Namespaced) {
                    Some(namespace) => {
                        Api::namespaced_with(self.client.clone(), namespace, &resource)
                    }
                    None => Api::all_with(self.client.clone(), &resource),
                }
            }))
    }
}
