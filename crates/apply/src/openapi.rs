//! What the server's OpenAPI document says about a kind: its fields, its merge keys, and whether it
//! honours a dry run.

use crate::{
    api_version::{root_url, split_api_version},
    discovery::Resource,
    error::ApplyError,
    json::{items, text},
    rest_client::RestClient,
};
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Mutex;

const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const V2_URL: &str = "/openapi/v2";
const GROUP_VERSION_KIND: &str = "x-kubernetes-group-version-kind";
/// Every object has these fields, whether or not its CRD lists them.
const OBJECT_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
const METADATA_FIELDS: [&str; 16] = [
    "annotations",
    "clusterName",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A cache of OpenAPI documents.
#[derive(Default)]
pub(crate) struct OpenApi(Mutex<Documents>);

#[derive(Default)]
struct Documents {
    /// The server's documents by URL, with `None` for a URL that has no document.
    fetched: HashMap<String, Option<Arc<Value>>>,
    /// Documents made from the CRDs that we applied, by `apiVersion` and kind.
    from_crds: HashMap<(String, String), Arc<Value>>,
}

/// One schema in a document. Where the document describes nothing, the schema is null and allows
/// anything.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    document: &'a Value,
    node: &'a Value,
}

impl OpenApi {
    /// Takes a kind's schemas from a CRD that has just been applied. The server's own document
    /// shows the change only later.
    pub(crate) async fn add_crd(&self, crd: &Value) {
        let group = text(&crd["spec"]["group"]);
        let kind = text(&crd["spec"]["names"]["kind"]);
        let mut documents = self.0.lock().await;
        for version in items(&crd["spec"]["versions"]) {
            let name = text(&version["name"]);
            let mut schema = schema_of_crd_version(crd, version);
            schema[GROUP_VERSION_KIND] = json!([{"group": group, "version": name, "kind": kind}]);

            let key = (format!("{group}/{name}"), kind.to_owned());
            let document = json!({"definitions": {kind: schema}});
            documents.from_crds.insert(key, Arc::new(document));
        }
    }

    /// The document that describes a resource. That is the small v3 document of its `apiVersion` if
    /// the server has one, and else the v2 document of all kinds. It is null if there is neither.
    pub(crate) async fn document(
        &self,
        server: &RestClient,
        resource: &Resource,
    ) -> Result<Arc<Value>, ApplyError> {
        let mut documents = self.0.lock().await;
        let key = (resource.api_version.clone(), resource.kind.clone());
        if let Some(document) = documents.from_crds.get(&key) {
            return Ok(document.clone());
        }

        let v3_url = format!("/openapi/v3{}", root_url(&resource.api_version));
        for url in [v3_url.as_str(), V2_URL] {
            if !documents.fetched.contains_key(url) {
                let document = fetch(server, url).await?;
                documents.fetched.insert(url.to_owned(), document);
            }
            if let Some(Some(document)) = documents.fetched.get(url) {
                return Ok(document.clone());
            }
        }
        Ok(Arc::default())
    }
}

async fn fetch(server: &RestClient, url: &str) -> Result<Option<Arc<Value>>, ApplyError> {
    match server.get(url).await {
        // A server from before v3 answers a v3 URL with an array of its paths, which is no
        // document.
        Ok(Some(document)) if document["paths"].is_object() => Ok(Some(Arc::new(document))),
        Ok(_) => Ok(None),
        Err(ApplyError::Refused(_)) if url != V2_URL => Ok(None),
        Err(error) => Err(error),
    }
}

/// The schema of one version of a CRD, with the fields that every object has.
fn schema_of_crd_version(crd: &Value, version: &Value) -> Value {
    let mut schema = version["schema"]["openAPIV3Schema"].clone();
    if !schema["properties"].is_object() || crd["spec"]["preserveUnknownFields"] == true {
        return json!({});
    }
    for field in OBJECT_FIELDS {
        schema["properties"][field] = json!({});
    }
    for field in METADATA_FIELDS {
        schema["properties"]["metadata"]["properties"][field] = json!({});
    }
    schema
}

fn is_of_resource(group_version_kind: &Value, resource: &Resource) -> bool {
    let (group, version) = split_api_version(&resource.api_version);
    group_version_kind["group"] == group
        && group_version_kind["version"] == version
        && group_version_kind["kind"] == resource.kind
}

fn patch_operations<'a>(document: &'a Value, resource: &Resource) -> Vec<&'a Value> {
    let Some(paths) = document["paths"].as_object() else {
        return Vec::new();
    };
    paths
        .values()
        .map(|path| &path["patch"])
        .filter(|patch| is_of_resource(&patch[GROUP_VERSION_KIND], resource))
        .collect()
}

