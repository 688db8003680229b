//! Uninstalls an operator, whether or not its manager is running.

use super::{applier::delete_in_order, error::InstallError, leftovers::is_namespaced};
use crate::{
    Installation, Key, Operator, describe,
    migration::{MIGRATION_ANNOTATION, is_aggregated},
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
    core::PartialObjectMeta,
};
use serde_json::{Value, json};
use slipway_apply::Applied;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const POLL_PERIOD: Duration = Duration::from_millis(200);

impl Operator {
    /// Deletes the CRDs with all their objects, and the rest of the installation except its
    /// namespace. `report` is called for each object of the installation that is deleted.
    ///
    /// It refuses while objects exist, unless a [removal guard](Self::removal_guard) allows them.
    /// No controller gets to clean up after those: the operator's own finalizers, `KIND.GROUP` and
    /// `GROUP/*`, are simply removed. It waits up to `timeout` for other finalizers.
    pub async fn uninstall(
        &self,
        client: &Client,
        timeout: Duration,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        for crd in self.installed_crds(client).await? {
            if may_hold_aggregated_objects(client, &crd).await? {
                return Err(InstallError::OverAggregatedServer(crd.name_any()));
            }
        }
        if self.stands_aside(client).await? == Some(true) {
            return Err(InstallError::StandsAside);
        }
        let obstacles = self.removal_obstacles(client).await?;
        if !obstacles.is_empty() {
            return Err(InstallError::InUse(obstacles.join("; ")));
        }

        let applier = self.installer(client).await?;
        let started = Instant::now();
        let crds = self.installed_crds(client).await?;
        if crds.iter().any(is_being_migrated) {
            return Err(InstallError::MidMigration);
        }

        // The CRDs go before the webhooks. A CRD that is being deleted accepts no new objects, so
        // none can get in without admission.
        let crds: Vec<Value> = crds.iter().map(|crd| json!(crd)).collect();
        delete_in_order(&applier, &crds, &mut report).await?;
        delete_in_order(&applier, &self.webhook_configurations()?, &mut report).await?;

        while let Some(blocker) = self.finalize_objects(client).await? {
            if started.elapsed() >= timeout {
                return Err(InstallError::DeletionTimedOut(blocker));
            }
            sleep(POLL_PERIOD).await;
        }

        let manager_objects = self.manager_objects(client).await?;
        delete_in_order(&applier, &manager_objects, &mut report).await
    }

    /// Deletes the mutating and validating webhook configurations, and nothing else.
    ///
    /// This is one step of [`uninstall`](Self::uninstall), without its checks, for a caller that
    /// deals with the CRDs itself, such as a migration's rollback. Afterwards, objects are written
    /// without defaults or validation.
    pub async fn remove_webhooks(
        &self,
        client: &Client,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let applier = self.installer(client).await?;
        delete_in_order(&applier, &self.webhook_configurations()?, &mut report).await
    }

    /// Deletes the manager with its rights, its certificate and its Lease, in whichever namespace
    /// it is installed.
    ///
    /// This is the last step of [`uninstall`](Self::uninstall), without its checks. Call
    /// [`remove_webhooks`](Self::remove_webhooks) first: the webhooks fail closed, so without a
    /// manager they would refuse every write.
    pub async fn remove_manager(
        &self,
        client: &Client,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let objects = self.manager_objects(client).await?;
        let applier = self.installer(client).await?;
        delete_in_order(&applier, &objects, &mut report).await
    }

    /// The reasons to refuse an uninstall: the removal guard's, or else each kind that has objects.
    async fn removal_obstacles(&self, client: &Client) -> Result<Vec<String>, InstallError> {
        if let Some(guard) = &self.removal_guard {
            return guard(client.clone()).await.map_err(InstallError::read);
        }

        let mut obstacles = Vec::new();
        for crd in self.installed_crds(client).await? {
            let Some(resource) = storage_resource(&crd) else {
                continue;
            };
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            let list = api.list_metadata(&ListParams::default().limit(1)).await;
            if let Some(object) = list.map_err(InstallError::read)?.items.first() {
                let key = Key::of(object);
                obstacles.push(format!("{} exist, such as {key}", resource.plural));
            }
        }
        Ok(obstacles)
    }

    fn webhook_configurations(&self) -> Result<Vec<Value>, InstallError> {
        let mut objects = self.manifests(&placeholder_installation()?);
        objects.retain(is_webhook_configuration);
        Ok(objects)
    }

    /// Everything that may exist for the manager, in the order in which to delete it.
    async fn manager_objects(&self, client: &Client) -> Result<Vec<Value>, InstallError> {
        let namespace = self.manager_namespace(client).await?;
        let installation = placeholder_installation()?
            .for_server(client)
            .await?
            .with_everything_in(namespace.as_deref().unwrap_or("default"));

        // In reverse order, the Deployment goes before the rights that it runs with.
        let mut objects = Vec::new();
        let mut cluster_role_bindings = Vec::new();
        for object in self.manifests(&installation).into_iter().rev() {
            match object["kind"].as_str() {
                Some("Namespace" | "CustomResourceDefinition") => {}
                Some("ClusterRoleBinding") => cluster_role_bindings.push(object),
                _ if is_webhook_configuration(&object) => {}
                _ if namespace.is_none() && is_namespaced(&object) => {}
                _ => objects.push(object),
            }
        }
        objects.extend(self.optional_grants(client).await?);

        // These go after the manager, which would otherwise create them again.
        if let Some(namespace) = &namespace {
            objects.extend(self.objects_created_by_manager(namespace));
        }
        // The binding goes last, because an interrupted uninstall needs it to find the namespace.
        objects.extend(cluster_role_bindings);
        Ok(objects)
    }

