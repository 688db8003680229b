//! Tells when one object changes.

use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api,
    api::DynamicObject,
    core::PartialObjectMeta,
    runtime::{WatchStreamExt, watcher},
};

/// Watches by name, so that RBAC can grant this object alone.
pub(crate) fn changes(api: Api<PartialObjectMeta<DynamicObject>>, name: &str) -> BoxStream<'static, ()> {
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    watcher::watcher(api, config).default_backoff().filter_map(async |event| event.ok().map(drop)).boxed()
}
