//! What the server's OpenAPI document says of a kind: its fields, its merge keys, and whether it honours a dry run.

use crate::{ApplyError, api_version::root_url, discovery::Resource, server::Server};
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Mutex;

const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const V2_URL: &str = "/openapi/v2";
/// Any object has these, whether or not its CRD says so.
const OBJECT_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
const METADATA_FIELDS: &str = "annotations clusterName creationTimestamp deletionGracePeriodSeconds deletionTimestamp \
    finalizers generateName generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid";

#[derive(Default)]
pub(crate) struct OpenApi(Mutex<HashMap<String, Option<Arc<Value>>>>);

/// A place in a document. Past what the document describes, it is a schema that says nothing.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    document: &'a Value,
    node: &'a Value,
}

impl OpenApi {
    /// Takes a kind's schemas from its CRD. The server publishes a change only later.
    pub(crate) async fn learn(&self, crd: &Value) {
        let group = crd["spec"]["group"].as_str().unwrap_or_default();
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
        for version in crd["spec"]["versions"].as_array().into_iter().flatten() {
            let name = version["name"].as_str().unwrap_or_default();
            let mut schema = version["schema"]["openAPIV3Schema"].clone();
            if schema["properties"].is_object() && crd["spec"]["preserveUnknownFields"] != true {
                let metadata =
                    Value::from_iter(METADATA_FIELDS.split(' ').map(|field| (field, json!({}))));
                OBJECT_FIELDS
                    .into_iter()
                    .for_each(|field| schema["properties"][field] = json!({}));
                schema["properties"]["metadata"]["properties"] = metadata;
            } else {
                schema = json!({});
            }
            schema["x-kubernetes-group-version-kind"] =
                json!([{"group": group, "version": name, "kind": kind}]);
            let document = Arc::new(json!({"definitions": {kind: schema}}));
            self.0
                .lock()
                .await
                .insert(format!("{group}/{name} {kind}"), Some(document));
        }
    }

    /// The version's own small v3 document where the server has one, and else the v2 document of everything.
    pub(crate) async fn document(
        &self,
        server: &Server,
        resource: &Resource,
    ) -> Result<Arc<Value>, ApplyError> {
        let mut fetched = self.0.lock().await;
        if let Some(Some(learnt)) =
            fetched.get(&format!("{} {}", resource.api_version, resource.kind))
        {
            return Ok(learnt.clone());
        }
        for url in [
            format!("/openapi/v3{}", root_url(&resource.api_version)),
            V2_URL.to_owned(),
        ] {
            if !fetched.contains_key(&url) {
                let document = match server.get(&url).await {
                    Err(ApplyError::Refused(_)) if url != V2_URL => None,
                    document => document?,
                };
                // Servers from before v3 answer its URLs with a list of their paths.
                let is_openapi = |document: &Value| document["paths"].is_object();
                fetched.insert(url.clone(), document.filter(is_openapi).map(Arc::new));
            }
            if let Some(Some(document)) = fetched.get(&url) {
                return Ok(document.clone());
            }
        }
        Ok(Arc::default())
    }
}

fn names(described: &Value, resource: &Resource) -> bool {
    let version = resource.api_version.rsplit('/').next().unwrap_or_default();
    described["group"] == resource.group()
        && described["version"] == version
        && described["kind"] == resource.kind
}

fn patch_operations<'a>(
    document: &'a Value,
    resource: &Resource,
) -> impl Iterator<Item = &'a Value> {
    let patches = document["paths"]
        .as_object()
        .into_iter()
        .flat_map(|paths| paths.values().map(|path| &path["patch"]));
    patches.filter(|patch| names(&patch["x-kubernetes-group-version-kind"], resource))
}

pub(crate) fn documents_dry_run(document: &Value, resource: &Resource) -> bool {
    let mut parameters = patch_operations(document, resource)
        .flat_map(|it| it["parameters"].as_array().into_iter().flatten());
    parameters.any(|node| Schema { document, node }.get("name") == "dryRun")
}

