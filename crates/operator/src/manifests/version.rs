//! Which Kubernetes release has which feature. `docs/compatibility.md` shows the same table.

use super::error::InstallationError;
use std::{fmt, str::FromStr};

const OLDEST: KubernetesVersion = KubernetesVersion {
    major: 1,
    minor: 17,
};

/// A minor release of Kubernetes, such as 1.34, that manifests can be fitted to.
///
/// Parse it from `1.34`, or from a server's full version such as `v1.34.3-eks-1234`. Parsing fails
/// for a release before 1.17. The default stands for a release that has every feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubernetesVersion {
    major: u32,
    minor: u32,
}

/// A feature that the manifests use only if the server has it.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    SeccompProfile,
    TopologySpread,
    VersionDeprecation,
    PolicyV1,
    NullInEnum,
    CelRules,
    CelMessageExpression,
    SpreadByRevision,
    UnhealthyPodEviction,
    CelReasonAndPath,
    MatchConditions,
    CelOptionalOldSelf,
    SelectableFields,
}

impl Feature {
    /// The first minor release of Kubernetes 1 that has it on by default.
    fn since(self) -> u32 {
        match self {
            Self::SeccompProfile | Self::TopologySpread | Self::VersionDeprecation => 19,
            Self::PolicyV1 => 21,
            Self::NullInEnum => 22,
            Self::CelRules => 25,
            Self::CelMessageExpression | Self::SpreadByRevision | Self::UnhealthyPodEviction => 27,
            Self::CelReasonAndPath | Self::MatchConditions => 28,
            Self::CelOptionalOldSelf => 30,
            Self::SelectableFields => 31,
        }
    }
}

impl KubernetesVersion {
    /// Whether admission webhooks can have `matchConditions`, as they can from 1.28.
    ///
    /// An older server calls a webhook for every request that matches its rules.
    pub fn has_match_conditions(self) -> bool {
        self.has(Feature::MatchConditions)
    }

    /// Whether a CRD can have `x-kubernetes-validations`, as it can from 1.25.
    pub fn has_cel_rules(self) -> bool {
        self.has(Feature::CelRules)
    }

    /// Whether a CRD can have `selectableFields`, as it can from 1.31.
    pub fn has_selectable_fields(self) -> bool {
        self.has(Feature::SelectableFields)
    }

    pub(super) fn has(self, feature: Feature) -> bool {
        self >= Self {
            major: 1,
            minor: feature.since(),
        }
    }
}

impl Default for KubernetesVersion {
    fn default() -> Self {
        Self {
            major: u32::MAX,
            minor: u32::MAX,
        }
    }
}

impl FromStr for KubernetesVersion {
    type Err = InstallationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let Some(version) = parse_major_and_minor(text) else {
            return Err(InstallationError::BadVersion(text.to_owned()));
        };
        if version < OLDEST {
            return Err(InstallationError::TooOld {
                found: version.to_string(),
                oldest: OLDEST.to_string(),
            });
        }
        Ok(version)
    }
}

fn parse_major_and_minor(text: &str) -> Option<KubernetesVersion> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let mut parts = text.split(['.', '-', '+']);
    let major = parts.next()?.parse().ok()?;
    let minor = parts.next()?.parse().ok()?;
    Some(KubernetesVersion { major, minor })
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_servers_report() {
        for (text, expected) in [
            ("v1.17.5", "1.17"),
            ("v1.34.3-eks-1234", "1.34"),
            ("1.29+", "1.29"),
            ("v2.0.0+k3s1", "2.0"),
            (
                "v1.9.11",
                "Kubernetes 1.9 is too old; the oldest supported release is 1.17",
            ),
            ("1", r#""1" is not a Kubernetes version such as 1.34"#),
        ] {
            let outcome = match text.parse::<KubernetesVersion>() {
                Ok(version) => version.to_string(),
                Err(error) => error.to_string(),
            };
            assert_eq!(outcome, expected);
        }
    }
}
