//! A watch that leaves its objects as text. One copy of its code then serves every kind, which saves memory.

use crate::client::WATCH_SECONDS;
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
    runtime::{WatchStreamExt, watcher},
};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use slipway_core::{Scanner, StoredObject};
use std::borrow::Cow;

/// A page is in memory whole, both as one text and as one for each object.
const PAGE_SIZE: u32 = 200;

#[derive(Clone, Debug)]
pub(crate) struct Unread {
    /// Only the fields of [`Tracked`].
    metadata: ObjectMeta,
    stored: StoredObject,
}

/// What it takes to follow an object and the writes to it, even if the rest does not decode.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tracked {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_grace_period_seconds: Option<i64>,
    finalizers: Option<Vec<String>>,
}

impl Unread {
    /// `None` without metadata.
    fn new(stored: StoredObject) -> Option<Self> {
        let Tracked {
            name,
            namespace,
            uid,
            resource_version,
            deletion_grace_period_seconds,
            finalizers,
        } = Scanner::at(stored.as_json(), &["metadata"])?.decode()?;
        let metadata = ObjectMeta {
            name,
            namespace,
            uid,
            resource_version,
            ..ObjectMeta::default()
        };
        Some(Self {
            metadata: ObjectMeta {
                deletion_grace_period_seconds,
                finalizers,
                ..metadata
            },
            stored,
        })
    }

    pub(crate) fn decode<K: DeserializeOwned>(&self) -> Option<K> {
        self.stored.decode().ok()
    }
}

impl Resource for Unread {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<'de> Deserialize<'de> for Unread {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(StoredObject::deserialize(deserializer)?)
            .ok_or_else(|| Error::missing_field("metadata"))
    }
}

pub(super) fn watch(
    client: Client,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> BoxStream<'static, watcher::Result<watcher::Event<Unread>>> {
    let field_selector = namespace.map(|namespace| format!("metadata.namespace={namespace}"));
    let config = watcher::Config {
        field_selector,
        page_size: Some(PAGE_SIZE),
        timeout: Some(WATCH_SECONDS),
        ..Default::default()
    };
    watcher(Api::all_with(client, resource), config)
        .default_backoff()
        .boxed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::api::apps::v1::Deployment;
    use serde_json::json;

    #[test]
    fn a_bad_status_is_dropped_and_a_bad_spec_leaves_the_metadata() {
        let list = json!([
            {"metadata": {"name": "a"}, "spec": {"replicas": 2}, "status": {"replicas": "many"}},
            {"metadata": {"name": "b", "resourceVersion": "7"}, "spec": {"replicas": "many"}},
            {"metadata": {"managedFields": [{"manager": "é"}], "name": "c"}},
        ]);
        let unread: [Unread; 3] = serde_json::from_str(&list.to_string()).unwrap();
        let [Some(a), None, Some(c)] = unread.each_ref().map(Unread::decode::<Deployment>) else {
            panic!("{unread:?}")
        };
        assert_eq!(
            (a.spec.unwrap().replicas, a.status.unwrap().replicas),
            (Some(2), None)
        );
        assert_eq!(json!(unread[1].metadata), list[1]["metadata"]);
        assert_eq!(json!(c.metadata), json!({"name": "c"}));
    }
}
