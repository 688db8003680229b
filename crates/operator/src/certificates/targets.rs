//! The objects that tell the API server where our webhooks are, and which CA to trust there.

use crate::{Operator, manifests::NAMESPACE_ANNOTATION, registration::crd_name};
use k8s_openapi::{
    api::admissionregistration::v1::{
        MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde_json::Value;

/// A CRD or a webhook configuration whose `caBundle` the rotator keeps up to date.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) resource: ApiResource,
    pub(super) name: String,
}

impl Target {
    /// All of an operator's targets, in the order in which they get a new bundle.
    ///
    /// The CRDs come first, so that a write that passes admission can also be converted.
    pub(super) fn all(operator: &Operator) -> Vec<Self> {
        let mut targets = Vec::new();
        for kind in operator.kinds() {
            targets.push(Self {
                resource: ApiResource::erase::<CustomResourceDefinition>(&()),
                name: crd_name(kind),
            });
        }
        for resource in [
            ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
            ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        ] {
            let name = operator.webhook_name();
            targets.push(Self { resource, name });
        }
        targets
    }

    pub(super) fn api(&self, client: &Client) -> Api<DynamicObject> {
        Api::all_with(client.clone(), &self.resource)
    }

    /// Reads the object. A CRD's schemas are dropped, since they are large and of no use here.
    pub(super) async fn read(&self, client: &Client) -> kube::Result<Option<DynamicObject>> {
        let Some(mut object) = self.api(client).get_opt(&self.name).await? else {
            return Ok(None);
        };
        if let Some(versions) = object.data.pointer_mut("/spec/versions") {
            *versions = Value::Null;
        }
        Ok(Some(object))
    }
}

/// A `clientConfig` field, which says how the API server reaches one webhook.
pub(super) struct ClientConfig<'a> {
    /// Its JSON pointer within its object.
    pub(super) pointer: String,
    pub(super) value: &'a Value,
}

impl ClientConfig<'_> {
    /// The name that the API server expects in the serving certificate.
    pub(super) fn host(&self) -> Option<String> {
        if let Some(url) = self.value["url"].as_str() {
            let url: http::Uri = url.parse().ok()?;
            // A URL has brackets around an IPv6 address, and a certificate does not.
            return Some(url.host()?.trim_matches(['[', ']']).to_owned());
        }
        let name = self.value["service"]["name"].as_str()?;
        let namespace = self.value["service"]["namespace"].as_str()?;
        Some(format!("{name}.{namespace}.svc"))
    }
}

/// Every `clientConfig` in a CRD or a webhook configuration.
pub(super) fn client_configs(object: &DynamicObject) -> Vec<ClientConfig<'_>> {
    let webhook_count = object.data["webhooks"].as_array().map_or(0, Vec::len);
    let mut pointers: Vec<String> = (0..webhook_count)
        .map(|index| format!("/webhooks/{index}/clientConfig"))
        .collect();
    pointers.push("/spec/conversion/webhook/clientConfig".to_owned());

    let mut configs = Vec::new();
    for pointer in pointers {
        if let Some(value) = object.data.pointer(&pointer) {
            configs.push(ClientConfig { pointer, value });
        }
    }
    configs
}

/// The namespace that the operator is installed in, according to one target.
///
/// The Service's namespace wins over the annotation, because kustomize rewrites only the former.
pub(super) fn namespace(object: &DynamicObject) -> Option<&str> {
    for config in client_configs(object) {
        if let Some(namespace) = config.value["service"]["namespace"].as_str() {
            return Some(namespace);
        }
    }
    let annotation = object.annotations().get(NAMESPACE_ANNOTATION)?;
    Some(annotation)
}

/// The namespace that the operator is installed in, according to its validating webhooks.
pub(crate) async fn installed_namespace(
    operator: &Operator,
    client: &Client,
) -> kube::Result<Option<String>> {
    let target = Target {
        resource: ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        name: operator.webhook_name(),
    };
    let Some(configuration) = target.read(client).await? else {
        return Ok(None);
    };
    Ok(namespace(&configuration).map(str::to_owned))
}
