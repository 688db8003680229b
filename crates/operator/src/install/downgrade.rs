//! Detects an install that would go back to an older release.

use super::{error::InstallError, installed::release_of};
use crate::{Installation, Operator, registration::crd_name};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Client, ResourceExt};
use semver::Version;
use slipway_core::{Kind, list_up_to, testing::breaking_changes};

const MAX_LISTED: usize = 5;

impl Operator {
    /// Fails if replacing the cluster's CRDs with ours would be a downgrade.
    ///
    /// It compares the schemas as well as the releases, because two builds can share a version.
    pub(super) async fn check_no_downgrade(
        &self,
        client: &Client,
        installation: &Installation,
    ) -> Result<(), InstallError> {
        let mut installed = self.installed_crds(client).await?;
        for crd in &mut installed {
            if let Some(kind) = self.kinds().find(|kind| crd_name(kind) == crd.name_any()) {
                let ours: Vec<&str> = kind.versions().collect();
                let versions = &mut crd.spec.versions;
                versions.retain(|version| !is_retired(&version.name, &ours));
            }
        }

        let reason = self
            .describe_lost_data(&installed)
            .or_else(|| self.describe_newer_release(&installed, installation));
        match reason {
            Some(reason) => Err(InstallError::Downgrade(reason)),
            None => Ok(()),
        }
    }

    fn describe_lost_data(&self, installed: &[CustomResourceDefinition]) -> Option<String> {
        let changes = breaking_changes(installed, self.kinds().map(Kind::crd));
        let dropped: Vec<&str> = changes
            .iter()
            .filter(|change| change.drops_data())
            .map(|change| &*change.place)
            .collect();
        if dropped.is_empty() {
            return None;
        }
        let dropped = list_up_to(MAX_LISTED, ", ", dropped);
        Some(format!(
            "objects would lose what this release lacks: {dropped}"
        ))
    }

    fn describe_newer_release(
        &self,
        installed: &[CustomResourceDefinition],
        installation: &Installation,
    ) -> Option<String> {
        let ours = Version::parse(installation.release()?).ok()?;
        // Only CRDs that we would replace count. An earlier, allowed downgrade leaves the CRDs of
        // newer kinds behind, and those must not block every install after it.
        let newest = installed
            .iter()
            .filter(|crd| self.has_kind_of(crd))
            .filter_map(release_of)
            .filter_map(|release| Version::parse(release).ok())
            .max()?;
        if newest.cmp_precedence(&ours).is_le() {
            return None;
        }
        Some(format!("release {newest} is installed, and this is {ours}"))
    }
}

/// Whether a release that has the versions `ours` has left `version` behind. One that lacks a newer
/// version than any of its own is from before that version.
fn is_retired(version: &str, ours: &[&str]) -> bool {
    let generation = |name: &str| kube::core::Version::parse(name).generation();
    !ours.contains(&version) && ours.iter().any(|our| generation(our) > generation(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_older_than_one_of_ours_is_retired() {
        for (version, ours, expected) in [
            ("v1", &["v2"][..], true),
            ("v1beta1", &["v1"], true),
            ("v1", &["v2alpha1"], true),
            ("v2", &["v1", "v3"], true),
            ("v1", &["v1", "v2"], false),
            ("v2", &["v1"], false),
            ("v2alpha1", &["v1"], false),
            ("v10", &["v9"], false),
        ] {
            assert_eq!(is_retired(version, ours), expected, "{version} {ours:?}");
        }
    }
}
