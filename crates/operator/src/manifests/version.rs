//! Which Kubernetes release has what.

use super::InstallationError;
use std::{fmt, str::FromStr};

const OLDEST_MINOR: u32 = 17;

/// A minor release of Kubernetes that manifests can be fitted to. The default is newer than any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubernetesVersion {
    minor: u32,
}

/// What manifests use only where the server has it.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    SeccompProfile,
    TopologySpread,
    PolicyV1,
}

impl KubernetesVersion {
    pub(super) fn has(self, feature: Feature) -> bool {
        self.minor
            >= match feature {
                Feature::SeccompProfile | Feature::TopologySpread => 19,
                Feature::PolicyV1 => 21,
            }
    }
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self { minor: u32::MAX }
    }
}

/// Takes `1.34`, or a server's full version, such as `v1.34.3-eks-1234`.
impl FromStr for KubernetesVersion {
    type Err = InstallationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let after_major = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        match after_major.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok()) {
            Some(minor @ OLDEST_MINOR..) => Ok(Self { minor }),
            Some(minor) => {
                Err(InstallationError::TooOld { found: Self { minor }, oldest: Self { minor: OLDEST_MINOR } })
            }
            None => Err(InstallationError::BadVersion(text.to_owned())),
        }
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}
