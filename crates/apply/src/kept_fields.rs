//! Fields that an apply sets on a new object, and then leaves to whoever changes them.

use crate::json::items;
use serde_json::{Value, json};

/// Where a controller may inject a CA, by kind.
const CA_BUNDLES: [(&str, &str); 4] = [
    ("APIService", "/spec/caBundle"),
    (
        "CustomResourceDefinition",
        "/spec/conversion/webhook/clientConfig/caBundle",
    ),
    (
        "MutatingWebhookConfiguration",
        "/webhooks/*/clientConfig/caBundle",
    ),
    (
        "ValidatingWebhookConfiguration",
        "/webhooks/*/clientConfig/caBundle",
    ),
];

/// Fields that an apply sets only when it creates their object.
///
/// Once the object exists, they keep their live values, or stay absent. Use this for a field that
/// something else manages, such as the `/spec/replicas` of an autoscaled Deployment.
#[derive(Clone, Debug, Default)]
pub struct KeptFields {
    /// The kind of the objects.
    pub kind: String,
    /// Their name. `None` matches every name.
    pub name: Option<String>,
    /// Their namespace. `None` matches every namespace.
    pub namespace: Option<String>,
    /// JSON pointers, in which `*` stands for every item or key.
    pub paths: Vec<String>,
}

impl KeptFields {
    fn matches(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        object["kind"] == self.kind
            && self
                .name
                .as_ref()
                .is_none_or(|name| metadata["name"] == *name)
            && self
                .namespace
                .as_ref()
                .is_none_or(|namespace| metadata["namespace"] == *namespace)
    }
}

/// The fields of one object that must be copied from the live object before it is applied.
pub(crate) struct FieldsToKeep<'a> {
    paths: Vec<&'a String>,
    ca_bundles: Option<CaBundles<'a>>,
}

/// The CA bundles in a manifest. The live ones are kept until the manifest's digest changes.
struct CaBundles<'a> {
    path: &'static str,
    digest: String,
    digest_annotation: &'a str,
}

impl<'a> FieldsToKeep<'a> {
    pub(crate) fn of(
        object: &Value,
        kept_fields: &'a [KeptFields],
        ca_digest_annotation: Option<&'a str>,
    ) -> Self {
        let matching = kept_fields.iter().filter(|kept| kept.matches(object));
        Self {
            paths: matching.flat_map(|kept| &kept.paths).collect(),
            ca_bundles: ca_digest_annotation.and_then(|key| CaBundles::of(object, key)),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.ca_bundles.is_none()
    }

    /// Gives `desired` the live values of the fields, and records the digest of its CA bundles.
    pub(crate) fn copy_into(&self, desired: &mut Value, live: Option<&Value>) {
        if let Some(bundles) = &self.ca_bundles {
            let key = bundles.digest_annotation;
            let annotation = json!({"metadata": {"annotations": {key: bundles.digest}}});
            json_patch::merge(desired, &annotation);
            if let Some(live) = live
                && live["metadata"]["annotations"][key] == bundles.digest
            {
                keep(desired, live, bundles.path);
            }
        }
        if let Some(live) = live {
            for path in &self.paths {
                keep(desired, live, path);
            }
        }
    }
}

impl<'a> CaBundles<'a> {
    /// `None` if the object has no CA bundle.
    fn of(object: &Value, digest_annotation: &'a str) -> Option<Self> {
        let (_, path) = CA_BUNDLES
            .into_iter()
            .find(|(kind, _)| object["kind"] == *kind)?;
        let mut found = vec![object];
        for segment in segments(path) {
            let parents = found.into_iter();
            found = if segment == "*" {
                parents.flat_map(items).collect()
            } else {
                parents.filter_map(|parent| parent.get(&segment)).collect()
            };
        }
        if found.is_empty() {
            return None;
        }

        let text: String = found.iter().map(ToString::to_string).collect();
        let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        Some(Self {
            path,
            digest: data_encoding::HEXLOWER.encode(digest.as_ref()),
            digest_annotation,
        })
    }
}

/// Gives each field of `desired` at `path` the value that it has in `live`.
fn keep(desired: &mut Value, live: &Value, path: &str) {
    let mut segments = segments(path);
    // `desired` is in its stored form, in which a Secret's `stringData` has moved to `data`.
    if desired["kind"] == "Secret"
        && let Some(first) = segments.first_mut()
        && first == "stringData"
    {
        *first = "data".to_owned();
    }
    keep_below(desired, live, &segments);
}

/// The unescaped segments of a JSON pointer.
fn segments(path: &str) -> Vec<String> {
    path.split('/')
        .skip(1)
        .map(|segment| segment.replace("~1", "/").replace("~0", "~"))
        .collect()
}

fn keep_below(desired: &mut Value, live: &Value, segments: &[String]) {
    let Some((segment, rest)) = segments.split_first() else {
        desired.clone_from(live);
        return;
    };
    match desired {
        Value::Object(fields) => fields.retain(|key, field| {
            if segment != "*" && segment != key {
                return true;
            }
            keep_below(field, &live[key], rest);
            !field.is_null()
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if segment != "*" && *segment != index.to_string() {
                    continue;
                }
                // An item that the live list lacks is new, and gets the manifest's values.
                if let Some(live_item) = find_live_item(item, index, live) {
                    keep_below(item, live_item, rest);
                }
            }
        }
        _ => {}
    }
}

/// Matches items by name where they have one, since another controller may have added to the list.
fn find_live_item<'a>(item: &Value, index: usize, live: &'a Value) -> Option<&'a Value> {
    match item.get("name") {
        Some(name) => items(live).iter().find(|other| other["name"] == *name),
        None => live.get(index),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(pairs: &[(&str, u8)]) -> Value {
        let items: Value = pairs
            .iter()
            .map(|(name, value)| json!({"name": name, "v": value}))
            .collect();
        json!({"l": items})
    }

    #[test]
    fn a_kept_field_takes_its_live_value_or_stays_absent() {
        for (path, mut desired, live, expected) in [
            (
                "/a",
                json!({"a": 1, "b": 1}),
                json!({"a": 2, "b": 2}),
                json!({"a": 2, "b": 1}),
            ),
            (
                "/a/b",
                json!({"a": {"b": 1, "c": 1}}),
                json!({}),
                json!({"a": {"c": 1}}),
            ),
            ("/a", json!({}), json!({"a": 2}), json!({})),
            (
                "/x~1y/*",
                json!({"x/y": {"a": 1}}),
                json!({"x/y": {"a": 2, "b": 2}}),
                json!({"x/y": {"a": 2}}),
            ),
            (
                "/l/*/v",
                list(&[("a", 1), ("new", 1)]),
                list(&[("theirs", 3), ("a", 2)]),
                list(&[("a", 2), ("new", 1)]),
            ),
            (
                "/stringData/a",
                json!({"kind": "Secret", "data": {"a": 1}}),
                json!({"data": {"a": 2}}),
                json!({"kind": "Secret", "data": {"a": 2}}),
            ),
            (
                "/l/1",
                json!({"l": [1, 1]}),
                json!({"l": [2, 2]}),
                json!({"l": [1, 2]}),
            ),
        ] {
            keep(&mut desired, &live, path);
            assert_eq!(desired, expected, "{path}");
        }
    }
}
