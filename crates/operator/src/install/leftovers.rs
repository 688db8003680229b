//! Finds the objects of an earlier installation that a new one does not have.

use super::InstallError;
use crate::{Installation, Operator, manifests::NAME_LABEL};
use k8s_openapi::api::{
    rbac::v1::{Role, RoleBinding},
    scheduling::v1::PriorityClass,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams},
};
use serde_json::{Value, json};
use slipway_apply::{Applier, ApplyError};

impl Operator {
    /// Such as a manager in another namespace, the rights of a dropped provider, or monitoring that was switched off.
    pub(super) async fn leftovers(
        &self,
        client: &Client,
        applier: &Applier,
        installation: &Installation,
    ) -> Result<Vec<Value>, InstallError> {
        let Some(namespace) = self.manager_namespace(client).await? else {
            return Ok(Vec::new());
        };
        let wanted = self.manifests(installation);
        let is_moving = installation.pods_namespace() != Some(&namespace);
        let mut candidates = self.manifests(&installation.widest_in(&namespace));
        candidates.retain(|object| object["metadata"]["namespace"].is_string());
        candidates.retain(|object| !wanted.iter().any(|kept| is_same(kept, object)));

        let mut leftovers = existing(applier, &candidates).await?;
        // What another tool added, as a kustomize component does, is that tool's to remove.
        leftovers.retain(|live| is_moving || is_applied_by(live, &self.install_manager()));
        let classes_in_use: Vec<&Value> = wanted
            .iter()
            .map(|object| &object["spec"]["template"]["spec"]["priorityClassName"])
            .collect();
        for object in self.optional_grants(client).await? {
            let is_in_use = object["kind"] == "PriorityClass"
                && classes_in_use.contains(&&object["metadata"]["name"]);
            if !is_in_use
                && !wanted
                    .iter()
                    .chain(&leftovers)
                    .any(|known| is_same(known, &object))
            {
                leftovers.push(object);
            }
        }
        Ok(leftovers)
    }

    /// The manager's rights in other namespaces, and its priority. Another build may have had some that this one lacks.
    pub(super) async fn optional_grants(
        &self,
        client: &Client,
    ) -> Result<Vec<Value>, InstallError> {
        let labelled = ListParams::default().labels(&format!("{NAME_LABEL}={}", self.name));
        let elsewhere = format!("{}-in-", self.manager_name());
        let mut grants = Vec::new();
        for (resource, prefix) in [
            (ApiResource::erase::<RoleBinding>(&()), &elsewhere),
            (ApiResource::erase::<Role>(&()), &elsewhere),
            (
                ApiResource::erase::<PriorityClass>(&()),
                &self.manager_name(),
            ),
        ] {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            for object in api.list(&labelled).await.map_err(InstallError::read)? {
                let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
                if object.metadata.name == Some(format!("{prefix}{namespace}")) {
                    let mut object = json!(object);
                    object["apiVersion"] = json!(resource.api_version);
                    object["kind"] = json!(resource.kind);
                    grants.push(object);
                }
            }
        }
        Ok(grants)
    }
}

/// Those of the objects that the cluster has, as it has them.
async fn existing(applier: &Applier, objects: &[Value]) -> Result<Vec<Value>, InstallError> {
    let mut found = Vec::new();
    for object in objects {
        match applier.get(object).await {
            Err(ApplyError::UnknownKind { .. }) => {}
            live => found.extend(live.map_err(|error| InstallError::of(object, error))?),
        }
    }
    Ok(found)
}

fn is_same(one: &Value, other: &Value) -> bool {
    ["/kind", "/metadata/namespace", "/metadata/name"]
        .iter()
        .all(|field| one.pointer(field) == other.pointer(field))
}

/// A server before 1.18 keeps no record of who wrote an object.
fn is_applied_by(live: &Value, manager: &str) -> bool {
    let entries = live["metadata"]["managedFields"].as_array();
    entries.is_none_or(|entries| entries.iter().any(|entry| entry["manager"] == manager))
}
