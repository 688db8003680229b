//! Checks the names that go into the crate's code, files and commands as they are.

use crate::{Error, code::identifiers::is_keyword};
use slipway_core::{Path, names::check_subdomain};

/// The names of what an operator installs add to it, and must fit in 63 characters.
const MAX_OPERATOR_LENGTH: usize = 40;
/// A CRD's plural and list kind add to it, and must fit in 63 characters.
const MAX_KIND_LENGTH: usize = 59;

/// The crates that the generated code names, and the folders that cargo makes beside a binary.
const TAKEN: &[&str] = &[
    "alloc",
    "build",
    "core",
    "deps",
    "examples",
    "incremental",
    "k8s-openapi",
    "kube",
    "proc-macro",
    "schemars",
    "serde",
    "serde-json",
    "slipway",
    "slipway-apply",
    "slipway-core",
    "slipway-framework",
    "slipway-migrate",
    "slipway-operator",
    "slipway-parity",
    "slipway-testenv",
    "std",
    "test",
    "tokio",
];

/// The name of the package, of its binary, and of what it installs.
pub(crate) fn check_operator(name: &str) -> Result<(), Error> {
    let reason = if !is_label(name) {
        "use lowercase letters, digits and '-', start with a letter, and do not end with '-'"
    } else if name.contains("--") {
        "Rust warns about a crate's name that has two '-' in a row"
    } else if name.len() > MAX_OPERATOR_LENGTH {
        "it may have at most 40 characters, since it starts the names of what it installs"
    } else if is_keyword(name) {
        "it is a keyword of Rust"
    } else if TAKEN.contains(&name) {
        "cargo or one of the crate's dependencies has that name"
    } else {
        return Ok(());
    };
    Err(refusal("operator's name", name, reason))
}

pub(crate) fn check_group(group: &str) -> Result<(), Error> {
    if check_subdomain(Path::new("group"), group).is_some() || !group.contains('.') {
        let reason = "a CRD's group is a lowercase DNS name with a dot, such as example.com";
        return Err(refusal("group", group, reason));
    }
    Ok(())
}

pub(crate) fn check_kind(kind: &str) -> Result<(), Error> {
    if !is_label(&kind.to_ascii_lowercase()) || kind.len() > MAX_KIND_LENGTH {
        let reason = "use up to 59 letters and digits, as in CronTab";
        return Err(refusal("kind", kind, reason));
    }
    Ok(())
}

pub(crate) fn check_version(version: &str) -> Result<(), Error> {
    if !is_label(version) {
        let reason = "a CRD's version is a DNS label that starts with a letter";
        return Err(refusal("version", version, reason));
    }
    Ok(())
}

pub(crate) fn refusal(role: &'static str, name: &str, reason: &'static str) -> Error {
    let name = name.to_owned();
    Error::Name { role, name, reason }
}

fn is_label(name: &str) -> bool {
    let is_allowed = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    name.starts_with(|letter: char| letter.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operators_name_suits_cargo_and_kubernetes() {
        for good in ["a", "cron-2", "slipway-demo", &"a".repeat(40)] {
            check_operator(good).unwrap();
        }
        for (bad, reason) in [
            ("", "start with a letter"),
            ("2cron", "start with a letter"),
            ("Cron", "lowercase"),
            ("my_cron", "lowercase letters, digits and '-'"),
            ("cron-", "do not end"),
            ("crön", "lowercase"),
            ("a--b", "in a row"),
            (&"a".repeat(41), "at most 40"),
            ("match", "keyword"),
            ("serde", "dependencies"),
            ("build", "cargo"),
        ] {
            let message = check_operator(bad).unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
        }
    }
}
