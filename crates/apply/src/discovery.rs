//! Finds the URL and scope of a kind.

use crate::ApplyError;
use kube::{
    Client,
    core::GroupVersionKind,
    discovery::{self, ApiResource, Scope},
};
use std::collections::HashMap;

/// Asks only about the kinds in use, so that a dead API of another group does no harm.
#[derive(Default)]
pub(crate) struct Discovery(HashMap<GroupVersionKind, (ApiResource, Scope)>);

impl Discovery {
    pub(crate) async fn resolve(
        &mut self,
        client: &Client,
        api_version: &str,
        kind: &str,
    ) -> Result<(ApiResource, Scope), ApplyError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let gvk = GroupVersionKind::gvk(group, version, kind);
        if let Some(known) = self.0.get(&gvk) {
            return Ok(known.clone());
        }
        let unknown = || ApplyError::UnknownKind { api_version: api_version.to_owned(), kind: kind.to_owned() };
        let (resource, capabilities) = discovery::pinned_kind(client, &gvk).await.map_err(|error| match error {
            kube::Error::Discovery(_) => unknown(),
            kube::Error::Api(status) if status.code == 404 => unknown(),
            error => ApplyError::request(&format!("discovering {api_version}"), error),
        })?;
        Ok(self.0.entry(gvk).or_insert((resource, capabilities.scope)).clone())
    }
}
