//! Kubernetes' syntax for names, labels and annotations.

use crate::{Fault, Path};
use std::collections::BTreeMap;

/// Checks a lowercase DNS name, as most object names must be.
pub fn check_subdomain(path: Path, name: &str) -> Option<Fault> {
    let rule = "must be a DNS name of at most 253 characters: lowercase letters, digits, \
                '-' and '.', with a letter or digit at each end of each part";
    (!is_subdomain(name)).then(|| Fault::invalid(path, name, rule))
}

/// Checks the start of a name that a random suffix completes.
pub fn check_name_prefix(path: Path, prefix: &str) -> Option<Fault> {
    let rule = "must be the start of a DNS name: lowercase letters, digits, '-' and '.'";
    (!is_subdomain(&format!("{prefix}x"))).then(|| Fault::invalid(path, prefix, rule))
}

/// Checks the key of a label or a taint.
pub fn check_key(path: Path, key: &str) -> Option<Fault> {
    let rule = "must be an optional DNS name and '/', then 1 to 63 letters, digits, \
                '-', '_' or '.', with a letter or digit at each end";
    (!is_key(key)).then(|| Fault::invalid(path, key, rule))
}

/// Checks the value of a label or a taint.
pub fn check_value(path: Path, value: &str) -> Option<Fault> {
    let rule =
        "must be at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";
    (!is_value(value)).then(|| Fault::invalid(path, value, rule))
}

/// Checks every key and value of a label map.
pub fn check_labels(path: &Path, labels: &BTreeMap<String, String>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (key, value) in labels {
        faults.extend(check_key(path.clone(), key));
        faults.extend(check_value(path.clone(), value).map(|fault| fault.about(key)));
    }
    faults
}

/// Checks every key of an annotation map. Unlike a label's, its prefix may have capitals.
pub fn check_annotations(path: &Path, annotations: &BTreeMap<String, String>) -> Vec<Fault> {
    annotations
        .keys()
        .filter(|key| !is_key(&key.to_ascii_lowercase()))
        .filter_map(|key| check_key(path.clone(), key))
        .collect()
}

/// Whether the API server would take this label.
pub fn is_label(key: &str, value: &str) -> bool {
    is_key(key) && is_value(value)
}

fn is_value(value: &str) -> bool {
    value.is_empty() || is_short_name(value)
}

pub(crate) fn is_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_short_name(name),
        None => is_short_name(key),
    }
}

fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_subdomain_part)
}

fn is_subdomain_part(part: &str) -> bool {
    has_alphanumeric_ends(part)
        && part
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn is_short_name(name: &str) -> bool {
    name.len() <= 63
        && has_alphanumeric_ends(name)
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

fn has_alphanumeric_ends(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.last().is_some_and(u8::is_ascii_alphanumeric)
}

/// The first known name that `text` could be a misspelling of.
///
/// Returns `None` if `text` is a known name itself, or resembles none.
pub fn misspelling_of<'a>(text: &str, known: &[&'a str]) -> Option<&'a str> {
    if known.contains(&text) {
        return None;
    }
    known.iter().copied().find(|name| resembles(text, name))
}

/// Whether the two differ by one edit at most, or by one more for every 12 characters of the name.
fn resembles(text: &str, name: &str) -> bool {
    // The text may be huge, and the edit distance is costly to compute.
    if text.len() > name.len() + 2 {
        return false;
    }
    let distance = strsim::damerau_levenshtein(&text.to_lowercase(), &name.to_lowercase());
    distance <= 1 + name.len() / 12
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_syntax_of_qualified_names() {
        let longest = "x".repeat(63);
        for good in ["a", "A_b.c-9", "example.com/Name", &longest] {
            assert!(is_key(good), "{good}");
        }
        for bad in [
            "",
            "a b",
            "a/b/c",
            "/a",
            "a/",
            "-a",
            "a.",
            "Example.com/a",
            "a..b/c",
            "é",
            &format!("{longest}x"),
        ] {
            assert!(!is_key(bad), "{bad}");
        }
    }

    #[test]
    fn only_annotation_prefixes_may_have_capitals() {
        let map = BTreeMap::from([("Example.com/a".to_owned(), String::new())]);
        assert_eq!(check_annotations(&Path::default(), &map), []);
        assert!(
            check_labels(&Path::default(), &map)[0]
                .message()
                .contains("optional DNS name")
        );
    }
}
