//! Tells which of an operator's kinds a manifest is of.

use serde_json::Value;
use slipway_core::{Fault, Kind, Path};

/// The kinds whose `apiVersion` is a bare `v1`. An operator may reuse such a name in its own group.
const CORE_KINDS: [&str; 17] = [
    "Binding",
    "ComponentStatus",
    "ConfigMap",
    "Endpoints",
    "Event",
    "LimitRange",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "PodTemplate",
    "ReplicationController",
    "ResourceQuota",
    "Secret",
    "Service",
    "ServiceAccount",
];

/// Some of an operator's kinds. They may differ in their groups and their versions.
#[derive(Clone)]
pub(super) struct Kinds<'a>(Vec<&'a Kind>);

impl<'a> Kinds<'a> {
    pub(super) fn new(kinds: impl Iterator<Item = &'a Kind>) -> Self {
        Self(kinds.collect())
    }

    pub(super) fn in_group(&self, group: &str) -> Self {
        Self::new(self.iter().filter(|kind| kind.group() == group))
    }

    pub(super) fn groups(&self) -> Vec<&'a str> {
        distinct(self.iter().map(Kind::group))
    }

    /// The versions that at least one of the kinds has.
    pub(super) fn versions(&self) -> Vec<&'a str> {
        distinct(self.iter().flat_map(Kind::versions))
    }

    /// The object's kind, or `None` if it belongs to another group.
    pub(super) fn kind_of(&self, object: &Value) -> Result<Option<&'a Kind>, Fault> {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let name = object["kind"].as_str().unwrap_or_default();
        let Some(group) = self.intended_group(api_version, name) else {
            return Ok(None);
        };

        let candidates = self.in_group(group);
        let Some(kind) = candidates.named(name) else {
            let names: Vec<&str> = candidates.iter().map(Kind::name).collect();
            return Err(Fault::unsupported(Path::new("kind"), name, &names));
        };

        let served: Vec<String> = kind
            .versions()
            .map(|version| format!("{group}/{version}"))
            .collect();
        let served: Vec<&str> = served.iter().map(String::as_str).collect();
        if !served.contains(&api_version) {
            let path = Path::new("apiVersion");
            return Err(Fault::unsupported(path, api_version, &served));
        }
        Ok(Some(kind))
    }

    /// The group of ours that an object is meant for, even if it is miswritten or left out.
    /// Otherwise the object would pass as one of another group, which nothing checks.
    fn intended_group(&self, api_version: &str, name: &str) -> Option<&'a str> {
        let written = api_version.split('/').next().unwrap_or_default().trim();
        for group in self.groups() {
            if group.eq_ignore_ascii_case(written) {
                return Some(group);
            }
        }

        let is_core = api_version == "v1" && CORE_KINDS.contains(&name);
        if is_core || api_version.contains('/') {
            return None;
        }
        self.named(name).map(Kind::group)
    }

    fn named(&self, name: &str) -> Option<&'a Kind> {
        self.iter().find(|kind| kind.name() == name)
    }

    fn iter(&self) -> impl Iterator<Item = &'a Kind> {
        self.0.iter().copied()
    }
}

/// Each name once, in the order in which they first appear.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = Vec::new();
    for name in names {
        if !seen.contains(&name) {
            seen.push(name);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::test_kinds::program;
    use serde_json::json;

    #[test]
    fn a_kind_is_found_by_its_group_and_its_name() {
        let program = program();
        let kinds = Kinds::new(program.operator.kinds());
        for (api_version, name, group) in [
            ("a.example.com/v2", "Job", Some("a.example.com")),
            ("b.example.com/v1beta1", "Job", Some("b.example.com")),
            ("a.example.com/v1", "Service", Some("a.example.com")),
            ("batch/v1", "Job", None),
            ("v1", "Service", None),
            ("v1", "ConfigMap", None),
        ] {
            let object = json!({"apiVersion": api_version, "kind": name});
            let kind = kinds.kind_of(&object).unwrap();
            assert_eq!(kind.map(Kind::group), group, "{object}");
        }
    }

    #[test]
    fn a_near_miss_is_refused_with_what_would_fit() {
        let program = program();
        let kinds = Kinds::new(program.operator.kinds());
        for (api_version, name, field, hint) in [
            ("a.example.com/v2", "Jobs", "kind", r#""Job", "Service""#),
            ("b.example.com/v1", "Service", "kind", r#"values: "Job""#),
            ("a.example.com/v2", "Service", "apiVersion", ".com/v1\""),
            ("b.example.com/v2", "Job", "apiVersion", ".com/v1beta1"),
            ("A.example.com/v2", "Job", "apiVersion", "a.example.com/v2"),
            ("v1", "Job", "apiVersion", "a.example.com/v2"),
            ("", "Service", "apiVersion", "a.example.com/v1"),
        ] {
            let object = json!({"apiVersion": api_version, "kind": name});
            let fault = kinds.kind_of(&object).err().unwrap().to_string();
            let start = format!("{field}: Unsupported value");
            assert!(fault.starts_with(&start), "{object}: {fault}");
            assert!(fault.contains(hint), "{object}: {fault}");
        }
    }
}
