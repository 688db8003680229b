//! Finds out how the operator was last installed.

use super::InstallError;
use crate::{
    Operator, SETTINGS_ANNOTATION,
    certificates::installed_namespace,
    manifests::{CERT_MANAGER_FLAG, RELEASE_ANNOTATION},
};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

/// An installation as a cluster has it, whichever tool made it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Installed {
    /// The manager's namespace.
    pub namespace: String,
    /// The image that its Deployment has now.
    pub image: Option<String>,
    /// Where the webhooks are served, if that is not in its Pods.
    pub webhook_url: Option<String>,
    /// The settings that were chosen.
    pub settings: Value,
    /// The release on its CRDs.
    pub release: Option<String>,
}

impl Operator {
    /// `None` if it is not installed.
    pub async fn installed(&self, client: &Client) -> Result<Option<Installed>, InstallError> {
        let Some(namespace) = self.manager_namespace(client).await? else {
            return Ok(None);
        };
        let applier = self.installer(client).await?;
        let get = async |api_version: &str, kind: &str, name: String| {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
            applier
                .get(&object)
                .await
                .map(Option::unwrap_or_default)
                .map_err(|error| InstallError::of(&object, error))
        };
        let account = get("v1", "ServiceAccount", self.manager_name()).await?;
        let deployment = get("apps/v1", "Deployment", self.manager_name()).await?;
        let webhooks = get(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            self.webhook_name(),
        )
        .await?;
        let crds = self
            .installed_crds(client)
            .await
            .map_err(InstallError::read)?;

        // A mesh or an overlay may have put another container first.
        let containers = deployment["spec"]["template"]["spec"]["containers"].as_array();
        let manager = containers
            .into_iter()
            .flatten()
            .find(|container| container["name"] == "manager");
        let manager = manager.unwrap_or(&Value::Null);
        let recorded = account["metadata"]["annotations"][SETTINGS_ANNOTATION].as_str();
        let recorded = recorded
            .and_then(|text| serde_json::from_str(text).ok())
            .filter(Value::is_object);
        let mut settings = recorded.unwrap_or_else(|| settings_in(&manager["args"]));
        // The kustomize component switches this on with no record, and the Pods would lose their certificate.
        if manager["args"]
            .as_array()
            .is_some_and(|arguments| arguments.contains(&json!(CERT_MANAGER_FLAG)))
        {
            settings["certManager"] = json!({"enabled": true});
        }
        let url = webhooks["webhooks"][0]["clientConfig"]["url"]
            .as_str()
            .and_then(|url| url.parse::<http::Uri>().ok());
        let own_crd = crds.iter().find(|crd| {
            self.kinds()
                .any(|kind| kind.crd().name_any() == crd.name_any())
        });
        Ok(Some(Installed {
            image: manager["image"].as_str().map(str::to_owned),
            webhook_url: url.and_then(|url| Some(format!("https://{}", url.authority()?))),
            settings,
            release: own_crd.and_then(|crd| crd.annotations().get(RELEASE_ANNOTATION).cloned()),
            namespace,
        }))
    }

    /// The webhook configurations name it. They may have been deleted in an emergency, and then the binding still does.
    pub(super) async fn manager_namespace(
        &self,
        client: &Client,
    ) -> Result<Option<String>, InstallError> {
        if let Some(namespace) = installed_namespace(self, client)
            .await
            .map_err(InstallError::read)?
        {
            return Ok(Some(namespace));
        }
        let name = self.manager_name();
        let binding = Api::<ClusterRoleBinding>::all(client.clone())
            .get_opt(&name)
            .await
            .map_err(InstallError::read)?;
        let subjects = binding
            .and_then(|binding| binding.subjects)
            .unwrap_or_default();
        Ok(subjects
            .into_iter()
            .find(|subject| subject.name == name)
            .and_then(|subject| subject.namespace))
    }
}

/// The settings that a manager's arguments show, for an installation that has no record of them.
fn settings_in(arguments: &Value) -> Value {
    let mut settings = json!({});
    let mut extra = Vec::new();
    for argument in arguments
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        match argument.split_once('=') {
            Some(("--providers", names)) => settings["providers"] = names.split(',').collect(),
            Some(("--log-level", level)) => settings["logLevel"] = json!(level),
            Some(("--log-format", format)) => settings["logFormat"] = json!(format),
            _ if ["manager", "--leader-elect", CERT_MANAGER_FLAG].contains(&argument) => {}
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
        let expected = json!({"providers": ["a", "b"], "logFormat": "json", "extraArgs": ["--max-replicas=5"]});
        assert_eq!(settings_in(&json!(arguments)), expected);
    }
}