impl<'a> Schema<'a> {
    pub(crate) fn of(document: &'a Value, resource: &Resource) -> Self {
        let all = [&document["definitions"], &document["components"]["schemas"]]
            .into_iter()
            .filter_map(Value::as_object);
        let is_its = |node: &&Value| {
            node["x-kubernetes-group-version-kind"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|it| names(it, resource))
        };
        Self {
            document,
            node: all
                .flat_map(|schemas| schemas.values())
                .find(is_its)
                .unwrap_or(&Value::Null),
        }
    }

    /// The kind's schema if its lists merge by key, which those of a custom resource never do, even in its metadata.
    pub(crate) fn for_merging(document: &'a Value, resource: &Resource) -> Self {
        let is_strategic = patch_operations(document, resource).any(|patch| {
            let in_v2 = patch["consumes"]
                .as_array()
                .is_some_and(|types| types.iter().any(|it| it == STRATEGIC_PATCH));
            in_v2
                || patch["requestBody"]["content"]
                    .get(STRATEGIC_PATCH)
                    .is_some()
        });
        if is_strategic {
            Self::of(document, resource)
        } else {
            Self {
                document,
                node: &Value::Null,
            }
        }
    }

    /// A keyword of this schema or of the one that it refers to.
    fn get(self, keyword: &str) -> &'a Value {
        let reference = self.node["$ref"]
            .as_str()
            .or(self.node["allOf"][0]["$ref"].as_str());
        let referred = || {
            self.document
                .pointer(reference?.strip_prefix('#')?)?
                .get(keyword)
        };
        self.node
            .get(keyword)
            .or_else(referred)
            .unwrap_or(&Value::Null)
    }

    pub(crate) fn field(self, name: &str) -> Self {
        Self {
            node: self
                .get("properties")
                .get(name)
                .unwrap_or(self.get("additionalProperties")),
            ..self
        }
    }

    pub(crate) fn item(self) -> Self {
        Self {
            node: self.get("items"),
            ..self
        }
    }

    /// Whether its patch strategy includes `merge`, `retainKeys` or `replace`.
    pub(crate) fn has_strategy(self, strategy: &str) -> bool {
        self.get("x-kubernetes-patch-strategy")
            .as_str()
            .is_some_and(|all| all.split(',').any(|it| it == strategy))
    }

    pub(crate) fn merge_key(self) -> Option<&'a str> {
        self.get("x-kubernetes-patch-merge-key").as_str()
    }

    /// All the fields that identify an item, of which the merge key is only the first.
    pub(crate) fn list_keys(self) -> impl Iterator<Item = &'a str> {
        self.get("x-kubernetes-list-map-keys")
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    /// The paths of the fields that the server would drop.
    pub(crate) fn unknown_fields(self, value: &Value, path: &str) -> Vec<String> {
        let is_closed = self.get("properties").is_object()
            && *self.get("x-kubernetes-preserve-unknown-fields") != true;
        let is_implied = |name: &str| {
            *self.get("x-kubernetes-embedded-resource") == true && OBJECT_FIELDS.contains(&name)
        };
        let of_field = |(name, field): (&String, &Value)| match format!(
            "{path}{}{name}",
            if path.is_empty() { "" } else { "." }
        ) {
            path if is_closed && self.field(name).node.is_null() && !is_implied(name) => vec![path],
            path => self.field(name).unknown_fields(field, &path),
        };
        let of_item = |(index, item)| {
            self.item()
                .unknown_fields(item, &format!("{path}[{index}]"))
        };
        match value {
            _ if self.node.is_null() => Vec::new(),
            Value::Object(fields) => fields.iter().flat_map(of_field).collect(),
            Value::Array(items) => items.iter().enumerate().flat_map(of_item).collect(),
            _ => Vec::new(),
        }
    }
}