    fn objects_created_by_manager(&self, namespace: &str) -> [Value; 2] {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.webhook_name(), "namespace": namespace},
        });
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.manager_name(), "namespace": namespace},
        });
        [secret, lease]
    }

    /// Removes our finalizers from the objects that are left.
    ///
    /// Returns what still blocks the deletion of the CRDs, or `None` once they are gone.
    async fn finalize_objects(&self, client: &Client) -> Result<Option<String>, InstallError> {
        let crds = self.installed_crds(client).await?;
        let Some(first) = crds.first() else {
            return Ok(None);
        };
        let mut blocker = format!("the CRD {} still exists", first.name_any());

        for resource in crds.iter().filter_map(storage_resource) {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            // The kind may vanish at any moment. If the error was another, the next poll retries.
            let Ok(objects) = api.list_metadata(&ListParams::default()).await else {
                continue;
            };
            for object in objects {
                if let Some(reason) = finalize(client, &resource, &object).await {
                    blocker = reason;
                }
            }
        }
        Ok(Some(blocker))
    }
}

/// Whether an aggregated server serves the CRD's kind, and the CRD is not plainly empty. The two
/// may share their etcd keys, and deleting a CRD deletes whatever is under those.
async fn may_hold_aggregated_objects(
    client: &Client,
    crd: &CustomResourceDefinition,
) -> Result<bool, InstallError> {
    // A migration's own CRDs are refused with better advice.
    let Some(resource) = storage_resource(crd).filter(|_| !is_being_migrated(crd)) else {
        return Ok(false);
    };
    for version in &crd.spec.versions {
        let api_service = format!("{}.{}", version.name, crd.spec.group);
        if is_aggregated(client, &api_service)
            .await
            .map_err(InstallError::read)?
        {
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            let list = api.list_metadata(&ListParams::default().limit(1)).await;
            return Ok(!list.is_ok_and(|list| list.items.is_empty()));
        }
    }
    Ok(false)
}

/// Removes our finalizers from one object. Returns why it will still not go, if there is a reason.
async fn finalize(
    client: &Client,
    resource: &ApiResource,
    object: &PartialObjectMeta<DynamicObject>,
) -> Option<String> {
    let mut foreign = object.finalizers().to_vec();
    foreign.retain(|finalizer| !is_own_finalizer(finalizer, resource));

    let mut failure = None;
    if foreign.len() < object.finalizers().len()
        && let Err(error) = set_finalizers(client, resource, object, &foreign).await
    {
        failure = Some(describe(&error));
    }
    if foreign.is_empty() {
        return failure;
    }
    let kind = &resource.kind;
    let key = Key::of(object);
    Some(format!(
        "the {kind} {key} is held by the finalizers {foreign:?}"
    ))
}

/// Whether the part before any slash is `GROUP` or `KIND.GROUP`.
fn is_own_finalizer(finalizer: &str, resource: &ApiResource) -> bool {
    let domain = finalizer.split('/').next().unwrap_or_default();
    let kind_domain = format!("{}.{}", resource.kind.to_lowercase(), resource.group);
    domain == resource.group || domain == kind_domain
}

async fn set_finalizers(
    client: &Client,
    resource: &ApiResource,
    object: &PartialObjectMeta<DynamicObject>,
    finalizers: &[String],
) -> kube::Result<()> {
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client.clone(), &namespace, resource),
        None => Api::all_with(client.clone(), resource),
    };
    let patch = Patch::Merge(json!({
        "metadata": {"finalizers": finalizers, "resourceVersion": object.resource_version()},
    }));
    api.patch(&object.name_any(), &PatchParams::default(), &patch)
        .await?;
    Ok(())
}

/// An installation that serves only to learn the names of objects.
fn placeholder_installation() -> Result<Installation, InstallError> {
    Ok(Installation::in_pods("default", "any")?)
}

fn is_being_migrated(crd: &CustomResourceDefinition) -> bool {
    crd.annotations().contains_key(MIGRATION_ANNOTATION)
}

fn is_webhook_configuration(object: &Value) -> bool {
    object["webhooks"].is_array()
}

/// The CRD's resource at its storage version, which can be read without the conversion webhook.
fn storage_resource(crd: &CustomResourceDefinition) -> Option<ApiResource> {
    let spec = &crd.spec;
    let version = spec.versions.iter().find(|version| version.storage)?;
    let gvk = GroupVersionKind::gvk(&spec.group, &version.name, &spec.names.kind);
    Some(ApiResource::from_gvk_with_plural(&gvk, &spec.names.plural))
}
