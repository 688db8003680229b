//! Finds the objects of an earlier installation that a new one does not have.
//!
//! Examples are a manager in another namespace, the rights of a provider that was dropped, and
//! monitoring that was switched off.

use super::error::InstallError;
use crate::{Installation, Operator};
use k8s_openapi::api::{
    rbac::v1::{Role, RoleBinding},
    scheduling::v1::PriorityClass,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use serde_json::{Value, json};
use slipway_apply::{Applier, ApplyError};

impl Operator {
    /// The objects to delete once the `wanted` manifests of `installation` have been applied.
    pub(super) async fn leftovers(
        &self,
        client: &Client,
        applier: &Applier,
        installation: &Installation,
        wanted: &[Value],
    ) -> Result<Vec<Value>, InstallError> {
        let Some(old_namespace) = self.manager_namespace(client).await? else {
            return Ok(Vec::new());
        };
        let mut candidates = self.manifests(&installation.with_everything_in(&old_namespace));
        candidates.retain(|object| is_namespaced(object) && !contains(wanted, object));
        let mut leftovers = get_existing(applier, &candidates).await?;

        // While the manager stays where it is, an object that another tool added, such as a
        // kustomize component, is that tool's to remove.
        if installation.pods_namespace() == Some(&old_namespace) {
            let field_manager = self.install_field_manager();
            leftovers.retain(|live| is_managed_by(live, &field_manager));
        }

        for object in self.optional_grants(client).await? {
            let is_needed = contains(wanted, &object) || is_priority_class_of(wanted, &object);
            if !is_needed && !contains(&leftovers, &object) {
                leftovers.push(object);
            }
        }
        Ok(leftovers)
    }

    /// The manager's Roles and RoleBindings in other namespaces, and its PriorityClass.
    ///
    /// They are listed from the cluster, because another build of the operator may have installed
    /// some that this one's manifests do not have.
    pub(super) async fn optional_grants(
        &self,
        client: &Client,
    ) -> Result<Vec<Value>, InstallError> {
        let mut grants = Vec::new();
        for resource in [
            ApiResource::erase::<RoleBinding>(&()),
            ApiResource::erase::<Role>(&()),
            ApiResource::erase::<PriorityClass>(&()),
        ] {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            let objects = api.list(&self.installed_objects()).await;
            for object in objects.map_err(InstallError::read)? {
                let expected_name = match &object.metadata.namespace {
                    Some(namespace) => self.role_name_in(namespace),
                    None => self.manager_name(),
                };
                if object.metadata.name == Some(expected_name) {
                    // The items of a list come without their type.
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

/// Reads the live version of each object that exists.
async fn get_existing(applier: &Applier, objects: &[Value]) -> Result<Vec<Value>, InstallError> {
    let mut found = Vec::new();
    for object in objects {
        match applier.get(object).await {
            Ok(Some(live)) => found.push(live),
            Ok(None) | Err(ApplyError::UnknownKind { .. }) => {}
            Err(error) => return Err(InstallError::get_failed(object, error)),
        }
    }
    Ok(found)
}

pub(super) fn is_namespaced(object: &Value) -> bool {
    object["metadata"]["namespace"].is_string()
}

/// Whether one of `objects` has the same kind, namespace and name as `object`.
fn contains(objects: &[Value], object: &Value) -> bool {
    objects.iter().any(|other| {
        other["kind"] == object["kind"]
            && other["metadata"]["namespace"] == object["metadata"]["namespace"]
            && other["metadata"]["name"] == object["metadata"]["name"]
    })
}

/// Whether `object` is a PriorityClass that a Pod template in `manifests` names.
fn is_priority_class_of(manifests: &[Value], object: &Value) -> bool {
    let name = &object["metadata"]["name"];
    object["kind"] == "PriorityClass"
        && manifests
            .iter()
            .any(|manifest| manifest["spec"]["template"]["spec"]["priorityClassName"] == *name)
}

/// Whether the field manager wrote the object. That is assumed on a server before 1.18, which keeps
/// no `managedFields`.
fn is_managed_by(live: &Value, field_manager: &str) -> bool {
    let Some(entries) = live["metadata"]["managedFields"].as_array() else {
        return true;
    };
    entries
        .iter()
        .any(|entry| entry["manager"] == field_manager)
}
