//! Finds an aggregated server's OpenAPI document.

use super::generate::{GeneratedCrds, generate_crds};
use crate::{
    api::Api,
    error::{Error, OpenApiError},
    object::{namespace_url, text},
    source_finder,
};
use http::Method;
use serde_json::Value;
use slipway_apply::{escaped, version_url};

/// Generates CRDs from the first document that describes the group.
pub(crate) async fn generate_from_server(api: &Api, group: &str) -> Result<GeneratedCrds, Error> {
    let group_discovery = source_finder::discover_group(api, group).await?;
    // There are no APIServices to read if the kubeconfig points at the aggregated server itself.
    let api_services = source_finder::api_services(api, group).await;
    let api_services = api_services.unwrap_or_default();
    let api_service = api_services.first().unwrap_or(&Value::Null);
    let version = api_service["spec"]["version"]
        .as_str()
        .unwrap_or(text(&group_discovery["versions"][0]["version"]));
    let root = version_url(group, version);
    let discovery = api.get_or_null(&root).await?;

    let mut attempts = Vec::new();
    for url in document_urls(&root, &api_service["spec"]["service"]) {
        let failure = match api.probe(Method::GET, &url, &Value::Null).await {
            Ok(document) => match generate_crds(&document, group, &discovery) {
                Ok(generated) => return Ok(generated),
                Err(error) => error.to_string(),
            },
            Err(error) => match error.code() {
                Some(code) => code.to_string(),
                None => "no answer".to_owned(),
            },
        };
        attempts.push(format!("{url}: {failure}"));
    }
    let group = group.to_owned();
    Err(OpenApiError::NoDocument { group, attempts }.into())
}

/// Where a document may be: first at the API server, and then behind the old server's Service.
fn document_urls(version_root: &str, service: &Value) -> Vec<String> {
    let mut urls = vec![
        format!("/openapi/v3{version_root}"),
        "/openapi/v2".to_owned(),
        "/swagger.json".to_owned(),
    ];
    if service.is_object() {
        let namespace = namespace_url(text(&service["namespace"]));
        let name = escaped(text(&service["name"]));
        let port = service["port"].as_u64().unwrap_or(443);
        let proxy = format!("{namespace}/services/https:{name}:{port}/proxy");
        urls.push(format!("{proxy}/swagger.json"));
        urls.push(format!("{proxy}/openapi/v2"));
    }
    urls
}