/// Whether the document lists `dryRun` among the parameters of a patch to this resource.
pub(crate) fn documents_dry_run(document: &Value, resource: &Resource) -> bool {
    patch_operations(document, resource)
        .into_iter()
        .flat_map(|patch| items(&patch["parameters"]))
        .any(|node| Schema { document, node }.get("name") == "dryRun")
}

fn accepts_strategic_patch(operation: &Value) -> bool {
    let in_v2 = items(&operation["consumes"])
        .iter()
        .any(|media_type| media_type == STRATEGIC_PATCH);
    let in_v3 = operation["requestBody"]["content"]
        .get(STRATEGIC_PATCH)
        .is_some();
    in_v2 || in_v3
}

impl<'a> Schema<'a> {
    /// The schema of a resource's kind.
    pub(crate) fn of(document: &'a Value, resource: &Resource) -> Self {
        let in_v2 = &document["definitions"];
        let in_v3 = &document["components"]["schemas"];
        for schemas in [in_v2, in_v3].into_iter().filter_map(Value::as_object) {
            for node in schemas.values() {
                let kinds = items(&node[GROUP_VERSION_KIND]);
                if kinds.iter().any(|kind| is_of_resource(kind, resource)) {
                    return Self { document, node };
                }
            }
        }
        Self::null(document)
    }

    /// The kind's schema if its lists merge by key, and else a null one. The lists of a custom
    /// resource never merge, not even those in its metadata.
    pub(crate) fn for_merging(document: &'a Value, resource: &Resource) -> Self {
        let operations = patch_operations(document, resource);
        if operations.into_iter().any(accepts_strategic_patch) {
            Self::of(document, resource)
        } else {
            Self::null(document)
        }
    }

    fn null(document: &'a Value) -> Self {
        Self {
            document,
            node: &Value::Null,
        }
    }

    /// A keyword of this schema, or else of the schema that it refers to. Null if neither has it.
    fn get(self, keyword: &str) -> &'a Value {
        let value = self.node.get(keyword);
        value
            .or_else(|| self.referenced()?.get(keyword))
            .unwrap_or(&Value::Null)
    }

    fn referenced(self) -> Option<&'a Value> {
        let direct = self.node["$ref"].as_str();
        let reference = direct.or(self.node["allOf"][0]["$ref"].as_str())?;
        self.document.pointer(reference.strip_prefix('#')?)
    }

    pub(crate) fn field(self, name: &str) -> Self {
        let property = self.get("properties").get(name);
        let node = property.unwrap_or(self.get("additionalProperties"));
        Self { node, ..self }
    }

    pub(crate) fn item(self) -> Self {
        let node = self.get("items");
        Self { node, ..self }
    }

    /// Whether its patch strategy includes `strategy`, which is `merge`, `retainKeys` or `replace`.
    pub(crate) fn has_strategy(self, strategy: &str) -> bool {
        let strategies = text(self.get("x-kubernetes-patch-strategy"));
        strategies.split(',').any(|listed| listed == strategy)
    }

    pub(crate) fn merge_key(self) -> Option<&'a str> {
        self.get("x-kubernetes-patch-merge-key").as_str()
    }

    /// All the fields that identify an item, of which the merge key is only the first.
    pub(crate) fn list_keys(self) -> impl Iterator<Item = &'a str> {
        items(self.get("x-kubernetes-list-map-keys"))
            .iter()
            .filter_map(Value::as_str)
    }

    /// The paths of the fields that the server would drop from `value`, which is at `path`.
    pub(crate) fn unknown_fields(self, value: &Value, path: &str) -> Vec<String> {
        let mut unknown = Vec::new();
        if self.node.is_null() {
            return unknown;
        }
        match value {
            Value::Object(fields) => {
                let separator = if path.is_empty() { "" } else { "." };
                for (name, field) in fields {
                    let path = format!("{path}{separator}{name}");
                    if self.allows_field(name) {
                        unknown.extend(self.field(name).unknown_fields(field, &path));
                    } else {
                        unknown.push(path);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let path = format!("{path}[{index}]");
                    unknown.extend(self.item().unknown_fields(item, &path));
                }
            }
            _ => {}
        }
        unknown
    }

    fn allows_field(self, name: &str) -> bool {
        let allows_any = !self.get("properties").is_object()
            || *self.get("x-kubernetes-preserve-unknown-fields") == true;
        let is_embedded_object = *self.get("x-kubernetes-embedded-resource") == true;
        allows_any
            || !self.field(name).node.is_null()
            || (is_embedded_object && OBJECT_FIELDS.contains(&name))
    }
}
