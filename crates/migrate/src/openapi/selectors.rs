//! Makes a version's `selectableFields` out of the field selectors that the old server takes.

use super::field_path::{FieldPath, ScalarField};
use serde_json::{Value, json};
use slipway_operator::KubernetesVersion;
use std::collections::BTreeSet;

const MAX_FIELDS: usize = 8;
const TYPES: [&str; 3] = ["string", "integer", "boolean"];

/// The field as a field selector names it.
pub(super) fn label(path: &FieldPath) -> String {
    path.to_string().trim_start_matches('.').to_owned()
}

/// Those of the `taken` selectors that a CRD can have in that release of Kubernetes.
pub(super) fn selectable_fields(
    kind: &str,
    known: &[ScalarField],
    taken: &[FieldPath],
    release: KubernetesVersion,
    notes: &mut BTreeSet<String>,
) -> Vec<Value> {
    let mut selectable = Vec::new();
    for field in known.iter().filter(|field| taken.contains(&field.path)) {
        let reason = if !TYPES.contains(&field.type_name()) {
            "a CRD can select only by a string, an integer or a boolean".to_owned()
        } else if !release.has_selectable_fields() {
            "a CRD can have one only from Kubernetes 1.31".to_owned()
        } else if selectable.len() == MAX_FIELDS {
            format!("a CRD can have only {MAX_FIELDS}")
        } else {
            selectable.push(json!({"jsonPath": field.path.to_string()}));
            continue;
        };
        let label = label(&field.path);
        notes.insert(format!(
            "{kind}: the field selector {label} is left out: {reason}"
        ));
    }
    selectable
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_selector_that_a_crd_cannot_have_is_noted() {
        let mut schema = json!({"properties": {"a": {"type": "number"}}});
        for index in 1..=9 {
            schema["properties"][format!("f{index}")] = json!({"type": "string"});
        }
        let known = ScalarField::all_of(&schema);
        let taken: Vec<FieldPath> = known.iter().map(|field| field.path.clone()).collect();

        for (release, count, last_note) in [
            ("1.31", 8, "f9 is left out: a CRD can have only 8"),
            ("1.30", 0, "only from Kubernetes 1.31"),
        ] {
            let mut notes = BTreeSet::new();
            let fields =
                selectable_fields("K", &known, &taken, release.parse().unwrap(), &mut notes);
            assert_eq!(fields.len(), count);
            assert_eq!(notes.len(), taken.len() - count);
            assert!(
                notes
                    .first()
                    .unwrap()
                    .contains("a is left out: a CRD can select only")
            );
            assert!(notes.last().unwrap().ends_with(last_note), "{notes:?}");
        }
    }
}
