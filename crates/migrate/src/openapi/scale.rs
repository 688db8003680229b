//! Finds the fields behind a scale subresource.

use super::field_path::{FieldPath, ScalarField, scalar_text};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const SPEC_REPLICAS: &str = ".spec.replicas";
const STATUS_REPLICAS: &str = ".status.replicas";
const USUAL_SELECTORS: [&str; 3] = [
    ".status.selector",
    ".status.labelSelector",
    ".spec.selector",
];

/// An object, with what its scale subresource said at the same revision.
pub(super) struct Scaled {
    pub(super) object: Value,
    pub(super) scale: Value,
}

/// A CRD's settings for the subresource. Returns `None` if no field holds the wanted replicas.
pub(super) fn settings(
    kind: &str,
    known: &[ScalarField],
    samples: &[Scaled],
    notes: &mut BTreeSet<String>,
) -> Option<Value> {
    let candidates = |type_name: &str, parts: &[&str]| -> Vec<&FieldPath> {
        let typed = known.iter().filter(|field| field.type_name() == type_name);
        typed
            .map(|field| &field.path)
            .filter(|path| parts.iter().any(|part| path.is_under(part)))
            .collect()
    };

    let wanted = find(
        candidates("integer", &["spec"]),
        &[SPEC_REPLICAS],
        samples,
        |scale| &scale["spec"]["replicas"],
    );
    let Some(wanted) = wanted else {
        notes.insert(format!(
            "{kind}: the subresource scale is left out: no one field is known to hold its replicas"
        ));
        return None;
    };

    let actual = find(
        candidates("integer", &["status"]),
        &[STATUS_REPLICAS],
        samples,
        |scale| &scale["status"]["replicas"],
    );
    let actual = actual.unwrap_or_else(|| {
        notes.insert(format!(
            "{kind}: no one field is known to hold the current replicas, so scale reports \
             {STATUS_REPLICAS}, or 0"
        ));
        STATUS_REPLICAS.to_owned()
    });
    let mut settings = json!({"specReplicasPath": wanted, "statusReplicasPath": actual});

    let strings = candidates("string", &["spec", "status"]);
    let has_no_selector = |sample: &Scaled| is_zero(selector(&sample.scale));
    match find(strings, &USUAL_SELECTORS, samples, selector) {
        Some(path) => settings["labelSelectorPath"] = json!(path),
        None if !samples.is_empty() && samples.iter().all(has_no_selector) => {}
        None => {
            notes.insert(format!(
                "{kind}: scale has no selector, which a HorizontalPodAutoscaler needs: no field is \
                 known to hold it as a string"
            ));
        }
    }
    Some(settings)
}

/// A Scale from before `autoscaling/v1` has the string under another name.
fn selector(scale: &Value) -> &Value {
    let status = &scale["status"];
    status.get("targetSelector").unwrap_or(&status["selector"])
}

/// Of the candidates that agree with every sample, the one with a usual name, or else the only one.
fn find(
    mut candidates: Vec<&FieldPath>,
    usual: &[&str],
    samples: &[Scaled],
    shown: fn(&Value) -> &Value,
) -> Option<String> {
    candidates.retain(|path| {
        samples.iter().all(|sample| {
            let value = path.value_in(&sample.object);
            let shown = shown(&sample.scale);
            value == shown || (is_zero(value) && is_zero(shown))
        })
    });
    let paths: Vec<String> = candidates.iter().map(ToString::to_string).collect();
    if let Some(path) = usual
        .iter()
        .find(|usual| paths.iter().any(|path| path == *usual))
    {
        return Some((*path).to_owned());
    }
    let has_values = samples.iter().any(|sample| !is_zero(shown(&sample.scale)));
    match &paths[..] {
        [only] if has_values => Some(only.clone()),
        _ => None,
    }
}

/// Whether Go would leave the value out.
fn is_zero(value: &Value) -> bool {
    matches!(scalar_text(value).as_str(), "" | "0") && !value.is_object()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The settings and notes for a kind that has the object's fields.
    fn outcome(object: Value, scale: Option<Value>) -> (Option<Value>, String) {
        let mut schema = json!({});
        for part in ["spec", "status"] {
            for (name, value) in crate::object::fields(&object[part]) {
                let type_name = match value {
                    Value::String(_) => "string",
                    Value::Number(_) => "integer",
                    _ => "object",
                };
                schema["properties"][part]["properties"][name] = json!({"type": type_name});
            }
        }
        let samples = Vec::from_iter(scale.map(|scale| Scaled { object, scale }));
        let mut notes = BTreeSet::new();
        let settings = settings("K", &ScalarField::all_of(&schema), &samples, &mut notes);
        (settings, notes.into_iter().collect())
    }

    fn scale() -> Option<Value> {
        Some(json!({"spec": {"replicas": 3}, "status": {"replicas": 2, "selector": "a=b"}}))
    }

    #[test]
    fn the_servers_answers_outrank_the_usual_names() {
        let object = json!({
            "spec": {"replicas": 1, "size": 3},
            "status": {"running": 2, "pods": "a=b", "selector": "other"},
        });
        let expected = json!({
            "specReplicasPath": ".spec.size",
            "statusReplicasPath": ".status.running",
            "labelSelectorPath": ".status.pods",
        });
        assert_eq!(outcome(object, scale()), (Some(expected), String::new()));
    }

    #[test]
    fn without_a_server_only_the_usual_names_count() {
        let object = json!({"spec": {"replicas": 1}, "status": {"replicas": 1, "selector": ""}});
        let (settings, notes) = outcome(object, None);
        assert_eq!(settings.unwrap()["labelSelectorPath"], ".status.selector");
        assert_eq!(notes, "");

        let (settings, notes) = outcome(json!({"spec": {"size": 3}}), None);
        assert_eq!(settings, None);
        assert!(notes.contains("scale is left out"), "{notes}");
    }

    #[test]
    fn what_the_server_computes_is_noted() {
        let object = json!({"spec": {"replicas": 3, "selector": {"matchLabels": {"a": "b"}}}});
        let (settings, notes) = outcome(object, scale());
        assert!(settings.unwrap()["labelSelectorPath"].is_null());
        assert!(notes.contains("scale has no selector"), "{notes}");
        assert!(notes.contains("the current replicas"), "{notes}");

        let (settings, notes) = outcome(json!({"spec": {"min": 3, "max": 3}}), scale());
        assert_eq!(settings, None);
        assert!(notes.contains("scale is left out"), "{notes}");
    }
}
