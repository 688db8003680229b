//! Splits an immutable object or list into parts that CEL can compare as the old server would.
//!
//! To CEL an empty field differs from a missing one. A Go client drops empty fields, so comparing a
//! whole object would refuse its updates, even one that only removes a finalizer.

use crate::{Shape, Subject};
use slipway_core::{
    Location, Segment,
    field_rules::{Check, Rule},
};

/// The `rules`, with each that says `Immutable` replaced by one for each of its parts.
pub(super) fn split(subject: &Subject, rules: &[Rule], notes: &mut Vec<String>) -> Vec<Rule> {
    let has = |field: &Location, check| {
        rules.contains(&Rule {
            field: field.clone(),
            check,
        })
    };
    let mut optional = subject.patterns();
    optional.retain(|field| {
        let may_be_empty = !matches!(subject.shape_at(field), Shape::Struct | Shape::Any);
        let is_filled =
            has(field, Check::Required) && (!may_be_empty || has(field, Check::NotEmpty));
        field.name().is_some() && !is_filled
    });

    let mut split = Vec::new();
    let mut pending: Vec<Rule> = rules.iter().rev().cloned().collect();
    while let Some(rule) = pending.pop() {
        let field = &rule.field;
        let has_optional = optional
            .iter()
            .any(|other| other != field && other.below(field).is_some());
        if rule.check == Check::FixedOnceSet && has_optional {
            notes.push(format!(
                "{rule}, but CEL would take an empty field in it for a change"
            ));
            continue;
        }
        if rule.check != Check::Immutable || !has_optional {
            split.push(rule);
            continue;
        }
        if subject.shape_at(field) == Shape::Map {
            notes.push(format!(
                "{rule}, but CEL cannot compare the values of a map field by field"
            ));
        }
        let mut parts: Vec<Location> = subject
            .field_names(field)
            .iter()
            .map(|name| field.field(name))
            .collect();
        parts.extend((subject.shape_at(field) == Shape::List).then(|| field.join(Segment::Each)));
        let check = Check::Immutable;
        pending.extend(parts.into_iter().rev().map(|field| Rule {
            field,
            check: check.clone(),
        }));
    }
    split
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use slipway_core::FieldRules;

    #[test]
    fn only_a_part_with_no_optional_field_is_compared_whole() {
        let item = json!({"type": "object", "properties": {"a": {"type": "string"}}});
        let list = json!({"type": "array", "items": item});
        let spec = json!({"type": "object", "properties": {"loose": list, "strict": list}});
        let rules = FieldRules::new()
            .required("spec.strict[*].a")
            .not_empty("spec.strict[*].a")
            .immutable("spec");

        let split = split(
            &Subject::for_test(json!({"spec": spec})),
            rules.rules(),
            &mut Vec::new(),
        );
        let fields: Vec<String> = split[2..]
            .iter()
            .map(|rule| rule.field.to_string())
            .collect();
        assert_eq!(fields, ["spec.loose[*].a", "spec.strict"]);
    }
}
