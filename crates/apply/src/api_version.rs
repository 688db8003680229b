//! The two parts of an `apiVersion`, and where they are served.

use crate::rest_client::escaped;

/// The only group that this crate knows by name. Its original server ignores `dryRun`, and its name
/// looks like that of a built-in group.
pub(crate) const CLUSTER_API_GROUP: &str = "cluster.k8s.io";

/// Splits an `apiVersion` into its group and its version. The core group's name is empty.
///
/// ```
/// use slipway_apply::split_api_version;
///
/// assert_eq!(split_api_version("apps/v1"), ("apps", "v1"));
/// assert_eq!(split_api_version("v1"), ("", "v1"));
/// ```
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The URL path of a group's version, such as `/apis/apps/v1`, or `/api/v1` for the core group.
/// Both parts are percent-encoded.
pub fn version_url(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escaped(version)),
        group => format!("/apis/{}/{}", escaped(group), escaped(version)),
    }
}

/// The URL path of an `apiVersion`.
pub(crate) fn root_url(api_version: &str) -> String {
    let (group, version) = split_api_version(api_version);
    version_url(group, version)
}
