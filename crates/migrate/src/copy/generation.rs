//! Keeps a controller from missing edits when a copy's `generation` starts again at 1.
//!
//! Many controllers record the generation that they have handled in the status, and skip an object
//! until its generation is higher. So either the copy's generation is raised to the original's, or
//! the numbers in its status are lowered to match the copy.

use crate::object::generation;
use serde_json::{Value, json};

/// Each step of a generation costs one write, so higher ones are not raised.
const MAX_RAISED: i64 = 20;

/// Whether it is worth raising the copy's generation to the original's.
pub(super) fn is_raised(original: &Value) -> bool {
    original["status"].is_object() && generation(original) <= MAX_RAISED
}

/// Lowers the generations that the status has observed: to 1 if they are the object's current one,
/// and to 0 if the controller still has an edit to handle.
///
/// They are the numbers named `...Generation` in the status itself and in its conditions. One that
/// is higher than the object's generation must count something else.
pub(super) fn lower_observed(original: &mut Value) {
    let current = generation(original);
    let lower = |fields: &mut Value| {
        for (name, value) in fields.as_object_mut().into_iter().flatten() {
            if name.ends_with("Generation")
                && let Some(observed) = value.as_i64()
                && (1..=current).contains(&observed)
            {
                *value = json!(i64::from(observed == current));
            }
        }
    };

    if let Some(status) = original.get_mut("status") {
        lower(status);
        if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
            for condition in conditions {
                lower(condition);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_objects_own_generations_are_lowered() {
        for (status, expected) in [
            (
                json!({"observedGeneration": 40, "reconciledGeneration": 39, "replicas": 40}),
                json!({"observedGeneration": 1, "reconciledGeneration": 0, "replicas": 40}),
            ),
            (
                json!({"conditions": [{"observedGeneration": 40}, {"observedGeneration": 2}]}),
                json!({"conditions": [{"observedGeneration": 1}, {"observedGeneration": 0}]}),
            ),
            (
                json!({"secretGeneration": 41, "child": {"observedGeneration": 3}}),
                json!({"secretGeneration": 41, "child": {"observedGeneration": 3}}),
            ),
            (json!("ready"), json!("ready")),
        ] {
            let mut object = json!({"metadata": {"generation": 40}, "status": status});
            lower_observed(&mut object);
            assert_eq!(object["status"], expected);
        }
    }
}
