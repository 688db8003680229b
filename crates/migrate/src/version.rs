//! The cluster's Kubernetes version.

use crate::{
    api::Api,
    error::{Error, PreconditionError},
    object::text,
};
use slipway_operator::KubernetesVersion;

/// Asks the API server for its version, and fails if that is too old to migrate in.
pub(crate) async fn supported_version(api: &Api) -> Result<KubernetesVersion, Error> {
    let info = api.get_or_null("/version").await?;
    text(&info["gitVersion"])
        .parse()
        .map_err(|cause| PreconditionError::KubernetesVersion { cause }.into())
}
