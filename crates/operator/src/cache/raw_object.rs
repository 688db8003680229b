//! A watch that leaves its objects as JSON text.
//!
//! An object that does not decode then cannot fail the watch. The watcher is also compiled once for
//! all kinds, and not once for each, which keeps the program small.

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
use slipway_core::StoredObject;
use std::borrow::Cow;

/// How many objects one page of a list has. A page is in memory twice while it is read: as the
/// response, and as its objects.
const PAGE_SIZE: u32 = 200;

/// An object of any kind, of which only some metadata has been decoded.
#[derive(Clone, Debug)]
pub(crate) struct RawObject {
    /// Has only the fields of [`PartialMetadata`].
    metadata: ObjectMeta,
    stored: StoredObject,
}

#[derive(Deserialize)]
struct PartialObject {
    metadata: PartialMetadata,
}

/// The metadata that it takes to follow an object and the writes to it, even if the rest of the
/// object does not decode.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PartialMetadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_grace_period_seconds: Option<i64>,
    finalizers: Option<Vec<String>>,
}

impl RawObject {
    /// Returns `None` if the object has no metadata.
    fn new(stored: StoredObject) -> Option<Self> {
        let PartialObject { metadata } = serde_json::from_str(stored.as_json()).ok()?;
        let metadata = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            deletion_grace_period_seconds: metadata.deletion_grace_period_seconds,
            finalizers: metadata.finalizers,
            ..ObjectMeta::default()
        };
        Some(Self { metadata, stored })
    }

    /// The whole object, unless something outside its status does not fit `K`.
    pub(crate) fn decode<K: DeserializeOwned>(&self) -> Option<K> {
        self.stored.decode().ok()
    }
}

impl Resource for RawObject {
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

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredObject::deserialize(deserializer)?;
        Self::new(stored).ok_or_else(|| Error::missing_field("metadata"))
    }
}

/// Lists and then watches a resource, in one namespace or in all, and retries with backoff.
pub(super) fn watch(
    client: Client,
    resource: &ApiResource,
    namespace: Option<&str>,
) -> BoxStream<'static, watcher::Result<watcher::Event<RawObject>>> {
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
        let [a, b, c]: [RawObject; 3] = serde_json::from_str(&list.to_string()).unwrap();

        let a: Deployment = a.decode().unwrap();
        assert_eq!(a.spec.unwrap().replicas, Some(2));
        assert_eq!(a.status.unwrap().replicas, None);

        assert_eq!(b.decode::<Deployment>(), None);
        assert_eq!(json!(b.metadata), list[1]["metadata"]);

        let c: Deployment = c.decode().unwrap();
        assert_eq!(json!(c.metadata), json!({"name": "c"}));
    }
}
