//! Gives dependents their new owners, once the CRDs serve the copies.

use crate::{
    api::{Api, concurrently, ignore_not_found},
    dependents::{Dependents, as_dependents},
    error::Error,
    object::managed_fields,
    objects::Objects,
    owners::OwnerActions,
    state::State,
    wait,
};
use serde_json::{Value, json};
use slipway_apply::Resource;
use std::time::Duration;

/// Points every owner reference, parked or not, at the copy of its owner.
pub(crate) struct Reattacher<'a> {
    pub(crate) admin: &'a Api,
    pub(crate) migrator: &'a Api,
    pub(crate) dependents: &'a Dependents,
    pub(crate) group: &'a str,
    pub(crate) timeout: Duration,
}

impl Reattacher<'_> {
    /// If `copies` is empty, as in a resumed run, they are listed from the CRDs.
    pub(crate) async fn reattach(&self, state: &State, mut copies: Objects) -> Result<(), Error> {
        let outside = self.dependents.find_all().await?;
        let kinds = state.work_kinds();
        if copies.is_empty() {
            let list = async || self.migrator.objects(&kinds).await;
            copies = wait::until(self.timeout, "the copies", list).await?;
        }

        let version = state.final_version();
        let actions = OwnerActions::to_copies(self.group, version, &copies);
        self.dependents
            .update(self.admin, &outside, &actions)
            .await?;

        // Copies that were written through the staging version have their own references parked.
        if state.uses_staging_version() {
            let inside = as_dependents(&kinds, &copies);
            self.dependents
                .update(self.migrator, &inside, &actions)
                .await?;

            let rewrites = kinds
                .iter()
                .map(|kind| self.rewrite_managed_fields(kind, version));
            concurrently(rewrites).await?;
        }
        Ok(())
    }

    /// Moves `managedFields` entries from the staging version, which is about to be removed, to
    /// `version`.
    async fn rewrite_managed_fields(&self, staged: &Resource, version: &str) -> Result<(), Error> {
        let is_staged = |entry: &Value| entry["apiVersion"] == staged.api_version;
        let copies = self
            .migrator
            .list_metadata(staged, |copy| managed_fields(copy).iter().any(is_staged))
            .await?;

        let target = staged.at_version(version);
        let patches = copies.iter().map(async |copy| {
            let mut entries = managed_fields(copy).to_vec();
            for entry in &mut entries {
                if is_staged(entry) {
                    entry["apiVersion"] = json!(target.api_version);
                }
            }
            let patch = json!({"metadata": {"managedFields": entries}});
            ignore_not_found(self.migrator.patch(&staged.object_url(copy), &patch).await)
        });
        concurrently(patches).await?;
        Ok(())
    }
}
