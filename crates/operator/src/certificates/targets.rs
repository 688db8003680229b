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

#[derive(Clone)]
pub(super) struct Target {
    pub(super) resource: ApiResource,
    pub(super) name: String,
}

/// The CRDs come first: once admission works, a write must also be able to convert.
pub(super) fn of(operator: &Operator) -> Vec<Target> {
    let crd = |kind| Target {
        resource: ApiResource::erase::<CustomResourceDefinition>(&()),
        name: crd_name(kind),
    };
    let configurations = [
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
    ];
    let configurations = configurations.map(|resource| Target {
        resource,
        name: operator.webhook_name(),
    });
    operator.kinds().map(crd).chain(configurations).collect()
}

impl Target {
    pub(super) fn api(&self, client: &Client) -> Api<DynamicObject> {
        Api::all_with(client.clone(), &self.resource)
    }

    /// Without a CRD's schemas, which are most of it.
    pub(super) async fn read(&self, client: &Client) -> kube::Result<Option<DynamicObject>> {
        let mut object = self.api(client).get_opt(&self.name).await?;
        object
            .as_mut()
            .and_then(|it| it.data.pointer_mut("/spec/versions"))
            .map(Value::take);
        Ok(object)
    }
}

/// Each `clientConfig` in a CRD or a webhook configuration, with its JSON pointer.
pub(super) fn client_configs(object: &DynamicObject) -> impl Iterator<Item = (String, &Value)> {
    let webhooks = object.data["webhooks"].as_array().map_or(0, Vec::len);
    let pointers = (0..webhooks).map(|index| format!("/webhooks/{index}/clientConfig"));
    let pointers = pointers.chain(["/spec/conversion/webhook/clientConfig".to_owned()]);
    pointers.filter_map(|pointer| {
        object
            .data
            .pointer(&pointer)
            .map(|config| (pointer, config))
    })
}

/// The name that the API server expects in the certificate.
pub(super) fn host(client_config: &Value) -> Option<String> {
    let service = &client_config["service"];
    match client_config["url"].as_str() {
        Some(url) => Some(
            url.parse::<http::Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .to_owned(),
        ),
        None => Some(format!(
            "{}.{}.svc",
            service["name"].as_str()?,
            service["namespace"].as_str()?
        )),
    }
}

/// Where the operator is installed. The Service's namespace comes first, as kustomize rewrites that one.
pub(super) fn namespace(object: &DynamicObject) -> Option<&str> {
    let of_service =
        client_configs(object).find_map(|(_, config)| config["service"]["namespace"].as_str());
    of_service.or(object
        .annotations()
        .get(NAMESPACE_ANNOTATION)
        .map(String::as_str))
}

pub(crate) async fn installed_namespace(
    operator: &Operator,
    client: &Client,
) -> kube::Result<Option<String>> {
    let api = Api::all_with(
        client.clone(),
        &ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    );
    Ok(api
        .get_opt(&operator.webhook_name())
        .await?
        .as_ref()
        .and_then(namespace)
        .map(str::to_owned))
}
