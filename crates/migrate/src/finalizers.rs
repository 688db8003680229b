//! Deletes a copy without setting off the controllers that its finalizers stand for.

use crate::{
    api::{Api, CONFLICT_RETRIES, ignore_not_found},
    error::Error,
    object::{namespace, namespace_url, resource_version},
};
use serde_json::{Value, json};
use slipway_apply::Resource;

/// Removes the copy's finalizers and deletes it. The original's have run, and must not run twice.
///
/// It fails with a conflict if the copy has been written since it was read.
pub(crate) async fn delete_without_finalizers(
    admin: &Api,
    migrator: &Api,
    kind: &Resource,
    copy: &Value,
) -> Result<(), Error> {
    let url = kind.object_url(copy);
    let metadata = json!({"finalizers": null, "resourceVersion": resource_version(copy)});
    let patch = json!({"metadata": metadata});
    let delete = async || {
        migrator.patch(&url, &patch).await?;
        migrator.delete(&url).await
    };

    // The namespace controller sees only the old server's objects, so a copy can outlive its
    // namespace. The API server then answers every update with 404, until there is one again.
    for _ in 0..CONFLICT_RETRIES {
        if ignore_not_found(delete().await)?.is_some() || migrator.get(&url).await?.is_none() {
            return Ok(());
        }
        let stand_in = json!({"metadata": {"name": namespace(copy)}});
        match admin.create("/api/v1/namespaces", &stand_in).await {
            Ok(_) => {
                let deleted = ignore_not_found(delete().await);
                admin.delete(&namespace_url(namespace(copy))).await?;
                deleted?;
            }
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(error),
        }
    }
    delete().await
}
