//! Uninstalls, whether or not a manager is running.

use super::{InstallError, delete};
use crate::{Installation, Key, MIGRATION_ANNOTATION, Operator, manifests::NAME_LABEL};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch},
};
use serde_json::{Value, json};
use slipway_apply::Applied;
use std::time::Duration;
use tokio::time::{Instant, sleep};

impl Operator {
    /// Deletes the CRDs with all their objects, and everything else that was installed except the namespace.
    ///
    /// No controller gets to clean up: the finalizers `KIND.GROUP` and `GROUP/*` are removed, unless the
    /// [guard](Self::removal_guard) refuses. Other finalizers are waited for, for as long as `patience`.
    pub async fn uninstall(
        &self,
        client: &Client,
        patience: Duration,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let obstacles = self
            .removal_obstacles(client)
            .await
            .map_err(InstallError::read)?;
        if !obstacles.is_empty() {
            return Err(InstallError::InUse(obstacles.join("; ")));
        }
        let applier = self.installer(client).await?;
        let started = Instant::now();
        let crds = self
            .installed_crds(client)
            .await
            .map_err(InstallError::read)?;
        if crds
            .iter()
            .any(|crd| crd.annotations().contains_key(MIGRATION_ANNOTATION))
        {
            return Err(InstallError::MidMigration);
        }
        // A deleted CRD takes no more objects, so none gets in unchecked once the webhooks are gone.
        delete(
            &applier,
            &Vec::from_iter(crds.iter().map(|crd| json!(crd))),
            &mut report,
        )
        .await?;
        self.remove_webhooks(client, &mut report).await?;
        while let Some(holdup) = self
            .release_objects(client)
            .await
            .map_err(InstallError::read)?
        {
            if started.elapsed() >= patience {
                return Err(InstallError::Held(holdup));
            }
            sleep(Duration::from_millis(200)).await;
        }
        self.remove_manager(client, report).await
    }

    /// Deletes the admission webhooks' registration.
    #[doc(hidden)]
    pub async fn remove_webhooks(
        &self,
        client: &Client,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let mut webhooks = self.manifests(&Installation::in_pods("default", "any")?);
        webhooks.retain(is_webhooks);
        delete(&self.installer(client).await?, &webhooks, &mut report).await
    }

    /// Deletes the manager with its rights, its certificate and its Lease, wherever it was installed.
    #[doc(hidden)]
    pub async fn remove_manager(
        &self,
        client: &Client,
        mut report: impl FnMut(Applied),
    ) -> Result<(), InstallError> {
        let namespace = self.manager_namespace(client).await?;
        let installation = Installation::in_pods("default", "any")?
            .for_server(client)
            .await?;
        let mut objects =
            self.manifests(&installation.widest_in(namespace.as_deref().unwrap_or("default")));
        objects.retain(|it| {
            !is_webhooks(it)
                && it["kind"] != "Namespace"
                && it["kind"] != "CustomResourceDefinition"
        });
        objects.retain(|it| namespace.is_some() || it["metadata"]["namespace"].is_null());

        // The manager goes before what it would write again, and the record of its namespace goes last.
        let binding: Vec<Value> = objects
            .extract_if(.., |it| it["kind"] == "ClusterRoleBinding")
            .collect();
        objects.reverse();
        objects.extend(self.optional_grants(client).await?);
        objects.extend(
            namespace
                .iter()
                .flat_map(|namespace| self.made_by_manager(namespace))
                .chain(binding),
        );
        delete(&self.installer(client).await?, &objects, &mut report).await
    }

    async fn removal_obstacles(&self, client: &Client) -> kube::Result<Vec<String>> {
        if let Some(guard) = &self.removal_guard {
            return guard(client.clone()).await;
        }
        let mut obstacles = Vec::new();
        for crd in self.installed_crds(client).await? {
            let Some(resource) = stored_resource(&crd) else {
                continue;
            };
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            let first = api
                .list_metadata(&ListParams::default().limit(1))
                .await?
                .items
                .pop();
            obstacles.extend(
                first.map(|it| format!("{} exist, such as {}", resource.plural, Key::of(&it))),
            );
        }
        Ok(obstacles)
    }

    /// The label finds a later release's kinds too, and passes over CRDs of the same names that others installed.
    pub(super) async fn installed_crds(&self, client: &Client) -> kube::Result<Vec<Crd>> {
        let labelled = ListParams::default().labels(&format!("{NAME_LABEL}={}", self.name));
        let mut crds = Api::<Crd>::all(client.clone()).list(&labelled).await?.items;
        crds.retain(|crd| self.kinds().any(|kind| kind.group() == crd.spec.group));
        Ok(crds)
    }

    fn made_by_manager(&self, namespace: &str) -> [Value; 2] {
        [("v1", "Secret", self.webhook_name()), ("coordination.k8s.io/v1", "Lease", self.manager_name())].map(
            |(version, kind, name)| {
                json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
            },
        )
    }

    /// Takes our finalizers off what is left. Says what the CRDs still wait for, until they are gone.
    async fn release_objects(&self, client: &Client) -> kube::Result<Option<String>> {
        let crds = self.installed_crds(client).await?;
        let mut holdup = crds
            .first()
            .map(|crd| format!("the CRD {} still exists", crd.name_any()));
        for (spec, resource) in crds
            .iter()
            .filter_map(|crd| Some((&crd.spec, stored_resource(crd)?)))
        {
            let all = Api::<DynamicObject>::all_with(client.clone(), &resource);
            // The kind may vanish at any moment, and the next round looks again.
            let Ok(objects) = all.list_metadata(&ListParams::default()).await else {
                continue;
            };
            for object in objects {
                let domains = [
                    spec.group.clone(),
                    format!("{}.{}", spec.names.kind.to_lowercase(), spec.group),
                ];
                let is_ours = |name: &&String| {
                    domains
                        .iter()
                        .any(|domain| name.split('/').next() == Some(domain))
                };
                let others: Vec<&String> = object
                    .finalizers()
                    .iter()
                    .filter(|name| !is_ours(name))
                    .collect();
                if others.len() < object.finalizers().len() {
                    let patch = json!({"metadata": {"finalizers": others, "resourceVersion": object.resource_version()}});
                    let api = match object.namespace() {
                        Some(namespace) => {
                            Api::namespaced_with(client.clone(), &namespace, &resource)
                        }
                        None => all.clone(),
                    };
                    if let Err(error) = api
                        .patch(
                            &object.name_any(),
                            &Default::default(),
                            &Patch::Merge(patch),
                        )
                        .await
                    {
                        holdup = Some(crate::describe(&error));
                    }
                }
                if !others.is_empty() {
                    let key = crate::Key::of(&object);
                    holdup = Some(format!(
                        "the {} {key} is held by the finalizers {others:?}",
                        spec.names.kind
                    ));
                }
            }
        }
        Ok(holdup)
    }
}

fn is_webhooks(object: &Value) -> bool {
    object["webhooks"].is_array()
}

fn stored_resource(Crd { spec, .. }: &Crd) -> Option<ApiResource> {
    let version = spec.versions.iter().find(|version| version.storage)?;
    let kind = GroupVersionKind::gvk(&spec.group, &version.name, &spec.names.kind);
    Some(ApiResource::from_gvk_with_plural(&kind, &spec.names.plural))
}
