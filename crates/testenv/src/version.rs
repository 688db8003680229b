//! Kubernetes versions, as callers ask for them and as programs report them.

use std::{fmt, str::FromStr};

use crate::Error;

const OLDEST_MINOR: u32 = 17;

/// The patch release to install for a minor: one that both conda-forge and the Kubernetes project
/// publish.
const KNOWN_PATCHES: [(u32, u32); 7] = [
    (17, 5),
    (20, 3),
    (22, 4),
    (25, 3),
    (29, 4),
    (32, 3),
    (34, 3),
];

/// Kubernetes `1.minor`, or `1.minor.patch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    pub(crate) minor: u32,
    pub(crate) patch: Option<u32>,
}

impl Version {
    pub(crate) const DEFAULT: Self = Self {
        minor: 34,
        patch: None,
    };

    /// Finds the version in a program's output, such as `Kubernetes v1.34.3` or
    /// `GitVersion:"v1.17.5-dirty"`.
    pub(crate) fn reported_in(output: &str) -> Option<Self> {
        let from_version = &output[output.find("v1.")? + 1..];
        from_version
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .next()?
            .parse()
            .ok()
    }

    pub(crate) fn accepts(self, found: Self) -> bool {
        self.minor == found.minor && (self.patch.is_none() || self.patch == found.patch)
    }

    pub(crate) fn with_known_patch(self) -> Self {
        let known = KNOWN_PATCHES
            .iter()
            .find(|(minor, _)| *minor == self.minor)
            .map(|(_, patch)| *patch);
        Self {
            patch: self.patch.or(known),
            ..self
        }
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Result<Vec<u32>, _> = text
            .strip_prefix('v')
            .unwrap_or(text)
            .split('.')
            .map(str::parse)
            .collect();
        match numbers.as_deref() {
            Ok(&[1, minor @ OLDEST_MINOR..=u32::MAX]) => Ok(Self { minor, patch: None }),
            Ok(&[1, minor @ OLDEST_MINOR..=u32::MAX, patch]) => Ok(Self {
                minor,
                patch: Some(patch),
            }),
            _ => Err(Error::Version(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minor_resolves_to_its_known_patch() {
        for (asked, installed) in [
            ("1.34", "1.34.3"),
            ("v1.17", "1.17.5"),
            ("1.29.1", "1.29.1"),
            ("1.30", "1.30"),
        ] {
            assert_eq!(
                asked
                    .parse::<Version>()
                    .unwrap()
                    .with_known_patch()
                    .to_string(),
                installed
            );
        }
    }

    #[test]
    fn malformed_and_old_versions_are_refused() {
        for text in [
            "", "1", "latest", "1.16", "2.20", "1.34.", "1.34.3.1", "1.34/..",
        ] {
            assert!(
                matches!(text.parse::<Version>(), Err(Error::Version(refused)) if refused == text),
                "{text}"
            );
        }
    }

    #[test]
    fn reads_what_old_and_new_programs_report() {
        let read = |output| Version::reported_in(output).map(|version| version.to_string());
        assert_eq!(
            read("Client Version: v1.34.3\nKustomize Version: v5.7.1").unwrap(),
            "1.34.3"
        );
        assert_eq!(
            read(r#"version.Info{Major:"1", Minor:"17", GitVersion:"v1.17.5-dirty"}"#).unwrap(),
            "1.17.5"
        );
        assert_eq!(read("command not found"), None);
    }
}
