//! Kinds and objects that are known only at run time.

use crate::api::escaped;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use slipway_apply::{split_api_version, version_url};
use std::fmt;

pub(crate) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// A kind at one version.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) subresources: Vec<String>,
}

/// Names an object within one group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) kind: String,
    namespace: String,
    name: String,
}

impl Resource {
    /// The kinds in a discovery document that can be listed.
    pub(crate) fn discovered(list: &Value) -> Vec<Self> {
        let (group, version) = split_api_version(text(&list["groupVersion"]));
        let entries = items(&list["resources"]);
        let is_listable = |it: &&Value| items(&it["verbs"]).iter().any(|verb| verb == "list");
        let resource = |entry: &Value| {
            let plural = text(&entry["name"]);
            let below = entries
                .iter()
                .filter_map(|it| text(&it["name"]).strip_prefix(plural)?.strip_prefix('/'));
            Self {
                group: group.to_owned(),
                version: version.to_owned(),
                kind: text(&entry["kind"]).to_owned(),
                plural: plural.to_owned(),
                subresources: below.map(str::to_owned).collect(),
            }
        };
        entries
            .iter()
            .filter(|it| !text(&it["name"]).contains('/'))
            .filter(is_listable)
            .map(resource)
            .collect()
    }

    pub(crate) fn of_crd(crd: &Value, version: &str) -> Self {
        let spec = &crd["spec"];
        let subresources = crd_version(crd, version)["subresources"].as_object();
        Self {
            group: text(&spec["group"]).to_owned(),
            version: version.to_owned(),
            kind: text(&spec["names"]["kind"]).to_owned(),
            plural: text(&spec["names"]["plural"]).to_owned(),
            subresources: subresources
                .into_iter()
                .flat_map(|it| it.keys().cloned())
                .collect(),
        }
    }

    pub(crate) fn at(&self, version: &str) -> Self {
        Self {
            version: version.to_owned(),
            ..self.clone()
        }
    }

    pub(crate) fn has(&self, subresource: &str) -> bool {
        self.subresources.iter().any(|name| name == subresource)
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.clone()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    pub(crate) fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The collection in one namespace or, with none, in all.
    pub(crate) fn url(&self, namespace: &str) -> String {
        let scope = if namespace.is_empty() {
            String::new()
        } else {
            format!("/namespaces/{}", escaped(namespace))
        };
        format!(
            "{}{scope}/{}",
            version_url(&self.group, &self.version),
            escaped(&self.plural)
        )
    }

    pub(crate) fn url_of(&self, object: &Value) -> String {
        format!("{}/{}", self.url(namespace(object)), escaped(name(object)))
    }

    /// The items of a list need not say what they are.
    pub(crate) fn stamp(&self, mut object: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.extend([
                ("apiVersion".into(), self.api_version().into()),
                ("kind".into(), self.kind.clone().into()),
            ]);
        }
        object
    }
}

impl Key {
    pub(crate) fn of(object: &Value) -> Self {
        Self {
            kind: text(&object["kind"]).into(),
            namespace: namespace(object).into(),
            name: name(object).into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

pub(crate) fn crd_url(name: &str) -> String {
    format!("{CRDS}/{}", escaped(name))
}

/// A CRD's entry for one version, or null.
pub(crate) fn crd_version<'a>(crd: &'a Value, version: &str) -> &'a Value {
    items(&crd["spec"]["versions"])
        .iter()
        .find(|it| it["name"] == version)
        .unwrap_or(&Value::Null)
}

pub(crate) fn storage_version(crd: &Value) -> &str {
    items(&crd["spec"]["versions"])
        .iter()
        .find(|it| it["storage"] == true)
        .map_or("", |it| text(&it["name"]))
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub(crate) fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub(crate) fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The key of one of the migration's own annotations.
pub(crate) fn annotation_key(group: &str, name: &str) -> String {
    format!("migration.{group}/{name}")
}

/// The UID that a copy's original has.
pub(crate) fn original_uid<'a>(copy: &'a Value, group: &str) -> Option<&'a str> {
    copy["metadata"]["annotations"][annotation_key(group, "original-uid")].as_str()
}

/// The object without the named top-level fields.
pub(crate) fn without(object: &Value, names: &[&str]) -> Value {
    let fields = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !names.contains(&name.as_str()));
    Value::Object(
        fields
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    )
}
