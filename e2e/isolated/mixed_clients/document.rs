//! Renders the model's values as JSON: what clients send, and what they must read back.

use super::{
    fields::{Part, Shape, Spelling, Subject, Version},
    history::{Step, Values, Verb},
    model::Model,
};
use crate::harness::*;
use std::collections::BTreeMap;

pub const NAME: &str = "shared";

/// The complete object that a step sends in an apply or a create.
pub fn manifest(subject: &Subject, step: &Step) -> Value {
    let kind = subject.kind_at(step.version);
    let head =
        json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": NAME}});
    let base = if step.part == Part::Main {
        merged(head, subject.required(step.version))
    } else {
        head
    };
    merged(
        base,
        render(subject, &step.set, step.version, step.spelling),
    )
}

/// The merge patch that makes a step's edits.
///
/// A PUT removes the objects that it empties and the spelling that it replaces. A patch leaves both
/// to the server.
pub fn edits(subject: &Subject, model: &Model, step: &Step) -> Value {
    let mut values = model.values.clone();
    values.retain(|field, _| !step.unset.contains(field));
    values.extend(&step.set);
    let respelled = model.respelled(step);
    let spelling = if respelled.is_some() {
        step.spelling
    } else {
        model.spelling
    };
    let mut before = model.values.clone();
    before.retain(|field, _| step.verb == Verb::Put || Some(*field) != respelled);
    let base = fixed(subject, model, step.version);
    let whole = |values, spelling| {
        merged(
            base.clone(),
            render(subject, values, step.version, spelling),
        )
    };
    let providers = subject
        .fields
        .iter()
        .filter(|field| field.shape == Shape::Provider);
    let atomic: Vec<_> = providers
        .filter_map(|field| field.path(step.version, model.spelling).pop())
        .collect();
    let keeps_empty_object =
        |name: &str| step.verb == Verb::Patch && !atomic.iter().any(|provider| provider == name);
    difference(
        &whole(&before, model.spelling),
        &whole(&values, spelling),
        &keeps_empty_object,
    )
}

/// Lists the differences between an object that was read and the model.
pub fn differences(
    subject: &Subject,
    model: &Model,
    version: Version,
    object: &Value,
) -> Vec<String> {
    let expected = merged(
        fixed(subject, model, version),
        render(subject, &model.values, version, model.spelling),
    );
    let mut seen = merged(
        object.clone(),
        json!({"apiVersion": null, "kind": null, "metadata": null}),
    );
    for name in ["labels", "annotations", "finalizers"] {
        seen["metadata"][name] = object["metadata"][name].clone();
    }
    let expected = leaves(&expected, "");
    let mut seen = leaves(&seen, "");
    // An `observedGeneration` of -1 is the CRD's default, which stays until somebody sets the
    // field.
    seen.retain(|path, value| !path.ends_with(".observedGeneration") || *value != -1);
    let lost = expected
        .iter()
        .filter(|(path, value)| seen.get(*path) != Some(value));
    let extra = seen
        .iter()
        .filter(|(path, value)| expected.get(*path) != Some(value));
    let lost = lost.map(|(path, value)| format!("lacks {path}={value}"));
    lost.chain(extra.map(|(path, value)| format!("has {path}={value}")))
        .collect()
}

/// What the object holds besides the fields under test.
fn fixed(subject: &Subject, model: &Model, version: Version) -> Value {
    let mut fixed = merged(
        merged(json!({"metadata": {}}), subject.required(version)),
        subject.defaults.clone(),
    );
    if model.spelling == Spelling::ProviderConfig {
        fixed["metadata"]["annotations"]["conversion.cluster.k8s.io/provider-spelling"] =
            json!("providerConfig");
    }
    fixed
}

fn render(subject: &Subject, values: &Values, version: Version, spelling: Spelling) -> Value {
    let mut document = json!({});
    for (&index, &choice) in values {
        let field = &subject.fields[index];
        let place = field
            .path(version, spelling)
            .iter()
            .fold(&mut document, |parent, name| &mut parent[name]);
        match (place, field.value(version, choice)) {
            (Value::Array(conditions), Value::Array(more)) => conditions.extend(more),
            (place, value) => *place = value,
        }
    }
    document
}

fn difference(before: &Value, after: &Value, keeps_empty_object: &dyn Fn(&str) -> bool) -> Value {
    let Value::Object(old) = before else {
        return after.clone();
    };
    let Value::Object(new) = after else {
        return after.clone();
    };

    let mut patch = json!({});
    for (name, value) in new.iter().filter(|(name, value)| before[*name] != **value) {
        // A provider config is removed with null, because inside it an empty object would count as
        // content.
        let inner = if keeps_empty_object(name) {
            keeps_empty_object
        } else {
            &|_: &str| false
        };
        patch[name] = difference(&before[name], value, inner);
    }
    for (name, value) in old.iter().filter(|(name, _)| !new.contains_key(*name)) {
        let is_emptied = value.is_object() && keeps_empty_object(name);
        patch[name] = if is_emptied {
            difference(value, &json!({}), keeps_empty_object)
        } else {
            Value::Null
        };
    }
    patch
}

/// Flattens `value` into a map from path to value. Nulls and empty objects are left out, and
/// conditions are keyed by type because their order has no meaning.
fn leaves(value: &Value, path: &str) -> BTreeMap<String, Value> {
    match value {
        Value::Null => BTreeMap::new(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| leaves(field, &format!("{path}.{name}")))
            .collect(),
        Value::Array(conditions) if path.ends_with(".conditions") => conditions
            .iter()
            .flat_map(|condition| {
                leaves(condition, &format!("{path}[{}]", text(&condition["type"])))
            })
            .collect(),
        _ => [(path.to_owned(), value.clone())].into(),
    }
}
