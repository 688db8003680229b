//! Rewrites a CRD's objects in its storage version, so that its other versions can be removed.

use crate::{
    api::{Api, concurrently, ignore_not_found},
    crd,
    error::{CopyError, Error},
    object::{Key, without},
    translate::Translators,
    wait,
};
use serde_json::{Value, json};
use slipway_apply::Resource;
use std::{slice, time::Duration};

/// Does a storage version migration, in either direction, of CRDs that are changed in place.
pub(crate) struct StorageRewriter<'a> {
    pub(crate) admin: &'a Api,
    pub(crate) migrator: &'a Api,
    pub(crate) translators: &'a Translators<'a>,
    pub(crate) timeout: Duration,
}

/// Has the API server store each object of `kind` at `storage_version`, which must be its CRD's. No
/// field changes, so clients may write meanwhile.
pub(crate) async fn store_again(
    admin: &Api,
    migrator: &Api,
    kind: &Resource,
    storage_version: &str,
) -> Result<(), Error> {
    let mut keys = Vec::new();
    migrator
        .visit_metadata(kind, |object| keys.push(Key::of(&object)))
        .await?;
    let writes = keys.iter().map(async |key| {
        let result = migrator
            .patch(&kind.object_url(&key.to_object()), &json!({}))
            .await;
        ignore_not_found(result).map_err(|error| CopyError::Store {
            object: key.to_string(),
            cause: Box::new(error),
        })?;
        Ok(())
    });
    concurrently(writes).await?;
    set_stored_version(admin, kind, storage_version).await
}

async fn set_stored_version(admin: &Api, kind: &Resource, version: &str) -> Result<(), Error> {
    let url = format!("{}/status", crd::url(&kind.crd_name()));
    let patch = json!({"status": {"storedVersions": [version]}});
    admin.patch(&url, &patch).await?;
    Ok(())
}

impl StorageRewriter<'_> {
    /// Writes each object at `version`, which must be the storage version already. Then it removes
    /// all other versions from each CRD's `status.storedVersions`.
    pub(crate) async fn rewrite(&self, kinds: &[Resource], version: &str) -> Result<(), Error> {
        for kind in kinds {
            let kind = kind.at_version(version);
            let what = format!("{} to be served", kind.api_version);
            let list = async || self.migrator.objects(slice::from_ref(&kind)).await;
            let objects = wait::until(self.timeout, &what, list).await?;

            let writes = objects
                .values()
                .map(async |object| self.rewrite_one(&kind, &object).await);
            concurrently(writes).await?;
            set_stored_version(self.admin, &kind, version).await?;
        }
        Ok(())
    }

    async fn rewrite_one(&self, kind: &Resource, object: &Value) -> Result<(), Error> {
        // The object is pruned here as for a copy. A value of the wrong type would survive the API
        // server's pruning, and then fail its validation.
        let translator = self.translators.for_object(object)?;
        let mut stored = translator.copy(object)?;
        if kind.version != translator.target.version {
            stored = translator.convert(&stored, &kind.version)?;
        }
        let entries = translator.managed_fields(object, &kind.version)?;

        // The metadata stays as it is, but for annotations, in which conversion preserves fields.
        let annotations = stored["metadata"]["annotations"].take();
        stored["metadata"] = without(&object["metadata"], &["managedFields"]);
        stored["metadata"]["annotations"] = annotations;
        if !entries.is_empty() {
            stored["metadata"]["managedFields"] = Value::Array(entries);
        }

        let result = self
            .migrator
            .replace(&kind.object_url(object), &stored)
            .await;
        ignore_not_found(result).map_err(|error| CopyError::Store {
            object: Key::of(object).to_string(),
            cause: Box::new(error),
        })?;
        Ok(())
    }
}
