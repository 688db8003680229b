//! Tells when one object changes.

use crate::client::WATCH_SECONDS;
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api,
    api::DynamicObject,
    core::PartialObjectMeta,
    runtime::{WatchStreamExt, watcher},
};

/// Yields at the start, and whenever the object may have changed. Errors are retried in silence.
///
/// It watches by name, so that RBAC can grant this object alone.
pub(crate) fn changes(
    api: Api<PartialObjectMeta<DynamicObject>>,
    name: &str,
) -> BoxStream<'static, ()> {
    let config = watcher::Config::default()
        .timeout(WATCH_SECONDS)
        .fields(&format!("metadata.name={name}"));
    watcher::watcher(api, config)
        .default_backoff()
        .filter_map(async |event| event.is_ok().then_some(()))
        .boxed()
}
