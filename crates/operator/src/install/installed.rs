//! Finds out how the operator is installed in a cluster.

use super::error::InstallError;
use crate::{
    Operator, SETTINGS_ANNOTATION,
    certificates::installed_namespace,
    manifests::{CERT_MANAGER_FLAG, NAME_LABEL, RELEASE_ANNOTATION},
    registration::crd_name,
};
use k8s_openapi::{
    api::{
        admissionregistration::v1::ValidatingWebhookConfiguration,
        apps::v1::Deployment,
        core::v1::{Container, ServiceAccount},
        rbac::v1::ClusterRoleBinding,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, Client, ResourceExt, api::ListParams};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::fmt::Debug;

/// An installation as a cluster has it, whether `install`, Helm or kustomize made it.
///
/// An upgrade starts from this, so that it keeps what the admin chose before. It does not implement
/// `Debug`, because the settings may hold credentials, such as a proxy's password.
#[derive(Clone)]
#[non_exhaustive]
pub struct Installed {
    /// The manager's namespace.
    pub namespace: String,
    /// The image in the manager's Deployment, if it has one.
    pub image: Option<String>,
    /// The URL at which the webhooks are registered, if they are not behind the Service.
    pub webhook_url: Option<String>,
    /// The install settings that were chosen, as a JSON object.
    pub settings: Value,
    /// The release that is recorded on the CRDs.
    pub release: Option<String>,
}

impl Operator {
    /// Reads how the operator is installed. Returns `None` if it is not.
    pub async fn installed(&self, client: &Client) -> Result<Option<Installed>, InstallError> {
        let Some(namespace) = self.manager_namespace(client).await? else {
            return Ok(None);
        };
        let name = self.manager_name();
        let account = get(Api::namespaced(client.clone(), &namespace), &name).await?;
        let deployment = get(Api::namespaced(client.clone(), &namespace), &name).await?;
        let webhooks = get(Api::all(client.clone()), &self.webhook_name()).await?;
        let crds = self.installed_crds(client).await?;

        let container = deployment.and_then(manager_container).unwrap_or_default();
        let arguments = container.args.unwrap_or_default();
        let own_crd = crds.iter().find(|crd| self.has_kind_of(crd));
        Ok(Some(Installed {
            namespace,
            image: container.image,
            webhook_url: webhooks.and_then(webhook_origin),
            settings: chosen_settings(account, &arguments),
            release: own_crd.and_then(release_of).map(str::to_owned),
        }))
    }

    /// The namespace that the manager is installed in.
    ///
    /// The webhook configurations name it. An admin may have deleted those in an emergency, and
    /// then it comes from the ClusterRoleBinding.
    pub(super) async fn manager_namespace(
        &self,
        client: &Client,
    ) -> Result<Option<String>, InstallError> {
        let from_webhooks = installed_namespace(self, client).await;
        if let Some(namespace) = from_webhooks.map_err(InstallError::read)? {
            return Ok(Some(namespace));
        }

        let name = self.manager_name();
        let bindings = Api::<ClusterRoleBinding>::all(client.clone());
        let Some(binding) = get(bindings, &name).await? else {
            return Ok(None);
        };
        let subjects = binding.subjects.unwrap_or_default();
        let manager = subjects.into_iter().find(|subject| subject.name == name);
        Ok(manager.and_then(|subject| subject.namespace))
    }

    /// The CRDs that any release of this operator installed.
    ///
    /// Going by label finds the kinds that only a later release has, and skips CRDs of the same
    /// names that another program installed.
    pub(super) async fn installed_crds(
        &self,
        client: &Client,
    ) -> Result<Vec<CustomResourceDefinition>, InstallError> {
        let api = Api::<CustomResourceDefinition>::all(client.clone());
        let list = api.list(&self.installed_objects()).await;
        let mut crds = list.map_err(InstallError::read)?.items;
        crds.retain(|crd| self.kinds().any(|kind| kind.group() == crd.spec.group));
        Ok(crds)
    }

    /// Selects the objects that carry this operator's name label.
    pub(super) fn installed_objects(&self) -> ListParams {
        ListParams::default().labels(&format!("{NAME_LABEL}={}", self.name))
    }

    /// Whether the CRD is for one of the registered kinds.
    pub(super) fn has_kind_of(&self, crd: &CustomResourceDefinition) -> bool {
        self.kinds().any(|kind| crd_name(kind) == crd.name_any())
    }
}

/// The release that installed a CRD.
pub(super) fn release_of(crd: &CustomResourceDefinition) -> Option<&str> {
    let release = crd.annotations().get(RELEASE_ANNOTATION)?;
    Some(release)
}

async fn get<K>(api: Api<K>, name: &str) -> Result<Option<K>, InstallError>
where
    K: Clone + Debug + DeserializeOwned,
{
    api.get_opt(name).await.map_err(InstallError::read)
}

/// Finds the container by name, because a service mesh or an overlay may have put another first.
fn manager_container(deployment: Deployment) -> Option<Container> {
    let pod = deployment.spec?.template.spec?;
    pod.containers
        .into_iter()
        .find(|container| container.name == "manager")
}

/// The `https://HOST:PORT` of the webhooks, if they are registered by URL.
fn webhook_origin(configuration: ValidatingWebhookConfiguration) -> Option<String> {
    let webhooks = configuration.webhooks?;
    let url = webhooks.first()?.client_config.url.as_ref()?;
    let url: http::Uri = url.parse().ok()?;
    Some(format!("https://{}", url.authority()?))
}

/// The settings that are recorded on the ServiceAccount, or else those that the arguments imply.
fn chosen_settings(account: Option<ServiceAccount>, arguments: &[String]) -> Value {
    let mut settings = account
        .and_then(recorded_settings)
        .unwrap_or_else(|| settings_from_arguments(arguments));
    // The kustomize component enables cert-manager without recording it. An upgrade that missed
    // this would take the certificate away from the Pods.
    if arguments.iter().any(|flag| flag == CERT_MANAGER_FLAG) {
        settings["certManager"] = json!({"enabled": true});
    }
    settings
}

fn recorded_settings(account: ServiceAccount) -> Option<Value> {
    let text = account.annotations().get(SETTINGS_ANNOTATION)?;
    serde_json::from_str(text).ok().filter(Value::is_object)
}

fn settings_from_arguments(arguments: &[String]) -> Value {
    const GENERATED: [&str; 3] = ["manager", "--leader-elect", CERT_MANAGER_FLAG];

    let mut settings = json!({});
    let mut extra = Vec::new();
    for argument in arguments {
        match argument.split_once('=') {
            Some(("--providers", names)) => settings["providers"] = names.split(',').collect(),
            Some(("--log-level", level)) => settings["logLevel"] = json!(level),
            Some(("--log-format", format)) => settings["logFormat"] = json!(format),
            _ if GENERATED.contains(&argument.as_str()) => {}
            _ => extra.push(argument),
        }
    }
    if !extra.is_empty() {
        settings["extraArgs"] = json!(extra);
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_that_has_a_setting_becomes_that_setting() {
        let arguments = [
            "manager",
            CERT_MANAGER_FLAG,
            "--leader-elect",
            "--providers=a,b",
            "--log-format=json",
            "--max-replicas=5",
        ];
        let expected = json!({
            "providers": ["a", "b"],
            "logFormat": "json",
            "extraArgs": ["--max-replicas=5"],
        });
        let settings = settings_from_arguments(&arguments.map(str::to_owned));
        assert_eq!(settings, expected);
    }
}
