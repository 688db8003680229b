//! Fields that an apply sets on a new object, and then leaves to whoever changes them.

use serde_json::Value;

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

/// Fields that keep their live values, or stay absent, once their object exists.
#[derive(Clone, Debug, Default)]
pub struct KeptFields {
    /// The kind of the objects.
    pub kind: String,
    /// Their name, or any.
    pub name: Option<String>,
    /// Their namespace, or any.
    pub namespace: Option<String>,
    /// JSON pointers, in which `*` stands for every item or key.
    pub paths: Vec<String>,
}

impl KeptFields {
    pub(crate) fn covers(&self, object: &Value) -> bool {
        let fits = |wanted: &Option<String>, field: &str| {
            wanted
                .as_ref()
                .is_none_or(|text| object["metadata"][field] == *text)
        };
        object["kind"] == self.kind
            && fits(&self.name, "name")
            && fits(&self.namespace, "namespace")
    }
}

/// The path of the object's CA bundles and a digest of them, if it has any.
pub(crate) fn ca_bundles(object: &Value) -> Option<(&'static str, String)> {
    let (_, path) = CA_BUNDLES
        .into_iter()
        .find(|(kind, _)| object["kind"] == *kind)?;
    let mut found = vec![object];
    for step in steps(path) {
        found = match step.as_str() {
            "*" => found
                .into_iter()
                .filter_map(Value::as_array)
                .flatten()
                .collect(),
            field => found
                .into_iter()
                .filter_map(|value| value.get(field))
                .collect(),
        };
    }
    let text: String = found.iter().map(ToString::to_string).collect();
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    (!found.is_empty()).then(|| (path, data_encoding::HEXLOWER.encode(digest.as_ref())))
}

/// Gives each field of `desired` at `path` the value that it has in `live`.
pub(crate) fn keep(desired: &mut Value, live: &Value, path: &str) {
    let mut steps = steps(path);
    // By now a Secret's texts are where the server stores them.
    if let Some(first) = steps
        .first_mut()
        .filter(|first| *first == "stringData" && desired["kind"] == "Secret")
    {
        *first = "data".to_owned();
    }
    keep_below(desired, live, &steps);
}

fn steps(path: &str) -> Vec<String> {
    path.split('/')
        .skip(1)
        .map(|step| step.replace("~1", "/").replace("~0", "~"))
        .collect()
}

fn keep_below(desired: &mut Value, live: &Value, steps: &[String]) {
    let Some((step, rest)) = steps.split_first() else {
        return desired.clone_from(live);
    };
    match desired {
        Value::Object(fields) => fields.retain(|key, field| {
            if step != "*" && step != key {
                return true;
            }
            keep_below(field, &live[key], rest);
            !field.is_null()
        }),
        Value::Array(items) => {
            let chosen = items
                .iter_mut()
                .enumerate()
                .filter(|(index, _)| step == "*" || *step == index.to_string());
            for (index, item) in chosen {
                // An item that the live list lacks is new, and gets the manifest's values.
                if let Some(counterpart) = counterpart(item, index, live) {
                    keep_below(item, counterpart, rest);
                }
            }
        }
        _ => {}
    }
}

/// Items go by name where they have one, since another controller may have added to the list.
fn counterpart<'a>(item: &Value, index: usize, live: &'a Value) -> Option<&'a Value> {
    match item.get("name") {
        Some(name) => live.as_array()?.iter().find(|other| other["name"] == *name),
        None => live.get(index),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_kept_field_takes_its_live_value_or_stays_away() {
        let items = |pairs: &[(&str, u8)]| json!({"l": Value::from_iter(pairs.iter().map(|(name, v)| json!({"name": name, "v": v})))});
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
                items(&[("a", 1), ("new", 1)]),
                items(&[("theirs", 3), ("a", 2)]),
                items(&[("a", 2), ("new", 1)]),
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
