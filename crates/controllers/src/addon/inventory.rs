//! The record of what an add-on may have put into a cluster.
//!
//! It is a ConfigMap in that cluster. There it grows with neither the fleet nor the status, and stays with the objects
//! that it lists if the kubeconfig is pointed elsewhere.

use super::identity::Identity;
use crate::report::Wait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_operator::describe;
use std::{collections::BTreeSet, fmt};

const KEY: &str = "objects";
const FINISHED_KEY: &str = "finished";

/// Names an object without its version, so that a new `apiVersion` does not make it another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(super) struct Item {
    pub(super) group: String,
    pub(super) kind: String,
    /// Ignored if the kind turns out to have no namespaces, which cannot be asked before its CRD is applied.
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Item {
    pub(super) fn of(object: &Value, default_namespace: &str) -> Result<Self, &'static str> {
        let text = |value: &Value| {
            value
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let kind = text(&object["kind"]).unwrap_or_default();
        let group = match slipway_apply::split_api_version(
            object["apiVersion"].as_str().unwrap_or_default(),
        )
        .0
        {
            // The one kind that has changed groups since 1.17. Its old group cannot be asked after an upgrade.
            "extensions" if kind == "Ingress" => "networking.k8s.io",
            group => group,
        };
        let metadata = &object["metadata"];
        let name = text(&metadata["name"])
            .ok_or("metadata.name: must be a string; generateName cannot be tracked")?;
        let namespace =
            text(&metadata["namespace"]).unwrap_or_else(|| default_namespace.to_owned());
        if [&name, &namespace]
            .iter()
            .any(|it| [".", ".."].contains(&it.as_str()) || it.contains(['/', '%']))
        {
            return Err("a name or namespace may not be '.' or '..', or have '/' or '%' in it");
        }
        Ok(Self {
            group: group.to_owned(),
            kind,
            namespace,
            name,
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

pub(super) struct Inventory {
    api: Api<ConfigMap>,
    params: PostParams,
    /// It has a resourceVersion if it exists.
    record: ConfigMap,
    items: BTreeSet<Item>,
    /// Digests of the manifests of work that has run, and is not to be created again.
    finished: BTreeSet<String>,
}

impl Inventory {
    pub(super) async fn read(client: &Client, us: &Identity) -> Result<Self, Wait> {
        let key = us.inventory();
        let api = Api::<ConfigMap>::namespaced(client.clone(), key.namespace());
        let mut record = api
            .get_opt(key.name())
            .await
            .map_err(failed)?
            .unwrap_or_default();
        record.metadata.name = Some(key.name().to_owned());
        record
            .annotations_mut()
            .insert(us.mark(), us.addon.to_string());
        let text = |key: &str| {
            record
                .data
                .as_ref()
                .and_then(|data| data.get(key))
                .map_or("[]", String::as_str)
        };
        let damaged = |_| {
            Wait::new(
                "DamagedRecord",
                format!("the ConfigMap {key} is damaged; delete it"),
            )
        };
        let items = serde_json::from_str(text(KEY)).map_err(damaged)?;
        let finished = serde_json::from_str(text(FINISHED_KEY)).map_err(damaged)?;
        let params = PostParams {
            field_manager: Some(us.field_manager()),
            dry_run: false,
        };
        Ok(Self {
            api,
            params,
            record,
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

    /// Writes only a change, and fails if someone else has made one since the read. An empty record is deleted.
    async fn save(
        &mut self,
        items: BTreeSet<Item>,
        finished: BTreeSet<String>,
    ) -> Result<(), Wait> {
        if items == self.items && finished == self.finished {
            return Ok(());
        }
        let name = self.record.name_any();
        let resource_version = self.record.resource_version();
        let data = self
            .record
            .data
            .insert([(KEY.to_owned(), json!(items).to_string())].into());
        if !finished.is_empty() {
            data.insert(FINISHED_KEY.to_owned(), json!(finished).to_string());
        }
        let written = match resource_version {
            None => self.api.create(&self.params, &self.record).await,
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
            Some(_) => self.api.replace(&name, &self.params, &self.record).await,
        };
        self.record.metadata.resource_version = written.map_err(failed)?.resource_version();
        self.items = items;
        self.finished = finished;
        Ok(())
    }
}

fn failed(error: kube::Error) -> Wait {
    Wait::new(
        "RequestFailed",
        format!("cannot keep the inventory: {}", describe(&error)),
    )
}
