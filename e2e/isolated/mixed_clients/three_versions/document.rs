//! Renders the model as JSON, and compares what the server shows with it.

use super::{
    fields::{Field, Version, View},
    model::Model,
};
use crate::{harness::*, isolated::conversion::kept_annotations};
use std::collections::{BTreeMap, BTreeSet};

pub const NAME: &str = "shared";

/// The object that shows `view`, with its routes in this order.
pub fn render(view: &View, version: Version, order: &[&str]) -> Value {
    let mut document = object(version.kind(), NAME, json!({}));
    set_fields(&mut document, view, version, None);

    let mut routes = Vec::new();
    for name in order {
        let mut route = Value::Null;
        set_fields(&mut route, view, version, Some(name));
        if !route.is_null() {
            routes.push(route);
        }
    }
    if !routes.is_empty() {
        document["spec"]["routes"] = routes.into();
    }
    document
}

/// The merge patch from one view to another. It replaces the list, as a merge patch must.
pub fn merge_patch(before: &View, after: &View, version: Version, order: &[&str]) -> Value {
    let mut changed = after.clone();
    changed.retain(|field, value| field.route().is_some() || before.get(field) != Some(value));
    for field in before.keys() {
        if field.route().is_none() && !after.contains_key(field) {
            changed.insert(*field, Value::Null);
        }
    }
    let mut patch = render(&changed, version, order);
    if patch["spec"].get("routes").is_none() {
        patch["spec"]["routes"] = Value::Null;
    }
    patch
}

pub fn route_names(object: &Value) -> Vec<&str> {
    let routes = items(&object["spec"]["routes"]);
    routes.iter().map(|route| text(&route["name"])).collect()
}

/// Lists the differences between an object that was read and the model.
pub fn differences(model: &Model, version: Version, object: &Value) -> Vec<String> {
    let mut expected = BTreeSet::new();
    for (field, value) in model.views.at(version) {
        expected.insert(format!("{}={value}", path(*field, version)));
    }

    let kept = kept_annotations(object);
    let mut seen = BTreeSet::new();
    for (path, value) in values_by_path(object) {
        let is_leaf = !value.is_null() && !value.is_object() && !value.is_array();
        let is_content = ["spec.", "metadata.labels.", "metadata.annotations."]
            .iter()
            .any(|prefix| path.starts_with(prefix));
        if is_leaf && is_content && !kept.iter().any(|key| path.ends_with(key)) {
            seen.insert(format!("{path}={value}"));
        }
    }

    let mut differences = compare(&expected, &seen);
    if !kept.is_empty() && !model.views.needs_kept_values(version) {
        differences.push(format!("has nothing to keep, but has {kept:?}"));
    }
    differences
}

/// Lists the differences between `managedFields` and the model. `objects` has the object at each
/// version.
pub fn manager_differences(model: &Model, objects: &[Value]) -> Vec<String> {
    let mut expected = BTreeSet::new();
    for (key, field_set) in &model.managed_fields {
        let operation = if key.updates_at.is_some() {
            "Update"
        } else {
            "Apply"
        };
        for field in &field_set.fields {
            let path = path(*field, field_set.version);
            let version = field_set.version;
            expected.insert(format!("{} {operation} {version:?} {path}", key.manager));
        }
    }

    let values: BTreeMap<_, _> = Version::ALL
        .into_iter()
        .zip(objects.iter().map(values_by_path))
        .collect();
    let mut seen = BTreeSet::new();
    for entry in items(&objects[0]["metadata"]["managedFields"]) {
        let manager = text(&entry["manager"]);
        let operation = text(&entry["operation"]);
        let is_of_entry = |version: &Version| entry["apiVersion"] == version.kind().api_version;
        let version = Version::ALL.into_iter().find(is_of_entry).unwrap();
        for path in managed_paths(entry) {
            // The model leaves out the objects and lists that only hold fields, and what conversion
            // manages itself. Those must exist all the same.
            let is_left_out = values[&version].get(&path).is_some_and(|value| {
                let holds_fields = value.is_object() || value.is_array() || value.is_null();
                holds_fields || manager == "conversion-webhook"
            });
            if !is_left_out {
                seen.insert(format!("{manager} {operation} {version:?} {path}"));
            }
        }
    }
    compare(&expected, &seen)
}

fn compare(expected: &BTreeSet<String>, seen: &BTreeSet<String>) -> Vec<String> {
    let lost = expected
        .difference(seen)
        .map(|line| format!("lacks {line}"));
    let extra = seen.difference(expected).map(|line| format!("has {line}"));
    lost.chain(extra).collect()
}

/// Sets the fields of one route in `target`, or with `None` those outside the routes.
fn set_fields(target: &mut Value, view: &View, version: Version, route: Option<&str>) {
    for (field, value) in view {
        if field.route() == route {
            let mut place = &mut *target;
            for name in field.place(version).unwrap().split('.') {
                place = &mut place[name];
            }
            *place = value.clone();
        }
    }
}

fn path(field: Field, version: Version) -> String {
    let place = field.place(version).unwrap();
    match field.route() {
        Some(route) => format!("spec.routes[{route}].{place}"),
        None => place.to_owned(),
    }
}
