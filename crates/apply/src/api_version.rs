//! The two parts of an `apiVersion`, and where they are served.

use crate::server::escaped;

/// The group and the version. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Where a group's version is served, such as `/apis/apps/v1`.
pub fn version_url(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", escaped(version)),
        group => format!("/apis/{}/{}", escaped(group), escaped(version)),
    }
}

pub(crate) fn root_url(api_version: &str) -> String {
    let (group, version) = split_api_version(api_version);
    version_url(group, version)
}
