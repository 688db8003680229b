//! Finds the old server's kinds and their schemas.

use super::terminal::Terminal;
use crate::new_side::NewSide;
use anyhow::Context;
use kube::Config;
use serde_json::Value;
use slipway_migrate::{Migration, OpenApiError, Options};
use slipway_parity::Server;

/// The old server's kinds, with the schemas of `document`, of its own, or else of the new side.
pub(super) async fn describe_old(
    old: &Server,
    config: Config,
    group: &str,
    document: Option<&Value>,
    new_side: Option<&NewSide>,
) -> anyhow::Result<Vec<Value>> {
    let migration = Migration::new(config, group, Options::default(), Terminal::default())?;
    match migration.describe(document).await {
        Err(slipway_migrate::Error::OpenApi(OpenApiError::NoDocument { .. })) => {
            let new_side = new_side.with_context(|| {
                format!("found no OpenAPI document for {group}. Pass one with --openapi, or CRDs with --crds")
            })?;
            Ok(old.describe_like(group, &new_side.crds()).await?)
        }
        described => Ok(described?),
    }
}
