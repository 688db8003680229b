//! Points owner references at the stored version, before the version that they name is retired.
//!
//! The garbage collector looks an owner up by the reference's `apiVersion`. If that is not served,
//! it either never collects the dependent, or takes its owner for gone.

use super::{crd::LiveCrd, object::Object};
use crate::{Key, install::error::InstallError, rewrite::Rewrite};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, ListParams, Patch, PatchParams},
    discovery::{self, verbs},
};
use serde_json::json;

const PAGE_SIZE: u32 = 500;

/// The references to one kind that must change.
pub(super) struct Repointing {
    kind: String,
    retired: Vec<String>,
    stored: String,
}

impl Repointing {
    pub(super) fn new(crd: &LiveCrd, retired_versions: &[String]) -> Self {
        let retired = retired_versions.iter();
        Self {
            kind: crd.0.spec.names.kind.clone(),
            retired: retired.map(|version| crd.api_version(version)).collect(),
            stored: crd.api_version(crd.storage_version()),
        }
    }
}

/// Changes those references in every object of the cluster, whoever made it.
pub(super) async fn repoint(
    client: &Client,
    repointings: &[Repointing],
) -> Result<(), InstallError> {
    for resource in dependent_kinds(client).await? {
        let api = Api::<Object>::all_with(client.clone(), &resource);
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = match api.list(&params).await {
                Ok(page) => page,
                Err(kube::Error::Api(status)) if status.code == 404 => break,
                Err(error) => return Err(InstallError::read(error)),
            };
            for object in page.items {
                repoint_one(client, &resource, object, repointings).await?;
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// Every kind whose objects the garbage collector could delete.
async fn dependent_kinds(client: &Client) -> Result<Vec<ApiResource>, InstallError> {
    let groups = client.list_api_groups().await.map_err(InstallError::read)?;
    let names = groups.groups.iter().map(|group| group.name.as_str());

    let mut kinds = Vec::new();
    for name in names.chain([discovery::ApiGroup::CORE_GROUP]) {
        let group = match discovery::group(client, name).await {
            Ok(group) => group,
            // Many clusters have a metrics API that is down, and it stores no objects.
            Err(_) if name.ends_with("metrics.k8s.io") => continue,
            Err(source) => {
                return Err(InstallError::GroupUnavailable {
                    group: name.to_owned(),
                    source: Box::new(source),
                });
            }
        };
        for (resource, capabilities) in group.resources_by_stability() {
            let needed = [verbs::LIST, verbs::PATCH, verbs::DELETE];
            // Events are many, and nothing owns them.
            if needed
                .iter()
                .all(|verb| capabilities.supports_operation(verb))
                && resource.kind != "Event"
            {
                kinds.push(resource);
            }
        }
    }
    Ok(kinds)
}

async fn repoint_one(
    client: &Client,
    resource: &ApiResource,
    mut object: Object,
    repointings: &[Repointing],
) -> Result<(), InstallError> {
    let name = object.name_any();
    let api: Api<Object> = match &object.metadata.namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    };
    let params = PatchParams {
        field_manager: Some(Rewrite::Store.field_manager()),
        ..PatchParams::default()
    };

    loop {
        let mut references = object.owner_references().to_vec();
        for reference in &mut references {
            for change in repointings {
                if reference.kind == change.kind && change.retired.contains(&reference.api_version)
                {
                    reference.api_version.clone_from(&change.stored);
                }
            }
        }
        if references == object.owner_references() {
            return Ok(());
        }

        let metadata =
            json!({"resourceVersion": object.resource_version(), "ownerReferences": references});
        let result = api
            .patch(&name, &params, &Patch::Merge(json!({"metadata": metadata})))
            .await;
        let Err(error) = result else {
            return Ok(());
        };
        match api.get_opt(&name).await.map_err(InstallError::read)? {
            None => return Ok(()),
            Some(newer) if newer.resource_version() != object.resource_version() => object = newer,
            Some(_) => {
                return Err(InstallError::OwnerReference {
                    dependent: format!("{} {}", resource.kind, Key::of(&object)),
                    source: Box::new(error),
                });
            }
        }
    }
}
