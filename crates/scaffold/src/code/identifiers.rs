//! Makes Rust identifiers from an API's names.

use heck::{ToSnakeCase, ToUpperCamelCase};
use std::collections::BTreeSet;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// The names that the generated files, or the derives in them, use for other types.
pub(crate) const RESERVED_TYPES: &[&str] = &[
    "BTreeMap",
    "Box",
    "Checks",
    "Clone",
    "CustomResource",
    "Debug",
    "Default",
    "Deserialize",
    "Err",
    "Faults",
    "IntOrString",
    "JsonSchema",
    "MicroTime",
    "None",
    "Ok",
    "Opaque",
    "Option",
    "PartialEq",
    "Quantity",
    "Repr",
    "Result",
    "S",
    "Self",
    "Serialize",
    "Some",
    "String",
    "Time",
    "Validator",
    "Vec",
];

pub(crate) fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == name)
}

/// A name for a type. One that already is such a name stays as it is, with its acronyms.
pub(crate) fn type_name(name: &str) -> String {
    let starts_well = |name: &str| name.starts_with(|letter: char| letter.is_ascii_uppercase());
    if starts_well(name) && name.chars().all(|letter| letter.is_ascii_alphanumeric()) {
        return name.to_owned();
    }
    let converted = words(name).to_upper_camel_case();
    if starts_well(&converted) {
        converted
    } else {
        format!("Type{converted}")
    }
}

/// A name for a field, a function or a module. A keyword gets a final `_`, as in k8s-openapi.
pub(crate) fn snake_name(name: &str) -> String {
    let converted = words(name).to_snake_case();
    if is_keyword(&converted) {
        format!("{converted}_")
    } else if converted.starts_with(|letter: char| letter.is_ascii_lowercase()) {
        converted
    } else {
        format!("field_{converted}")
            .trim_end_matches('_')
            .to_owned()
    }
}

/// The name in ASCII, with the plural of an acronym as one word: `podIPs` is `podIps`.
fn words(name: &str) -> String {
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() {
            letter
        } else {
            ' '
        }
    };
    let mut letters: Vec<char> = name.chars().map(plain).collect();
    for end in 2..letters.len() {
        let ends_word = !letters.get(end + 1).is_some_and(char::is_ascii_lowercase);
        let capitals = letters[..end].iter().rev();
        let length = capitals
            .take_while(|letter| letter.is_ascii_uppercase())
            .count();
        if letters[end] == 's' && ends_word && length > 1 {
            for letter in &mut letters[end + 1 - length..end] {
                letter.make_ascii_lowercase();
            }
        }
    }
    String::from_iter(letters)
}

/// The name that serde's `rename_all = "camelCase"` gives a field.
pub(crate) fn serde_camel_case(identifier: &str) -> String {
    let mut parts = identifier.split('_');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let mut letters = part.chars();
        name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        name.extend(letters);
    }
    name
}

/// The identifiers that are in use in one place, such as a struct or a module.
#[derive(Clone, Debug)]
pub(crate) struct Namespace(BTreeSet<String>);

impl Namespace {
    pub(crate) fn without(reserved: &[&str]) -> Self {
        Self(reserved.iter().map(|name| (*name).to_owned()).collect())
    }

    /// Takes `wanted` if it is free, or else `fallback`, with a number if that is taken too.
    pub(crate) fn take(&mut self, wanted: &str, fallback: &str) -> String {
        let mut name = wanted.to_owned();
        let mut attempt = 1;
        while !self.0.insert(name.clone()) {
            name = match attempt {
                1 => fallback.to_owned(),
                number => format!("{fallback}{number}"),
            };
            attempt += 1;
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_identifiers() {
        for (name, snake, camel) in [
            ("deviceClassName", "device_class_name", "DeviceClassName"),
            ("podIPs", "pod_ips", "PodIps"),
            (
                "nonResourceURLsSeen",
                "non_resource_urls_seen",
                "NonResourceUrlsSeen",
            ),
            ("CSIDriver", "csi_driver", "CSIDriver"),
            ("v1beta1", "v1beta1", "V1beta1"),
            ("type", "type_", "Type"),
            ("$ref", "ref_", "Ref"),
            ("x-tag.name", "x_tag_name", "XTagName"),
            ("3d", "field_3d", "Type3d"),
            ("名前", "field", "Type"),
        ] {
            assert_eq!(snake_name(name), snake);
            assert_eq!(type_name(name), camel);
        }
    }

    #[test]
    fn no_name_is_taken_twice() {
        let mut names = Namespace::without(&["Option"]);
        let taken = ["Option", "Port", "Port", "Port"].map(|name| names.take(name, "Other"));
        assert_eq!(taken, ["Other", "Port", "Other2", "Other3"]);
    }
}
