//! Detects an install that would go back to an older release.

use super::{error::InstallError, installed::release_of};
use crate::{Installation, Operator};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Client;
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
        let installed = self.installed_crds(client).await?;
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
