//! Ranges of Kubernetes versions.

use semver::{Comparator, Version};

const SYNTAX_ERROR: &str = "must be comparisons (>=, >, <=, < or =) joined by commas, \
                            such as \">=1.25, <1.30\" or \"=1.29\"";

/// A range such as `>=1.25, <1.30`. A version is in it if it satisfies every comparison.
pub(crate) struct VersionRange(Vec<Comparator>);

impl VersionRange {
    /// Parses a range that holds at least one version. The error is a message for the user.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let mut comparators = Vec::new();
        for term in text.split(',') {
            comparators.push(parse_comparator(term.trim()).ok_or(SYNTAX_ERROR)?);
        }

        let range = Self(comparators);
        if range.is_empty() {
            return Err("no version is in this range");
        }
        Ok(range)
    }

    pub(crate) fn contains(&self, [major, minor, patch]: [u64; 3]) -> bool {
        let version = Version::new(major, minor, patch);
        self.0.iter().all(|comparator| comparator.matches(&version))
    }

    /// Whether no version is in the range. The lowest version in a range is 0.0.0, one of its
    /// bounds, or the next version after a bound, so it is enough to try those.
    fn is_empty(&self) -> bool {
        let mut candidates = vec![[0, 0, 0]];
        for bound in &self.0 {
            let major = bound.major;
            let minor = bound.minor.unwrap_or(0);
            let patch = bound.patch.unwrap_or(0);
            candidates.extend([
                [major, minor, patch],
                [major, minor, patch.saturating_add(1)],
                [major, minor.saturating_add(1), 0],
                [major.saturating_add(1), 0, 0],
            ]);
        }
        !candidates.into_iter().any(|version| self.contains(version))
    }
}

/// Parses one comparison, such as `>= v1.25`. The operator is required, because semver would read a
/// bare `1.29` as that version and all later ones.
fn parse_comparator(term: &str) -> Option<Comparator> {
    let operator_len = term.find(|character| !"<>=".contains(character))?;
    let (operator, version) = term.split_at(operator_len);
    let version = version.trim_start().trim_start_matches('v');

    let is_numeric = version
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    if operator.is_empty() || !is_numeric {
        return None;
    }
    Comparator::parse(&format!("{operator}{version}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minor_version_stands_for_all_its_patches() {
        for (text, expected) in [
            ("=1.29", true),
            ("<=1.29", true),
            (">1.29", false),
            ("<1.29", false),
            (">= v1.25, <1.30", true),
            (">1.29.3,<1.29.5", true),
            (">=1.29.5", false),
        ] {
            assert_eq!(
                VersionRange::parse(text).unwrap().contains([1, 29, 4]),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn unclear_and_empty_ranges_are_refused() {
        for text in [
            "1.29",
            "^1.29",
            "*",
            ">=",
            ">=1.25 <1.30",
            ">=1.25,",
            "=>1.25",
            ">=1.29.0-eks",
            "=1.x",
            "é",
        ] {
            assert_eq!(
                VersionRange::parse(text).err(),
                Some(SYNTAX_ERROR),
                "{text}"
            );
        }
        for text in [">=1.30, <1.25", ">1.29, <1.30", "=1.28, =1.29"] {
            assert_eq!(
                VersionRange::parse(text).err(),
                Some("no version is in this range"),
                "{text}"
            );
        }
    }
}
