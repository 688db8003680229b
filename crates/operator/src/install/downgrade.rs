//! Tells whether an install would go back to an older release.

use crate::{Installation, Operator, manifests::RELEASE_ANNOTATION};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use semver::Version;
use slipway_core::{Kind, list_up_to, testing::breaking_changes};

const MAX_LISTED: usize = 5;

impl Operator {
    /// Why replacing the `installed` CRDs is a downgrade, or `None` if it is not.
    ///
    /// The schemas are compared as well as the releases, since two builds can share a version number.
    pub(super) fn downgrade_from(
        &self,
        installed: &[CustomResourceDefinition],
        installation: &Installation,
    ) -> Option<String> {
        let changes = breaking_changes(installed, self.kinds().map(Kind::crd));
        let dropped: Vec<&str> = changes
            .iter()
            .filter(|change| change.drops_data())
            .map(|change| &*change.place)
            .collect();
        if !dropped.is_empty() {
            return Some(format!(
                "objects would lose what this release lacks: {}",
                list_up_to(MAX_LISTED, ", ", dropped)
            ));
        }
        let ours = Version::parse(installation.release()?).ok()?;
        // A downgrade leaves the CRDs of later kinds behind, and their release must not block every install after it.
        let replaced = installed.iter().filter(|crd| {
            self.kinds()
                .any(|kind| kind.crd().name_any() == crd.name_any())
        });
        let releases = replaced
            .filter_map(|crd| Version::parse(crd.annotations().get(RELEASE_ANNOTATION)?).ok());
        let newest = releases
            .max()
            .filter(|newest| newest.cmp_precedence(&ours).is_gt())?;
        Some(format!("release {newest} is installed, and this is {ours}"))
    }
}
