//! Reads and edits CRDs as plain JSON, which keeps the fields that our release does not know.

use crate::{
    api::{Api, concurrently},
    error::Error,
    object::{fields, items, text},
};
use serde_json::{Value, json};
use slipway_apply::{Resource, escaped};

pub(crate) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub(crate) fn url(name: &str) -> String {
    format!("{CRDS}/{}", escaped(name))
}

/// Reads the named CRDs, in order. One that does not exist is `None`.
pub(crate) async fn get_all(api: &Api, names: &[String]) -> Result<Vec<Option<Value>>, Error> {
    concurrently(names.iter().map(async |name| api.get(&url(name)).await)).await
}

/// Makes the same change in each of the named CRDs that exists.
pub(crate) async fn edit_all(
    api: &Api,
    names: &[String],
    change: impl Fn(&mut Value),
) -> Result<(), Error> {
    let edits = names
        .iter()
        .map(async |name| api.edit(&url(name), &change).await);
    concurrently(edits).await?;
    Ok(())
}

/// The CRD's entry for one version, or null.
pub(crate) fn version<'a>(crd: &'a Value, name: &str) -> &'a Value {
    items(&crd["spec"]["versions"])
        .iter()
        .find(|version| version["name"] == name)
        .unwrap_or(&Value::Null)
}

pub(crate) fn serves(crd: &Value, name: &str) -> bool {
    version(crd, name)["served"] == true
}

/// Empty if the CRD has none.
pub(crate) fn storage_version(crd: &Value) -> &str {
    items(&crd["spec"]["versions"])
        .iter()
        .find(|version| version["storage"] == true)
        .map_or("", |version| text(&version["name"]))
}

pub(crate) fn has_conversion_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

/// The resource that the CRD defines at one version.
pub(crate) fn resource(crd: &Value, version_name: &str) -> Resource {
    let group = text(&crd["spec"]["group"]);
    let kind = text(&crd["spec"]["names"]["kind"]);
    let plural = text(&crd["spec"]["names"]["plural"]);
    let subresources = fields(&version(crd, version_name)["subresources"])
        .map(|(name, _)| name.clone())
        .collect();
    Resource::new(group, version_name, kind, plural).with_subresources(subresources)
}

/// A version's `schema` that accepts and keeps every field.
pub(crate) fn open_schema() -> Value {
    json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}
