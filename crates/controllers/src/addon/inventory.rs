//! The record of what an add-on may have put into a cluster.
//!
//! It is a ConfigMap in that cluster, and not part of the add-on's status. That way the status does
//! not grow with the number of objects, and the record stays with the objects that it lists if the
//! kubeconfig is pointed at another cluster.

use super::identity::Identity;
use crate::report::Wait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use slipway_apply::split_api_version;
use slipway_operator::describe;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

const OBJECTS_KEY: &str = "objects";
const FINISHED_KEY: &str = "finished";

/// Names an object without its version, so that a new `apiVersion` does not make it a new object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(super) struct Item {
    pub(super) group: String,
    pub(super) kind: String,
    /// This is set even for a cluster-scoped kind, and then ignored. A kind's scope cannot be
    /// known before its CRD is applied.
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Item {
    pub(super) fn of(object: &Value, default_namespace: &str) -> Result<Self, &'static str> {
        let kind = non_empty(&object["kind"]).unwrap_or_default();
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let group = match split_api_version(api_version).0 {
            // This is the one kind that has changed groups since 1.17. After an upgrade, it can be
            // found only in the new one.
            "extensions" if kind == "Ingress" => "networking.k8s.io",
            group => group,
        };

        let metadata = &object["metadata"];
        let name = non_empty(&metadata["name"])
            .ok_or("metadata.name: must be a string; generateName cannot be tracked")?;
        let namespace = non_empty(&metadata["namespace"]).unwrap_or(default_namespace);
        if !is_path_segment(name) || !is_path_segment(namespace) {
            return Err("a name or namespace may not be '.' or '..', or have '/' or '%' in it");
        }

        Ok(Self {
            group: group.to_owned(),
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    pub(super) fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub(super) fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

fn non_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Whether a name can go into a URL without leading to another object.
fn is_path_segment(name: &str) -> bool {
    name != "." && name != ".." && !name.contains(['/', '%'])
}

/// One add-on's record in one cluster, as it was last read or written.
pub(super) struct Inventory {
    api: Api<ConfigMap>,
    params: PostParams,
    /// It has no resourceVersion while it does not exist in the cluster.
    config_map: ConfigMap,
    items: BTreeSet<Item>,
    /// The digests of the manifests of Jobs and Pods that have run, and must not run again.
    finished: BTreeSet<String>,
}

impl Inventory {
    pub(super) async fn read(client: &Client, identity: &Identity) -> Result<Self, Wait> {
        let key = identity.inventory();
        let api = Api::<ConfigMap>::namespaced(client.clone(), key.namespace());
        let mut config_map = api
            .get_opt(key.name())
            .await
            .map_err(request_failed)?
            .unwrap_or_default();
        config_map.metadata.name = Some(key.name().to_owned());
        config_map
            .annotations_mut()
            .insert(identity.tracking_annotation(), identity.addon.to_string());

        let damaged = |_| {
            Wait::new(
                "DamagedRecord",
                format!("the ConfigMap {key} is damaged; delete it"),
            )
        };
        let items = parse_list(&config_map, OBJECTS_KEY).map_err(damaged)?;
        let finished = parse_list(&config_map, FINISHED_KEY).map_err(damaged)?;

        let params = PostParams {
            field_manager: Some(identity.field_manager()),
            dry_run: false,
        };
        Ok(Self {
            api,
            params,
            config_map,
            items,
            finished,
        })
    }

    pub(super) fn items(&self) -> &BTreeSet<Item> {
        &self.items
    }

    pub(super) fn finished(&self) -> &BTreeSet<String> {
        &self.finished
    }

    pub(super) async fn write(&mut self, items: BTreeSet<Item>) -> Result<(), Wait> {
        self.save(items, self.finished.clone()).await
    }

    pub(super) async fn write_finished(&mut self, finished: BTreeSet<String>) -> Result<(), Wait> {
        self.save(self.items.clone(), finished).await
    }

    /// Writes the ConfigMap if it has changed, or deletes it if it lists no objects. This fails if
    /// someone else has changed it since it was read.
    async fn save(
        &mut self,
        items: BTreeSet<Item>,
        finished: BTreeSet<String>,
    ) -> Result<(), Wait> {
        if items == self.items && finished == self.finished {
            return Ok(());
        }

        let mut data = BTreeMap::from([(OBJECTS_KEY.to_owned(), json!(items).to_string())]);
        if !finished.is_empty() {
            data.insert(FINISHED_KEY.to_owned(), json!(finished).to_string());
        }
        self.config_map.data = Some(data);

        let name = self.config_map.name_any();
        let resource_version = self.config_map.resource_version();
        let written = match resource_version {
            None => self.api.create(&self.params, &self.config_map).await,
            Some(_) if items.is_empty() => {
                let params = DeleteParams::default().preconditions(Preconditions {
                    resource_version,
                    uid: None,
                });
                self.api
                    .delete(&name, &params)
                    .await
                    .map(|_| ConfigMap::default())
            }
            Some(_) => {
                self.api
                    .replace(&name, &self.params, &self.config_map)
                    .await
            }
        };

        self.config_map.metadata.resource_version =
            written.map_err(request_failed)?.resource_version();
        self.items = items;
        self.finished = finished;
        Ok(())
    }
}

/// Decodes the JSON list under one of the ConfigMap's keys. A missing key is an empty list.
fn parse_list<T: DeserializeOwned>(config_map: &ConfigMap, key: &str) -> serde_json::Result<T> {
    let text = config_map.data.as_ref().and_then(|data| data.get(key));
    serde_json::from_str(text.map_or("[]", String::as_str))
}

fn request_failed(error: kube::Error) -> Wait {
    Wait::new(
        "RequestFailed",
        format!("cannot keep the inventory: {}", describe(&error)),
    )
}
