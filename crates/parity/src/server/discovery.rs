//! What a server says of itself.

use super::Server;
use crate::{Error, Subject};
use serde_json::{Value, json};
use slipway_apply::{
    escaped,
    json::{items, text},
    version_url,
};
use slipway_operator::KubernetesVersion;

impl Server {
    /// Whether it has the kind at this version, and with this scope.
    pub async fn serves(&self, subject: &Subject) -> Result<bool, Error> {
        // A new CRD is served before discovery lists it.
        let lists = async |namespace: &str| {
            let url = subject.resource.collection_url(namespace) + "?limit=1";
            Ok::<_, Error>(self.transport.get(&url).await?.is_some())
        };
        let is_namespaced = lists(&self.namespace).await?;
        if subject.is_namespaced || is_namespaced {
            return Ok(subject.is_namespaced && is_namespaced);
        }
        lists("").await
    }

    /// Describes the kinds of a server that has no OpenAPI document, with the schemas of `crds`.
    ///
    /// A kind or a version that they lack gets an empty schema.
    pub async fn describe_like(&self, group: &str, crds: &[Value]) -> Result<Vec<Value>, Error> {
        let subjects: Vec<Subject> = crds.iter().flat_map(Subject::versions_of).collect();
        let discovery = self
            .transport
            .get(&format!("/apis/{}", escaped(group)))
            .await?;
        let discovery = discovery.unwrap_or_default();
        let mut described: Vec<Value> = Vec::new();
        for version in items(&discovery["versions"]) {
            let version = text(&version["version"]);
            let list = self.transport.get(&version_url(group, version)).await?;
            let list = list.unwrap_or_default();
            for entry in items(&list["resources"])
                .iter()
                .filter(|entry| is_stored(entry))
            {
                let known = subjects.iter().find(|known| {
                    known.resource.plural == entry["name"] && known.resource.version == version
                });
                let schema = known.map_or(json!({"type": "object"}), |known| known.schema.clone());
                let served =
                    json!({"name": version, "served": true, "schema": {"openAPIV3Schema": schema}});
                let mut crds = described.iter_mut();
                let crd = crds.find(|crd| crd["spec"]["names"]["plural"] == entry["name"]);
                match crd.and_then(|crd| crd["spec"]["versions"].as_array_mut()) {
                    Some(versions) => versions.push(served),
                    None => described.push(json!({"spec": {
                        "group": group,
                        "names": {"kind": entry["kind"], "plural": entry["name"]},
                        "scope": if entry["namespaced"] == true { "Namespaced" } else { "Cluster" },
                        "versions": [served],
                    }})),
                }
            }
        }
        Ok(described)
    }

    /// The cluster's release, such as `1.34`, if it tells a supported one.
    pub async fn kubernetes_version(&self) -> Option<String> {
        let info = self.transport.get("/version").await.ok()??;
        let version: KubernetesVersion = text(&info["gitVersion"]).parse().ok()?;
        Some(version.to_string())
    }
}

/// Whether an entry of discovery is a kind whose objects clients create, list and watch.
fn is_stored(entry: &Value) -> bool {
    let has = |verb: &str| items(&entry["verbs"]).iter().any(|known| known == verb);
    !text(&entry["name"]).contains('/') && has("create") && has("list") && has("watch")
}
