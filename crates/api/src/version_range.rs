//! Ranges of Kubernetes versions.

use semver::{Comparator, Version};

const FORM: &str = "must be comparisons (>=, >, <=, < or =) joined by commas, such as \">=1.25, <1.30\" or \"=1.29\"";

pub(crate) struct VersionRange(Vec<Comparator>);

impl VersionRange {
    /// Each term needs an operator, since semver would read a bare `1.29` as that version and all later ones.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let term = |term: &str| {
            let (operator, version) = term.split_at(term.find(|c| !"<>=".contains(c))?);
            let version = version.trim_start().trim_start_matches('v');
            let is_plain =
                !operator.is_empty() && version.chars().all(|c| c.is_ascii_digit() || c == '.');
            Comparator::parse(&format!("{operator}{version}"))
                .ok()
                .filter(|_| is_plain)
        };
        let range = Self(
            text.split(',')
                .map(str::trim)
                .map(term)
                .collect::<Option<_>>()
                .ok_or(FORM)?,
        );
        if range.is_empty() {
            Err("no version is in this range")
        } else {
            Ok(range)
        }
    }

    pub(crate) fn contains(&self, [major, minor, patch]: [u64; 3]) -> bool {
        self.0
            .iter()
            .all(|term| term.matches(&Version::new(major, minor, patch)))
    }

    /// The lowest version in a range is zero, or at or just past one of its bounds.
    fn is_empty(&self) -> bool {
        let next = |number: u64| number.saturating_add(1);
        let edges = self.0.iter().flat_map(|term| {
            let major = term.major;
            let minor = term.minor.unwrap_or(0);
            let patch = term.patch.unwrap_or(0);
            [
                [major, minor, patch],
                [major, minor, next(patch)],
                [major, next(minor), 0],
                [next(major), 0, 0],
            ]
        });
        !edges.chain([[0; 3]]).any(|version| self.contains(version))
    }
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
            assert_eq!(VersionRange::parse(text).err(), Some(FORM), "{text}");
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
