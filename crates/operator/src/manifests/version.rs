//! Which Kubernetes release has what. `docs/compatibility.md` shows the same table.

use super::InstallationError;
use std::{fmt, str::FromStr};

const OLDEST: KubernetesVersion = KubernetesVersion {
    major: 1,
    minor: 17,
};

/// A minor release of Kubernetes that manifests can be fitted to. The default is newer than any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KubernetesVersion {
    major: u32,
    minor: u32,
}

/// What manifests use only where the server has it.
#[derive(Clone, Copy)]
pub(super) enum Feature {
    SeccompProfile,
    TopologySpread,
    VersionDeprecation,
    PolicyV1,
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
            Self::CelRules => 25,
            Self::CelMessageExpression | Self::SpreadByRevision | Self::UnhealthyPodEviction => 27,
            Self::CelReasonAndPath | Self::MatchConditions => 28,
            Self::CelOptionalOldSelf => 30,
            Self::SelectableFields => 31,
        }
    }
}

impl KubernetesVersion {
    /// Whether its admission webhooks can have `matchConditions`.
    #[doc(hidden)]
    pub fn has_match_conditions(self) -> bool {
        self.has(Feature::MatchConditions)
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

/// Takes `1.34`, or a server's full version, such as `v1.34.3-eks-1234`.
impl FromStr for KubernetesVersion {
    type Err = InstallationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = text
            .strip_prefix('v')
            .unwrap_or(text)
            .split(['.', '-', '+'])
            .map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) if (Self { major, minor }) >= OLDEST => {
                Ok(Self { major, minor })
            }
            (Some(Ok(major)), Some(Ok(minor))) => Err(InstallationError::TooOld {
                found: Self { major, minor },
                oldest: OLDEST,
            }),
            _ => Err(InstallationError::BadVersion(text.to_owned())),
        }
    }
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
        let read = |text: &str| {
            text.parse::<KubernetesVersion>()
                .map_or_else(|it| it.to_string(), |it| it.to_string())
        };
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
            assert_eq!(read(text), expected);
        }
    }
}
