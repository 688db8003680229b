//! Finds the versions between which plain CRDs would have to convert, and cannot.
//!
//! Without a webhook, the API server changes only `apiVersion`, and prunes what the version's schema
//! lacks.

use super::surface::counterpart;
use crate::{
    api::{Api, concurrently},
    crd,
    destination::Destination,
    difference,
    error::Error,
    object::{Key, fields, resource_version, text, without, without_metadata},
    objects::Objects,
    source::Source,
};
use serde_json::Value;
use slipway_apply::Resource;
use slipway_core::list_up_to;

/// How many objects of a kind are read again at each other version.
const SAMPLE_SIZE: usize = 100;
const MAX_PATHS: usize = 5;

/// Describes each version whose schema or objects differ from those at the version that is read.
pub(super) async fn differences(
    api: &Api,
    source: &Source,
    served: &[Resource],
    destination: &Destination,
    objects: &Objects,
) -> Result<Vec<String>, Error> {
    let mut details = Vec::new();
    for other in served {
        let read_at = source.version_of(&other.crd_name());
        if other.version == read_at || counterpart(destination, other).is_none() {
            continue;
        }
        let versions = format!("between {read_at} and {}", other.version);

        let crd = destination.crd_for(other).unwrap_or(&Value::Null);
        let schema = |version| &crd::version(crd, version)["schema"]["openAPIV3Schema"];
        let mut paths = Vec::new();
        compare_schemas(schema(read_at), schema(&other.version), "", &mut paths);
        if !paths.is_empty() {
            let paths = list_up_to(MAX_PATHS, ", ", paths);
            let kind = &other.kind;
            details.push(format!(
                "the schema of {kind} differs {versions} at {paths}"
            ));
        }

        if let Some((key, paths)) = first_differing_object(api, other, objects).await? {
            let paths = list_up_to(MAX_PATHS, ", ", paths);
            details.push(format!("{key}, for one, differs {versions} at {paths}"));
        }
    }
    Ok(details)
}

/// Compares a sample that is spread evenly over the kind's objects.
async fn first_differing_object(
    api: &Api,
    other: &Resource,
    objects: &Objects,
) -> Result<Option<(Key, Vec<String>)>, Error> {
    let step = objects.count_of(&other.kind).div_ceil(SAMPLE_SIZE).max(1);
    let keys = objects.packed().keys().filter(|key| key.kind == other.kind);
    let sample = keys.step_by(step).filter_map(|key| objects.get(key));

    let comparisons = sample.map(async |read| {
        let shown = api.get_or_null(&other.object_url(&read)).await?;
        let paths = differing_paths(&read, &shown);
        Ok((!paths.is_empty()).then(|| (Key::of(&read), paths)))
    });
    Ok(concurrently(comparisons)
        .await?
        .into_iter()
        .flatten()
        .next())
}

/// It is empty if the object was written or deleted between the two reads.
fn differing_paths(one: &Value, other: &Value) -> Vec<String> {
    if resource_version(one) != resource_version(other) {
        return Vec::new();
    }
    let content = |object| {
        let object = without_metadata(object, &["selfLink", "managedFields"]);
        without(&object, &["apiVersion", "kind"])
    };
    difference::changed(&content(one), &content(other))
}

/// Collects the outermost fields that only one schema has, or that have different types.
fn compare_schemas(one: &Value, other: &Value, path: &str, paths: &mut Vec<String>) {
    const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
    if !one.is_object() && !other.is_object() {
        return;
    }
    if one.is_object() != other.is_object()
        || text(&one["type"]) != text(&other["type"])
        || (one[KEEPS_UNKNOWN] == true) != (other[KEEPS_UNKNOWN] == true)
    {
        paths.push(path.strip_prefix('.').unwrap_or("the root").to_owned());
        return;
    }

    let only_in_other =
        fields(&other["properties"]).filter(|(name, _)| one["properties"].get(name).is_none());
    for (name, _) in fields(&one["properties"]).chain(only_in_other) {
        let path = format!("{path}.{name}");
        compare_schemas(
            &one["properties"][name],
            &other["properties"][name],
            &path,
            paths,
        );
    }
    for keyword in ["items", "additionalProperties"] {
        compare_schemas(&one[keyword], &other[keyword], &format!("{path}[]"), paths);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn schemas_differ_in_fields_and_types_and_not_in_words() {
        let with = |field: Value| {
            let item = json!({"type": "object", "properties": field});
            json!({"properties": {"spec": {"type": "array", "items": item}}})
        };
        let one = with(json!({"description": {"type": "string", "description": "a"}}));
        for (other, expected) in [
            (with(json!({"description": {"type": "string"}})), vec![]),
            (
                with(json!({"description": {"type": "integer"}})),
                vec!["spec[].description"],
            ),
            (
                with(json!({"text": {"type": "string"}})),
                vec!["spec[].description", "spec[].text"],
            ),
            (
                json!({"x-kubernetes-preserve-unknown-fields": true}),
                vec!["the root"],
            ),
        ] {
            let mut paths = Vec::new();
            compare_schemas(&one, &other, "", &mut paths);
            assert_eq!(paths, expected, "{other}");
        }
    }

    #[test]
    fn only_views_of_the_same_write_are_compared() {
        let view = |version: &str, revision: &str, spec: Value| {
            let metadata = json!({"resourceVersion": revision, "selfLink": version});
            json!({"apiVersion": version, "metadata": metadata, "spec": spec})
        };
        let read = view("v1", "1", json!({"a": 1}));
        for (shown, expected) in [
            (view("v2", "1", json!({"a": 1})), vec![]),
            (view("v2", "1", json!({"b": 1})), vec!["spec.a", "spec.b"]),
            (view("v2", "2", json!({"a": 2})), vec![]),
            (Value::Null, vec![]),
        ] {
            assert_eq!(differing_paths(&read, &shown), expected, "{shown}");
        }
    }
}
