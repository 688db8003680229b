//! Kubernetes versions, and which kubelets an API server supports.

/// Parses a version into its major, minor and patch numbers.
///
/// It drops a vendor's suffix, as in `v1.29.4-eks-1`. Semver would take that for a pre-release,
/// which matches no version range.
pub(crate) fn parse_version(git_version: &str) -> Option<[u64; 3]> {
    let version = git_version.trim_start_matches('v');
    let without_suffix = version.split(['-', '+']).next()?;

    let mut numbers = without_suffix.split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    let patch = numbers.next()?.parse().ok()?;
    Some([major, minor, patch])
}

/// Why Kubernetes' version skew policy forbids this kubelet in this cluster, if it does. Patch
/// versions do not count.
pub(crate) fn skew(kubelet: [u64; 3], cluster: [u64; 3]) -> Option<String> {
    let [major, minor, _] = kubelet;
    let [cluster_major, cluster_minor, _] = cluster;
    // Kubernetes allows a lag of three minor versions from the kubelet 1.25 on.
    let max_lag = if minor < 25 { 2 } else { 3 };
    let versions = format!(
        "the kubelet {major}.{minor} would join a cluster of {cluster_major}.{cluster_minor}"
    );
    if (major, minor) > (cluster_major, cluster_minor) {
        Some(format!(
            "{versions}, and may not be newer than that; upgrade the control plane first"
        ))
    } else if major < cluster_major || cluster_minor - minor > max_lag {
        Some(format!(
            "{versions}, and may be at most {max_lag} minor versions older; raise its version"
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubelet_may_lag_but_not_lead() {
        for (kubelet, cluster, expected) in [
            ("1.34.9", "v1.34.0-eks-1", None),
            ("1.31.0", "1.34.3", None),
            ("1.30.9", "1.34.3", Some("at most 3 minor")),
            ("1.25.0", "1.28.0", None),
            ("1.24.0", "1.27.0", Some("at most 2 minor")),
            ("1.35.0-rc.1", "1.34.3", Some("may not be newer")),
            ("2.0.0", "1.34.3", Some("may not be newer")),
            ("0.40.0", "1.34.3", Some("older")),
        ] {
            let found = skew(
                parse_version(kubelet).unwrap(),
                parse_version(cluster).unwrap(),
            );
            assert_eq!(
                found.is_some(),
                expected.is_some(),
                "{kubelet} in {cluster}: {found:?}"
            );
            assert!(
                found
                    .unwrap_or_default()
                    .contains(expected.unwrap_or_default())
            );
        }
    }
}
